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
_TERSE = 4  # words


class _Feature(NamedTuple):
    key: str  # of the word that it is about; empty for the whole question
    phrase: str
    longest: int = sys.maxsize  # it blocks only questions of up to so many words

    @property
    def name(self) -> str:
        return f"“{self.key}” {self.phrase}" if self.key else self.phrase


def frame(reading: Reading) -> tuple[str, ...]:
    """The names of the question's features."""
    return tuple(_features(reading))


def departure(reading: Reading, shown: Container[str], central: Container[str]) -> str | None:
    """The name of a feature that a group has not `shown`, of the question or a `central` word."""
    for name, (key, _, longest) in _features(reading).items():
        if name not in shown and (not key or key in central) and len(reading.words) <= longest:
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
    found = [_Feature("", "the future tense", _TERSE)] if "will" in reading.keys else []
    for before, word in zip((None, *reading.placed), reading.placed, strict=False):
        if word.key in lexicon().sets["other_party"]:
            found.append(
                _Feature("", "an unknown person" if word.role is PERSON else "another person")
            )
        if word.link.endswith("if"):
            found.append(_Feature("", "a condition"))
        if word.link and word.negated:
            found.append(_Feature("", "an exception"))
        if word.role not in FUNCTION_ROLES:
            found += _said_of(
                word, before if before and before.clause == word.clause else None, reading
            )
    return {feature.name: feature for feature in found}


def _said_of(word: Word, before: Word | None, reading: Reading) -> Iterator[_Feature]:
    """The word's polarity and tense, who does it, and to which thing."""
    sets = lexicon().sets
    inflection = reading.language.inflection
    state = (
        "negated"
        if word.negated
        else "in the past"
        if inflection(word.text) == "past"
        else "affirmed"
    )
    if not (word.negated and word.determiner):  # in "doesn't my card work", "card" is not denied
        yield _Feature(word.key, state)
    if before is None or word.link not in sets["weak_link"] | {""}:
        return
    if before.key in sets["other_party"]:
        yield _Feature(word.key, "said of another person")
    elif before.role is PERSON:
        if state == "in the past" and sets["passive"].isdisjoint(reading.keys):
            yield _Feature(word.key, f"done by “{before.key}”")
    elif before.role is WORD and word.determiner and word.key not in sets["plain"]:
        yield _Feature(before.key, f"done to “{word.key}”", _TERSE)
    elif before.determiner and not (
        word.apart or before.key in sets["plain"] or inflection(before.text)
    ):
        yield _Feature(word.key, f"after “{before.key}”", _TERSE)  # my SD card
