"""A request's context items, and the grounds that an entry keeps of its own.

An item is whatever may differ between two requests that share an answer, the question apart: a
passage, an earlier turn, two adjacent words of a greeting, or one word of a tool call or of ignored
text. Texts that mean more together than apart make one more item. Each is known by a keyed hash.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple

import msgspec

from askonce.admission.turns import sentences_of
from askonce.lang.lexicon import pattern
from askonce.lang.literals import names
from askonce.lang.words import split
from askonce.match.context.words import Answer, discourse_markers, everyday_words, pack, words_of

# Every request has it and every entry needs it, so a node of release 0.2.0, which reads grounds
# by other rules, serves none.
_THIS_FORMAT = 0
NO_ITEMS = frozenset({_THIS_FORMAT})
_LONGEST_SPLIT = 1000  # characters; a longer greeting or argument is one item, whole
_LONGEST_RECORD = 160  # bytes of a passage that may be one fact about the asker
_FIRST_CLAUSE = re.compile(r"[^,.!?，。！？]{1,24}(?=[,.!，。！]|$)")
_CITATION = re.compile(
    r"[\[【(（][\d,，、 ^-]{1,40}[\]】)）]|(?:source|document|passage|id:|文档|资料|片段)s? ?\d+",
    re.IGNORECASE,
)


class Passage(NamedTuple):
    """One retrieved passage."""

    text: str  # without its number
    number: str = ""  # by which an answer may cite it


class Exchange(NamedTuple):
    """An earlier turn of the user, and all that came in reply."""

    asked: str
    reply: str = ""
    passages: tuple[str, ...] = ()  # retrieved for it, if the request still has them


class Surroundings(NamedTuple):
    """What a request has besides its question, and its scope with less of that."""

    scope: bytes | str | None  # without passages, greetings and calls
    first_turn_scope: bytes | str | None  # without the history too
    instructions: str = ""
    passages: Sequence[Passage] = ()
    greetings: Sequence[str] = ()  # the turns before the user's first question
    calls: Sequence[str] = ()  # the names and arguments of those that brought the passages
    history: Sequence[Exchange] = ()  # empty if it must be the same


class Grounds(msgspec.Struct, array_like=True, frozen=True):
    """What an answer had around its question. Part of the storage format."""

    needed: frozenset[int] = frozenset()  # items that it names or cites, and never serves without
    passages: tuple[int, ...] = ()  # in order
    # Each item, with the answer's words that it holds. None in entries of 0.2.0.
    items: dict[int, bytes] | None = None
    ignored: frozenset[int] = frozenset()  # the items that are no part of the entry's key
    history: int = 0  # a hash of the earlier turns, if they are items
    instructed: bytes = b""  # the answer's words that the instructions hold


NO_GROUNDS = Grounds(items={})
encode_grounds = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Grounds).decode


def decode_grounds(data: bytes) -> Grounds:
    return _decode(data) if data else NO_GROUNDS


class Context:
    """What surrounds one request's question. Most of it is read only if the exact tier misses."""

    def __init__(
        self, key: bytes, question: str, ignored: Sequence[str], read: Callable[[], Surroundings]
    ) -> None:
        """`key` keys the hashes. `ignored` holds the spans that an operator has named."""
        self.question = question
        self.ignored = ignored
        self.rests_on_all = False  # set for an answer that holds more than its compared text
        self._hasher = blake2b(key=key, digest_size=8)
        self._read = read

    @cached_property
    def surroundings(self) -> Surroundings:
        return self._read()

    @cached_property
    def items(self) -> "Items":
        """The items within the request's own history."""
        return Items(self, ())

    @cached_property
    def items_across_chats(self) -> "Items":
        return Items(self, self.surroundings.history)

    @cached_property
    def ignored_words(self) -> dict[int, str]:
        """A clock's numbers are told apart by their place, so that an hour is no minute."""
        spans = (re.findall(r"\d+|[^\W\d_]+|[^\w\s]", span) for span in self.ignored)
        return {
            self.hash(word.lower(), str(place) * word.isdigit()): word
            for words in spans
            for place, word in enumerate(words)
        }

    def has_ignored_text_of(self, grounds: bytes) -> bool:
        """Whether the entry under the request's own key was written for what this one ignores."""
        if not (self.ignored and grounds):
            return True
        theirs = decode_grounds(grounds)
        return theirs.items is not None and theirs.ignored <= self.ignored_words.keys()

    def hash(self, text: str, kind: str = "") -> int:
        hasher = self._hasher.copy()
        hasher.update(f"{kind}\0{text}".encode(errors="surrogatepass"))
        return int.from_bytes(hasher.digest())


