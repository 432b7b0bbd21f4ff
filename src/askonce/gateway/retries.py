"""Tells when an end user repeats a sampled request, and so asks for another try."""

import asyncio
from contextlib import suppress

from cachetools import FIFOCache

from askonce.base import BaseCache
from askonce.errors import StoreError
from askonce.gateway.planning import Plan, digest

_SECONDS = 300.0
_MOST_REMEMBERED = 20_000


class Retries:
    """Notes each such request here at once, and in the store for the other workers."""

    def __init__(self, cache: BaseCache) -> None:
        self._engine = cache.engine
        self._asked: FIFOCache[bytes, float] = FIFOCache(_MOST_REMEMBERED)

    async def is_retry(self, plan: Plan) -> bool:
        name = digest("asked", plan.envelope.users, *plan.request.address)
        now, before = self._engine.settings.clock(), self._asked.get(name)
        self._asked[name] = now
        if before is not None and now - before < _SECONDS:
            return True
        return self._engine.shared and await asyncio.to_thread(self._was_asked_elsewhere, name)

    def _was_asked_elsewhere(self, name: bytes) -> bool:
        with suppress(StoreError):
            if self._engine.records.get(name)[0]:
                return True
            self._engine.records.put_soon(name, b"1", _SECONDS)
        return False
