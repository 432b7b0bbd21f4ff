"""Finds the documents in a retriever's result, and what they are called."""

import hashlib
from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, NamedTuple
from uuid import UUID

from askonce import values
from askonce.base import document_tag
from askonce.replies import field

_LISTS = ("ids", "documents", "docs", "results", "matches", "hits", "points", "source_nodes")
_OWN_IDS = ("id", "_id", "node_id", "chunk_id")
# These may name the file or page that a chunk was cut from.
_WIDER_IDS = ("doc_id", "document_id", "ref_doc_id", "source", "url", "file_path", "file_name")
_LONGEST_ID = 2_000


class Document(NamedTuple):
    """The ids of one retrieved document."""

    id: str  # for the judge: its own id, or else a hash of its text
    names: tuple[str, ...]  # each id that invalidates it


def documents_in(result: Any) -> list[Document]:
    return [_read(item) for item in _items(result)]


def _items(result: Any) -> Iterator[Any]:
    if hasattr(result, "tolist"):
        result = result.tolist()
    if isinstance(result, list | tuple | set | frozenset) and not hasattr(result, "_fields"):
        for item in result:
            yield from _items(item) if isinstance(item, list) else (item,)
    elif field(result, *_OWN_IDS) is None and (inner := field(result, *_LISTS)) is not None:
        yield from _items(inner)
    elif result not in (None, "", {}):
        yield result


def _read(item: Any) -> Document:
    if isinstance(item, tuple) and item and field(item, *_OWN_IDS, *_WIDER_IDS) is None:
        item = next((part for part in item if not _is_score(part)), item[0])
    if _is_id(item):
        return Document(document_tag(item), (document_tag(item),))
    item = field(item, "node", "document") if _is_scored(item) else item
    holders = (item, field(item, "metadata", "meta", "payload", "_source"))
    own, wider = (
        [document_tag(x) for holder in holders for key in keys if _is_id(x := field(holder, key))]
        for keys in (_OWN_IDS, _WIDER_IDS)
    )
    return Document(own[0] if own else _digest(item, wider), (*own, *wider))


def _is_scored(item: object) -> bool:
    return not isinstance(field(item, "node", "document"), str | None)


def _is_score(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral)


def _is_id(value: Any) -> bool:
    return isinstance(value, str | Integral | UUID) and 0 < len(str(value)) <= _LONGEST_ID


def _digest(item: object, names: list[str]) -> str:
    """Hashes a document without its score, which differs from one wording to the next."""
    text = field(item, "page_content", "text", "content")
    content = [names, text] if names or text is not None else item
    return hashlib.sha256(values.as_text(content).encode(errors="replace")).hexdigest()[:32]