class Items:
    """The items of one request."""

    def __init__(self, context: Context, history: Sequence[Exchange]) -> None:
        self._context, around, name = context, context.surroundings, context.hash
        self.history = history
        self.passages = tuple(name(passage.text) for passage in around.passages)
        retrieved = dict(zip(self.passages, (each.text for each in around.passages), strict=True))
        retrieved |= {name(text): text for each in history for text in each.passages}
        pieces = [pair for text in around.greetings for pair in _pairs(text)]
        self.greetings = frozenset(name(piece, "words") for piece in pieces)
        # A call's words are all present, but those from the question are the matcher's to compare.
        called = {word for text in around.calls for word in _tokens(text)}
        pieces += called and called - {term.text for term in split(context.question)}
        remarked = {name(piece, "words"): piece for piece in pieces}
        # What the user has said of themselves. Its names are items too, or another user of the
        # same name would vouch for an answer that addresses them.
        said = {name(each.asked, "user"): each.asked for each in history}
        self._personal = context.ignored_words | remarked | said
        self._texts = retrieved | self._personal
        self._texts |= {name(word, "name"): word for each in history for word in _names(each.asked)}
        self._texts |= {name(each.reply, "reply"): each.reply for each in history}
        spoken = [*around.greetings[-1:], *(text for each in history for text in each[:2])]
        joint = [*_linked(retrieved, context.question), *_answered([*spoken, context.question])]
        together = {name(text, "together"): "" for text in joint}
        self._texts |= together
        self._cited_as = {
            name(each.text, each.number): each.number for each in around.passages if each.number
        }
        # The second rule weighs these one by one. An operator has spoken for the ignored text,
        # and `history.py` weighs the turns.
        self.weighed = frozenset(retrieved.keys() | remarked.keys() | together.keys())
        present = {_THIS_FORMAT, *self._texts, *self._cited_as}
        self.ids = frozenset(present | {name(word, "words") for word in called})
        self.history_id = hash_of_set(self._texts.keys() - context.items.ids) if history else 0

    @cached_property
    def words(self) -> frozenset[int]:
        return frozenset().union(*map(words_of, self._texts.values()))

    def grounds(self, text: str, brief: bool) -> Grounds:
        """The grounds of an answer. One about the moment needs all its ignored text."""
        context, answer = self._context, Answer(text)
        own = answer.names_from(context.question)
        needed = {item for item, said in self._personal.items() if answer.names_from(said) - own}
        cited = set(re.findall(r"\d{1,9}", " ".join(_CITATION.findall(text))))
        needed |= {item for item, number in self._cited_as.items() if number in cited}
        if brief or context.rests_on_all:
            needed |= context.ignored_words.keys()
        return Grounds(
            frozenset({_THIS_FORMAT, *needed}),
            self.passages,
            {item: pack(answer.held_by(said)) for item, said in self._texts.items()},
            frozenset(context.ignored_words),
            self.history_id,
            pack(answer.words & words_of(context.surroundings.instructions)),
        )


def hash_of_set(items: set[int]) -> int:
    return sum(items) % 2**63 or 1


def without_unused_text(grounds: Grounds, earlier: Grounds) -> Grounds:
    """The grounds of an answer that the origin gave before, word for word, under the same key.

    That shows which of the ignored text it owes nothing to.
    """
    items = grounds.items or {}
    unused = {
        item
        for item in grounds.ignored - earlier.ignored - grounds.needed
        if earlier.items is not None and not items[item]
    }
    kept = {item: words for item, words in items.items() if item not in unused}
    return msgspec.structs.replace(grounds, items=kept, ignored=grounds.ignored - unused)


def _linked(passages: dict[int, str], question: str) -> Iterator[str]:
    """Names each short passage together with those that share a word with it.

    "This customer is a Gold member" and "Gold members ship for free" may each be harmless alone.
    """
    short = [item for item, text in passages.items() if len(text.encode()) <= _LONGEST_RECORD]
    if not short:
        return
    common = everyday_words() | words_of(question)
    words = {item: words_of(text) - common for item, text in passages.items()}
    holders = Counter[int]()  # for each word, the sum of the items that have it
    for item, own in words.items():
        holders.update(dict.fromkeys(own, item))
    for item in short:
        if others := sum(holders[word] - item for word in words[item]):
            yield f"{item} {others}"


def _answered(texts: Sequence[str]) -> Iterator[str]:
    """Each question of the assistant that got a bare "No" or the like, with that answer.

    The texts take turns, and the user's is last.
    """
    for said, reply in zip(texts[::-2], texts[-2::-2], strict=False):
        if reply.rstrip().endswith(("?", "？")) and (bare := _FIRST_CLAUSE.match(said.lower())):
            is_verdict = re.match(rf"(?:{pattern('answer_yes')}|{pattern('answer_no')})\b", bare[0])
            if is_verdict or words_of(bare[0]) <= discourse_markers():
                yield f"{sentences_of(reply)[-1]} {bare[0]}"


@lru_cache(1024)
def _names(text: str) -> frozenset[str]:
    return names(text)


def _tokens(text: str) -> list[str]:
    return [term.text for term in split(text)] if len(text) <= _LONGEST_SPLIT else [text]


def _pairs(text: str) -> list[str]:
    """Single words would not tell "from savings to checking" from its reverse."""
    return list(map(" ".join, pairwise(["", *_tokens(text)])))
