"""Splits a text of any length into words, in linear time and without regard to grammar."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, repeat

from askonce.lang.characters import HAN, MARKS, NARROW
from askonce.lang.language import Language, language_of, languages
from askonce.lang.lexicon import lexicon
from askonce.lang.numbers import from_digits
from askonce.lang.terms import FUNCTION_ROLES, IDENTIFIER, NUMBER, Term

_PLAIN = NARROW | str.maketrans("’İ", "'i")
_TOKEN = re.compile(
    r"[a-z]++(?=[ ,.\n])|"  # only a shortcut, for most English words
    rf"[{HAN}]{{1,200}}|\d+(?:[.,:]\d+)+|[a-z]{{0,32}}[0-9][a-z0-9]*"
    rf"|(?:[^\W\d_{HAN}]|[{MARKS}])+(?:'[a-z]{{1,2}}\b)?|\d+"
)
_SAMPLE = 400  # characters that tell the language
_STEP = 16_000  # characters


def plain(text: str) -> str:
    """The text in lower case, and in one width and script."""
    if text.isascii():
        return text.lower()
    if len(text) > _STEP:
        return "".join(map(plain, _pieces(text)))
    text = text.translate(_PLAIN).lower()
    for language in languages():
        text = language.fold(text)
    return text


def language_of_text(text: str) -> Language:
    return language_of(text[:_SAMPLE])


def split(text: str, language: Language | None = None) -> list[Term]:
    """The words, figures and codes of a text. Set phrases are not joined."""
    terms: list[Term] = []
    its_language = repeat(language or language_of_text(text))
    for piece in _pieces(text):
        terms += chain.from_iterable(map(_terms, _TOKEN.findall(plain(piece)), its_language))
    return terms


def _pieces(text: str) -> Iterator[str]:
    """Parts of a long text, cut between words if possible. Other threads run in between."""
    start = 0
    while len(text) - start > _STEP:
        end = start + _STEP
        end = max(text.rfind(gap, start, end) for gap in " \n。") + 1 or end
        yield text[start:end]
        start = end
    yield text[start:]


def content_words(text: str, language: Language | None = None) -> list[str]:
    """The keys of the words that carry meaning, in order."""
    return [key for key, role, _ in split(text, language) if role not in FUNCTION_ROLES]


@lru_cache(1 << 14)
def _terms(token: str, language: Language) -> Sequence[Term]:
    if re.fullmatch(r"[\d.,:]+", token):
        return (Term(from_digits(token), NUMBER, token),)
    if re.search(r"\d", token):
        return (Term(token, IDENTIFIER, token),)
    # A text may borrow words in the script of another language.
    if not language.script.match(token):
        language = next((other for other in languages() if other.script.match(token)), language)
    words = lexicon(language).vocabularies.get(language.code)
    terms: list[Term] = []
    for term in language.terms(token):
        listed = words.phrases.get(term.key) if words else None
        terms += [each._replace(text=term.text) for each in listed or (term,)]
    return terms
