"""The words of an answer, and which of them it has from a part of its request."""

import re
from array import array
from collections.abc import Container, Iterable
from functools import cache, lru_cache
from string import digits
from unicodedata import normalize

from askonce.lang.characters import has_han
from askonce.lang.lexicon import lexicon, pattern
from askonce.lang.literals import names
from askonce.lang.terms import FUNCTION_ROLES
from askonce.lang.words import content_words, language_of_text, plain, split
from askonce.match.learner.profiles import word_hash

# Words times characters. Beyond it, only whole words are compared, which takes linear time.
_MOST_SEARCHED = 50_000_000
_LONGEST_REMEMBERED = 4000  # characters
_AS_SPACES = str.maketrans(dict.fromkeys('\n\t*"(-/', " "))
_ACCENTED, _ACCENTS = re.compile("[à-žḀ-ỿ]"), re.compile("[\\u0300-\\u036f]")
_GREETING = 24  # characters at the start of an answer


def words_of(text: str) -> frozenset[int]:
    """The hashes of a text's content words."""
    return _remembered_words(text) if len(text) <= _LONGEST_REMEMBERED else _words(text)


def _words(text: str) -> frozenset[int]:
    return frozenset(word_hash(word) for word in content_words(text))


_remembered_words = lru_cache(2048)(_words)


@cache
def plain_words() -> frozenset[int]:
    """Those that say nothing of who asked."""
    return frozenset(map(word_hash, lexicon().sets["plain"]))


@cache
def everyday_words() -> frozenset[int]:
    """Those, and the digits that number a list."""
    return plain_words() | words_of(" ".join(digits))


@cache
def discourse_markers() -> frozenset[int]:
    """Words such as "certainly", which state nothing."""
    return frozenset(map(word_hash, lexicon().sets["discourse"]))


def held(items: dict[int, bytes], some: Iterable[int]) -> set[int]:
    """The answer's words that any of these items holds."""
    return set(unpack(b"".join(map(items.__getitem__, some))))


def pack(words: Iterable[int]) -> bytes:
    return array("I", words).tobytes()


def unpack(words: bytes) -> Iterable[int]:
    return memoryview(words).cast("I")


class Answer:
    """An answer, read once to be set against each part of its request."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.words = words_of(text)
        self._names = names(text)
        self._surnames: set[str] = set()
        self._han: dict[str, int] = {}
        if has_han(text):
            self._surnames = set(re.findall(pattern("titled"), plain(text)))
            self._han = {word: word_hash(key) for key, _, word in split(text) if has_han(word)}

    def held_by(self, text: str) -> frozenset[int]:
        """The answer's words that the text has too."""
        held = self.words & words_of(text)
        if not self._han or len(self._han) * len(text) > _MOST_SEARCHED:
            return held
        # Without spaces, the same words are cut differently from one text to the next.
        body = plain(text)
        return held | (self.words & {key for word, key in self._han.items() if word in body})

    def names_from(self, text: str) -> frozenset[str]:
        """The names that the answer has from the text. A name may be a word too: "Hello Grace"."""
        typed = set(re.findall(r"[^\W\d_]+", text))
        opening = set(re.findall(r"[^\W\d_]+", self.text[:_GREETING]))
        own = names(text) if " " in text else {word.lower() for word in typed}
        named = self._names | {word.lower() for word in opening if word.istitle()} & own
        return (named & {word.lower() for word in typed}) | (self._surnames & set(plain(text)))


def repeated(answer: str, question: str, known: Container[str] = ()) -> dict[str, str]:
    """The question's words that the answer repeats in any form, by key.

    Plain words, which say nothing of who asked, and `known` ones are left out.
    """
    everyday, language = lexicon().sets["plain"], language_of_text(question)
    # A name may look like a plain word: "Hello Bill".
    named = names(answer[:_GREETING]) | (names(question) & names(answer))
    words = split(question, language)
    surnames = () if question.isascii() else set(re.findall(pattern("titled"), plain(answer)))
    addressed = {key: word for key, _, word in words if word[0] in surnames and key not in known}
    suspects = {
        key: word
        for key, role, word in words
        if key not in known
        and (word in named or not (role in FUNCTION_ROLES or key in everyday))
        and not (len(key) == 1 and key.isascii())  # a lone letter or digit turns up in any answer
    }
    if not suspects:
        return addressed
    said, body = words_of(answer), _searchable(answer)
    searched = len(suspects) * len(body) <= _MOST_SEARCHED
    return addressed | {
        key: word
        for key, word in suspects.items()
        if word_hash(key) in said
        or word in named
        or (searched and any(piece in body for piece in language.mentions(word)))
    }


def _searchable(answer: str) -> str:
    """The answer with a space before each word, and again without accents: "jose" is in "José"."""
    body = " " + plain(answer).translate(_AS_SPACES)
    return body + _ACCENTS.sub("", normalize("NFD", body)) if _ACCENTED.search(body) else body
