"""Finds where the form of an English word matters: its ending, capital or article.

Reading folds these away, which is mostly right: "reset passwords" is "reset a password".
"""

from collections.abc import Set
from itertools import pairwise

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading, Word
from askonce.lang.spelling import dictionary, is_known
from askonce.lang.terms import NUMBER, keys
from askonce.match.rules.frames import asks, defines

_INDEFINITE = keys("a an")
_ORDERS = keys("write list name suggest recommend generat")
_TAKES_A_NAME = keys("install import uninstall")
_EXTREMES = keys("1st last")
_DEFINITE = keys("the my your their this")
# A stuff or a quality when bare, and quite another thing when counted.
_COUNTED_OTHERWISE = keys(
    "cold iron glass paper light room time space wood rubber nickel tin chicken lamb turkey fine "
    "fast well flat patient right safe will few little change gas cork marble lead interest"
)


def are_two_words(one: Word, other: Word, cached: Reading, asked: Reading) -> bool:
    """For a pair of words that are written differently."""
    short, long = sorted((one.text, other.text), key=len)
    if short.swapcase() == long and short.lower() in ("m", "b", "t"):  # 5 m and 5 M
        return bool(cached.having(NUMBER))
    if short + "e" == long:  # silicon and silicone
        return is_known(short) and is_known(long)
    if one.key != other.key or not short.isascii():
        return False
    if long in (short + "s", short + "es", short[:-1] + "ies"):
        return _number_matters(long, cached) or _number_matters(long, asked)
    if short.endswith("ing") != long.endswith("ing") and defines(cached):  # bear and bearing
        return True
    return _done_and_not(one, other, asked) or _done_and_not(other, one, cached)


def _number_matters(plural: str, reading: Reading) -> bool:
    """In a name, and where it says how many the answer should give: the largest cities."""
    if plural in reading.names or not _TAKES_A_NAME.isdisjoint(reading.keys):
        return len(reading.content) <= 3
    kinds = asks(reading)
    if kinds == {"what"}:
        return any(key in _EXTREMES or _is_superlative(key) for key in reading.content)
    if kinds == {"who"}:
        return "the" in reading.keys and "best" not in reading.keys
    return not kinds and not _ORDERS.isdisjoint(reading.keys)


def _is_superlative(key: str) -> bool:
    return key.endswith("est") and len(key) > 5 and dictionary().get(key, key) != key


def _done_and_not(done: Word, other: Word, reading: Reading) -> bool:
    """As "is it shipped" against "is it shipping", and "I paid" against "I will pay"."""
    pending = other.text.endswith("ing") or "will" in reading.keys
    return (
        pending
        and not other.negated
        and lexicon().is_past(done.text)
        and not lexicon().is_past(other.text)
        and asks(reading) <= {"yes_or_no"}
    )


def other_article(cached: Reading, asked: Reading) -> str | None:
    """A word that its article changes: Apple and an apple, the moon and a moon."""
    for one, other in (cached, asked), (asked, cached):
        if _INDEFINITE.isdisjoint(one.keys):
            continue
        for word in sorted(_after(_INDEFINITE, one) - _after(_INDEFINITE, other)):
            if defines(one) and word in _after({"the"}, other) and len(one.content) == 1:
                return word
            if word in _COUNTED_OTHERWISE and _is_bare(word, other):
                return word
            if word in dictionary() and word in other.names - one.names:
                return word
    return None


def _is_bare(word: str, reading: Reading) -> bool:
    written = any(term.text == word for term in reading.terms)
    return written and word not in _after(_DEFINITE, reading)


def _after(articles: Set[str], reading: Reading) -> set[str]:
    return {term.text for before, term in pairwise(reading.terms) if before.key in articles}
