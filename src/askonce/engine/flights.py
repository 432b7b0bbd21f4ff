"""Single flight: identical misses share one call to the origin.

In a process, the first caller leads, and holds the `Miss`. The others follow it, and get its answer
or read its stream. Between processes, the leader takes a lease in the store, and the others poll.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeAlias

from askonce import values
from askonce.engine.coherence import LogFollower
from askonce.engine.counters import Counters
from askonce.engine.reading import Lookup
from askonce.engine.request import Address, Lineage, Request, Usage, current_lineage, pass_on
from askonce.engine.search import LookupMiss, describing
from askonce.engine.writing import Answer, Writer
from askonce.errors import StoreError, UnsupportedValueError
from askonce.kinds import Tier
from askonce.result import Result
from askonce.runtime.broadcast import Broadcast, Subscription
from askonce.runtime.steps import BlocksThread, Notifier, Sleep, Steps, Wait, blocking
from askonce.stores.base import Entry, Leases, LocalLeases

logger = logging.getLogger("askonce")

# Asks the origin and settles the miss.
Fulfil: TypeAlias = Callable[["Miss"], Steps[Any]]

_LEASE_SECONDS = 2.0
_LEASE_POLL_SECONDS = 0.02
# Others stop waiting for a lease's holder that is alive but stuck.
_LONGEST_WAIT = 120.0


class Miss:
    """One call to the origin. Its leader must end it with `settle`, `fail` or `abandon`.

    As a context manager, it makes sure of that.
    """

    def __init__(self, flights: "SingleFlight", lookup: LookupMiss) -> None:
        self.request = lookup.request
        self.cause = lookup.cause
        self.bypassed = lookup.admission is None
        self.why, self.closest = lookup.why, lookup.closest
        self.would_hit: Result | None = None  # in shadow mode
        self.lineage = Lineage()
        self._flights = flights
        self._lookup = lookup
        self._began: float | None = None  # when the origin was called
        self._lease: bytes | None = None
        # What decides who may follow.
        self._position = lookup.location.view.position if lookup.location else None
        self._generation = flights.follower.generation
        self._thread = threading.get_ident()
        self._superseded = self._given_up = False
        # What the followers wait for.
        self._changed = Notifier()
        self._stream: Broadcast | None = None
        self._ended = False
        self._answer: Answer | None = None
        self._entry: Entry | None = None
        self._error: Exception | None = None
        self._followers = self._subscribers = 0
        self._cancel: Callable[[], object] | None = None

    @property
    def entry(self) -> Entry | None:
        """The entry that the answer became, once the call is settled."""
        return self._entry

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
        seconds = time.perf_counter() - (self._began or time.perf_counter())
        self.lineage.tags.update(tags)
        answer = Answer(value, data, self.lineage, seconds, usage or Usage(), exact_only, keep)
        return self._flights.settle(self, answer)

    def fail(self, error: Exception) -> None:
        """End the call, and give each follower this error."""
        self._flights.end(self, error)

    def abandon(self) -> None:
        """End the call, and let a follower take over. Does nothing to a miss that has ended."""
        self._flights.end(self)

    def when_deserted(self, cancel: Callable[[], object]) -> None:
        """The leader has gone: cancel the call as soon as nobody follows it."""
        self._cancel, self._given_up = cancel, True
        if not self._followers:
            cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._flights.end(self, error if isinstance(error, Exception) else None)

    def _admits(self, other: "Miss", blocks_thread: bool) -> bool:
        """Whether another miss of the same request may follow this one."""
        if self._superseded or other.request.fresh or other.request.shadow:
            return False
        # A call that a caller gave up on may hang, so a retry makes a new one.
        if self._given_up or (self._stream and self._stream.given_up):
            return False
        if self._stream and other._stream:
            # A stream is heard before it can be screened.
            admission = other._lookup.admission
            if self._stream.loop is not other._stream.loop or (admission and admission.about_asker):
                return False
        if self.lineage.is_running_here() or (blocks_thread and self._thread == other._thread):
            return False  # it would wait for itself
        # An invalidation since this call began might concern it.
        if (location := other._lookup.location) is None or self._position is None:
            return other._position == self._position and other._generation == self._generation
        epoch, number = self._position
        return location.view.position.epoch == epoch and location.view.last_tombstone <= number


class SingleFlight:
    """The origin calls in progress in this process, and their leases."""

    def __init__(
        self,
        leases: Leases | None,
        follower: LogFollower,
        lookup: Lookup,
        writer: Writer,
        counters: Counters,
    ) -> None:
        self.follower = follower
        self.leases = HeldLeases(leases) if leases else None
        self._lookup = lookup
        self._writer = writer
        self._counters = counters
        self._lock = threading.Lock()
        self._calls: dict[Address, list[Miss]] = {}  # oldest first

    def followers(self) -> int:
        with self._lock:
            calls = [call for calls in self._calls.values() for call in calls]
        listeners = sum(max(call._stream.readers - 1, 0) for call in calls if call._stream)
        return listeners + sum(call._followers for call in calls)

    def alone(self, lookup: LookupMiss) -> Miss:
        """Start a call that nobody waits for."""
        return self._open(Miss(self, lookup))

    def join(
        self, lookup: LookupMiss, stream: Broadcast | None, *, lease: bool, wait: bool = True
    ) -> Steps[Result | Miss | Subscription | None]:
        """Lead the call for this miss, or follow the one in progress.

        Returns the `Miss` to its leader. A follower gets the answer, or a subscription if both it
        and the leader gave a stream. None means that the caller must look up again: the leader
        left no answer, or there is a leader and `wait` is False.
        """
        if not (lookup.admission and lookup.request.store):
            return self.alone(lookup)
        miss = Miss(self, lookup)
        miss._stream, blocks_thread = stream, (yield BlocksThread())
        with self._lock:
            calls = self._calls.setdefault(miss.request.address, [])
            leader = calls[-1] if calls and calls[-1]._admits(miss, blocks_thread) else None
            if leader is None:
                calls.append(miss)
            elif wait:
                leader._followers += 1
                leader.lineage.tags.update(miss.request.tags)
        if leader is None:
            return (yield from self._lead(miss, lease))
        return (yield from self._follow(leader, miss)) if wait else None

    def put(self, request: Request, answer: Answer) -> Steps[Result]:
        """Store a given answer, which the calls in progress must not overwrite when they end."""
        with self._lock:
            for call in self._calls.get(request.address, ()):
                call._superseded = True
        miss = Miss(self, (yield from blocking(self._lookup.prepare, request)))
        return (yield from self.settle(miss, answer))

    def refresh(self, request: Request, old: Entry, fulfil: Fulfil) -> Steps[None]:
        """Compute a hot entry again, unless another process is doing that or has done it."""
        current_lineage.set(None)
        request = replace(request, tags=(*request.tags, *old.tags), max_age=None)
        try:
            lookup = yield from blocking(self._lookup.prepare, request)
            if not (lookup.admission and lookup.location):
                return
            with Miss(self, lookup) as miss:
                with self._lock:
                    self._calls.setdefault(request.address, []).append(miss)
                if (yield from blocking(self._may_refresh, miss, old)):
                    yield from fulfil(self._open(miss, counted=False))
                    self._counters.add("refreshed")
        except Exception as error:
            self._counters.add("errors.refresh")
            logger.warning("A hot entry could not be refreshed: %s", type(error).__name__)

    def settle(self, miss: Miss, answer: Answer) -> Steps[Result]:
        """Store a call's answer, and hand it to the followers and the enclosing computation."""
        if self.leases and miss._lease:  # others must find the entry once the lease is free
            answer.when_written = partial(self.leases.let_go, miss._lease)
        entry = yield from self._writer.store(miss._lookup, answer, partial(self._claim, miss))
        if not miss._ended:
            miss._answer, miss._entry = answer, entry
            self.end(miss)
        if entry and miss._subscribers:
            self._counters.saved(entry, miss._subscribers)
        if parent := answer.lineage.parent:
            parent.inherit(answer.lineage.tags, answer.lineage.expires, answer.lineage.storable)
        return miss._lookup.result(answer.value, entry)

    def end(self, miss: Miss, error: Exception | None = None) -> None:
        with self._lock:
            if miss._ended:
                return
            miss._error, miss._ended = error, True
            if miss in (calls := self._calls.get(miss.request.address, [])):
                calls.remove(miss)
                if not calls:
                    del self._calls[miss.request.address]
        miss._changed.notify()
        if self.leases and miss._lease and miss._entry is None:
            self.leases.let_go(miss._lease)

    def _claim(self, miss: Miss) -> bool:
        """Whether a call's answer may be stored. If so, those of earlier calls may not any more."""
        with self._lock:
            calls = self._calls.get(miss.request.address, [])
            if miss in calls and not miss._superseded:
                for earlier in calls[: calls.index(miss)]:
                    earlier._superseded = True
            return not miss._superseded

    def _open(self, miss: Miss, counted: bool = True) -> Miss:
        """Note that the origin is being called now."""
        if counted:
            self._counters.miss(miss.cause, miss.request.tags)
        miss._began = time.perf_counter()
        miss._changed.notify()
        return miss

    def _lead(self, miss: Miss, lease: bool) -> Steps[Result | Miss]:
        try:
            # The previous call may have ended between our search and our joining.
            hit = self._lookup.from_memory(miss.request)
            if not hit and lease and self.leases and not miss.request.fresh:
                hit = yield from self._await_lease(miss)
        except BaseException:
            miss.abandon()
            raise
        if hit:
            miss.abandon()
        return hit or self._open(miss)

    def _await_lease(self, miss: Miss) -> Steps[Result | None]:
        """Wait until we hold the lease, or its holder's answer is in the store."""

        def attempt() -> Result | None:
            self._take_lease(miss)
            # Read after taking, since a holder frees its lease only after writing.
            return self._lookup.exact([miss._lookup])[0]

        location = miss._lookup.location
        if self.leases and location and self.leases.take_unused(location.key):
            miss._lease = location.key
            return None
        deadline = time.monotonic() + _LONGEST_WAIT
        while miss._lookup.location and time.monotonic() < deadline:
            if (hit := (yield from blocking(attempt))) or miss._lease:
                return hit
            yield Sleep(_LEASE_POLL_SECONDS if miss._lookup.location else 0)
        return None

    def _take_lease(self, miss: Miss) -> None:
        if not (self.leases and (location := miss._lookup.location)):
            return
        try:
            miss._lease = location.key if self.leases.take(location.key) else None
        except StoreError as error:
            self._counters.failed(error)
            miss._lookup.location = None
        if miss._ended and miss._lease:  # the caller was cancelled meanwhile
            self.leases.let_go(miss._lease)

    def _may_refresh(self, miss: Miss, old: Entry) -> bool:
        self._take_lease(miss)
        return bool(miss._lease or not self.leases) and self._lookup.is_newest(old)

    def _follow(self, leader: Miss, miss: Miss) -> Steps[Result | Miss | Subscription | None]:
        stream = leader._stream if miss._stream else None
        try:
            yield Wait(leader._changed, lambda: leader._ended or (stream and leader._began))
            if stream and not leader._ended:
                return self._subscribe(leader, stream)
        except BaseException:
            leader._given_up = True
            raise
        finally:
            with self._lock:
                leader._followers -= 1
            if leader._cancel and not (leader._followers or leader._ended):
                leader._cancel()
        if leader._error:
            self._counters.miss(miss.cause, miss.request.tags)
            raise leader._error
        if leader._answer is None:
            return None
        grounds = leader._entry.grounds if leader._entry else b""
        if not (leader._answer.shareable and miss.request.may_take(grounds)):
            return self._open(miss)  # the next answer would be no better, so they ask together
        return self._share(leader._answer, leader._entry, miss)

    def _subscribe(self, leader: Miss, stream: Broadcast) -> Subscription | None:
        if subscription := stream.subscribe():
            leader._subscribers += 1
            self._counters.collapsed(None, leader.request.tags)
            pass_on(storable=False)  # its terms are known only at its end
        return subscription

    def _share(self, answer: Answer, entry: Entry | None, miss: Miss) -> Result:
        self._counters.collapsed(entry, miss.request.tags)
        # With the store away, the answer may predate an invalidation that we could not see.
        storable = answer.lineage.storable and miss._position is not None
        pass_on(answer.lineage.tags, answer.lineage.expires, storable)
        value = answer.value if answer.data is None else values.decode(answer.data)
        why = "The same question was being answered for another caller."
        result = Result(True, value, Tier.EXACT, why, None, miss.request.question, 1.0)
        return describing(result, entry)


