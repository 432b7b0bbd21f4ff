"""Finds what an answer repeats from its own request, and so must not say to another asker.

"That's understandable with dementia" answers one customer only. So does a reply that greets by
name, or that quotes a passage which the new request lacks.
"""

from collections.abc import Container, Iterable

from askonce.lang.lexicon import lexicon
from askonce.lang.terms import FUNCTION_ROLES
from askonce.lang.words import content_words, language_of_text, plain, split

# Words times characters. Beyond it, only whole words are compared, which takes linear time.
_MOST_SEARCHED = 50_000_000


def echoed(
    answer: str, own: Iterable[str], new: Iterable[str], common: Container[str] = ()
) -> str | None:
    """A word that the answer shares with its own request and not with the new one, if any.

    `own` and `new` are the texts of the two requests. `common` holds the keys, as `content_words`
    gives them, of words that answers to other requests use too: those are the topic, and no detail.
    """
    new_text = "\n".join(new)
    present, unspaced = set(content_words(new_text)), "".join(plain(new_text).split())
    for key, word in particulars(answer, own, present).items():
        # Words are cut differently from one text to the next: "top up" and "topup".
        is_present = word in unspaced and (len(word) > 4 or not word.isascii())
        if not (is_present or key in common or _has_synonym(key, present)):
            return word
    return None


def particulars(answer: str, own: Iterable[str], known: Container[str] = ()) -> dict[str, str]:
    """The words of the `own` texts that the answer repeats, by key, less plain and `known` ones."""
    text, everyday = "\n".join(own), lexicon().sets["plain"]
    language = language_of_text(text)
    suspects = {
        key: word
        for key, role, word in split(text, language)
        # A lone letter or digit turns up in any answer.
        if not (role in FUNCTION_ROLES or key in known or key in everyday or _is_tiny(key))
    }
    if not suspects:
        return {}
    said, body = set(content_words(answer, language)), plain(answer)
    searched = len(suspects) * len(body) <= _MOST_SEARCHED
    return {
        key: word
        for key, word in suspects.items()
        if key in said or (searched and any(piece in body for piece in language.mentions(word)))
    }


def _is_tiny(key: str) -> bool:
    return len(key) == 1 and (key.isascii() or key.isalpha())


def _has_synonym(key: str, present: set[str]) -> bool:
    words = lexicon()
    return key in words.alike and any(words.are_alike(key, other, present) for other in present)
