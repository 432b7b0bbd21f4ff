"""Sums up who does what in a question, as features that a group of questions can count.

"Someone changed my PIN" has the words of "Can I change my PIN?", but not its features: "change" is
in the past, and someone else does it. A feature that no member of a group has had blocks the hit.
The question then goes to the origin, and if the answer agrees, the group has that feature too.
"""

import sys
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading
from askonce.lang.terms import FUNCTION_ROLES, PERSON, WORD, Word

# In a longer question, which word stands beside which is mostly a matter of wording.
_TERSE, _SHORT = 4, 6  # words
_PRESENT, _TO_DO = "in the present", "as something to do"


class _Feature(NamedTuple):
    key: str  # of the word that it is about; empty for the whole question
    phrase: str
    longest: int = sys.maxsize  # it blocks only questions of up to so many words
    minor: bool = False  # it blocks only if the word is central to the group
    topical: bool = False  # whether it also tells which of a group's members is closest

    @property
    def name(self) -> str:
        return f"“{self.key}” {self.phrase}" if self.key else self.phrase


def frame(reading: Reading) -> dict[str, bool]:
    """The names of the question's features, and whether each is topical."""
    return {name: feature.topical for name, feature in _features(reading).items()}


def departure(
    reading: Reading, shown: Container[str], central: Container[str], strict: bool = False
) -> str | None:
    """The name of a feature that a group has not `shown`, of the question or a `central` word.

    With `strict`, the main features of the other words count too.
    """
    for name, (key, _, longest, minor, _) in _features(reading).items():
        counts = not key or key in central or (strict and not minor)
        if counts and name not in shown and len(reading.words) <= longest:
            return name
    return None


def added_words(reading: Reading) -> list[str]:
    """The content words after the first clause: those of a second question, or of a condition."""
    joining = lexicon().sets["joining"]
    has_begun = False
    for place, word in enumerate(reading.placed):
        if has_begun and (word.opens_clause or word.link.partition(" ")[0] in joining):
            return [word.key for word in reading.placed[place:] if word.key in reading.content]
        has_begun |= word.role not in FUNCTION_ROLES
    return []


@lru_cache(256)
def _features(reading: Reading) -> dict[str, _Feature]:
    others = lexicon().sets["other_party"]
    found = [_Feature("", "“should”")] if reading.tokens[:2] == ("yes_or_no", "should") else []
    if reading.tokens[-1:] == ("you",) and not reading.placed[-1].link:
        found.append(_Feature("", "“you” as its topic", _TERSE))
    for before, word in zip((None, *reading.placed), reading.placed, strict=False):
        if word.key in others:
            who = "an unknown person" if word.role is PERSON else "another person"
            found.append(_Feature("", who))
        # "What do I do if …" only states the matter.
        if word.link.endswith("if") and not (before and before.key == "fix"):
            found.append(_Feature("", "a condition"))
        if word.link.endswith("with") and word.negated:
            found += (
                _Feature("", "an exception"),
                _Feature("", f"an exception for “{word.key}”", _SHORT),
            )
        if word.role not in FUNCTION_ROLES:
            found += _action(word, reading.language.inflection(word.text))
            found += _thing(word, before, reading)
    return {feature.name: feature for feature in found}


def _action(word: Word, form: str) -> Iterator[_Feature]:
    """The word's polarity and tense, and who does it."""
    sets, lead = lexicon().sets, word.lead
    may_be_verb = not (word.determiner or word.link)
    # "Can it be changed" is not about the past, and "did you change it" is.
    is_past = "be" not in lead if form == "past" else may_be_verb and bool(sets["past"] & lead)
    is_future = may_be_verb and "will" in lead
    tense = "in the past" if is_past else "in the future" if is_future else _PRESENT
    if not (word.negated and word.determiner):  # in "doesn't my card work", "card" is not denied
        state = "negated" if word.negated else tense
        yield _Feature(word.key, state, minor=state == _PRESENT, topical=True)
    if word.negated or word.link:
        if word.link == "to" and not (form or word.determiner or word.negated):
            yield _Feature(word.key, _TO_DO, longest=0)  # never blocks: it may be "to Spain"
        return
    is_owned = "have" in lead and not is_past
    if "you" in lead and not is_owned:
        yield _Feature(word.key, f"done by “you” {tense}", _TERSE, minor=not is_past)
    elif sets["passive"] & lead:
        if is_past:
            yield _Feature(word.key, "in the passive", _TERSE)
    elif may_be_verb and sets["asker"] & lead:
        if is_past:
            yield _Feature(word.key, "done by the asker")
        elif not (form or is_owned):
            yield _Feature(word.key, _TO_DO, _TERSE, minor=True)


def _thing(word: Word, before: Word | None, reading: Reading) -> Iterator[_Feature]:
    """Whose it is, and of what kind."""
    sets, inflection = lexicon().sets, reading.language.inflection
    if sets["not_mine"] & word.lead:
        yield _Feature(word.key, "as another's", _SHORT)
    if before is None or before.clause != word.clause or word.link not in sets["weak_link"] | {""}:
        return
    if before.key in sets["other_party"]:
        yield _Feature(word.key, "said of another person")
    elif before.role is WORD and word.determiner and word.key not in sets["plain"]:
        yield _Feature(before.key, f"done to “{word.key}”", longest=0, topical=True)
    elif before.determiner and not (word.apart or before.key in sets["plain"]):
        is_noun = inflection(word.text) in ("", "plural")  # as in "my SD card"
        if is_noun and not inflection(before.text):
            yield _Feature(word.key, f"after “{before.key}”", _TERSE, minor=True)
