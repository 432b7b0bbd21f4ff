"""Tells a misspelling or a derived form from a different English word."""

from collections.abc import Mapping
from functools import cache

from rapidfuzz.distance import OSA

_SHORTEST = 5
# slow and slowly, prevent and prevention. Not -er or -ist, which name someone or something else.
_DERIVATIONS = (
    *(("", suffix) for suffix in ("ly", "ment", "ion", "ation", "ing", "ance", "ally")),
    *(("e", suffix) for suffix in ("ion", "ation", "al", "ing", "y")),
    ("y", "ily"),
    ("y", "ication"),
)
# Pairs that look derived and are not.
_UNRELATED = frozenset(
    "hard late near short bare high most like large direct depart apart state govern base pave "
    "mill miss pass port quest sess vers vis opt fact tract not found station import account "
    "market engineer build park house train rate date fast land list sign anim part posit "
    "cost month week year day hour ear on love live home man organ content perform bank head".split()
)


@cache
def dictionary() -> Mapping[str, str]:
    from simplemma.strategies import DefaultDictionaryFactory

    return DefaultDictionaryFactory().get_dictionary("en")


def is_known(word: str) -> bool:
    return word in dictionary() or word.capitalize() in dictionary()


def is_misspelling(one: str, other: str) -> bool:
    """One slip apart, and just one of the two is a word: "adress", but not "dessert".

    A replaced letter counts only between vowels of a long word, as it so often makes a name that
    the dictionary lacks.
    """
    longest = max(len(one), len(other))
    if longest < _SHORTEST or one[0] != other[0] or not (one + other).isascii():
        return False
    if not (one + other).isalpha() or OSA.distance(one, other, score_cutoff=1) != 1:
        return False
    if len(one) == len(other) and sorted(one) != sorted(other):
        replaced = next({a, b} for a, b in zip(one, other, strict=True) if a != b)
        if longest < 7 or not (replaced <= set("aeiouy") or replaced <= set("csz")):
            return False
    elif len(one) != len(other):
        short, long = sorted((one, other), key=len)
        # A letter added at the end makes a product: reactx, mysqld.
        if is_known(short) and (longest == _SHORTEST or long[:-1] == short != long[:-2] + long[-1]):
            return False
    return is_known(one) != is_known(other)


def is_derived(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return (
        len(short) >= 4
        and short not in _UNRELATED
        and any(
            short.endswith(ending) and long == short.removesuffix(ending) + suffix
            for ending, suffix in _DERIVATIONS
        )
    )
