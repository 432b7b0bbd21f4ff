"""The lists of recent requests, semantic hits and failed audits, and marking a hit wrong."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from heapq import nlargest
from operator import attrgetter
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from askonce.admission.policy import LONGEST_INEXACT_QUESTION
from askonce.diagnosis.advice import Culprit, causes_of
from askonce.engine import Engine
from askonce.errors import SettingError
from askonce.gateway.activity import RequestRecord
from askonce.gateway.admin.differences import Stretch, differences
from askonce.gateway.admin.entries import answer_of, shortened
from askonce.kinds import Cause, Tier
from askonce.lang.normalize import Normalizer
from askonce.result import FailedAudit, Pair
from askonce.stores.base import Entry, Topic

T = TypeVar("T")
_AT = attrgetter("at")

Ticket = Annotated[bytes, Meta(description="Names the hit, even after it has left the list.")]


class ListedRow(Struct, kw_only=True):
    """What the three lists have in common. `asked` is empty where the text is not kept."""

    at: Annotated[float, Meta(description="Seconds since the Unix epoch.")]
    asked: list[Stretch]
    matched: list[Stretch] = []
    answer: Annotated[str, Meta(description="Shortened, except in a failed audit.")] = ""
    entry: Annotated[str | None, Meta(description="The id of the entry served or written.")] = None
    confidence: float | None = None
    marked_wrong: bool = False
    ticket: Ticket | None = None


class RequestRow(ListedRow, kw_only=True):
    status: Annotated[int, Meta(description="Of the reply; 0 if the client left first.")]
    model: str
    tier: Annotated[Tier | None, Meta(description="Of a hit, or a would-be hit in shadow mode.")]
    shadow: bool
    cause: Cause | None
    reason: str
    causes: Annotated[list[Culprit], Meta(description="Why a known question missed.")]


class AuditRow(ListedRow, kw_only=True):
    fresh_answer: str
    shadow: bool


class RecentRequests(Struct):
    requests: list[RequestRow]


class RecentHits(Struct):
    hits: list[ListedRow]


class FailedAudits(Struct):
    audits: list[AuditRow]


class Newest(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=200)] = 50


class WrongMark(Struct, forbid_unknown_fields=True):
    ticket: Ticket
    undo: bool = False


def newest(engine: Engine, topic: Topic, kind: type[T]) -> Iterable[T]:
    """A topic's records, newest first, less any that only a newer node can read."""
    for data in engine.notes(topic):
        with suppress(msgspec.DecodeError):
            yield msgspec.msgpack.decode(data, type=kind)


def recent_requests(engine: Engine, wanted: Newest) -> RecentRequests:
    records = nlargest(wanted.limit, newest(engine, Topic.REQUESTS, RequestRecord), _AT)
    entries = _entries(engine, [bytes.fromhex(record.entry or "") for record in records])
    rows = []
    for record, entry in zip(records, entries, strict=True):
        asked = [Stretch(shortened(record.question), False)] if record.question else []
        fields: dict[str, Any] = {"asked": asked, "entry": entry and record.entry}
        fields |= _pair_fields(engine, record.pair) if record.pair else {}
        fields["at"] = record.at
        rows.append(
            RequestRow(
                **fields,
                answer=shortened(record.answer),
                status=record.status,
                model=record.model or (entry.model if entry else ""),
                tier=record.tier,
                shadow=record.cause is Cause.SHADOW,
                cause=None if record.tier else record.cause,
                reason=record.reason,
                causes=[Culprit(*difference) for difference in causes_of(record.differences)],
            )
        )
    return RecentRequests(rows)


def recent_hits(engine: Engine, wanted: Newest) -> RecentHits:
    # Each worker reports a pair for itself, and the newest report is kept.
    distinct = {(pair.asked, pair.key): pair for pair in sorted(engine.recent_hits(), key=_AT)}
    pairs = nlargest(wanted.limit, distinct.values(), _AT)
    found = zip(pairs, _entries(engine, [pair.key for pair in pairs]), strict=True)
    # An entry that is newer than the hit no longer says what was served.
    served = (
        (pair, entry if entry and entry.created <= pair.at else None) for pair, entry in found
    )
    return RecentHits([ListedRow(**_pair_fields(engine, p), answer=_preview(e)) for p, e in served])


def failed_audits(engine: Engine, wanted: Newest) -> FailedAudits:
    audits = list(newest(engine, Topic.AUDITS, FailedAudit))[: wanted.limit]
    return FailedAudits(
        [
            AuditRow(
                **_pair_fields(engine, audit.pair),
                answer=audit.cached,
                fresh_answer=audit.fresh,
                shadow=audit.shadow,
            )
            for audit in audits
        ]
    )


def _entries(engine: Engine, keys: Sequence[bytes]) -> list[Entry | None]:
    named = [key for key in dict.fromkeys(keys) if key]
    found = dict(zip(named, engine.find_entries(named), strict=True))
    return [found.get(key) for key in keys]


def _preview(entry: Entry | None) -> str:
    return shortened(answer_of(entry)) if entry else ""


def _pair_fields(engine: Engine, pair: Pair) -> dict[str, Any]:
    asked, matched = differences(pair.asked, pair.matched)
    return {
        "at": pair.at,
        "asked": asked,
        "matched": matched,
        "entry": pair.key.hex(),
        "confidence": pair.confidence,
        "marked_wrong": engine.is_marked_wrong(pair),
        "ticket": msgspec.msgpack.encode(pair),
    }


def mark_wrong(engine: Engine, mark: WrongMark) -> None:
    try:
        pair = msgspec.msgpack.decode(mark.ticket, type=Pair)
    except (ValueError, RecursionError):
        pair = None
    if pair is None or not _could_be_ours(pair):
        raise SettingError("ticket is not the ticket of a hit")
    engine.mark_wrong(pair, undo=mark.undo)
    if mark.undo and engine.is_marked_wrong(pair):
        # The mark was made on another row: the same question in another spelling or match.
        normal = Normalizer(engine.settings.synonyms or {}, engine.settings.stop_words)
        for twin in _listed_pairs(engine):
            if twin.pool == pair.pool and normal(twin.asked) == normal(pair.asked):
                engine.mark_wrong(twin, undo=True)


def _listed_pairs(engine: Engine) -> set[Pair]:
    records = [*newest(engine, Topic.REQUESTS, RequestRecord)]
    audits = newest(engine, Topic.AUDITS, FailedAudit)
    pairs = [*engine.recent_hits(), *(r.pair for r in records if r.pair), *(a.pair for a in audits)]
    return {msgspec.structs.replace(pair, at=0.0, confidence=0.0) for pair in pairs}


def _could_be_ours(pair: Pair) -> bool:
    hashed = all(len(digest) == 16 for digest in (pair.key, pair.scope, pair.pool))
    return hashed and max(len(pair.asked), len(pair.matched)) <= LONGEST_INEXACT_QUESTION
