"""Shows the matcher the entries that may serve a question."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from askonce import values
from askonce.engine.coherence import LiveEntries
from askonce.engine.indexer import Indexer
from askonce.engine.keys import Keys
from askonce.engine.request import Request
from askonce.match.decision import Ask, Candidate, Gist
from askonce.match.question import Reader
from askonce.stores.base import Entry


def gist_of(gist: Callable[[Any], Gist], entry: Entry) -> Gist:
    """The part of an entry's value that a judge compares."""
    return gist(values.decode(entry.value))


@dataclass(slots=True)
class ScopeCandidates:
    """The entries that the matcher may choose from: other texts' live entries in one scope."""

    entries: LiveEntries
    indexer: Indexer | None
    reader: Reader
    keys: Keys
    own_key: bytes
    ask: Ask
    request: Request
    made_since: float = -math.inf
    ending_by: float = math.inf
    least_stamp: int = 0
    only: bytes | None = None  # the key of the one entry to offer
    seen: dict[bytes, Entry] = field(default_factory=dict)

    def nearest(self, count: int, floor: float) -> list[Candidate]:
        if self.indexer is None:
            return []
        found = self.indexer.nearest(self.ask, count, floor, but=self.own_key)
        return [self._candidate(entry, cosine) for entry, cosine in found if self._usable(entry)]

    def worded(self, wordings: Sequence[bytes]) -> list[Candidate]:
        alias = self.keys.alias
        found = self.entries.find([alias(self.ask.scope, wording) for wording in wordings])
        return [self._candidate(entry) for entry in found if entry and self._usable(entry)]

    def _usable(self, entry: Entry) -> bool:
        return (
            entry.scope == self.ask.scope
            and entry.key != self.own_key
            and entry.alias is not None
            and entry.kind == self.ask.kind
            and self.only in (None, entry.key)
            and (entry.created >= self.made_since or bool(entry.faq_row))
            and entry.start_sequence >= self.least_stamp
            and entry.expires <= self.ending_by
            and self.request.supports(entry.grounds)
        )

    def _candidate(self, entry: Entry, cosine: float = 0.0) -> Candidate:
        self.seen[entry.key] = entry
        question = self.reader.question(entry.question)
        gist, context = partial(gist_of, self.request.gist, entry), self.request.context
        other_passages = bool(entry.grounds and context and context.differs(entry.grounds))
        return Candidate(entry.key, question, gist, cosine, other_passages, bool(entry.faq_row))
