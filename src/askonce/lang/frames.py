"""Sums up who does what in a question, as features that a group of questions can count.

"Someone changed my PIN" has the words of "Can I change my PIN?", but not its features: "change" is
in the past, and someone else does it. A feature that no member of a group has had blocks the hit.
The question then goes to the origin, and if the answer agrees, the group has that feature too.

The features here need no grammar. Each language adds its own, in `Language.features`.
"""

from collections.abc import Container, Iterator
from functools import lru_cache
from itertools import takewhile

from askonce.lang.features import SHORT, TERSE, Feature, Weight
from askonce.lang.reading import Reading
from askonce.lang.terms import FUNCTION_ROLES, PERSON, WORD, Denial, Term, Word


def frame(reading: Reading) -> dict[str, bool]:
    """The names of the question's features, and whether each is topical."""
    return {name: feature.topical for name, feature in _features(reading).items()}


def departure(
    reading: Reading, shown: Container[str], central: Container[str], strict: bool = False
) -> str | None:
    """The name of a feature that a group has not `shown`, and that counts.

    `central` holds the group's main words. With `strict`, the main features of any word count.
    """
    for name, feature in _features(reading).items():
        is_weighty = feature.weight is Weight.DECISIVE or (strict and feature.weight is Weight.MAIN)
        counts = is_weighty or not feature.key or feature.key in central
        if counts and name not in shown and len(reading.words) <= feature.longest:
            return name
    return None


def clauses(reading: Reading) -> list[list[str]]:
    """The content words of each clause. Any but the first may add a question or a condition."""
    joining, found = reading.lexicon.sets["joining"], [list[str]()]
    for word in reading.placed:
        if found[-1] and (word.opens_clause or word.link.partition(" ")[0] in joining):
            found.append([])
        if word.role is WORD and not word.key.isupper():  # capitals mark a stranded "at" or "it"
            found[-1].append(word.key)
    return list(filter(None, found))


@lru_cache(256)
def _features(reading: Reading) -> dict[str, Feature]:
    found = list(reading.language.features(reading))
    for before, word in zip((None, *reading.placed), reading.placed, strict=False):
        found += _circumstances(word, before, reading)
        found += _polarity(word, reading)
    ending = {term.key for term in takewhile(_is_function_word, reversed(reading.terms))}
    if "not" in ending and ending & reading.lexicon.sets["wishing"]:  # "…, but I don't want to"
        found.append(Feature("", "a refusal at its end"))
    return {feature.name: feature for feature in found}


def _is_function_word(term: Term) -> bool:
    return term.role in FUNCTION_ROLES


def _circumstances(word: Word, before: Word | None, reading: Reading) -> Iterator[Feature]:
    """Other people, conditions and exceptions."""
    others = reading.lexicon.sets["other_party"]
    if word.key in others:
        yield Feature("", "an unknown person" if word.role is PERSON else "another person")
    follows = before and before.clause == word.clause and word.role not in FUNCTION_ROLES
    if (
        before
        and follows
        and before.key in others
        and word.link in {"", *reading.lexicon.sets["weak_link"]}
    ):
        yield Feature(word.key, "said of another person")
    # "What do I do if …" only states the matter.
    if word.link.endswith("if") and not (before and before.key == "fix"):
        yield Feature("", "a condition")
    if word.link.endswith("with") and word.negated:
        yield Feature("", "an exception")
        yield Feature("", f"an exception for “{word.key}”", SHORT)


def _polarity(word: Word, reading: Reading) -> Iterator[Feature]:
    """How the word is negated. "I can't cancel" is no evidence for "I don't want to cancel"."""
    if word.denial is Denial.REFUSED:
        yield Feature(word.key, "as unwanted", weight=Weight.DECISIVE)
    elif word.denial is Denial.DISOWNED and not word.determiner:
        yield Feature(word.key, "as not done", SHORT, Weight.DECISIVE)
    if word.negated and not word.determiner:  # in "doesn't my card work", "card" is not denied
        is_the_point = len(reading.words) <= TERSE + 1  # one of them is the "not"
        weight = Weight.DECISIVE if is_the_point else Weight.MAIN
        yield Feature(word.key, "negated", weight=weight, topical=True)