class HeldLeases:
    """The leases that this process holds. `maintain` renews and frees them in batches."""

    def __init__(self, leases: Leases) -> None:
        self.when_finished: Callable[[], object] = lambda: None  # asks for `maintain`
        self._leases = leases
        self._holder = os.urandom(16)
        self._held: dict[bytes, float] = {}  # when each was taken
        self._finished: set[bytes] = set()
        self._renewed = 0.0

    def take(self, key: bytes) -> bool:
        return self._take(key, self._leases.take)

    def take_unused(self, key: bytes) -> bool:
        """Take a lease without waiting, if the store can tell that nobody has just held it."""
        return isinstance(self._leases, LocalLeases) and self._take(key, self._leases.take_unused)

    def _take(self, key: bytes, take: Callable[[bytes, bytes, float], bool]) -> bool:
        self._finished.discard(key)
        taken = take(key, self._holder, _LEASE_SECONDS)
        if taken:
            self._held[key] = time.monotonic()
        return taken

    def let_go(self, key: bytes) -> None:
        """Mark a lease to be freed. It does no I/O."""
        if self._held.pop(key, None) is not None:
            self._finished.add(key)
            self.when_finished()

    def maintain(self) -> None:
        now, held = time.monotonic(), self._held.copy()
        for key, taken in held.items():
            if now - taken > _LONGEST_WAIT:
                self.let_go(key)
        if finished := self._finished.copy():
            self._finished -= finished
            self._leases.renew([key for key in finished if key not in self._held], self._holder, 0)
        if now - self._renewed > _LEASE_SECONDS / 4:
            self._renewed = now
            if due := [key for key in held if now - self._held.get(key, now) > _LEASE_SECONDS / 8]:
                self._leases.renew(due, self._holder, _LEASE_SECONDS)
