"""Tells a misspelling or an adverb from a different English word."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import groupby

from rapidfuzz.distance import OSA

from askonce.lang.terms import keys

_SHORTEST = 5
_LONG = 8
_CHEMICAL = re.compile("(?:[aeiy][tdn]e){2}")  # sulfate and sulfite
# Among these, one letter makes another substance: ethanol and ethanal, glucose and glucase.
_is_substance = re.compile(
    r".{3,}(?:[dmnprsz]ine|[nrs]ol|[ct][ao]se|[dlnr]ium|[sz]one|cin)"
).fullmatch
# With -ly these mean something else.
_NOT_ADVERBS_OF = keys(
    "hard late near short bare high most like large direct cost month week year hour love live "
    "home order elder fair pretty present second last according friend quarter clear free"
)


@cache
def dictionary() -> Mapping[str, str]:
    from simplemma.strategies import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary("en")


def is_known(word: str) -> bool:
    return word in dictionary() or word.capitalize() in dictionary()


def is_misspelling(one: str, other: str) -> bool:
    """One likely slip apart, and just one of the two is a word: "adress", but not "dessert"."""
    if max(len(one), len(other)) < _SHORTEST or one[0] != other[0]:
        return False
    if not (one + other).isascii() or OSA.distance(one, other, score_cutoff=1) != 1:
        return False
    if is_known(one) == is_known(other):
        return False
    return _is_slip(one, other) if is_known(one) else _is_slip(other, one)


def _is_slip(meant: str, typed: str) -> bool:
    """Products are named by altering a short word (Gradle, Flickr), so those get less leeway."""
    doubled = len(typed) > _SHORTEST and _undoubled(meant) == _undoubled(typed)
    if doubled or sorted(meant) == sorted(typed):
        return True
    if meant not in dictionary() or _is_substance(meant) or typed == meant[:-2] + "r":
        return False
    if meant[:-3] == typed[:-3] and _CHEMICAL.fullmatch(meant[-3:] + typed[-3:]):
        return False
    if len(meant) >= _LONG:
        return True
    if len(typed) != len(meant):
        return len(meant) > max(len(typed), _SHORTEST) and not meant.startswith(typed)
    replaced = {
        letter for pair in zip(meant, typed, strict=True) if len(set(pair)) > 1 for letter in pair
    }
    return len(meant) > _SHORTEST + 1 and (replaced <= set("aeiouy") or replaced <= set("csz"))


def _undoubled(word: str) -> list[str]:
    return [letter for letter, _ in groupby(word)]


def is_adverb_of(one: str, other: str) -> bool:
    """As "slowly" is of "slow". Other suffixes stray too far: module and modulation."""
    short, long = sorted((one, other), key=len)
    adverbs = short + "ly", short + "ally", short[:-1] + "ily"
    return len(short) > 3 and short not in _NOT_ADVERBS_OF and long in adverbs
