"""What `Cache` and `AsyncCache` have in common: settings, and each operation as steps."""

import time
import weakref
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import partial
from typing import Any, Literal, TypeAlias

from askonce.engine.engine import Engine
from askonce.engine.flow import computing
from askonce.engine.request import Request, token
from askonce.errors import SettingError
from askonce.kinds import Tier
from askonce.result import Result
from askonce.runtime.steps import Steps
from askonce.settings import (
    DEFAULT_MAX_BYTES,
    DEFAULT_MAX_ERROR,
    DEFAULT_MEMORY_BYTES,
    DEFAULT_TTL,
    BypassRule,
    Settings,
    bypass_tests,
    checked_tags,
    checked_ttl,
    checked_version,
    checked_words,
)
from askonce.stores import open_store
from askonce.stores.base import Store

Tags: TypeAlias = str | Iterable[str]


class Unset(Enum):
    """Tells "any scope" from the default scope, None."""

    UNSET = "unset"


def document_tag(document: str | int) -> str:
    """Retrievals are tagged with the ids of their documents, as they are."""
    return str(document)


class BaseCache:
    def __init__(
        self,
        store: str | Store = "memory://",
        *,
        ttl: float = DEFAULT_TTL,
        max_error: float = DEFAULT_MAX_ERROR,
        version: str | int | None = None,
        threshold: float | None = None,
        semantic: bool = True,
        encoder: object = None,
        encoder_timeout: float = 1.0,
        judge: object = None,
        index: object = None,
        synonyms: Mapping[str, str] | None = None,
        stop_words: Iterable[str] = (),
        bypass: BypassRule | Iterable[BypassRule] = (),
        max_bytes: int = DEFAULT_MAX_BYTES,
        memory_bytes: int = DEFAULT_MEMORY_BYTES,
        refresh_ahead: bool = True,
        secret: str = "",
        clock: Callable[[], float] = time.time,
    ) -> None:
        """See docs/settings.md. No model is loaded and no server reached until they are needed."""
        settings = Settings(
            ttl=checked_ttl(ttl),
            max_error=max_error,
            threshold=threshold,
            semantic=semantic,
            encoder=encoder,
            encoder_timeout=encoder_timeout,
            judge=judge,
            index=index,
            synonyms={} if synonyms is None else synonyms,
            stop_words=checked_words("stop_words", stop_words),
            bypass=bypass_tests(bypass),
            max_bytes=max_bytes,
            memory_bytes=memory_bytes,
            refresh_ahead=refresh_ahead,
            secret=secret,
            clock=clock,
        )
        self._version = checked_version(version)
        if isinstance(store, str):
            store = open_store(store, max_bytes=int(max_bytes), clock=clock)
        elif not hasattr(store, "head"):
            raise SettingError(f"store must be a URL such as 'sqlite:///cache.db', not {store!r}")
        self.engine = Engine(store, settings)
        # A cache that is dropped, or open at exit, still writes what it was given.
        weakref.finalize(self, self.engine.abandon)

    @property
    def version(self) -> str | None:
        """The knowledge base's version. Entries of other versions don't match."""
        return self._version or None

    @version.setter
    def version(self, version: str | int | None) -> None:
        self._version = checked_version(version)

    def request(
        self,
        question: str,
        scope: object = None,
        *,
        pool: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        **options: Any,
    ) -> Request:
        """A checked request for the engine. `options` are further fields of `Request`."""
        if not isinstance(question, str):
            raise SettingError(f"a question must be text, not {type(question).__name__}")
        if self.engine.closed:
            raise SettingError("the cache is closed")
        options.setdefault("instructions", scope)
        return Request(
            str.__str__(question),
            token(scope),
            self._version,
            token(pool),
            ttl=None if ttl is None else checked_ttl(ttl),
            tags=() if tags == () else checked_tags(tags),
            **options,
        )

    def _get_or_compute(self, request: Request, compute: Callable[[str], object]) -> Steps[Result]:
        return self.engine.flow.get_or_compute(
            request, computing(partial(compute, request.question))
        )

    def _invalidate(
        self,
        tag: Tags | None,
        document: str | int | None,
        question: str | None,
        scope: object | Literal[Unset.UNSET],
        entry: str | None,
    ) -> None:
        admin = self.engine.admin
        by_place = question is not None or scope is not Unset.UNSET
        if sum([tag is not None, document is not None, entry is not None, by_place]) != 1:
            raise SettingError(
                "invalidate takes one of tag, document, entry, scope or question "
                "(a question may have a scope); clear() drops everything"
            )
        if tag is not None:
            admin.invalidate_tags(checked_tags(tag))
        elif document is not None:
            admin.invalidate_tags(checked_tags(document_tag(document)))
        elif entry is not None:
            admin.invalidate_entry(entry)
        elif question is None:
            admin.invalidate_scope(token(scope))
        elif scope is Unset.UNSET:
            admin.invalidate_wording(question)
            admin.invalidate_answers_to(self.request(question))
        else:
            admin.invalidate_answers_to(self.request(question, scope))

    def _mark_wrong(self, result: Result) -> None:
        if not (isinstance(result, Result) and result.hit):
            raise SettingError("mark_wrong takes the result of a hit")
        if result.pair is not None:
            self.engine.admin.mark_wrong(result.pair)
        elif result.tier is Tier.EXACT and result.entry_id:
            self.engine.admin.invalidate_entry(result.entry_id)
