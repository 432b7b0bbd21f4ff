"""Finding entries, and invalidating them."""

import heapq
import time
from collections.abc import Iterator
from operator import attrgetter
from typing import Annotated

from msgspec import Meta, Struct

from askonce import values
from askonce.engine import Engine
from askonce.errors import SettingError, UnsupportedValueError
from askonce.gateway.answers import answer_text
from askonce.kinds import Kind
from askonce.settings import checked_tags
from askonce.stores.base import Entry

_PREVIEW = 1_000
_TAGS_SHOWN = 20
_LARGEST_VALUE_READ = 2**20
# A scan holds the interpreter's lock, so it leaves the event loop gaps in which to serve.
_WORK_SECONDS, _REST_SECONDS = 0.002, 0.001

Name = Annotated[str, Meta(min_length=1)]


class Search(Struct, forbid_unknown_fields=True):
    text: Annotated[
        str,
        Meta(max_length=1_000, description="Part of a question, answer, tag or model, or an id."),
    ] = ""
    limit: Annotated[int, Meta(ge=1, le=200)] = 20
    seconds: Annotated[float, Meta(gt=0, le=30, description="When to stop looking.")] = 2.0


class Listed(Struct):
    """Long texts and lists of tags are shortened. Times are seconds since the Unix epoch."""

    id: str
    kind: str
    question: str
    answer: str
    model: str
    tags: list[str]
    created: float
    expires: float


class Found(Struct):
    """The newest matches among the entries that were read."""

    entries: list[Listed]
    matched: int
    scanned: int
    complete: Annotated[bool, Meta(description="False if the time ran out first.")]


class Invalidation(Struct, forbid_unknown_fields=True):
    """Give exactly one field. A question is invalidated in every scope."""

    entry: Name | None = None
    tag: Name | None = None
    question: Name | None = None
    everything: Annotated[bool, Meta(description="Also drops all that was learned.")] = False


def search(engine: Engine, wanted: Search) -> Found:
    found = Found([], 0, 0, complete=True)
    newest = heapq.nlargest(wanted.limit, _matches(engine, wanted, found), attrgetter("created"))
    found.entries = [_listed(entry) for entry in newest]
    return found


def _matches(engine: Engine, wanted: Search, found: Found) -> Iterator[Entry]:
    """Keeps the counts of `found` as it goes."""
    needle = wanted.text.strip().casefold()
    entries = engine.entries()
    rested = began = time.monotonic()
    for entry in entries:
        now = time.monotonic()
        if now - began > wanted.seconds:
            found.complete = False
            return
        if now - rested > _WORK_SECONDS:
            time.sleep(_REST_SECONDS)
            rested = time.monotonic()
        found.scanned += 1
        if _mentions(entry, needle):
            found.matched += 1
            yield entry


def _mentions(entry: Entry, needle: str) -> bool:
    return (
        any(needle in text.casefold() for text in (entry.question, entry.model, *entry.tags))
        or needle == entry.key.hex()
        or needle in _answer(entry).casefold()
    )


def _answer(entry: Entry) -> str:
    if entry.kind == Kind.EMBEDDING or len(entry.value) > _LARGEST_VALUE_READ:
        return ""
    try:
        value = values.decode(entry.value)
    except UnsupportedValueError:  # an object of some application that shares the store
        return ""
    text = answer_text(value)
    return values.as_text(value) if text is None else text


def _listed(entry: Entry) -> Listed:
    return Listed(
        entry.key.hex(),
        entry.kind,
        entry.question,
        _shortened(_answer(entry)),
        _shortened(entry.model),
        list(entry.tags[:_TAGS_SHOWN]),
        entry.created,
        entry.expires,
    )


def _shortened(text: str) -> str:
    return text if len(text) <= _PREVIEW else text[:_PREVIEW] + "…"


def invalidate(engine: Engine, what: Invalidation) -> None:
    if sum(map(bool, (what.entry, what.tag, what.question, what.everything))) != 1:
        raise SettingError("give exactly one of entry, tag, question and everything")
    if what.entry:
        engine.invalidate(entries=[what.entry])
    elif what.tag:
        engine.invalidate(tags=checked_tags(what.tag))
    elif what.question:
        engine.invalidate(questions=[what.question])
    else:
        engine.clear()
