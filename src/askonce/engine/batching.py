"""Serves many requests at once, as for the texts of one call to an embedder."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeAlias

from askonce.engine.flights import Miss, SingleFlight
from askonce.engine.reading import Lookup
from askonce.engine.request import Request
from askonce.engine.shadow import ShadowMode
from askonce.result import Result
from askonce.runtime.steps import Steps, blocking

# Asks the origin about all the misses, and settles them.
FulfilMany: TypeAlias = Callable[[list[Miss]], Steps[list[Result]]]


@dataclass(slots=True)
class Batcher:
    """Looks a batch up in one trip to the store. `begin` and `traced` are the engine's."""

    lookup: Lookup
    flights: SingleFlight
    shadow: ShadowMode
    begin: Callable[[Request], Steps[object]]
    traced: Callable[[Request, Steps[Any]], Steps[Any]]

    def fetch_many(self, requests: Sequence[Request], fulfil: FulfilMany) -> Steps[list[Result]]:
        """Serve distinct requests, sending their misses to the origin as one batch.

        Requests that another caller is computing are waited for only while we hold no miss, so two
        batches never wait for each other. If that caller fails, they make another batch.
        """
        results: dict[int, Result] = {}
        waiting, batch = list(range(len(requests))), True
        while waiting:
            first = None if batch else (yield from self.begin(requests[waiting[0]]))
            if isinstance(first, Result):
                results[waiting.pop(0)] = first
                continue
            # Ends the misses without an error: one bad input fails all, so followers try again.
            with ExitStack() as held:
                found: list[Result | Miss | None] = []
                if isinstance(first, Miss):
                    found.append(first)
                    held.callback(first.abandon)
                if rest := [requests[place] for place in waiting[len(found) :]]:
                    found += yield from self.traced(rest[0], self._begin_many(rest, held))
                outcomes = list(zip(waiting, found, strict=True))
                results |= {place: x for place, x in outcomes if isinstance(x, Result)}
                if misses := {place: x for place, x in outcomes if isinstance(x, Miss)}:
                    results |= zip(misses, (yield from fulfil([*misses.values()])), strict=True)
            waiting, batch = [place for place in waiting if place not in results], False
        return [results[place] for place in range(len(requests))]

    def _begin_many(
        self, requests: Sequence[Request], held: ExitStack
    ) -> Steps[list[Result | Miss | None]]:
        """`begin` for a batch, with None for each request that another caller is computing."""
        outcomes: list[Any] = [self.lookup.from_memory(request) for request in requests]
        if lacking := [place for place, hit in enumerate(outcomes) if hit is None]:
            searched = yield from blocking(self.lookup.search, [requests[i] for i in lacking], True)
            for place, found in zip(lacking, searched, strict=True):
                outcomes[place] = found
                if not isinstance(found, Result):
                    joining = self.flights.join(found, None, lease=False, wait=False)
                    outcomes[place] = yield from joining
                if isinstance(outcomes[place], Miss):
                    held.callback(outcomes[place].abandon)
        if requests[0].shadow:
            return list(map(self.shadow.withhold, requests, outcomes))
        return outcomes
