"""The name that the matcher imports."""

from askonce.match import rules
from askonce.match.question import Question


def unexplained(cached: Question, asked: Question) -> str | None:
    return rules.unexplained(cached.reading, asked.reading)
