"""Keeps records of requests for operators. Whatever erases a request's entry erases them too."""

from collections.abc import Sequence
from typing import NamedTuple

from askonce.admission.policy import LONGEST_INEXACT_QUESTION
from askonce.engine.answers import answer_digest
from askonce.engine.coherence import LogFollower
from askonce.engine.flights import Miss
from askonce.engine.keys import Keys
from askonce.engine.request import Request
from askonce.match.question import Reader
from askonce.result import Result
from askonce.stores import excerpts
from askonce.stores.base import (
    Position,
    Store,
    Topic,
    answer_tombstone,
    key_tombstone,
    scope_tombstone,
    tag_tombstone,
)


class Note(NamedTuple):
    """A record for operators, with the request and outcome whose erasure must erase it too."""

    data: bytes
    position: Position  # `Engine.position()` when the request began
    request: Request | None = None
    outcome: Result | Miss | None = None


class Excerpter:
    """Works out which tombstones erase a note, and stores it with them."""

    def __init__(self, store: Store, follower: LogFollower, reader: Reader) -> None:
        self._store = store
        self._follower = follower
        self._reader = reader

    def add(self, topic: Topic, notes: Sequence[Note]) -> None:
        keys, made = self._follower.current_view().keys, []
        for data, position, request, outcome in notes:
            tombstones = self.tombstones(request, outcome, keys) if request else []
            made.append(excerpts.Excerpt(position, tombstones, data))
        excerpts.add(self._store, topic, made)

    def tombstones(self, request: Request, outcome: Result | Miss | None, keys: Keys) -> list[str]:
        scope, questions = keys.of_scope(request.scope, request.version, None), {request.question}
        names = [keys.key(scope.digest, request.question)]
        found = {scope_tombstone(scope.realm), *map(tag_tombstone, request.tags)}
        if isinstance(outcome, Miss):
            found.update(outcome.closest.tombstones() if outcome.closest else ())
            found.update(outcome.entry.tombstones() if outcome.entry else ())
            outcome = outcome.would_hit
        if outcome:
            found.update(map(tag_tombstone, outcome.tags))
            own = outcome.pair.scope if outcome.pair else scope.scope
            found.add(answer_tombstone(own, answer_digest(outcome.value)))
            names += [bytes.fromhex(outcome.entry_id)] if outcome.entry_id else []
            questions.add(outcome.matched_question or request.question)
        short = [text for text in questions if len(text) <= LONGEST_INEXACT_QUESTION]
        questions.update(self._reader.question(text).normal for text in short)
        names += map(keys.wording, questions)
        return [*found, *map(key_tombstone, names)]
