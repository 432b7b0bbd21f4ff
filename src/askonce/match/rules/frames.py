"""Sums up who does what in a question, as features that a group of questions can count."""

from askonce.lang.reading import Reading


def frame(reading: Reading) -> tuple[str, ...]:
    """The question's features."""
    return tuple(f"{word.key} {reading.language.inflection(word.text)}" for word in reading.placed)
