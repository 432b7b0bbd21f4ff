"""What the judge keeps of an answer: hashes and a coarse vector, about 1 KB as a rule."""

from enum import Enum, IntEnum
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import msgspec

# A word is hashed to one character, so that a text becomes a string that can be searched, counted
# and aligned at the speed of C. Words that carry meaning come first, then all others.
CONTENT_TERMS = 0x8000
_FUNCTION_TERMS = 0x1000


class Verdict(Enum):
    """Whether either answer would do."""

    AGREE = "agree"
    DISAGREE = "disagree"
    UNSURE = "unsure"

    @property
    def right(self) -> bool | None:
        return None if self is Verdict.UNSURE else self is Verdict.AGREE


class Finding(NamedTuple):
    """How an answer stands to a group of answers."""

    verdict: Verdict
    contested: str = ""  # the group's fact that the answer contradicts, if it is that
    by_likeness: bool = False  # whether it rests on how alike they are, which is a matter of chance


class Opening(IntEnum):
    """How an answer's first sentence stands to the question."""

    PLAIN = 0
    NEGATIVE = 1  # it holds a negation
    YES = 2
    NO = 3


class Sketch(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An answer without its text. Each character of `terms` to `result` is a hashed word."""

    digest: bytes  # equal for identical answers
    vector: bytes = b""  # the fingerprint, in int8
    documents: bytes = b""  # of a retrieval: 32-bit hashes, in rank order
    core: bytes = b""  # equal for answers that differ only in courtesy, spelling and layout
    terms: str = ""  # in order; of a long answer, its start and its end
    facts: str = ""  # a slot, then its filling, and so on: "days", "5", "link", "acme.test"
    echoes: str = ""  # the words of its own question that it repeats
    subjects: str = ""  # the words that it is about
    result: str | None = None  # the figures that a calculation ends with; None for prose
    opening: Opening = Opening.PLAIN
    text: str = ""  # only for a custom judge

    @property
    def size(self) -> int:
        """About how many bytes of memory it takes."""
        hashes = len(self.terms) + len(self.facts)
        return 600 + 2 * hashes + len(self.vector) + len(self.documents) + 2 * len(self.text)


@lru_cache(1 << 14)
def term(key: str, content: bool = True) -> str:
    """The character that stands for a word."""
    hashed = crc32(key.encode(errors="replace"))
    return chr(hashed % CONTENT_TERMS if content else CONTENT_TERMS + hashed % _FUNCTION_TERMS)


def content_of(terms: str) -> set[str]:
    """The terms that carry meaning."""
    first_function_term = chr(CONTENT_TERMS)
    return {each for each in terms if each < first_function_term}
