"""Stops the hits of a key that the upstream has refused, on every worker, until it works again."""

import asyncio
import logging
import re
from collections.abc import Collection

from askonce.base import BaseCache
from askonce.errors import StoreError
from askonce.gateway.headers import credentials, identifying
from askonce.gateway.planning import Incoming, digest

logger = logging.getLogger("askonce.gateway")

_HOST_AND_QUERY = re.compile(r"(\w+://[^/?]*)[^?]*(.*)", re.DOTALL)
_REFUSED, _ACCEPTED = b"refused", b"accepted"
_LIFETIME = 365 * 86_400.0
_MOST_REMEMBERED = 20_000


class Revocations:
    """Keeps a record in the store for each refused caller, and copies of those it has read."""

    def __init__(self, cache: BaseCache, ignored_headers: Collection[str]) -> None:
        self._engine = cache.engine
        self._ignored_headers = ignored_headers
        self._refused: dict[tuple[bytes, ...], bool] = {}
        self._edition: int | None = None  # of the records that `_refused` copies
        self._writing = asyncio.Lock()  # or a locked store would hold up every thread
        self._unsaved: set[tuple[bytes, ...]] = set()  # refusals that the store could not take

    async def is_refused(self, incoming: Incoming) -> bool:
        names, edition = self._names(incoming), self._engine.records.edition()
        if edition is None or edition != self._edition or len(self._refused) > _MOST_REMEMBERED:
            self._refused, self._edition = {}, edition
        if names not in (refused := self._refused):
            try:
                states = await asyncio.to_thread(self._engine.records.get, *names)
            except StoreError:  # so there are no hits either
                return names in self._unsaved
            refused[names] = _REFUSED in states
        return refused[names] or names in self._unsaved

    async def refuse(self, incoming: Incoming) -> None:
        """The upstream has refused this caller's key."""
        if not await self.is_refused(incoming):
            await self._record(self._names(incoming), _REFUSED)

    async def accept(self, incoming: Incoming) -> None:
        """A call that began while this caller was refused has succeeded."""
        await self._record(self._names(incoming), _ACCEPTED)

    async def _record(self, names: tuple[bytes, ...], state: bytes) -> None:
        def write() -> None:
            for name in names:
                self._engine.records.put(name, state, _LIFETIME, announce=name is names[-1])

        self._unsaved.discard(names)
        try:
            async with self._writing:
                await asyncio.to_thread(write)
        except StoreError:
            logger.warning("The other workers could not be told whether a key works.")
            if state is _REFUSED and len(self._unsaved) < _MOST_REMEMBERED:
                self._unsaved.add(names)

    def _names(self, incoming: Incoming) -> tuple[bytes, ...]:
        """The caller as a whole, since any header may be its credential, and its key by itself."""
        found = _HOST_AND_QUERY.fullmatch(incoming.url)
        assert found is not None
        host, query = found.groups()
        caller = digest("caller", host, query, identifying(incoming.headers, self._ignored_headers))
        key = credentials(incoming.headers, query)
        return (caller, digest("key", host, key)) if key else (caller,)
