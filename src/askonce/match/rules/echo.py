"""Finds what an answer repeats from its own request, and so must not say to another asker.

"That's understandable with dementia" answers one customer only. So does a reply that greets by
name, or that quotes a passage which the new request lacks.
"""

import re
from collections.abc import Container, Iterable
from unicodedata import normalize

from askonce.lang.characters import has_han
from askonce.lang.lexicon import lexicon, pattern
from askonce.lang.literals import names
from askonce.lang.terms import FUNCTION_ROLES
from askonce.lang.words import language_of_text, plain, split

# Words times characters. Beyond it, only whole words are compared, which takes linear time.
_MOST_SEARCHED = 50_000_000
_runs = re.compile(r"[^\s?!？！。]+").findall
_AS_SPACES = str.maketrans(dict.fromkeys('\n\t*"(-/', " "))
_ACCENTED, _ACCENTS = re.compile("[à-žḀ-ỿ]"), re.compile("[\\u0300-\\u036f]")
_GREETING = 24  # characters at the start of an answer


def echoed(
    answer: str, own: Iterable[str], new: Iterable[str], common: Container[str] = ()
) -> str | None:
    """A word that the answer shares with its own request and not with the new one, if any.

    `own` and `new` are the texts of the two requests. `common` holds the keys, as `content_words`
    gives them, of words that answers to other requests use too: those are the topic, and no detail.
    """
    own_text, new_text = "\n".join(own), "\n".join(new)
    if set(_runs(own_text.lower())).issubset(_runs(new_text.lower())):
        return None  # as for most hits on the normalized tier, which must be quick
    present, body = {term.key for term in split(new_text)}, plain(new_text)
    for key, word in particulars(answer, [own_text], present).items():
        # Without spaces, the same words are cut differently from one text to the next.
        is_present = has_han(word) and word in body
        if not (is_present or key in common or _has_synonym(key, present)):
            return word
    return None


def particulars(answer: str, own: Iterable[str], known: Container[str] = ()) -> dict[str, str]:
    """The words of the `own` texts that the answer repeats, by key, less plain and `known` ones."""
    text, everyday = "\n".join(own), lexicon().sets["plain"]
    language = language_of_text(text)
    # A name may look like a plain word: "Hello Bill".
    named = names(answer[:_GREETING]) | (names(text) & names(answer))
    words = split(text, language)
    surnames = () if text.isascii() else set(re.findall(pattern("titled"), plain(answer)))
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
    said, body = {term.key for term in split(answer, language)}, _searchable(answer)
    searched = len(suspects) * len(body) <= _MOST_SEARCHED
    return addressed | {
        key: word
        for key, word in suspects.items()
        if key in said or (searched and any(piece in body for piece in language.mentions(word)))
    }


def _searchable(answer: str) -> str:
    """The answer with a space before each word, and again without accents: "jose" is in "José"."""
    body = " " + plain(answer).translate(_AS_SPACES)
    return body + _ACCENTS.sub("", normalize("NFD", body)) if _ACCENTED.search(body) else body


def _has_synonym(key: str, present: set[str]) -> bool:
    words = lexicon()
    return key in words.alike and any(words.are_alike(key, other, present) for other in present)
