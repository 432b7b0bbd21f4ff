"""Topics as operators see them, and the actions that take one."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from askonce.engine import Engine, TopicSummary
from askonce.errors import AnswerRefusedError, SettingError
from askonce.gateway.admin.entries import (
    EntryId,
    answer_of,
    application_of,
    is_correctable,
    model_of,
    shortened,
    users_of,
    visible_tags,
)
from askonce.gateway.admin.rewriting import saying
from askonce.gateway.asgi import Refused
from askonce.stats import namespace_of
from askonce.stores.base import LONGEST_LIFE, Entry
from askonce.values import abridged

_LONGEST_QUESTION = 2_000
_MOST_WORDINGS, _MOST_ANSWERS = 500, 20  # that are listed; an action covers the others too

TopicId = Annotated[EntryId, Meta(description="The id of any of the topic's entries.")]
ApplicationId = Annotated[str, Meta(pattern="^([0-9a-f]{6})?$", description="Only this one's.")]


class Listing(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=500)] = 20
    approved: Annotated[bool | None, Meta(description="Only those that are, or are not.")] = None
    application: ApplicationId = ""


class TopicSearch(Listing, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=1_000, description="Words of its questions.")] = ""


class OfApplication(Struct, forbid_unknown_fields=True):
    application: ApplicationId = ""


class Application(Struct):
    """The requests with one API key, namespace, model and system prompt."""

    id: str
    model: str
    namespace: str


class Wording(Struct):
    entry: str
    question: str
    hits: int
    approved: bool
    answer: Annotated[int | None, Meta(description="Its place in `answers`, if it is listed.")]
    end_user: Annotated[str, Meta(description="The start of a hash of the one who asked.")]


class Answer(Struct):
    entry: Annotated[str, Meta(description="One of those that give it.")]
    text: str
    entries: int
    approved: bool
    correctable: bool


class Similar(Struct):
    entry: str
    question: str
    answer: str


class TopicView(Struct):
    """Hits and reports are those of the last week. Each miss became one of the entries."""

    id: TopicId
    application: Application
    entries: int
    hits: int
    misses: int
    reports: Annotated[int, Meta(description="By the application, that an answer was wrong.")]
    approved: Annotated[bool, Meta(description="Whether all its entries are.")]
    approved_entries: int
    approved_until: float | None
    source: Annotated[str, Meta(description="The FAQ that it was loaded from.")]
    answer_count: int
    wordings: list[Wording]
    answers: list[Answer]
    scopes: Annotated[int | None, Meta(description="End users, versions or contexts.")] = None
    similar: Annotated[list[Similar], Meta(description="Nearby entries of other topics.")] = []


class TopicList(Struct):
    """The busiest come first, each with a few wordings and answers, shortened."""

    topics: list[TopicView]
    total: int


class TopicName(Struct, forbid_unknown_fields=True):
    id: TopicId


class Action(Struct, forbid_unknown_fields=True, kw_only=True):
    topic: TopicId
    leave: Annotated[list[EntryId], Meta(description="Entries to leave as they are.")] = []
    only: Annotated[list[EntryId] | None, Meta(description="Take no others.")] = None
    also: Annotated[
        list[EntryId], Meta(max_length=_MOST_WORDINGS, description="Take these other entries too.")
    ] = []
    dry_run: Annotated[bool, Meta(description="Only say what it covers.")] = False

    @property
    def is_whole(self) -> bool:
        return not self.leave and self.only is None


class Lasting(Action, forbid_unknown_fields=True, kw_only=True):
    ttl: Annotated[float, Meta(gt=0, le=LONGEST_LIFE, description="In seconds.")] | None = None


class Approval(Lasting, forbid_unknown_fields=True, kw_only=True):
    """The answer of the entry named as `topic` becomes that of the whole topic."""


class Correction(Lasting, forbid_unknown_fields=True, kw_only=True):
    answer: Annotated[str, Meta(pattern=r"\S")]


class Parting(Struct, forbid_unknown_fields=True):
    entry: EntryId
    dry_run: bool = False


class Outcome(Struct):
    """What an action covers, and what it did. In a dry run, the last two are 0."""

    entries: int
    scopes: int
    applications: list[Application]
    changed: Annotated[int, Meta(description="Entries that now give the approved answer.")] = 0
    retired: int = 0


def listed(engine: Engine, wanted: Listing) -> TopicList:
    text = wanted.text if isinstance(wanted, TopicSearch) else ""
    pool = bytes.fromhex(wanted.application)
    found, total = engine.topics.ranked(wanted.limit, text, wanted.approved, pool)
    return TopicList([_view(topic, shortened) for topic in found], total)


def read(engine: Engine, named: TopicName) -> TopicView:
    topic = _existing(engine, named.id)
    view = _view(topic, str)
    entries = [entry for entry, _ in topic.wordings]
    view.scopes = len({entry.scope for entry in entries})
    view.similar = [
        Similar(entry.key.hex(), shortened(entry.question), shortened(answer_of(entry)))
        for entry in engine.curator.similar(entries)
    ]
    return view


def approve(engine: Engine, action: Approval) -> Outcome:
    [chosen] = engine.find_entries([bytes.fromhex(action.topic)])
    if chosen is None:
        raise Refused(404, "That entry has expired or was invalidated.")
    if not is_correctable(chosen):
        raise AnswerRefusedError("not_text", "only an answer in words can be approved")
    return _rewrite(engine, action, answer_of(chosen))


def correct(engine: Engine, action: Correction) -> Outcome:
    return _rewrite(engine, action, action.answer)


def retire(engine: Engine, action: Action) -> Outcome:
    entries = _covered(engine, action)
    if action.dry_run:
        return _outcome(entries)
    return _outcome(entries, retired=engine.curator.retire(entries, whole=action.is_whole))


def remove_wording(engine: Engine, action: Parting) -> Outcome:
    entries = [entry for entry, _ in _existing(engine, action.entry).wordings]
    chosen = next(entry for entry in entries if entry.key.hex() == action.entry)
    own = [e for e in entries if e.wording == chosen.wording]
    if action.dry_run:
        return _outcome(own)
    engine.curator.take_out(own)
    return _outcome(own, retired=len(own))


def faq(engine: Engine, wanted: OfApplication) -> bytes:
    """The approved topics as JSON that `warm` reads. A spreadsheet's cells could be formulas."""
    made = []
    for entries in engine.topics.approved(bytes.fromhex(wanted.application)):
        if not is_correctable(entries[0]):
            continue
        question, *wordings = sorted({e.question for e in entries}, key=lambda q: (len(q), q))
        tags = sorted(set.intersection(*(set(visible_tags(entry)) for entry in entries)))
        answer = answer_of(entries[0])
        made.append({"question": question, "wordings": wordings, "answer": answer, "tags": tags})
    made.sort(key=lambda row: str(row["question"]))
    return msgspec.json.format(msgspec.json.encode(made)) + b"\n"


