"""The units that a text is read into."""

from enum import Enum
from typing import NamedTuple


class Role(Enum):
    """What a term does in its question."""

    WORD = "word"
    NUMBER = "number"
    UNIT = "unit"
    TIME = "time"
    IDENTIFIER = "identifier"
    QUOTATION = "quotation"
    SYMBOL = "symbol"
    ASK = "ask"  # how, why
    MODAL = "modal"  # can, need, was, will
    NEGATION = "negation"
    PERSON = "person"  # I, someone
    DETERMINER = "determiner"  # the, my, this
    QUALIFIER = "qualifier"  # very, maybe, already
    LINK = "link"  # from, and
    GLUE = "glue"  # please, actually: these never change the meaning
    BREAK = "break"  # between clauses

    __hash__ = object.__hash__  # Enum's own is written in Python, and roles are hashed often


# Looking a member up on the class is slow enough to show in the time of a request.
WORD, NUMBER, UNIT, TIME, IDENTIFIER, QUOTATION, SYMBOL = list(Role)[:7]
ASK, MODAL, NEGATION, PERSON, DETERMINER, QUALIFIER, LINK, GLUE, BREAK = list(Role)[7:]

FUNCTION_ROLES = frozenset(list(Role)[7:])


class Term(NamedTuple):
    """A word, phrase, figure or sign, as the rules compare it."""

    key: str  # shared by inflections, spellings and exact synonyms
    role: Role
    text: str  # as it is written


class Denial(Enum):
    """What a negation says of a word, where that is more than "it does not work"."""

    REFUSED = "refused"  # "I don't want to cancel", "I never asked to cancel", "don't cancel"
    DISOWNED = "disowned"  # "I didn't cancel"


class Word(NamedTuple):
    """A term with what the function words before it say of it."""

    key: str
    role: Role
    text: str
    link: str  # the preposition or conjunction that introduces it, if any
    determiner: str
    negated: bool  # whether it is the first content word after a negation
    clause: int
    opens_clause: bool
    apart: bool  # whether a function word stands between it and the word before
    # The function words since the last content word of its clause.
    lead: frozenset[str] = frozenset()
    denial: Denial | None = None


EDGE = Term("", BREAK, "")  # what lies before the first term and after the last
YES_OR_NO = Term("yes_or_no", ASK, "whether")
