"""Compares two questions by their words, with no help from evidence.

A `Diff` aligns them. Its edits are found by `conflicts` and `rewording`, and the table in `edits`
calls each a conflict, harmless or unknown. No similarity score has a say, since the most dangerous
differences score highest.
"""

from collections.abc import Iterable
from functools import lru_cache

from askonce.lang.reading import Reading, read
from askonce.lang.writing import written_apart
from askonce.match.rules import conflicts, rewording
from askonce.match.rules.diff import Diff
from askonce.match.rules.edits import CONFLICT, HARMLESS, Edit

__all__ = ["unexplained", "unreadable", "veto", "written_apart"]

_diff = lru_cache(16)(Diff)  # a hit by the rules asks two things of one pair


def veto(
    cached: Reading, asked: Reading, *, same_language: bool, structured: bool = False
) -> str | None:
    """A sentence naming a difference that makes one answer wrong for the other question."""
    if same_language and cached.language is not asked.language:
        codes = f"{cached.language.code}, {asked.language.code}"
        return f"The questions are in different languages ({codes})."
    edits = conflicts.edits(_diff(cached, asked))
    return written_apart(cached, asked, structured=structured) or _first(
        edit for edit in edits if edit.change.verdict is CONFLICT
    )


def unexplained(cached: Reading, asked: Reading) -> str | None:
    """A sentence on the first difference that may matter, or None if all are harmless."""
    why = _first_doubt(cached, asked)
    # An answer that only adds reasons or a definition covers the question without them.
    narrower = (read(cached.text, part) for part in cached.language.narrower(cached.normal))
    return why if why and all(_first_doubt(part, asked) for part in narrower) else None


def unreadable(cached: Reading, asked: Reading) -> str | None:
    """Refuses other words in a language where the vetoes would not see a conflict."""
    if (cached.language.understood and asked.language.understood) or cached.tokens == asked.tokens:
        return None
    return "The wording differs, in a language that the rules can't read."


def _first_doubt(cached: Reading, asked: Reading) -> str | None:
    edits = rewording.edits(_diff(cached, asked))
    return _first(edit for edit in edits if edit.change.verdict is not HARMLESS)


def _first(edits: Iterable[Edit]) -> str | None:
    return next(map(str, edits), None)
