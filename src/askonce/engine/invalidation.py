"""Invalidations and corrections. Each becomes tombstones in the log that all processes follow.

Every method may block, and raises `StoreError` if the store did not record it.
"""

from collections.abc import Callable, Iterable, Sequence

from askonce.admission.policy import LONGEST_INEXACT_QUESTION
from askonce.engine.coherence import CORRECTIONS_NOTICE, LogFollower
from askonce.engine.reading import Lookup
from askonce.engine.request import Request, Token
from askonce.errors import SettingError
from askonce.match.decision import Candidate, Query
from askonce.match.learner.corrections import EVERY_SCOPE, Corrections
from askonce.match.matcher import Matcher
from askonce.match.question import Reader, wording_id
from askonce.result import Pair
from askonce.stores.base import Journal, Topic, key_tombstone, scope_tombstone, tag_tombstone

_MOST_EQUIVALENTS = 1_000


class Invalidator:
    """Works out which tombstones retire the entries that a caller names."""

    def __init__(
        self,
        journal: Journal,
        follower: LogFollower,
        lookup: Lookup,
        reader: Reader,
        matcher: Matcher,
    ) -> None:
        self._journal = journal
        self._follower = follower
        self._lookup = lookup
        self._reader = reader
        self._matcher = matcher

    def by_name(self, tags: Iterable[str], entries: Iterable[str], scopes: Iterable[Token]) -> None:
        """Retire what bears these tags, has these ids, or is in any version of these scopes."""
        tombstones = [
            *map(tag_tombstone, tags),
            *(key_tombstone(key_of(entry)) for entry in entries),
        ]
        for scope in scopes:
            keys = self._follower.current_view().keys
            tombstones.append(scope_tombstone(keys.of_scope(scope, "", None).realm))
        if tombstones:
            self._follower.invalidate(tombstones)

    def question(self, question: str, recent_hits: Sequence[Pair]) -> None:
        """Retire a question's answers in every scope and version.

        Finding all the other wordings that would serve it means searching every scope. So those
        that lately did are retired, and the rest are barred from serving it.
        """
        keys, read = self._follower.current_view().keys, self._reader.question
        self._follower.invalidate(
            [key_tombstone(keys.wording(text)) for text in self._forms(question)]
        )
        if len(question) <= LONGEST_INEXACT_QUESTION:
            served = (hit for hit in recent_hits if read(hit.asked).normal == read(question).normal)
            self._bar(question, EVERY_SCOPE, *{key_tombstone(hit.key) for hit in served})

    def answers_to(self, request: Request, wait_for_index: Callable[[], object]) -> None:
        """Retire every entry of the request's scope that would serve it.

        A search can't find those that are still being computed or indexed, so they are barred.
        """
        keys, question = self._follower.current_view().keys, request.question
        scope = keys.of_scope(request.scope, request.version, None)
        aliases = [keys.alias(scope.scope, wording_id(text)) for text in self._forms(question)]
        tombstones = [key_tombstone(key) for key in (keys.key(scope.digest, question), *aliases)]
        if request.exact_only or len(question) > LONGEST_INEXACT_QUESTION:
            self._follower.invalidate(tombstones)
            return
        # A fresh answer in progress survives an alias's tombstone (it makes one itself, in
        # `Writer._replace_normal_form`), but not one that comes with the notice.
        self._follower.invalidate([*tombstones, CORRECTIONS_NOTICE])
        self._bar(question, scope.scope)
        wait_for_index()
        for _ in range(_MOST_EQUIVALENTS):
            if (key := self._lookup.inexact_source(request)) is None:
                return
            self._follower.invalidate([key_tombstone(key)])

    def mark_wrong(self, pair: Pair, undo: bool) -> None:
        """Keep a hit's two questions from ever matching again, or `undo` that."""
        read = self._reader.question
        query = Query(read(pair.asked), pair.kind, pair.scope, pair.pool)
        served = Candidate(pair.key, read(pair.matched), str)
        if undo:
            self._correct(Corrections.retraction(query, served.question))
        else:
            self._correct(self._matcher.correct(query, served))

    def is_marked_wrong(self, pair: Pair) -> bool:
        read = self._reader.question
        query = Query(read(pair.asked), pair.kind, pair.scope, pair.pool)
        return self._matcher.is_marked_wrong(query)

    def _bar(self, question: str, scope: bytes, *tombstones: str) -> None:
        """Keep every entry that was begun before the latest tombstone from serving the question."""
        position = self._follower.current_view().position
        record = Corrections.retirement(self._reader.question(question), scope, position)
        self._correct(record, *tombstones)

    def _correct(self, record: bytes, *tombstones: str) -> None:
        self._journal.append(Topic.CORRECTIONS, [record])
        self._matcher.absorb_corrections([record])
        self._follower.invalidate([CORRECTIONS_NOTICE, *tombstones])

    def _forms(self, question: str) -> set[str]:
        """The question as typed, and its normal form."""
        if len(question) > LONGEST_INEXACT_QUESTION:
            return {question}
        return {question, self._reader.question(question).normal}


def key_of(entry_id: str) -> bytes:
    """The key that an entry's id spells."""
    try:
        key = bytes.fromhex(entry_id)
    except (TypeError, ValueError):
        key = b""
    if len(key) != 16:
        raise SettingError(f"an entry id is 32 hexadecimal digits, not {entry_id!r}")
    return key
