"""The rule for when there is no evidence."""

from askonce.match.question import Question


def unexplained(cached: Question, asked: Question) -> str | None:
    return None if cached.reading.words == asked.reading.words else "The words differ."
