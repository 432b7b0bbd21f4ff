"""What the matching rules need to know about a question."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from askonce.text.language import language_of
from askonce.text.lexicon import lexicon
from askonce.text.literals import names
from askonce.text.scan import scan
from askonce.text.spelling import dictionary
from askonce.text.terms import FUNCTION_ROLES, Role, Term

_PARTICIPANTS = frozenset(("i", "you", "who"))
_TOO_COMMON = frozenset(("what", "how", "yes_or_no"))
_WEAK_LINKS = frozenset(("的", "是"))


class Word(NamedTuple):
    """A content term, with what the function words around it say of it."""

    key: str
    role: Role
    text: str
    link: str  # the preposition or conjunction that introduces it, if any
    negated: bool
    clause: int
    opens_clause: bool
    apart: bool  # whether a function word stands between it and the word before


class Reading:
    def __init__(self, text: str, normal: str) -> None:
        self.text = text
        self.normal = normal
        self.language = language_of(normal)
        self.terms = scan(normal, self.language)
        self.tokens = tuple([term.key for term in self.terms if term.role is not Role.BREAK])
        # Content terms in order. Negation, and question words such as why and where, count too.
        self.words = tuple(
            [
                key
                for key, role, _ in self.terms
                if role not in FUNCTION_ROLES
                or role is Role.NEGATION
                or (role is Role.ASK and key not in _TOO_COMMON)
            ]
        )

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(self.tokens)

    @cached_property
    def content(self) -> frozenset[str]:
        return frozenset([term.key for term in self.terms if term.role not in FUNCTION_ROLES])

    @cached_property
    def placed(self) -> tuple[Word, ...]:
        """The content terms, and among them "I", "you" and "who", which can trade places."""
        return tuple(_place(self.terms))

    @cached_property
    def names(self) -> frozenset[str]:
        return names(self.text)

    def having(self, role: Role) -> set[str]:
        return {term.key for term in self.terms if term.role is role}


def _place(terms: list[Term]) -> Iterator[Word]:
    clause, link, negated, opens, apart = 0, "", False, True, False
    for key, role, text in terms:
        if role not in FUNCTION_ROLES:
            yield Word(key, role, text, link, negated, clause, opens, apart)
            link, negated, opens, apart = "", False, False, False
        elif role is Role.BREAK:
            clause, link, negated, opens, apart = clause + 1, "", False, True, True
        elif role is Role.LINK:
            link, apart = link if link and key in _WEAK_LINKS else key, True
        elif role is Role.NEGATION:
            negated = not negated
        elif key in _PARTICIPANTS:
            yield Word(key, Role.PERSON, text, link, False, clause, opens, apart)
            link = link if link == "if" else ""
        elif key != "了":
            apart = True


def read(text: str, normal: str) -> Reading:
    return Reading(text, normal)


def warm_up() -> None:
    """Loads the dictionaries now, so that no request has to."""
    lexicon()
    dictionary()
    scan("预热", "zh")
