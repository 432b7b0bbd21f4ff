"""Small values that the ways in keep for themselves, and that every process can read."""

import secrets
from collections.abc import Iterable

from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.stores.base import RECORD, Entry, Store

# A tombstone that no entry bears. It makes every process check its copies before its next hit.
_ANNOUNCEMENT = "records"


class Records:
    """Stores small named values.

    Each is an entry with no question, so it is evicted, erased and cleared like any other. `get`
    and `put` go straight to the store: they block, and raise `StoreError`.
    """

    def __init__(self, store: Store, follower: LogFollower, entries: LiveEntries) -> None:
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
        view, now = self._follower.current_view(), self._follower.now()
        key, revision = view.keys.record(name), secrets.randbits(63)
        entry = Entry(
            key, key, value, now, now + ttl, *view.position, revision, RECORD, tags=tuple(tags)
        )
        self._store.put([entry])
        if announce:
            self._follower.invalidate([_ANNOUNCEMENT])
