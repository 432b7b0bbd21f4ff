"""Compares a missed request with earlier requests for the same question."""

import re
from collections.abc import Callable, Hashable, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from cachetools import FIFOCache

from askonce.diagnosis.spans import differing_spans

_MAX_QUESTIONS = 4_000
_VARIANTS_PER_QUESTION = 4
_MAX_PARTS = 64
_LONGEST_READ = 2_000  # characters; a longer question is known only as typed
_MAX_PROMPT_CHARACTERS = 4_000_000
_PLAIN_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)
_NOT_WORDS = re.compile(r"[\s?!.,？！。，]+")


class Part(StrEnum):
    """What kept a request from the answer that was given before."""

    HEADER = "header"
    FIELD = "field"
    TIME = "time"  # a time in the prompt
    TEXT = "text"  # another short span of the prompt
    INSTRUCTIONS = "instructions"  # more of the prompt than a few spans
    PASSAGES = "passages"
    HISTORY = "history"
    USER = "user"
    NAMESPACE = "namespace"
    VERSION = "version"
    URL = "url"
    EXPIRED = "expired"
    REMOVED = "removed"  # invalidated or evicted
    NOT_STORED = "not_stored"
    ANSWERS = "answers"  # no cause: its name says whether the two requests' answers agreed


class Difference(NamedTuple):
    """One way in which a missed request differs from an earlier one."""

    part: Part
    name: str = ""  # a header's or a field's name, or a span's pattern, or an entry's lifetime


AGREED, DIFFERED, UNKNOWN = (Difference(Part.ANSWERS, x) for x in ("agreed", "differed", "unknown"))


class Missed(NamedTuple):
    """A request that missed."""

    question: str
    scope: Hashable
    prompt: str  # the instructions, and the template around the question
    parts: Mapping[Difference, bytes | str]  # everything else in its scope
    at: float
    expires: float | None  # of the entry that its answer became, if that was stored
    entry: str | None = None  # its id
    has_searched: bool = False  # an agent asks once for its searches, and again with their results


class _Variant(NamedTuple):
    """What is remembered of a request: hashes, which mean nothing outside this process."""

    question: int
    scope: int
    prompt: int
    names: tuple[Difference, ...]
    values: tuple[int, ...]
    at: float
    expires: float | None
    entry: str | None


class Diagnoser:
    """Remembers the last few variants of recently missed questions. Not thread-safe.

    A question is known if it was asked before in the same words, whatever its case and
    punctuation. Rewordings would have hit too, so the lost hits found here are a lower bound.
    """

    def __init__(self, agree: Callable[[str, str], bool | None] | None = None) -> None:
        """`agree` compares the answers of two entries, given their ids."""
        self._agree = agree
        self._variants: FIFOCache[int, list[_Variant]] = FIFOCache(_MAX_QUESTIONS)
        self._prompts: FIFOCache[int, str] = FIFOCache(_MAX_PROMPT_CHARACTERS, _size)

    def diagnose(self, missed: Missed) -> tuple[Difference, ...]:
        """How the request differs from the closest earlier one. Empty for a new question."""
        if len(missed.parts) > _MAX_PARTS:
            return ()
        hashes = {_shown(name): hash(value) for name, value in missed.parts.items()}
        new = _Variant(
            hash(missed.question),
            hash(missed.scope),
            hash(missed.prompt),
            tuple(hashes),
            tuple(hashes.values()),
            missed.at,
            missed.expires,
            missed.entry,
        )
        key = new.question
        if len(missed.question) <= _LONGEST_READ:
            key = hash(_NOT_WORDS.sub(" ", missed.question.casefold()).strip())
        key = hash((key, missed.has_searched))
        earlier = self._variants.get(key, [])
        others = [old for old in earlier if old[:2] != new[:2]]
        self._variants[key] = [new, *others][:_VARIANTS_PER_QUESTION]
        if _size(missed.prompt) <= _MAX_PROMPT_CHARACTERS:
            self._prompts[hash(missed.prompt)] = missed.prompt
        if not earlier:
            return ()
        closest = min(earlier, key=lambda old: len(_changed(old, new)) + (old.prompt != new.prompt))
        return self._explain(closest, new, missed)

    def _explain(self, old: _Variant, new: _Variant, missed: Missed) -> tuple[Difference, ...]:
        found = sorted(_changed(old, new))
        if old.prompt != new.prompt:
            if (prompt := self._prompts.get(old.prompt)) is None:
                return ()
            spans = differing_spans(prompt, missed.prompt, missed.at)
            found += [Difference(Part.TIME if s.is_time else Part.TEXT, s.pattern) for s in spans]
            found += [] if spans else [Difference(Part.INSTRUCTIONS)]
        if not found and old.scope != new.scope:  # a picture, a file or the order of the turns
            found = [Difference(Part.HISTORY)]
        if found and self._agree:
            same = self._agree(old.entry, new.entry) if old.entry and new.entry else None
            found.append(UNKNOWN if same is None else AGREED if same else DIFFERED)
        if found or old.question != new.question:
            return tuple(found)
        if old.expires is None:
            return (Difference(Part.NOT_STORED),)
        if old.expires > missed.at:
            return (Difference(Part.REMOVED),)
        return (Difference(Part.EXPIRED, f"{old.expires - old.at:.2g}"),)


def _size(prompt: str) -> int:
    return len(prompt) + 100


def _changed(old: _Variant, new: _Variant) -> set[Difference]:
    ours, theirs = (set(zip(side.names, side.values, strict=True)) for side in (old, new))
    return {name for name, _ in ours ^ theirs}


@lru_cache(1_024)  # so that the variants share their names
def _interned(name: Difference) -> Difference:
    return name


def _shown(name: Difference) -> Difference:
    """The difference, without its name if a client chose a long or odd one."""
    return _interned(name if _PLAIN_NAME.fullmatch(name.name) else Difference(name.part))
