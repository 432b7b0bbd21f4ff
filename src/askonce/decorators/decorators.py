"""The decorators, as methods of both caches. See docs/library.md for their options."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias

from askonce.base import BaseCache, Tags, Unset
from askonce.decorators.answers import AnswerLayer
from askonce.decorators.embeddings import EmbeddingLayer
from askonce.decorators.layer import DecoratorOptions, scope_tag
from askonce.decorators.retrieval import Ids, RetrievalLayer
from askonce.decorators.streams import StreamLayer
from askonce.decorators.tools import ToolLayer
from askonce.decorators.wrappers import Decorator, streams, wrap
from askonce.settings import checked_tags, checked_ttl

Names: TypeAlias = str | Iterable[str]
Test: TypeAlias = Callable[[Any], object]
Tagging: TypeAlias = Tags | Callable[[Any], Tags]


class Decorators(BaseCache):
    """Each wraps sync and async functions alike, on either cache."""

    def answers(
        self,
        *,
        scope: object = None,
        name: str | None = None,
        ttl: float | None = None,
        tags: Tagging = (),
        ignore: Names = (),
        question: str | None = None,
        exact: bool = False,
        when: Test | None = None,
        min_confidence: float | None = None,
    ) -> Decorator:
        """For a function that answers a question, or a generator that streams the answer."""
        options = DecoratorOptions(name, scope, ttl, tags, ignore, question, when, exact)

        def decorate(function: Callable[..., Any], /) -> Any:
            layer = StreamLayer if streams(function) else AnswerLayer
            return wrap(layer(self, function, options, min_confidence))

        return decorate

    def retrieval(
        self,
        *,
        scope: object = None,
        name: str | None = None,
        ttl: float | None = None,
        tags: Tagging = (),
        ignore: Names = (),
        question: str | None = None,
        exact: bool = False,
        when: Test | None = None,
        ids: Ids | None = None,
        exclude_sources: Names = (),
    ) -> Decorator:
        """For a function that finds documents. Entries are tagged with the documents' ids."""
        options = DecoratorOptions(name, scope, ttl, tags, ignore, question, when, exact)
        return lambda function: wrap(RetrievalLayer(self, function, options, ids, exclude_sources))

    def embeddings(
        self,
        *,
        scope: object = None,
        name: str | None = None,
        ttl: float | None = None,
        tags: Tags = (),
        ignore: Names = (),
        question: str | None = None,
        queries: bool = False,
    ) -> Decorator:
        """For a function that embeds. With `queries`, a vector may be a blend of cached ones."""
        options = DecoratorOptions(
            name, scope, ttl, checked_tags(tags), ignore, question, exact=not queries
        )
        return lambda function: wrap(EmbeddingLayer(self, function, options))

    def tool(
        self,
        *,
        ttl: float,
        scope: object = None,
        name: str | None = None,
        tags: Tagging = (),
        ignore: Names = (),
        when: Test | None = None,
    ) -> Decorator:
        """For a function without side effects. Only the very same arguments hit."""
        options = DecoratorOptions(
            name, scope, checked_ttl(ttl), tags, ignore, when=when, exact=True
        )
        return lambda function: wrap(ToolLayer(self, function, options))

    def _invalidate(
        self,
        tag: Tags | None,
        document: str | int | None,
        question: str | None,
        scope: object | Literal[Unset.UNSET],
        entry: str | None,
        user: str | None,
    ) -> None:
        super()._invalidate(tag, document, question, scope, entry, user)
        if question is None and scope is not Unset.UNSET and scope is not None:
            self.engine.invalidate(tags=[scope_tag(self, scope)])
