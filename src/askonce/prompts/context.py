"""Decides whether an answer holds under other passages, or other ignored text, than its own.

An entry keeps its *grounds*: a hash of each passage and ignored span that its answer draws on, and
of each passage that its request had. It serves a request that has all of the former, and whose
first shared passage is among the latter.
"""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from hashlib import blake2b, sha256
from typing import NamedTuple

import msgspec

from askonce.lang.words import content_words
from askonce.match.rules.echo import particulars
from askonce.prompts.ignoring import IgnoredSpan
from askonce.prompts.passages import Passage

# An answer with a smaller share of its words from the passages may rest on any of them: it is a
# plain "yes", or in another language, or says that they don't tell.
_LEAST_SUPPORT = 0.3
# Of the best passage's support. One that comes close may be a rival version of it.
_RIVAL_SUPPORT = 0.6
_FEWEST_OWN_WORDS = 2  # that only one passage gives the answer; a single figure counts too

_CITATION = re.compile(
    r"[\[【(（][\d,，、 ^-]{1,40}[\]】)）]|(?:source|document|passage|文档|资料|片段)s? ?\d+",
    re.IGNORECASE,
)
_DIGITS = re.compile(r"\d{1,9}")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_TIME_OR_DATE = re.compile(
    r"\d{1,4}(?:[:：/-]\d{1,4}){1,2}|\d{1,2}(?:\.\d\d)? ?(?:[ap]\.?m\b|o'clock|[点时月日号])"
    rf"|\b{_MONTH}\.? \d{{1,2}}(?!\d)|\d{{1,2}}(?:st|nd|rd|th)? (?:of )?{_MONTH}",
    re.IGNORECASE,
)


class _Grounds(msgspec.Struct, array_like=True, frozen=True):
    """Part of the storage format."""

    needed: frozenset[int]
    passages: frozenset[int]


_decode = msgspec.msgpack.Decoder(_Grounds).decode


class Retrieval(NamedTuple):
    """A request's passages, and its scope without them."""

    passages: Sequence[Passage]
    shared: Sequence[Passage]  # those that many requests have had
    rest: object  # the scope of the request without its passages; None if it has none


class PromptContext:
    """The passages and ignored text of one request. It is the engine's `Context`."""

    def __init__(
        self,
        question: str,
        ignored: Sequence[IgnoredSpan],
        key: bytes,
        retrieval: Callable[[], Retrieval],
    ) -> None:
        """`key` keys the hashes. `retrieval` is put off, as a repeat has no need of it."""
        self.varies_within_key = bool(ignored)
        self.rests_on_all = False  # set for an answer that holds more than its compared text
        self._question = question
        self._ignored = ignored
        self._key = key
        self._read_retrieval = retrieval

    @cached_property
    def _retrieval(self) -> Retrieval:
        return self._read_retrieval()

    @cached_property
    def scope(self) -> bytes | None:
        """The inexact tiers' scope: with only the passages that are not shared, in any order."""
        passages, shared, rest = self._retrieval
        if rest is None:
            return None
        own = sorted((p.text, p.number) for p in passages if p not in shared)
        return sha256(msgspec.msgpack.encode([rest, own])).digest()

    def grounds(self, answer: str, brief: bool) -> bytes:
        """What the answer rests on. One about the moment rests on all the ignored text."""
        on_all = brief or self.rests_on_all
        needed = {self._hash(s.text) for s in self._ignored if on_all or _repeats(answer, s)}
        passages, shared, _ = self._retrieval
        if shared:
            cited = set(_DIGITS.findall(" ".join(_CITATION.findall(answer))))
            needed |= {self._hash(p.text, p.number) for p in passages if p.number in cited}
            needed |= {self._hash(p.text) for p in _drawn_on(answer, self._question, passages)}
        return msgspec.msgpack.encode(_Grounds(frozenset(needed), self._passage_hashes))

    def supports(self, grounds: bytes) -> bool:
        theirs = _decode(grounds)
        if theirs.passages != self._passage_hashes and self._first not in theirs.passages:
            return False
        return theirs.needed <= self._hashes

    def differs(self, grounds: bytes) -> bool:
        return _decode(grounds).passages != self._passage_hashes

    @cached_property
    def _first(self) -> int | None:
        """The hash of the first shared passage.

        The retriever's best passage may hold a better answer than any that the entry saw.
        """
        shared = self._retrieval.shared
        return self._hash(shared[0].text) if shared else None

    @cached_property
    def _passage_hashes(self) -> frozenset[int]:
        return frozenset(self._hash(passage.text) for passage in self._retrieval.passages)

    @cached_property
    def _hashes(self) -> frozenset[int]:
        numbered = [self._hash(p.text, p.number) for p in self._retrieval.passages if p.number]
        return self._passage_hashes.union(numbered, [self._hash(s.text) for s in self._ignored])

    def _hash(self, text: str, number: str = "") -> int:
        data = f"{number}\0{text}".encode(errors="surrogatepass")
        return int.from_bytes(blake2b(data, key=self._key, digest_size=8).digest())


def _drawn_on(answer: str, question: str, passages: Sequence[Passage]) -> list[Passage]:
    """The passages that the answer takes its words from; all of them if that can't be told."""
    asked = set(content_words(question))
    said = set(content_words(answer))
    given = [said.intersection(content_words(passage.text)) for passage in passages]
    if len(set().union(*given) - asked) <= _LEAST_SUPPORT * len(said - asked):
        return list(passages)
    enough = _RIVAL_SUPPORT * max(map(len, given))
    explained = asked.union(*(words for words in given if len(words) >= enough))

    def is_used(words: set[str]) -> bool:
        own = words - explained
        has_figure = any(map(_DIGITS.search, own))
        return len(words) >= enough or len(own) >= _FEWEST_OWN_WORDS or has_figure

    return [passage for passage, words in zip(passages, given, strict=True) if is_used(words)]


def _repeats(answer: str, span: IgnoredSpan) -> bool:
    """Whether the answer repeats an ignored span.

    The pattern's own words, as in "Customer: .*", don't count. A time or a date is repeated in many
    forms, so any that shares a number with it counts.
    """
    if particulars(answer, [span.text], set(content_words(span.pattern))):
        return True
    numbers = _numbers(span.text)
    if _TIME_OR_DATE.search(span.text):
        numbers |= {number - 12 for number in numbers if 12 < number < 24}
        answer = " ".join(_TIME_OR_DATE.findall(answer))
    return not numbers.isdisjoint(_numbers(answer))


def _numbers(text: str) -> set[int]:
    return set(map(int, _DIGITS.findall(text)))
