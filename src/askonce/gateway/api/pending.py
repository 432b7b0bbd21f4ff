"""The misses that this worker has handed out, and whose values have yet to come."""

import asyncio
from dataclasses import dataclass

from askonce.engine import Engine, Miss, Request

_POLL_SECONDS = 0.02
# A miss is polled for less often as it ages, which delays those who wait by this share at most.
_POLL_SHARE = 0.05
_MOST_BYTES = 64 * 2**20
_LEAST_WEIGHT = _MOST_BYTES // 2_000


@dataclass(slots=True)
class _Open:
    miss: Miss
    weight: int
    since: float
    polled: float


class PendingMisses:
    """Holds each miss until its ticket is used, on any worker, or expires.

    Identical lookups wait for a miss, but only for `patience` seconds, since its caller may have
    died. A value that comes later is still stored and learned from.
    """

    def __init__(self, engine: Engine, patience: float, lifetime: float) -> None:
        self._engine = engine
        self._patience = patience
        self._lifetime = lifetime
        self._open: dict[bytes, _Open] = {}  # by the ticket's name, oldest first
        self._bytes = 0
        self._watcher: asyncio.Task[None] | None = None

    def add(self, name: bytes, miss: Miss, size: int) -> None:
        now = asyncio.get_running_loop().time()
        self._open[name] = held = _Open(miss, max(size, _LEAST_WEIGHT), now, now)
        self._bytes += held.weight
        while self._bytes > _MOST_BYTES:
            self._drop(next(iter(self._open)))
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())

    def request(self, name: bytes) -> Request | None:
        return held.miss.request if (held := self._open.get(name)) else None

    def take(self, name: bytes) -> Miss | None:
        """The miss, which the caller must end. None if it is another worker's, or was dropped."""
        if (held := self._open.pop(name, None)) is None:
            return None
        self._bytes -= held.weight
        return held.miss

    def close(self) -> None:
        for name in list(self._open):
            self._drop(name)
        if self._watcher:
            self._watcher.cancel()

    def _drop(self, name: bytes) -> None:
        if miss := self.take(name):
            miss.abandon()

    async def _watch(self) -> None:
        handover = self._engine.handover
        while self._open:
            await asyncio.sleep(_POLL_SECONDS)
            if not ((names := self._due()) and self._engine.shared):
                continue
            receipts = await asyncio.to_thread(handover.receipts, names)
            for name, receipt in zip(names, receipts, strict=True):
                if receipt and (miss := self.take(name)):
                    await asyncio.to_thread(handover.adopt, miss, receipt)

    def _due(self) -> list[bytes]:
        """Ends the misses that are too old, and returns those to poll for."""
        now, due = asyncio.get_running_loop().time(), []
        for name, held in list(self._open.items()):
            age = now - held.since
            if age > self._lifetime:
                self._drop(name)
            elif now - held.polled >= age * _POLL_SHARE:
                held.polled = now
                due.append(name)
                if age > self._patience:
                    held.miss.abandon()
        return due