def _rewrite(engine: Engine, action: Lasting, text: str) -> Outcome:
    began = engine.topics.position()
    entries = _covered(engine, action)
    if action.dry_run:
        return _outcome(entries)
    rewrite, whole = partial(saying, text), action.is_whole
    changed = engine.curator.correct_topic(began, entries, rewrite, action.ttl, whole=whole)
    return _outcome(entries, *changed)


def _covered(engine: Engine, action: Action) -> list[Entry]:
    """The entries that an action takes. The one that names the topic comes first."""
    entries = {entry.key.hex(): entry for entry, _ in _existing(engine, action.topic).wordings}
    taken = set(entries if action.only is None else action.only) - set(action.leave)
    if not (covered := [entry for name, entry in entries.items() if name in taken]):
        raise SettingError("every entry of the topic is left out")
    others = engine.find_entries([bytes.fromhex(name) for name in {*action.also} - {*entries}])
    added = [entry for entry in others if entry]
    if any((entry.pool, entry.kind) != (covered[0].pool, covered[0].kind) for entry in added):
        raise SettingError("an added entry is not an answer of the topic's application")
    return sorted(covered, key=lambda entry: entry.key.hex() != action.topic) + added


def _existing(engine: Engine, entry_id: str) -> TopicSummary:
    if (topic := engine.topics.around(bytes.fromhex(entry_id))) is None:
        raise Refused(404, "That entry has expired or was invalidated.")
    return topic


def _outcome(entries: Sequence[Entry], changed: int = 0, retired: int = 0) -> Outcome:
    scopes = len({entry.scope for entry in entries})
    return Outcome(len(entries), scopes, [_application(entries[0])], changed, retired)


def _application(entry: Entry) -> Application:
    return Application(application_of(entry), model_of(entry), namespace_of(entry.tags))


def _view(topic: TopicSummary, fit: Callable[[str], str]) -> TopicView:
    first = topic.wordings[0][0]
    places = {e.answer: at for at, (e, _) in enumerate(topic.answers[:_MOST_ANSWERS]) if e.answer}
    wordings = [
        Wording(
            entry.key.hex(),
            fit(abridged(entry.question, _LONGEST_QUESTION)),
            hits,
            bool(entry.faq_row),
            places.get(entry.answer),
            users_of(entry),
        )
        for entry, hits in topic.wordings[:_MOST_WORDINGS]
    ]
    answers = [
        Answer(e.key.hex(), fit(answer_of(e)), count, bool(e.faq_row), is_correctable(e))
        for e, count in topic.answers[:_MOST_ANSWERS]
    ]
    return TopicView(
        answers[0].entry, _application(first), topic.size, topic.hits, topic.misses, topic.reports,
        topic.approved == topic.size, topic.approved, topic.approved_until, first.source,
        topic.answer_count, wordings, answers,
    )  # fmt: skip
