"""English grammar, as features: tense, who acts, and whose thing it is."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from askonce.lang.features import (
    FUTURE,
    PAST,
    PRESENT,
    SHORT,
    TERSE,
    Feature,
    Weight,
    in_tense,
    to_do,
)
from askonce.lang.terms import FUNCTION_ROLES, WORD, Denial, Word

if TYPE_CHECKING:
    from askonce.lang.reading import Reading


def features(reading: "Reading") -> Iterator[Feature]:
    if reading.tokens[:2] == ("yes_or_no", "should"):
        yield Feature("", "“should”")
    if reading.tokens[-1:] == ("you",) and not reading.placed[-1].link:
        yield Feature("", "“you” as its topic", TERSE)
    for before, word in zip((None, *reading.placed), reading.placed, strict=False):
        if word.role in FUNCTION_ROLES:
            continue
        if not (word.negated or word.denial is Denial.REFUSED):
            yield from _action(word, reading)
        if reading.lexicon.sets["not_mine"] & word.lead:
            yield Feature(word.key, "as another's", SHORT)
        if before and before.clause == word.clause and not word.link:
            yield from _neighbours(before, word, reading)


def _action(word: Word, reading: "Reading") -> Iterator[Feature]:
    """The word's tense, and who does it."""
    sets, lead, form = reading.lexicon.sets, word.lead, reading.language.inflection(word.text)
    may_be_verb = not (word.determiner or word.link)
    # "Can it be changed" is not about the past, and "did you change it" is.
    is_past = "be" not in lead if form == "past" else may_be_verb and bool(sets["past"] & lead)
    tense = PAST if is_past else FUTURE if may_be_verb and "will" in lead else PRESENT
    yield in_tense(word.key, tense)
    if word.link:
        if word.link == "to" and not (form or word.determiner):
            yield to_do(word.key)._replace(longest=0)  # never blocks: it may be "to Spain"
        return
    is_owned = "have" in lead and not is_past
    if "you" in lead and not is_owned:
        weight = Weight.MAIN if is_past else Weight.MINOR
        yield Feature(word.key, f"done by “you” {tense}", TERSE, weight)
    elif sets["passive"] & lead:
        if is_past:
            yield Feature(word.key, "in the passive", TERSE)
    elif may_be_verb and sets["asker"] & lead:
        if is_past:
            yield Feature(word.key, "done by the asker")
        elif not (form or is_owned):
            yield to_do(word.key)


def _neighbours(before: Word, word: Word, reading: "Reading") -> Iterator[Feature]:
    """A verb and its object, or a noun and its kind."""
    plain, inflection = reading.lexicon.sets["plain"], reading.language.inflection
    if before.role is WORD and word.determiner and word.key not in plain:
        yield Feature(before.key, f"done to “{word.key}”", longest=0, topical=True)
    elif before.determiner and not (word.apart or before.key in plain):
        is_noun = inflection(word.text) in ("", "plural")  # as in "my SD card"
        if is_noun and not inflection(before.text):
            yield Feature(word.key, f"after “{before.key}”", TERSE, Weight.MINOR)
