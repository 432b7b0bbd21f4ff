"""Reads what a user's turn means for the rest of its chat."""

import re
from functools import lru_cache

from askonce.admission.classifiers import Classifier
from askonce.encoders.managed import ManagedEncoder

_CONDITIONS = Classifier("conditions")
_FOLLOW_UPS = Classifier("follow_ups")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[。！？；])|\n")
_LEAD_IN = re.compile(r"(.{5,80}?)(?:[,，]|\s(?:how|what|where|can) |怎么|如何)", re.IGNORECASE)
_PART = 160  # characters that a classifier reads at once
_LONGEST_FOLLOW_UP = 80  # bytes


@lru_cache(4096)
def sentences_of(turn: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, _SENTENCE_END.split(turn))))


@lru_cache(4096)
def _parts(turn: str) -> set[str]:
    """Each sentence, and what leads up to its question: "I'm 16 how do I pay"."""
    sentences = sentences_of(turn)
    parts = {each[at : at + _PART] for each in sentences for at in range(0, len(each), _PART)}
    return parts | {lead[1] for each in sentences if (lead := _LEAD_IN.match(each))}


def asides_of(turn: str) -> set[str]:
    """The parts of a turn that has several, less those that ask."""
    return {part for part in _parts(turn) if part != turn.strip() and part[-1] not in "?？"}


def states_a_condition(turn: str, encoder: ManagedEncoder) -> bool:
    """Whether the user says who they are or gives an order, as in "I'm 16" or "Be brief"."""
    return any(_CONDITIONS.labels(part, encoder) for part in _parts(turn))


def is_follow_up(turn: str, encoder: ManagedEncoder) -> bool:
    """Whether the turn leans on the one before, as "How long does that take?" and "Thanks" do."""
    is_short = len(turn.encode(errors="replace")) <= _LONGEST_FOLLOW_UP
    return is_short and bool(_FOLLOW_UPS.labels(turn, encoder))
