"""Small values that the ways in keep for themselves, and that every process can read."""

import secrets
from collections.abc import Callable, Iterable

from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.runtime.worker import Worker
from askonce.stores.base import RECORD, Entry, Store

# A tombstone that no entry bears. It makes every process check its copies before its next hit.
_ANNOUNCEMENT = "records"
_MOST_QUEUED = 10_000
_SECONDS_TO_WAIT = 0.25


class Records:
    """Stores small named values.

    Each is an entry with no question, so it is evicted, erased and cleared like any other. `get`
    and `put` go straight to the store: they block, and raise `StoreError`.
    """

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        entries: LiveEntries,
        failed: Callable[[Exception], object],
    ) -> None:
        self.worker: Worker[Entry] = Worker(
            "record", store.put, failed, capacity=_MOST_QUEUED, batch=256
        )
        self._store = store
        self._follower = follower
        self._entries = entries
        # It changes with each announced `put`, so a copy of a record is good while it does not.
        self.edition = follower.known_generation

    def get(self, *names: bytes) -> list[bytes | None]:
        key = self._follower.current_view().keys.record
        return [e.value if e else None for e in self._entries.get([*map(key, names)])]

    def put(
        self,
        name: bytes,
        value: bytes,
        ttl: float,
        tags: Iterable[str] = (),
        announce: bool = False,
    ) -> None:
        self._store.put([self._entry(name, value, ttl, tags)])
        if announce:
            self._follower.invalidate([_ANNOUNCEMENT])

    def put_soon(self, name: bytes, value: bytes, ttl: float) -> None:
        """`put` for a request's path. It waits briefly, and not at all behind other writes."""
        is_idle = not self.worker.backlog
        if self.worker.offer(self._entry(name, value, ttl, ())) and is_idle:
            self.worker.drain(_SECONDS_TO_WAIT)

    def _entry(self, name: bytes, value: bytes, ttl: float, tags: Iterable[str]) -> Entry:
        view, now = self._follower.current_view(), self._follower.now()
        key, revision = view.keys.record(name), secrets.randbits(63)
        return Entry(
            key, key, value, now, now + ttl, *view.position, revision, RECORD, tags=tuple(tags)
        )
