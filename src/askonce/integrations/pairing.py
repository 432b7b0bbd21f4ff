"""Pairs a framework's `update` with the `lookup` that missed before it."""

import asyncio
import threading
from collections import OrderedDict
from typing import NamedTuple

from askonce.engine import Address, Miss

_MOST_BYTES = 64 * 2**20
_BYTES_EACH = 4_000


class _Open(NamedTuple):
    miss: Miss
    size: int
    lookups: int  # a batch may hold one prompt several times


class OpenMisses:
    """The misses that still wait for their `update`.

    A miss knows when its computation began, so an invalidation before the update still wins.

    Each is filed under its task or thread, since identical calls may overlap. A call that fails
    never collects its miss, so the oldest give way.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._misses: OrderedDict[tuple[int, Address], _Open] = OrderedDict()
        self._bytes = 0
        self.lost_any = False

    def add(self, miss: Miss, size: int) -> None:
        key = _caller(), miss.request.address
        with self._lock:
            earlier = self._pop(key).lookups if key in self._misses else 0
            self._misses[key] = _Open(miss, size + _BYTES_EACH, earlier + 1)
            self._bytes += size + _BYTES_EACH
            while self._bytes > _MOST_BYTES:
                self._pop(next(iter(self._misses)))
                self.lost_any = True

    def take(self, address: Address) -> Miss | None:
        key = _caller(), address
        with self._lock:
            if (held := self._misses.get(key)) is None:
                return None
            if held.lookups > 1:
                self._misses[key] = held._replace(lookups=held.lookups - 1)
            else:
                self._pop(key)
            return held.miss

    def _pop(self, key: tuple[int, Address]) -> _Open:
        held = self._misses.pop(key)
        self._bytes -= held.size
        return held


def _caller() -> int:
    try:
        return id(asyncio.current_task())
    except RuntimeError:  # no event loop runs in this thread
        return threading.get_ident()
