"""Compares an FAQ that is being loaded with what the cache holds of it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from askonce.files.columns import RowNote
from askonce.stores.base import Entry

_KEPT = "It was corrected in the dashboard, and that answer stays."


class Wording(NamedTuple):
    """One question of the FAQ."""

    where: str  # its row
    question: str
    answer: bytes  # the digest of the row's answer
    held: Entry | None  # the curated entry that it has now


@dataclass
class Differences:
    """How a load changes the cache. Each row is named by its first question."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)  # in its answer or its wordings
    removed: list[str] = field(default_factory=list)  # each wording that is no longer listed
    conflicts: list[RowNote] = field(default_factory=list)  # rows whose correction stays


def compare_rows(wordings: Iterable[Wording], overwrite: bool, into: Differences) -> set[str]:
    """Notes what is added, changed or in conflict. Returns the rows to leave as they are."""
    rows: dict[str, list[Wording]] = defaultdict(list)
    for wording in wordings:
        rows[wording.where].append(wording)
    left = set()
    for where, row in rows.items():
        differing = [each.held for each in row if each.held and each.held.answer != each.answer]
        if not overwrite and any(entry.corrected for entry in differing):
            into.conflicts.append(RowNote(where, f"“{row[0].question}”: {_KEPT}"))
            left.add(where)
        elif not any(each.held for each in row):
            into.added.append(row[0].question)
        elif differing or not all(each.held for each in row):
            into.changed.append(row[0].question)
    return left


def compare_unlisted(unlisted: Sequence[Entry], overwrite: bool, into: Differences) -> list[Entry]:
    """Notes what becomes of entries that the FAQ no longer lists. Returns those to retire."""
    kept = {entry.faq_row: entry for entry in unlisted if entry.corrected and not overwrite}
    for entry in kept.values():
        into.conflicts.append(RowNote("a removed row", f"“{entry.question}”: {_KEPT}"))
    retired = [entry for entry in unlisted if entry.faq_row not in kept]
    into.removed += sorted({entry.question for entry in retired})
    return retired
