"""What the matching rules need to know about a question."""

from collections.abc import Iterator
from typing import NamedTuple

from askonce.lang.language import language_of
from askonce.lang.lexicon import lexicon
from askonce.lang.literals import names
from askonce.lang.scan import scan
from askonce.lang.spelling import dictionary
from askonce.lang.terms import ASK, BREAK, FUNCTION_ROLES, LINK, MODAL, NEGATION, PERSON, Role, Term

_PARTICIPANTS = frozenset(("i", "you", "who"))
_TOO_COMMON = frozenset(("what", "what_object", "how", "yes_or_no"))
_SMALL = FUNCTION_ROLES - {ASK, NEGATION}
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
    lead: str  # the last link or modal verb among those, as it is written


class Reading:
    """Each part that only some comparisons need is computed on first use."""

    __slots__ = (
        "_names",
        "_placed",
        "content",
        "keys",
        "language",
        "terms",
        "text",
        "tokens",
        "words",
    )

    def __init__(self, text: str, normal: str) -> None:
        self.text = text
        self.language = language_of(normal)
        self.terms = terms = scan(normal, self.language)
        self.tokens = tuple([key for key, role, _ in terms if role is not BREAK])
        self.keys = frozenset(self.tokens)
        self.content = frozenset([key for key, role, _ in terms if role not in FUNCTION_ROLES])
        # The content in order. Negation, and question words such as why and where, count too.
        self.words = tuple(
            [key for key, role, _ in terms if role not in _SMALL and key not in _TOO_COMMON]
        )
        self._placed: tuple[Word, ...] | None = None
        self._names: frozenset[str] | None = None

    @property
    def placed(self) -> tuple[Word, ...]:
        """The content terms, and among them "I", "you" and "who", which can trade places."""
        if self._placed is None:
            self._placed = tuple(_place(self.terms))
        return self._placed

    @property
    def names(self) -> frozenset[str]:
        if self._names is None:
            self._names = names(self.text)
        return self._names

    def having(self, role: Role) -> set[str]:
        return {term.key for term in self.terms if term.role is role}


def _place(terms: list[Term]) -> Iterator[Word]:
    clause, link, negated, opens, apart, lead = 0, "", False, True, False, ""
    for key, role, text in terms:
        if role not in FUNCTION_ROLES:
            yield Word(key, role, text, link, negated, clause, opens, apart, lead)
            link, negated, opens, apart, lead = "", False, False, False, ""
        elif role is BREAK:
            clause, link, negated, opens, apart, lead = clause + 1, "", False, True, True, ""
        elif role is LINK:
            link, apart, lead = link if link and key in _WEAK_LINKS else key, True, text
        elif role is MODAL:
            apart, lead = True, text
        elif role is NEGATION:
            negated = not negated
        elif key in _PARTICIPANTS:
            yield Word(key, PERSON, text, link, False, clause, opens, apart, lead)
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
