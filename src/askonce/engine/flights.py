"""Origin calls in progress, so that identical misses can share one."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

from askonce.engine import lineage
from askonce.engine.keeper import Answer
from askonce.engine.lookup import Gap
from askonce.engine.request import Address
from askonce.engine.tier import MemoryTier
from askonce.runtime.steps import signal
from askonce.stores.base import Entry


class Landing(NamedTuple):
    """How a flight ended. With neither answer nor error, its followers start again."""

    answer: Answer | None = None
    entry: Entry | None = None
    error: Exception | None = None
    private: bool = False  # its answer may not be shared, and neither will the next one


class Live(Protocol):
    """A stream that later callers can read while it runs."""

    given_up: bool  # by one of its readers


class Flight:
    def __init__(self, gap: Gap, live: Live | None, generation: int) -> None:
        self.address = gap.request.address
        self.generation = generation
        self.position = gap.site.view.position if gap.site else None
        self.live = live
        self.lineage = lineage.Lineage()
        self.thread = threading.get_ident()
        self.opened = signal()  # True once the origin is really being called
        self.landed = signal()
        self.followers = 0
        self.riders = 0
        self.superseded = False
        self.given_up = False
        self._cancel: Callable[[], object] | None = None

    def when_deserted(self, cancel: Callable[[], object]) -> None:
        """The leader has gone: cancel the call as soon as nobody follows it."""
        self._cancel, self.given_up = cancel, True
        if not self.followers:
            cancel()

    def leave(self) -> None:
        self.followers -= 1
        if self._cancel and not self.followers and not self.landed.done():
            self._cancel()

    def admits(self, gap: Gap, blocks_thread: bool, generation: int) -> bool:
        """Not after an invalidation, which might concern us, and never into a deadlock.

        A call that a caller gave up on may hang, so a retry makes a new one.
        """
        if self.superseded or self.given_up or (self.live and self.live.given_up):
            return False
        if lineage.is_within(self.lineage):
            return False
        if blocks_thread and self.thread == threading.get_ident():
            return False
        if gap.site is None or self.position is None:
            return gap.site is None and self.position is None and generation == self.generation
        view = gap.site.view
        return view.position.epoch == self.position.epoch and view.last_mark <= self.position.number


class Flights:
    def __init__(self, tier: MemoryTier) -> None:
        self._tier = tier
        self._lock = threading.Lock()
        self._flights: dict[Address, list[Flight]] = {}

    def join(self, gap: Gap, live: Live | None, blocks_thread: bool) -> tuple[Flight, bool]:
        """The flight for this request, and whether the caller leads it."""
        generation = self._tier.generation
        with self._lock:
            flights = self._flights.setdefault(gap.request.address, [])
            if (
                flights
                and not gap.request.fresh
                and flights[-1].admits(gap, blocks_thread, generation)
            ):
                flights[-1].followers += 1
                flights[-1].lineage.tags.update(gap.request.tags)
                return flights[-1], False
            flights.append(Flight(gap, live, generation))
            return flights[-1], True

    def supersede(self, address: Address) -> None:
        """A newer value is coming, which older calls must not overwrite when they land."""
        with self._lock:
            self._supersede(self._flights.get(address, []))

    def claim(self, flight: Flight) -> bool:
        """Whether its answer may be stored. If so, those of earlier calls may not any more."""
        with self._lock:
            flights = self._flights.get(flight.address, [])
            if flight in flights and not flight.superseded:
                self._supersede(flights[: flights.index(flight)])
            return not flight.superseded

    @staticmethod
    def _supersede(flights: list[Flight]) -> None:
        for flight in flights:
            flight.superseded = True

    def land(self, flight: Flight, landing: Landing) -> None:
        with self._lock:
            flights = self._flights.get(flight.address, [])
            if flight not in flights:
                return
            flights.remove(flight)
            if not flights:
                del self._flights[flight.address]
        if not flight.opened.done():
            flight.opened.set_result(False)
        flight.landed.set_result(landing)
