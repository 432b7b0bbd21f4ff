"""One fact about the grammar of a question. `frames` says what these are for."""

import sys
from enum import Enum
from typing import NamedTuple

# In a longer question, which word stands beside which is mostly a matter of wording.
TERSE, SHORT = 4, 6  # words
PAST, PRESENT, FUTURE = "in the past", "in the present", "in the future"


class Weight(Enum):
    """When a group must have shown a feature of a word that is not one of its main words."""

    MINOR = "never"
    MAIN = "in a terse question"
    DECISIVE = "always"


class Feature(NamedTuple):
    """A word's tense, polarity, owner or agent, or something that the whole question has."""

    key: str  # of the word that it is about; empty for the whole question
    phrase: str
    longest: int = sys.maxsize  # it blocks only questions of up to so many words
    weight: Weight = Weight.MAIN
    topical: bool = False  # whether it also tells which of a group's members is closest

    @property
    def name(self) -> str:
        return f"“{self.key}” {self.phrase}" if self.key else self.phrase


def in_tense(key: str, tense: str) -> Feature:
    return Feature(
        key, tense, weight=Weight.MINOR if tense == PRESENT else Weight.MAIN, topical=True
    )


def to_do(key: str) -> Feature:
    """The asker has yet to do it."""
    return Feature(key, "as something to do", TERSE, Weight.MINOR)
