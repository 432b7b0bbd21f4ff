"""Strips English plural and tense endings.

These are the inflection steps of Porter's stemmer. Its other steps are left out, since they would
merge "organ" with "organization" and "universe" with "university".
"""

import re
from functools import lru_cache

_has_vowel = re.compile("[aeiouy]").search
# In one short syllable a final e matters: plan and plane, hopping and hoping.
_is_short = re.compile("(?:qu|[^aeiou])*[aeiou][^aeiouwxy]").fullmatch
_ends_doubled = re.compile(r".*([bdgmnprt])\1").fullmatch


@lru_cache(1 << 14)
def strip_inflection(word: str) -> str:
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


_BEFORE_IZE = ("al", "an", "ar", "or", "om", "im", "og", "gn", "il", "on", "it")  # British -ise


def _without_tense(word: str) -> str:
    stem = word.removesuffix("ing") if word.endswith("ing") else word.removesuffix("ed")
    if stem == word or word.endswith("eed") or not _has_vowel(stem):
        return word
    if _ends_doubled(stem):
        return stem[:-1]
    return stem + "e" if _is_short(stem) else stem
