"""Live entries: those in the store, and those on their way to it."""

import threading
from collections.abc import Callable, Sequence
from itertools import islice

from askonce.engine.tier import MemoryTier
from askonce.stores.base import Entry, Store

_NEWEST_PENDING = 4


class Entries:
    def __init__(self, store: Store, tier: MemoryTier, clock: Callable[[], float]) -> None:
        self._store = store
        self._tier = tier
        self._clock = clock
        self._lock = threading.Lock()
        self._pending: dict[bytes, Entry] = {}  # under both key and alias
        self._pending_in: dict[bytes, dict[bytes, Entry]] = {}  # by scope, if they have an alias

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        return self._read(keys, self._store.get)

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        return self._read(aliases, self._store.find)

    def _read(
        self, names: Sequence[bytes], fetch: Callable[[Sequence[bytes]], list[Entry | None]]
    ) -> list[Entry | None]:
        if not self._pending:
            found = fetch(names) if names else []
        else:
            found = [self._unwritten(name) for name in names]
            if lacking := [name for name, entry in zip(names, found, strict=True) if not entry]:
                fetched = iter(fetch(lacking))
                found = [entry or next(fetched) for entry in found]
        now = self._clock()
        return [entry if entry and now < entry.expires else None for entry in found]

    def _unwritten(self, name: bytes) -> Entry | None:
        entry = self._pending.get(name)
        if entry is None or not self._tier.vouches_for(entry):
            return None
        return self._pending.get(entry.key, entry)

    def superseded(self, key: bytes, entry: Entry) -> bool:
        """Whether something newer than this entry is on its way under that key."""
        pending = self._pending.get(key)
        return pending is not None and pending.revision != entry.revision

    def newest_pending(self, scope: bytes) -> list[Entry]:
        """Entries that the index may not have yet."""
        if scope not in self._pending_in:
            return []
        with self._lock:
            return list(islice(reversed(self._pending_in.get(scope, {}).values()), _NEWEST_PENDING))

    def expect(self, entry: Entry) -> None:
        with self._lock:
            self._pending[entry.key] = entry
            if entry.alias is not None:
                self._pending[entry.alias] = entry
                self._pending_in.setdefault(entry.scope, {})[entry.key] = entry

    def settled(self, entries: Sequence[Entry]) -> None:
        with self._lock:
            for entry in entries:
                for name in (entry.key, entry.alias):
                    if name is not None and self._pending.get(name) is entry:
                        del self._pending[name]
                in_scope = self._pending_in.get(entry.scope, {})
                if in_scope.get(entry.key) is entry:
                    del in_scope[entry.key]
                    if not in_scope:
                        del self._pending_in[entry.scope]
