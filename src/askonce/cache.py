"""`Cache` and `AsyncCache`: two thin drivers of one engine.

The lookups have no keyword-only parameters, whose defaults would add a quarter to an exact hit.
"""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Self

from askonce.base import History, Passages, Tags, Unset
from askonce.decorators.decorators import Decorators
from askonce.engine import token
from askonce.result import Result
from askonce.runtime.steps import arun, blocking, run
from askonce.stats import Stats
from askonce.warming import transfer
from askonce.warming.faq import Faq, Load
from askonce.warming.targets import target_for
from askonce.warming.warmer import Warmed, Warmer


class Cache(Decorators):
    """A semantic cache. One instance serves any number of threads, and survives a fork."""

    def get(
        self,
        question: str,
        scope: object = None,
        pool: object = None,
        max_age: float | None = None,
        history: History | None = None,
        passages: Passages | None = None,
    ) -> Result:
        """Look the question up. A miss has `hit` False and `value` None."""
        if max_age is None and history is passages is None and type(question) is str:
            address = question, scope if scope is None else token(scope), self._version
            if (hit := self.engine.peek(address)) is not None:
                return hit
        request = self.request_in_context(
            question, scope, history, passages, pool=pool, max_age=max_age
        )
        return run(self.engine.get(request))

    def get_or_compute(
        self,
        question: str,
        compute: Callable[[str], object],
        scope: object = None,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        fresh: bool = False,
        history: History | None = None,
        passages: Passages | None = None,
    ) -> Result:
        """Serve the question, calling `compute(question)` on a miss, or always if `fresh`."""
        if (ttl is not None or tags or pool is not None) and (pool, ttl, tags) != self._good_terms:
            tags = self._check_terms(pool, ttl, tags)
        if not fresh and history is passages is None and type(question) is str:
            address = question, scope if scope is None else token(scope), self._version
            if (hit := self.engine.peek(address)) is not None:
                return hit
        request = self.request_in_context(
            question, scope, history, passages, pool=pool, ttl=ttl, tags=tags, fresh=fresh
        )
        return run(self._get_or_compute(request, compute))

    def put(
        self,
        question: str,
        value: object,
        *,
        scope: object = None,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        teach: bool = True,
        history: History | None = None,
        passages: Passages | None = None,
    ) -> str | None:
        """Cache a value. Returns the entry's id, or None if a safety rule or an outage forbids."""
        request = self.request_in_context(
            question, scope, history, passages, pool=pool, ttl=ttl, tags=tags, teach=teach
        )
        return run(self.engine.put(request, value)).entry_id

    def invalidate(
        self,
        *,
        tag: Tags | None = None,
        document: str | int | None = None,
        question: str | None = None,
        scope: object = Unset.UNSET,
        entry: str | None = None,
        user: str | None = None,
    ) -> None:
        """Retire entries on every node, those still being computed too, or raise `StoreError`.

        `user` is an end user of the gateway. The next `flush` or `close` erases the entries' text.
        """
        self._invalidate(tag, document, question, scope, entry, user)

    def mark_wrong(self, result: Result) -> None:
        """The hit's two questions never match again. An exact hit's entry is invalidated."""
        self._mark_wrong(result)

    def clear(self) -> None:
        """Drop every entry in the store, and all that was learned."""
        self.engine.clear()

    def warm(
        self,
        faq: Faq,
        *,
        into: Callable[..., object] | None = None,
        compute: Callable[[str], object] | None = None,
        scope: object = None,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        concurrency: int = 4,
        source: str | None = None,
        add: bool = False,
        any_version: bool = False,
        overwrite: bool = False,
        dry_run: bool = False,
    ) -> Warmed:
        """Store an FAQ's answers, and compute those that it lacks. See docs/answers.md."""
        target = target_for(self, into, compute, scope, pool)
        load = Load.of(faq, source, add, any_version, overwrite, dry_run)
        return run(Warmer(self, target, ttl, tags, concurrency, load).warm(faq))

    def export_entries(self, path: str | PathLike[str]) -> int:
        """Write every live entry to a JSON Lines file. Returns how many."""
        return transfer.export_entries(self.engine, Path(path))

    def import_entries(
        self, path: str | PathLike[str], *, revive: bool = False
    ) -> transfer.Imported:
        """Load an export, less what this store has invalidated since then, unless `revive`."""
        return transfer.import_entries(self.engine, Path(path), revive)

    def stats(self) -> Stats:
        return self.engine.stats()

    def flush(self) -> bool:
        """Wait for the model, writes, erasure and learning. False if the store failed at any."""
        return self.engine.flush()

    def close(self) -> None:
        self.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncCache(Decorators):
    """`Cache` with each method awaited. None of them blocks the event loop."""

    async def get(
        self,
        question: str,
        scope: object = None,
        pool: object = None,
        max_age: float | None = None,
        history: History | None = None,
        passages: Passages | None = None,
    ) -> Result:
        if max_age is None and history is passages is None and type(question) is str:
            address = question, scope if scope is None else token(scope), self._version
            if (hit := self.engine.peek(address)) is not None:
                return hit
        request = self.request_in_context(
            question, scope, history, passages, pool=pool, max_age=max_age
        )
        return await arun(self.engine.get(request))

    async def get_or_compute(
        self,
        question: str,
        compute: Callable[[str], object],
        scope: object = None,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        fresh: bool = False,
        history: History | None = None,
        passages: Passages | None = None,
    ) -> Result:
        """`compute` may be async. A plain function runs in a thread."""
        if (ttl is not None or tags or pool is not None) and (pool, ttl, tags) != self._good_terms:
            tags = self._check_terms(pool, ttl, tags)
        if not fresh and history is passages is None and type(question) is str:
            address = question, scope if scope is None else token(scope), self._version
            if (hit := self.engine.peek(address)) is not None:
                return hit
        request = self.request_in_context(
            question, scope, history, passages, pool=pool, ttl=ttl, tags=tags, fresh=fresh
        )
        return await arun(self._get_or_compute(request, compute))

    async def put(
        self,
        question: str,
        value: object,
        *,
        scope: object = None,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        teach: bool = True,
        history: History | None = None,
        passages: Passages | None = None,
    ) -> str | None:
        request = self.request_in_context(
            question, scope, history, passages, pool=pool, ttl=ttl, tags=tags, teach=teach
        )
        return (await arun(self.engine.put(request, value))).entry_id

    async def invalidate(
        self,
        *,
        tag: Tags | None = None,
        document: str | int | None = None,
        question: str | None = None,
        scope: object = Unset.UNSET,
        entry: str | None = None,
        user: str | None = None,
    ) -> None:
        await arun(blocking(self._invalidate, tag, document, question, scope, entry, user))

    async def mark_wrong(self, result: Result) -> None:
        await arun(blocking(self._mark_wrong, result))

    async def clear(self) -> None:
        await arun(blocking(self.engine.clear))

    async def warm(
        self,
        faq: Faq,
        *,
        into: Callable[..., object] | None = None,
        compute: Callable[[str], object] | None = None,
        scope: object = None,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        concurrency: int = 4,
        source: str | None = None,
        add: bool = False,
        any_version: bool = False,
        overwrite: bool = False,
        dry_run: bool = False,
    ) -> Warmed:
        target = target_for(self, into, compute, scope, pool)
        load = Load.of(faq, source, add, any_version, overwrite, dry_run)
        return await arun(Warmer(self, target, ttl, tags, concurrency, load).warm(faq))

    async def export_entries(self, path: str | PathLike[str]) -> int:
        return await arun(blocking(transfer.export_entries, self.engine, Path(path)))

    async def import_entries(
        self, path: str | PathLike[str], *, revive: bool = False
    ) -> transfer.Imported:
        return await arun(blocking(transfer.import_entries, self.engine, Path(path), revive))

    async def stats(self) -> Stats:
        return await arun(blocking(self.engine.stats))

    async def flush(self) -> bool:
        return await arun(blocking(self.engine.flush))

    async def close(self) -> None:
        await arun(blocking(self.engine.close))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
