"""Lets one process store the answer to a miss that another process looked up.

The HTTP API needs this, as a lookup and its store may reach different workers. The worker that gets
the value stores it as of the lookup's position, and leaves a *receipt* in the store. The first
worker still holds the `Miss`, with the decision behind it. It learns from the entry when it finds
the receipt. If it has gone, only that lesson is lost.
"""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from askonce import values
from askonce.engine.coherence import LiveEntries
from askonce.engine.flights import Miss, SingleFlight
from askonce.engine.keys import Keys
from askonce.engine.learning import LearnerWorker
from askonce.engine.lessons import outcome_of
from askonce.engine.reading import Lookup
from askonce.engine.records import Records
from askonce.engine.request import Request
from askonce.engine.search import LookupMiss
from askonce.engine.writing import Writer
from askonce.errors import StoreError, UnsupportedValueError
from askonce.stores.base import Entry, Position

_SECONDS_TO_WRITE = 2.0


class Start(NamedTuple):
    """Where a miss began: the log's position, and the scope in which its answer belongs."""

    position: Position
    scope: bytes


@dataclass(slots=True)
class Handover:
    """Its methods block, except `keys` and `start_of`."""

    flights: SingleFlight
    lookup: Lookup
    writer: Writer
    learner: LearnerWorker
    entries: LiveEntries
    records: Records

    def keys(self) -> Keys | None:
        """Those that all processes share. None until the store has been reached."""
        return view.keys if (view := self.flights.follower.view) else None

    def start_of(self, miss: Miss) -> Start | None:
        """None if the miss's answer won't be stored."""
        if miss.bypassed or not (miss.request.store and (location := miss._lookup.location)):
            return None
        return Start(location.view.position, location.scope_keys.scope)

    def resume(self, request: Request, start: Start, seconds_ago: float) -> Miss:
        """A miss that began elsewhere. Each invalidation since its start beats its answer."""
        request = replace(request, must_miss=True, teach=False)
        lookup = self.lookup.prepare(request)
        if lookup.location and lookup.location.scope_keys.scope != start.scope:
            # Its search, which is not made again, kept this turn's answer from other chats.
            lookup = self.lookup.prepare(request, across_chats=False)
        if location := lookup.location:
            view = location.view._replace(position=start.position)
            lookup.location = location._replace(view=view)
        miss = Miss(self.flights, lookup)
        miss._began = time.perf_counter() - max(0.0, seconds_ago)
        return miss

    def receipts(self, names: Sequence[bytes]) -> list[bytes | None]:
        """The receipt under each name, or None. While the store is away, there are none."""
        with suppress(StoreError):
            return self.records.get(*names)
        return [None] * len(names)

    def leave_receipt(self, name: bytes, ttl: float, miss: Miss | None = None) -> None:
        """Say that a call has ended, once all processes can read the entry that it made."""
        if entry := miss and miss.entry:
            self.writer.worker.drain(_SECONDS_TO_WRITE)
        with suppress(StoreError):
            self.records.put(name, b"%d" % entry.revision if entry else b"none", ttl)

    def adopt(self, miss: Miss, receipt: bytes) -> None:
        """Learn from the entry that another process made of this miss's answer, and end it."""
        try:
            with suppress(StoreError):
                lookup, location = miss._lookup, miss._lookup.location
                (entry,) = self.entries.get([location.key]) if location else [None]
                if entry and receipt == b"%d" % entry.revision:
                    self._learn(lookup, entry)
        finally:
            miss.abandon()

    def _learn(self, lookup: LookupMiss, entry: Entry) -> None:
        exact_only = lookup.query is not None and entry.alias is None
        with suppress(UnsupportedValueError):
            if outcome := outcome_of(lookup, entry, values.decode(entry.value), False, exact_only):
                self.learner.teach(outcome, entry.size())
