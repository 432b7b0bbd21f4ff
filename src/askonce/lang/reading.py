"""Cuts a question into terms, and keeps what the rules need to know about it."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, repeat

from askonce.lang import numbers
from askonce.lang.characters import EMOJI_JOINERS, HAN, MARKS, MOOD_EMOJI, QUOTED, URL
from askonce.lang.language import Language, language_of, languages
from askonce.lang.lexicon import Sets, lexicon, pattern
from askonce.lang.terms import (
    ASK,
    BREAK,
    DETERMINER,
    FUNCTION_ROLES,
    IDENTIFIER,
    LINK,
    NEGATION,
    NUMBER,
    PERSON,
    QUALIFIER,
    QUOTATION,
    SYMBOL,
    UNIT,
    WORD,
    Denial,
    Role,
    Term,
    Word,
)

_ALPHANUMERIC = f"(?:[^\\W{HAN}]|[{MARKS}])"
_LETTER = f"(?:[^\\W\\d_]|[{MARKS}])"
_PIECE = re.compile(
    r"(?P<words>(?:[a-z]+(?: (?![-–—,] )|\Z))+)"  # plain chunks, many in one match
    rf"|(?P<chunk>(?!https?://|www\.)(?:(?<![^\s(=,{HAN}])(?:--?|[.#/@\\])|°)?{_ALPHANUMERIC}+"
    rf"(?:(?:[-./:@\\']|(?<=\d),(?=\d{{3}}(?!\d))){_ALPHANUMERIC}+)*(?:\+\+|#)?)"
    rf"|(?P<unspaced>[{HAN}]+)|(?P<quotation>{QUOTED})|(?P<link>{URL})"
    rf"|(?P<stop>(?<=[\w{MARKS}\"'”」》)\]}}%+#])(?!(?<=\d)!|(?<=\b[a-z])[!?]|(?<=[A-Za-z])~|!=)"
    rf"(?:[,.;:?!~]+| [-–—,] |- )|[—–؟،؛।]+|(?<=\w\w\w\w) [?!]+$)"
    rf"|(?P<ignored>[¿¡【】·{EMOJI_JOINERS}]|(?<=s)'|(?<=[,.?!])[{MOOD_EMOJI}]+)"
    r"|(?P<sign>[-+*/=<>&|^!?.:~]+|\S)"
)
_BREAK = Term(",", BREAK, ",")
_NUMBER = re.compile(r"-?\d+(?:[-.,/:]\d+)*(?:st|nd|rd|th)?")
_MEASURE = re.compile(r"(-?\d[\d.,:]*)-?([^\W\d_]+(?:[-/][^\W\d_]+)*)")
_VERSIONED = re.compile(r"([A-Za-z]{4,})-?(\d[\d.]{0,5})")
_WORDS = re.compile(rf"(?![a-z]{{2,}}[A-Z][a-z]|.[-/].$){_LETTER}+(?:['/-]{_LETTER}+)*")
_CASE_MATTERS = re.compile(r"^-|[_/\\]|[a-z].*[A-Z]|^[\d.]+[MBT]$")
_OPERATOR = re.compile(r"[-+*/=<>^×÷&|]")
_TOO_COMMON = frozenset(("what", "what_object", "how", "yes_or_no"))
_LEADING, _NO_WORDS = FUNCTION_ROLES - {BREAK}, frozenset[str]()
_SMALL = FUNCTION_ROLES - {ASK, NEGATION}


class Reading:
    """A question as terms. `text` is as it was typed."""

    __slots__ = (
        "_placed",
        "content",
        "keys",
        "language",
        "lexicon",
        "normal",
        "terms",
        "text",
        "tokens",
        "words",
    )

    def __init__(self, text: str, normal: str) -> None:
        self.text, self.normal = text, normal
        self.language = language_of(normal)
        self.lexicon = lexicon(self.language)
        self.terms = terms = _scan(normal, self.language)
        self.tokens = tuple([key for key, role, _ in terms if role is not BREAK])
        self.keys = frozenset(self.tokens)
        self.content = frozenset([key for key, role, _ in terms if role not in FUNCTION_ROLES])
        # The content in order. Negation, and question words such as why and where, count too.
        self.words = tuple(
            [key for key, role, _ in terms if role not in _SMALL and key not in _TOO_COMMON]
        )
        self._placed: tuple[Word, ...] | None = None

    @property
    def placed(self) -> tuple[Word, ...]:
        """The terms whose place matters: the content, qualifiers, and people."""
        if self._placed is None:
            sets = self.lexicon.sets
            self._placed = tuple(_with_denials(_place(self.terms, sets), sets))
        return self._placed

    @property
    def is_negative(self) -> bool:
        return "not" in self.keys

    def having(self, role: Role) -> set[str]:
        """The keys of the terms that have this role."""
        return {term.key for term in self.terms if term.role is role}


def read(text: str, normal: str) -> Reading:
    return Reading(text, normal)


def warm_up() -> None:
    """Loads the dictionaries now, so that no request has to."""
    for language in languages():
        for sample in lexicon(language).sets["sample"]:
            language.claim(sample)
            language.terms(language.fold(sample))


def _place(terms: list[Term], sets: Sets) -> Iterator[Word]:
    weak = sets["weak_link"]
    clause, link, determiner, negated, opens, apart = 0, "", "", False, True, False
    lead = _NO_WORDS
    for place, (key, role, text) in enumerate(terms, 1):
        before, lead = lead, lead | {key} if role in _LEADING else _NO_WORDS
        if role is DETERMINER:
            after = terms[place].role if place < len(terms) else BREAK
            if after not in FUNCTION_ROLES or after is QUALIFIER or key in ("a", "the"):
                determiner, apart = key, True
                continue
            role = PERSON  # as in "what is this"
        if role not in FUNCTION_ROLES:
            yield Word(key, role, text, link, determiner, negated, clause, opens, apart, before)
            link, determiner, negated, opens, apart = "", "", False, False, False
        elif role is PERSON or role is QUALIFIER or key == "who":
            # These leave a negation to the word after them, and a qualifier leaves it all.
            own_link = "" if role is QUALIFIER else link
            yield Word(key, role, text, own_link, "", False, clause, opens, apart)
            link, apart = link if role is QUALIFIER or link == "if" else "", True
        elif role is BREAK:
            clause, link, negated, opens, apart = clause + 1, "", False, True, True
        elif role is NEGATION:
            negated = not negated
        else:
            apart = True
            if role is LINK and not (link and key in weak):
                link = key if link in weak or not link else f"{link} {key}"


def _with_denials(words: Iterable[Word], sets: Sets) -> Iterator[Word]:
    """Gives each negation to the words that it governs.

    A negated wish governs all that is wished for, up to the end of its clause. Any other negation
    governs the next word alone: in "I don't know how to cancel", cancelling is still wanted.
    """
    is_unwanted = False
    for word in words:
        if word.negated:
            is_unwanted = _negates_a_wish(word, sets)
        elif word.opens_clause or word.link.partition(" ")[0] in sets["joining"]:
            is_unwanted = False
        if is_unwanted and word.role not in FUNCTION_ROLES:
            yield word._replace(denial=Denial.REFUSED)
        else:
            yield word._replace(denial=_denial(word, sets)) if word.negated else word


def _negates_a_wish(word: Word, sets: Sets) -> bool:
    """As in "I don't want to" and "I never asked to", but not "I can't ask" or "without asking"."""
    if word.link.endswith("with") or sets["ability"] & word.lead:
        return False
    is_askers = word.key in sets["wishing"] and sets["asker"] & word.lead
    return bool(is_askers or sets["wishing"] & word.lead)


def _denial(word: Word, sets: Sets) -> Denial | None:
    """What the negation just before this word says of it."""
    lead = word.lead
    if word.link.endswith("with") or (sets["ability"] & lead and "you" not in lead):
        return None
    if word.opens_clause and {"not"} < lead <= sets["forbidding"]:
        return Denial.REFUSED
    has_subject = not (word.opens_clause or word.link or sets["asker"] & lead or "you" in lead)
    return None if has_subject or "it" in lead else Denial.DISOWNED


def _scan(normal: str, language: Language) -> list[Term]:
    if not language.understood:
        opener, closer = pattern("other_opener"), pattern("other_closer")
        normal = re.sub(rf"(?i)^¡?{opener}[,!.،] ?(?=\S)|(?<=\S)[,?.!؟،]? {closer}$", "", normal)
    found: list[Term] = []
    for piece in _PIECE.finditer(normal):
        kind, text = piece.lastgroup, piece[0]
        if kind == "words":
            found += chain.from_iterable(map(_chunk, text.split(), repeat(language)))
        elif kind == "chunk":
            found += _chunk(text, language)
        elif kind == "unspaced":
            found += language.terms(text)
        elif kind == "stop":
            formula = "-" in text and found[-1:] and found[-1].role is NUMBER
            found.append(Term("-", SYMBOL, "-") if formula else Term(",", BREAK, text))
        elif kind == "quotation":
            quoted = text.strip(text[0] + text[-1])
            found.append(Term(f'"{quoted}"', QUOTATION, quoted))
        elif kind == "link":
            found.append(Term(text, IDENTIFIER, text))
        elif kind == "sign":
            is_aside = text in "()" and not _OPERATOR.search(normal)
            found.append(_BREAK if is_aside else _unit(text, language) or Term(text, SYMBOL, text))
    while found and found[-1].role is BREAK:
        found.pop()
    found = language.in_context(found)
    has_number = NUMBER in [term.role for term in found]
    return numbers.joined(found, lexicon(language).sets) if has_number else found


@lru_cache(1 << 14)
def _chunk(text: str, language: Language) -> tuple[Term, ...]:
    """Letters and digits with no space between: a word, a figure, both, or a code."""
    if _NUMBER.fullmatch(text):
        return (Term(numbers.from_digits(text), NUMBER, text),)
    if not text.isalpha() and _listed(text.lower(), language):  # 2fa, km/h, °c
        return (_unit(text.lower(), language) or Term(text.lower(), WORD, text),)
    if measure := _MEASURE.fullmatch(text):
        figure, rest = _chunk(measure[1], language), _chunk(measure[2], language)
        hyphenated = "-" in text[1:] and len(measure[2]) > 2
        if hyphenated or rest[0].text in ("am", "pm") or _unit(rest[0].key, language):
            return figure + rest
    if thousands := re.fullmatch(r"(\d{2,3})k", text):  # 4k and 5k are a screen and a race
        return _chunk(thousands[1] + "000", language)
    if versioned := _VERSIONED.fullmatch(text):
        return _chunk(versioned[1], language) + _chunk(versioned[2], language)
    if _WORDS.fullmatch(text):
        parts = filter(None, re.split("-|(/)", text))
        terms = ([Term("/", SYMBOL, "/")] if p == "/" else language.terms(p) for p in parts)
        return tuple(chain.from_iterable(terms))
    if re.fullmatch(r"#\w*\d\w*", text):
        return _chunk(text[1:], language)
    return (Term(text if _CASE_MATTERS.search(text) else text.lower(), IDENTIFIER, text),)


def _listed(phrase: str, language: Language) -> Term | None:
    """A term that the language lists or borrows. Units and abbreviations cross borders."""
    found = (words.phrases.get(phrase) for words in lexicon(language).vocabularies.values())
    return next((terms[0] for terms in found if terms), None)


def _unit(text: str, language: Language) -> Term | None:
    term = _listed(text, language)
    return term if term and term.role is UNIT else None
