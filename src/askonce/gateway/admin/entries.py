"""Searching, reading, correcting and invalidating entries."""

import heapq
import json
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from askonce import values
from askonce.base import BaseCache
from askonce.decorators.layer import scope_tag
from askonce.engine import Engine, token
from askonce.errors import AnswerRefusedError, SettingError, UnsupportedValueError
from askonce.gateway.admin.rewriting import saying, words_of
from askonce.gateway.asgi import Refused
from askonce.gateway.documents import decode_object
from askonce.gateway.protocols.base import MISSHAPEN
from askonce.kinds import Kind
from askonce.replies import read_reply
from askonce.settings import checked_tags
from askonce.stats import NAMESPACE_LABEL, namespace_of
from askonce.stores.base import Entry, user_tag

_PREVIEW = 240
_FIRST_WORD, _LAST_WORD = re.compile(r"^\S{0,20}\s"), re.compile(r"\s\S{0,20}$")  # cut in two
_TAGS_LISTED = 20
_HASHED_TAG = re.compile("(scope|user|caller):[0-9a-f]{32}")  # made by the gateway
_LARGEST_VALUE_SEARCHED = 2**20
# A scan holds the interpreter's lock, so it leaves the event loop gaps in which to serve.
_WORK_SECONDS, _REST_SECONDS = 0.002, 0.001

Name = Annotated[str, Meta(min_length=1)]
EntryId = Annotated[str, Meta(pattern=r"^[0-9a-f]{32}$", max_length=32)]
Cursor = tuple[float, str]


class Search(Struct, forbid_unknown_fields=True):
    text: Annotated[
        str, Meta(max_length=1_000, description="Words, in any order and any part, or an id.")
    ] = ""
    limit: Annotated[int, Meta(ge=1, le=200)] = 20
    seconds: Annotated[float, Meta(gt=0, le=30, description="When to stop looking.")] = 2.0
    after: Annotated[Cursor | None, Meta(description="The `next` of the page before.")] = None


class EntryView(Struct):
    """An entry as people read it. Times are seconds since the Unix epoch."""

    id: str
    kind: str
    question: str
    answer: str
    model: str
    namespace: str
    tags: list[str]
    created: float
    expires: float
    correctable: bool
    approved: bool
    source: Annotated[str, Meta(description="The FAQ that it was loaded from.")]
    # These three are the starts of hashes. They tell apart entries that have one question.
    application: str
    scope: str
    end_user: str


class SearchResults(Struct):
    """The newest matches among the entries that were read, with their texts shortened."""

    entries: list[EntryView]
    matched: int
    scanned: int
    complete: Annotated[bool, Meta(description="False if the time ran out first.")]
    next: Cursor | None = None


class EntryName(Struct, forbid_unknown_fields=True):
    id: EntryId


class NewAnswer(Struct, forbid_unknown_fields=True):
    entry: EntryId
    answer: Annotated[str, Meta(pattern=r"\S")]


@dataclass
class Counted:
    """Done. The header Askonce-Entries says how many entries it reached."""

    entries: int

    STATUS = "204"


class Invalidation(Struct, forbid_unknown_fields=True):
    """Give exactly one field. A question is invalidated in every scope."""

    entry: Name | None = None
    tag: Name | None = None
    question: Name | None = None
    namespace: Annotated[Name | None, Meta(description="Also erases its text.")] = None
    user: Annotated[Name | None, Meta(description="An end user. Also erases their text.")] = None
    everything: Annotated[bool, Meta(description="Also drops all that was learned.")] = False


def search(engine: Engine, wanted: Search) -> SearchResults:
    found, words = SearchResults([], 0, 0, complete=True), wanted.text.casefold().split()
    matches = _matches(engine, words, wanted.seconds, found)
    later = (entry for entry in matches if not wanted.after or _cursor(entry) < wanted.after)
    newest = heapq.nlargest(wanted.limit + 1, later, _cursor)
    if len(newest) > wanted.limit:
        newest.pop()
        found.next = _cursor(newest[-1])
    found.entries = [_view(entry) for entry in newest]
    for view in found.entries:
        view.question, view.answer = shortened(view.question, words), shortened(view.answer, words)
        del view.tags[_TAGS_LISTED:]
    return found


def _cursor(entry: Entry) -> Cursor:
    return entry.created, entry.key.hex()


def _matches(
    engine: Engine, words: list[str], seconds: float, found: SearchResults
) -> Iterator[Entry]:
    """The entries that hold every word. Keeps the counts of `found` as it goes."""
    entries = engine.entries()
    rested = began = time.monotonic()
    for entry in entries:
        now = time.monotonic()
        if now - began > seconds:
            found.complete = False
            return
        if now - rested > _WORK_SECONDS:
            time.sleep(_REST_SECONDS)
            rested = time.monotonic()
        found.scanned += 1
        if not words or words == [entry.key.hex()] or _holds(entry, words):
            found.matched += 1
            yield entry


