"""What a caller holds while it asks the origin."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from types import TracebackType
from typing import NamedTuple

from askonce import values
from askonce.engine import lineage
from askonce.engine.counters import Counters
from askonce.engine.flights import Flight, Flights, Landing
from askonce.engine.keeper import Answer, Keeper
from askonce.engine.leases import HeldLeases
from askonce.engine.lookup import Gap
from askonce.engine.request import Usage
from askonce.errors import StoreError, UnsupportedValueError
from askonce.result import Result
from askonce.runtime.steps import Steps, Wait, blocking, signal
from askonce.stores.base import Entry

# Above this, checking a value for secrets would hold up an event loop.
_SMALL_VALUE = 16 * 2**10


class Desk(NamedTuple):
    """The parts that a miss reports to."""

    keeper: Keeper
    flights: Flights
    leases: HeldLeases | None
    counters: Counters
    writes_through: bool  # with no local copies, a caller must wait to read its own write


class Miss:
    """End it with `settle`, `fail` or `abandon`. As a context manager, it makes sure of that."""

    def __init__(self, desk: Desk, gap: Gap, flight: Flight | None) -> None:
        self.gap = gap
        self.flight = flight
        self.request = gap.request
        self.cause = gap.cause
        self.why = gap.why
        self.lineage = flight.lineage if flight else lineage.Lineage()
        # Apart from the gap, whose site is lost or replaced when the store fails or restarts.
        self._lease: bytes | None = None
        self._desk = desk
        self._began = time.perf_counter()
        self._over = False

    @property
    def bypassed(self) -> bool:
        return self.gap.admission is None

    @property
    def leased(self) -> bool:
        return self._lease is not None

    def take_lease(self) -> None:
        """Blocks. Sets `leased` unless another process is computing this key."""
        leases, site = self._desk.leases, self.gap.site
        if leases is None or site is None:
            return
        try:
            self._lease = site.key if leases.take(site.key) else None
        except StoreError as error:
            self._desk.counters.failed(error)
            self.gap.site = None
        if self._over:  # the caller was cancelled meanwhile
            self._let_go()

    def _let_go(self) -> None:
        if self._lease and self._desk.leases:
            self._desk.leases.let_go(self._lease)

    def open(self) -> None:
        """The origin call starts now."""
        self._began = time.perf_counter()
        if self.flight:
            self.flight.opened.set_result(True)

    def settle(
        self,
        value: object,
        *,
        keep: bool = True,
        tags: Iterable[str] = (),
        usage: Usage | None = None,
        exact_only: bool = False,
    ) -> Steps[Result]:
        """Take the origin's complete answer. `keep=False` hands it to followers without storing."""
        data = None
        with suppress(UnsupportedValueError):
            data = None if self.bypassed else values.encode(value)
        seconds = time.perf_counter() - self._began
        answer = Answer(value, data, self.lineage, seconds, usage or Usage(), exact_only)
        self.lineage.tags.update(tags)
        return (yield from self.take(answer, keep))

    def take(self, answer: Answer, keep: bool = True) -> Steps[Result]:
        keeper, data, entry = self._desk.keeper, answer.data, None
        keeper.terms(self.gap, self.lineage)
        shareable = self.lineage.storable
        self.lineage.storable &= keep
        claim = partial(self._desk.flights.claim, self.flight) if self.flight else None
        done = signal() if self._desk.writes_through else None
        try:
            if data is not None and len(data) > _SMALL_VALUE:
                entry = yield from blocking(keeper.keep, self.gap, answer, done, claim)
            else:
                entry = keeper.keep(self.gap, answer, done, claim)
        except Exception as error:
            self._desk.counters.failed(error)
        if entry and done:
            yield Wait(done)
        shareable &= not answer.secret
        self._end(Landing(answer, entry) if shareable else Landing(private=True), entry)
        if entry and self.flight and self.flight.riders:
            self._desk.counters.saved(entry, self.flight.riders)
        if parent := self.lineage.parent:
            parent.inherit(self.lineage.tags, self.lineage.expires, self.lineage.storable)
        return self.gap.result(answer.value, entry)

    def fail(self, error: Exception) -> None:
        """Each follower gets this error."""
        self._end(Landing(error=error))

    def abandon(self) -> None:
        """One of the followers takes over. Does nothing to a miss that has ended."""
        self._end(Landing())

    def _end(self, landing: Landing, entry: Entry | None = None) -> None:
        if self._over:
            return
        self._over = True
        if self.flight:
            self._desk.flights.land(self.flight, landing)
        # The writer frees a stored entry's lease, once others can read the entry.
        if entry is None or entry.key != self._lease:
            self._let_go()

    def __enter__(self) -> "Miss":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._end(Landing(error=error if isinstance(error, Exception) else None))


class Ride(NamedTuple):
    """An identical request is at the origin now, and this is the `live` that its caller gave."""

    live: object
