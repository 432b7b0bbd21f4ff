"""The ways in which two questions can differ, and what each means for a hit."""

from enum import Enum
from typing import NamedTuple


class Verdict(Enum):
    """What an edit means for a hit."""

    CONFLICT = "It rules a hit out, whatever the evidence."
    UNKNOWN = "A hit needs evidence."
    HARMLESS = "It changes the question in no domain."


CONFLICT, UNKNOWN, HARMLESS = Verdict


class Change(Enum):
    """The table: each kind of edit, with its verdict and the sentence that tells a user of it."""

    # Each question says something that the other excludes.
    NUMBER = CONFLICT, "The questions differ in a number: “{}” and “{}”."
    IDENTIFIER = CONFLICT, "The questions differ in an identifier: “{}” and “{}”."
    QUOTATION = CONFLICT, "The questions differ in quoted text: “{}” and “{}”."
    TIME = CONFLICT, "The questions differ in times: “{}” and “{}”."
    UNIT = CONFLICT, "The questions differ in units: “{}” and “{}”."
    OPPOSITE = CONFLICT, "The questions differ in senses: “{}” and “{}”."
    REFUSAL = CONFLICT, "Only one of the questions negates the wish for “{}”."
    FORMAT = CONFLICT, "Only one of the questions asks for the form “{}”."
    DIRECTION = CONFLICT, "The questions run in opposite directions."
    # These are found only where the questions are otherwise much the same.
    PARTICULAR = CONFLICT, "Only one of the questions has “{}”."
    NEGATION = CONFLICT, "Only one of the questions negates “{}”."
    ROLES = CONFLICT, "The questions have the same words in opposite roles."
    LIST_ORDER = CONFLICT, "The questions list “{}” and “{}” in another order, which matters here."

    LANGUAGE = UNKNOWN, "The questions are in different languages."
    WORDING = UNKNOWN, "The wording differs."
    MANY_WORDS = UNKNOWN, "The questions differ in “{}” and many other words."
    SUBJECT = UNKNOWN, "The questions are about different wordings."
    REPLACED = UNKNOWN, "The cached question has “{}”, and the new one “{}”."
    DROPPED = UNKNOWN, "Only the cached question has “{}”."
    ADDED = UNKNOWN, "Only the new question has “{}”."
    POLARITY = UNKNOWN, "The questions differ in what they affirm."
    DETERMINER = UNKNOWN, "“{}” stands for different things."
    FORM = UNKNOWN, "“{}” and “{}” are different forms."
    FOCUS = UNKNOWN, "The questions ask about different words."
    MODAL = UNKNOWN, "The questions say different things of “{}”."
    LINK = UNKNOWN, "“{}” has another part in the question."
    SWAPPED = UNKNOWN, "“{}” and “{}” have changed places."

    SYNONYM = HARMLESS, "“{}” and “{}” are the same here."
    IMPLIED = HARMLESS, "The rest implies “{}”."
    MOVED = HARMLESS, "“{}” and “{}” keep their roles."

    def __init__(self, verdict: Verdict, sentence: str) -> None:
        self.verdict, self.sentence = verdict, sentence

    def of(self, *words: str) -> "Edit":
        return Edit(self, words)


class Edit(NamedTuple):
    """One difference, and the words that it is about: the cached question's first."""

    change: Change
    words: tuple[str, ...]

    def __str__(self) -> str:
        return self.change.sentence.format(*self.words)
