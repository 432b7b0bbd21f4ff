"""Caches a retriever's results, tagged with the documents that they hold."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from askonce.base import BaseCache, document_tag
from askonce.decorators.documents import Document, documents_in
from askonce.decorators.layer import DecoratorOptions, Layer, StorageTerms
from askonce.kinds import Kind
from askonce.settings import checked_words

Ids: TypeAlias = Callable[[Any], Iterable[str | int]]


class RetrievalLayer(Layer):
    """A function under `@cache.retrieval`."""

    kind = Kind.RETRIEVAL

    def __init__(
        self,
        cache: BaseCache,
        function: Callable[..., Any],
        options: DecoratorOptions,
        ids: Ids | None,
        exclude_sources: str | Iterable[str],
    ) -> None:
        super().__init__(cache, function, options)
        self._ids = ids
        self._excluded = sorted(checked_words("exclude_sources", exclude_sources))

    def variant(self) -> object:
        return [super().variant(), self._excluded]

    def _documents(self, value: Any) -> list[Document]:
        if self._ids is None:
            return documents_in(value)
        return [Document(name, (name,)) for name in map(document_tag, self._ids(value))]

    def comparable(self, value: Any) -> tuple[str, ...]:
        return tuple(document.id for document in self._documents(value))

    def examine(self, value: Any) -> StorageTerms:
        """An empty result is not kept: it may hide an outage, and no edit could retire it."""
        documents = self._documents(value)
        if not all(document.names for document in documents):
            self.warn("gave a document with no id, which invalidate(document=) can't reach")
        names = tuple(name for document in documents for name in document.names)
        return StorageTerms(bool(documents) and not self._holds_excluded(value, names), names)

    def _holds_excluded(self, value: Any, names: tuple[str, ...]) -> bool:
        if self._excluded and self._ids:
            names += tuple(name for document in documents_in(value) for name in document.names)
        return any(
            name == source or fnmatchcase(name, source)
            for source in self._excluded
            for name in names
        )
