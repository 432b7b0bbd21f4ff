"""Marks the words in which two questions differ."""

import re

from msgspec import Struct
from rapidfuzz.distance import Indel

from askonce.lang.characters import HAN

_LETTERS = rf"[^\W{HAN}]+"
# A word, or any other one character, which for Chinese is the unit that readers compare.
_UNIT = re.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*|\S")
_CLOSING = " ?？.。"


class Stretch(Struct):
    """A part of a question. The parts, joined, are the question as typed."""

    text: str
    differs: bool


def differences(one: str, other: str) -> tuple[list[Stretch], list[Stretch]]:
    """Split both texts by their longest common subsequence, ignoring case and spacing."""
    ours, theirs = (list(_UNIT.finditer(text.rstrip(_CLOSING))) for text in (one, other))
    steps = Indel.opcodes(*([unit[0].casefold() for unit in units] for units in (ours, theirs)))
    deleted = [ours[step.src_start : step.src_end] for step in steps if step.tag == "delete"]
    inserted = [theirs[step.dest_start : step.dest_end] for step in steps if step.tag == "insert"]
    return _stretches(one, deleted), _stretches(other, inserted)


def _stretches(text: str, runs: list[list[re.Match[str]]]) -> list[Stretch]:
    stretches, done = [], 0
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        stretches += [Stretch(text[done:start], False), Stretch(text[start:end], True)]
        done = end
    stretches.append(Stretch(text[done:], False))
    return [stretch for stretch in stretches if stretch.text]
