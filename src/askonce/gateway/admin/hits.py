"""Recent semantic hits, with their differences marked, and the "wrong" button."""

import re
from heapq import nlargest
from operator import attrgetter
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from rapidfuzz.distance import Indel

from askonce.admission.policy import LONGEST_INEXACT_QUESTION
from askonce.engine import Engine
from askonce.errors import SettingError
from askonce.lang.characters import HAN
from askonce.result import Pair
from askonce.stores.base import RECORDS_KEPT, Topic

_LETTERS = rf"[^\W{HAN}]+"
# A word, or any other one character, which for Chinese is the unit that readers compare.
_UNIT = re.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*|\S")
_CLOSING = " ?？.。"

Ticket = Annotated[bytes, Meta(description="Names the hit, even after it has left the list.")]


class Stretch(Struct):
    """A part of a question. The parts, joined, are the question as typed."""

    text: str
    differs: bool


class Hit(Struct):
    asked: list[Stretch]
    matched: list[Stretch]
    confidence: float
    at: Annotated[float, Meta(description="Seconds since the Unix epoch.")]
    entry: Annotated[str, Meta(description="The id of the entry that was served.")]
    marked_wrong: bool
    ticket: Ticket


class Hits(Struct):
    """The newest comes first."""

    hits: list[Hit]


class Newest(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=RECORDS_KEPT[Topic.HITS])] = 50


class Correction(Struct, forbid_unknown_fields=True):
    ticket: Ticket


def recent_hits(engine: Engine, newest: Newest) -> Hits:
    pairs = sorted(engine.recent_hits(), key=attrgetter("at"))
    distinct = {(pair.asked, pair.key): pair for pair in pairs}.values()
    return Hits(
        [_shown(engine, pair) for pair in nlargest(newest.limit, distinct, attrgetter("at"))]
    )


def _shown(engine: Engine, pair: Pair) -> Hit:
    asked, matched = differences(pair.asked, pair.matched)
    ticket = msgspec.msgpack.encode(pair)
    return Hit(
        asked,
        matched,
        pair.confidence,
        pair.at,
        pair.key.hex(),
        engine.is_marked_wrong(pair),
        ticket,
    )


def mark_wrong(engine: Engine, correction: Correction) -> None:
    try:
        pair = msgspec.msgpack.decode(correction.ticket, type=Pair)
    except (ValueError, RecursionError):
        pair = None
    if pair is None or not _could_be_ours(pair):
        raise SettingError("ticket is not the ticket of a hit")
    engine.mark_wrong(pair)


def _could_be_ours(pair: Pair) -> bool:
    hashed = all(len(digest) == 16 for digest in (pair.key, pair.scope, pair.pool))
    return hashed and max(len(pair.asked), len(pair.matched)) <= LONGEST_INEXACT_QUESTION


def differences(one: str, other: str) -> tuple[list[Stretch], list[Stretch]]:
    """Units outside the longest common subsequence differ. Case and spacing don't count."""
    ours, theirs = (list(_UNIT.finditer(text.rstrip(_CLOSING))) for text in (one, other))
    steps = Indel.opcodes(*([unit[0].casefold() for unit in units] for units in (ours, theirs)))
    deleted = [ours[step.src_start : step.src_end] for step in steps if step.tag == "delete"]
    inserted = [theirs[step.dest_start : step.dest_end] for step in steps if step.tag == "insert"]
    return _stretches(one, deleted), _stretches(other, inserted)


def _stretches(text: str, runs: list[list[re.Match[str]]]) -> list[Stretch]:
    stretches, done = [], 0
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        stretches += [Stretch(text[done:start], False), Stretch(text[start:end], True)]
        done = end
    stretches.append(Stretch(text[done:], False))
    return [stretch for stretch in stretches if stretch.text]
