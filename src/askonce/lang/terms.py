"""The units that a question is read into."""

from enum import Enum
from typing import NamedTuple


class Role(Enum):
    WORD = "word"
    NUMBER = "number"
    UNIT = "unit"
    TIME = "time"
    IDENTIFIER = "identifier"
    QUOTATION = "quotation"
    SYMBOL = "symbol"
    ASK = "ask"  # how, why, 吗
    MODAL = "modal"  # can, need, 应该
    NEGATION = "negation"
    PERSON = "person"  # I, your, 我们
    LINK = "link"  # from, and, 的
    GLUE = "glue"  # the, really, 了
    BREAK = "break"  # between clauses

    __hash__ = object.__hash__  # Enum's own is written in Python, and roles are hashed often


# Looking a member up on the class is slow enough to show in the time of a request.
WORD, NUMBER, UNIT, TIME, IDENTIFIER, QUOTATION, SYMBOL = list(Role)[:7]
ASK, MODAL, NEGATION, PERSON, LINK, GLUE, BREAK = list(Role)[7:]

FUNCTION_ROLES = frozenset((ASK, MODAL, NEGATION, PERSON, LINK, GLUE, BREAK))


class Term(NamedTuple):
    key: str  # shared by inflections, spellings and exact synonyms
    role: Role
    text: str  # a wording of it, for messages


EDGE = Term("", BREAK, "")  # what lies before the first term and after the last


def keys(listing: str) -> frozenset[str]:
    """The keys in a listing with spaces between them."""
    return frozenset(listing.split())
