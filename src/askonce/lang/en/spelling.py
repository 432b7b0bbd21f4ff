"""English spelling: inflections, the dictionary, and slips of the keyboard."""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from itertools import groupby
from string import ascii_lowercase

from rapidfuzz.distance import OSA

_has_vowel = re.compile("[aeiouy]").search
# In one short syllable a final e matters: plan and plane, hopping and hoping.
_is_short = re.compile("(?:qu|[^aeiou])*[aeiou][^aeiouwxy]").fullmatch
_ends_doubled = re.compile(r".*([bdgmnprt])\1").fullmatch
_is_correctable = re.compile("[a-z]{4,20}").fullmatch
_BEFORE_IZE = ("al", "an", "ar", "or", "om", "im", "og", "gn", "il", "on", "it")  # British -ise
# The fewest letters in which letters may be swapped or doubled, left out, or a vowel mistaken.
_SWAPPED, _OMITTED, _MISTAKEN = 5, 7, 8


def stem(word: str) -> str:
    """Strips plural and tense endings, as the first steps of Porter's stemmer do.

    Its other steps would merge "organ" with "organization" and "universe" with "university".
    """
    if len(word) <= 3 or not word.isalpha() or not _has_vowel(word):
        return word
    if word.endswith(("ies", "ied", "ie")) and len(word) > 4:
        return word[: word.rindex("ie")] + "y"
    if word.endswith("s") and not word.endswith(("ss", "us", "is")):
        word = word[:-1]
    else:
        word = _without_tense(word)
    if word.endswith("e") and len(word) > 3 and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-2] + "iz" if word.endswith("is") and word[:-2].endswith(_BEFORE_IZE) else word


def _without_tense(word: str) -> str:
    rest = word.removesuffix("ing") if word.endswith("ing") else word.removesuffix("ed")
    if rest == word or word.endswith("eed") or not _has_vowel(rest):
        return word
    if _ends_doubled(rest):
        return rest[:-1]
    return rest + "e" if _is_short(rest) else rest


@cache
def dictionary() -> Mapping[str, str]:
    from simplemma.strategies import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary("en")


@lru_cache(1 << 14)
def is_known(word: str) -> bool:
    return word.isascii() and (word in dictionary() or word.capitalize() in dictionary())


def is_misspelling(one: str, other: str) -> bool:
    """One likely slip apart, and just one of the two is a word: "adress", but not "dessert"."""
    if one[0] != other[0] or OSA.distance(one, other, score_cutoff=1) != 1:
        return False
    if is_known(one) == is_known(other) or not (one + other).isascii():
        return False
    meant, typed = (one, other) if is_known(one) else (other, one)
    if sorted(meant) == sorted(typed) or _undoubled(meant) == _undoubled(typed):
        return min(len(meant), len(typed)) >= _SWAPPED
    # The dictionary lacks many products, drugs and diseases. They differ from the words that it
    # has by a consonant or by their ending: dysphonia, Flickr, sulfite.
    if meant not in dictionary() or meant[-2:] != typed[-2:]:
        return False
    if len(typed) != len(meant):
        return len(typed) < len(meant) >= _OMITTED
    mistaken = next({*pair} for pair in zip(meant, typed, strict=True) if pair[0] != pair[1])
    return len(meant) >= _MISTAKEN and mistaken <= set("aeiu") and meant[-3] == typed[-3]


@lru_cache(1 << 10)
def corrections(word: str) -> tuple[str, ...]:
    """The words that are one slip, or one missing space, from a word that is not known."""
    if not _is_correctable(word) or is_known(word):
        return ()
    cuts = [(word[:place], word[place:]) for place in range(len(word) + 1)]
    found = [head + tail[1::-1] + tail[2:] for head, tail in cuts]
    found += [head + tail[1:] for head, tail in cuts]
    found += [
        head + new + tail[old:] for head, tail in cuts for new in ascii_lowercase for old in (0, 1)
    ]
    words = dictionary()
    spaced = [f"{head} {tail}" for head, tail in cuts if head in words and tail in words]
    return (*filter(words.__contains__, dict.fromkeys(found)), *spaced)


def _undoubled(word: str) -> list[str]:
    return [letter for letter, _ in groupby(word)]