def _holds(entry: Entry, words: list[str]) -> bool:
    tags = [t.removeprefix(NAMESPACE_LABEL) for t in entry.tags if not _HASHED_TAG.fullmatch(t)]
    text = "\n".join([entry.question, entry.model, *tags]).casefold()
    if missing := [word for word in words if word not in text]:
        text = answer_of(entry).casefold() if len(entry.value) <= _LARGEST_VALUE_SEARCHED else ""
    return all(word in text for word in missing)


def _value_of(entry: Entry) -> object:
    """The entry's value, with a reply of the gateway's parsed. None if it can't be read."""
    if entry.kind != Kind.EMBEDDING:
        with suppress(UnsupportedValueError, *MISSHAPEN):  # some other application's own data
            value = values.decode(entry.value)
            return decode_object(value) if isinstance(value, bytes) else value
    return None


def answer_of(entry: Entry) -> str:
    """What the entry says, with a tool call as `name(arguments)`."""
    if (value := _value_of(entry)) is None:
        return ""
    if (reply := read_reply(value)) is None:
        return values.as_text(value)
    calls = (
        f"{call.name}({json.dumps(call.arguments, ensure_ascii=False, default=str)})"
        for call in reply.calls
    )
    return "\n".join(filter(None, [reply.text, *calls]))


def is_correctable(entry: Entry) -> bool:
    """Whether the entry is an answer in words: a library's string, or a reply of the gateway's."""
    if entry.kind != Kind.ANSWER or _value_of(entry) is None:
        return False
    return words_of(values.decode(entry.value)) is not None


def model_of(entry: Entry) -> str:
    """A curated entry cost no tokens, so only its reply names its model."""
    value = None if entry.model else _value_of(entry)
    named = isinstance(value, dict) and (value.get("model") or value.get("modelVersion"))
    return shortened(entry.model or str(named or ""))


def application_of(entry: Entry) -> str:
    return entry.pool[:3].hex()


def users_of(entry: Entry) -> str:
    return " ".join([tag[5:11] for tag in entry.tags if tag.startswith("user:")][:3])


def visible_tags(entry: Entry) -> list[str]:
    return [
        t for t in entry.tags if not (_HASHED_TAG.fullmatch(t) or t.startswith(NAMESPACE_LABEL))
    ]


def shortened(text: str, words: Sequence[str] = ()) -> str:
    """The text's start, and then its end or the place where one of the words is."""
    if len(text) <= _PREVIEW:
        return text
    half, folded = _PREVIEW // 2, text.casefold() if words else ""
    places = [place for word in words if (place := folded.find(word)) >= half]
    start = max(min([len(text) - half, *(place - half // 3 for place in places)]), half)
    head = _LAST_WORD.sub("", text[: half + 1])
    rest = _FIRST_WORD.sub("", text[start - 1 : start + half])
    return f"{head} … {rest}" + "…" * (start + half < len(text))


def _view(entry: Entry) -> EntryView:
    return EntryView(
        entry.key.hex(), entry.kind, entry.question, answer_of(entry), model_of(entry),
        namespace_of(entry.tags), visible_tags(entry), entry.created, entry.expires,
        is_correctable(entry), bool(entry.faq_row), entry.source, application_of(entry),
        entry.scope[:3].hex(), users_of(entry),
    )  # fmt: skip


def read(engine: Engine, named: EntryName) -> EntryView:
    return _view(_existing(engine, named.id))


def _existing(engine: Engine, entry_id: str) -> Entry:
    [entry] = engine.find_entries([bytes.fromhex(entry_id)])
    if entry is None or entry.kind not in tuple(Kind):
        raise Refused(404, "That entry has expired or was invalidated.")
    return entry


def correct(engine: Engine, new: NewAnswer) -> Counted:
    if not is_correctable(_existing(engine, new.entry)):
        raise AnswerRefusedError("not_text", "only an answer in words can be corrected; retire it")
    return Counted(sum(engine.curator.correct_entry(new.entry, partial(saying, new.answer))))


def invalidate(cache: BaseCache, what: Invalidation) -> Counted:
    cache.engine.entries()  # waits for the entries that are on their way to the store
    with cache.engine.counting() as retired:
        if what.everything:
            retired.update(entry.key for entry in cache.engine.entries())
        _invalidate(cache, what)
    return Counted(len(retired))


def _invalidate(cache: BaseCache, what: Invalidation) -> None:
    engine = cache.engine
    if sum(map(bool, msgspec.structs.astuple(what))) != 1:
        raise SettingError(f"give exactly one of {', '.join(what.__struct_fields__)}")
    if what.entry:
        engine.invalidate(entries=[what.entry])
    elif what.tag:
        engine.invalidate(tags=checked_tags(what.tag))
    elif what.question:
        engine.invalidate(questions=[what.question])
    elif what.everything:
        engine.clear()
    elif what.user:
        engine.invalidate(tags=[user_tag(engine.settings.secret, what.user)])
    else:
        engine.invalidate(tags=[scope_tag(cache, what.namespace)], scopes=[token(what.namespace)])
    if what.everything or what.user or what.namespace:
        engine.purge()
