"""Invalidations and corrections. Each becomes tombstones in the log that all processes follow.

Every method may block, and raises `StoreError` if the store did not record it.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from askonce.admission.policy import LONGEST_INEXACT_QUESTION
from askonce.engine.answers import answer_of, is_shared_by_chance
from askonce.engine.coherence import CORRECTIONS_NOTICE, LiveEntries, LogFollower
from askonce.engine.reading import Lookup
from askonce.engine.request import Request, Token
from askonce.errors import SettingError
from askonce.kinds import Kind
from askonce.match.decision import Candidate, Query
from askonce.match.learner.corrections import EVERY_SCOPE, Corrections
from askonce.match.matcher import Matcher
from askonce.match.question import Reader, wording_id
from askonce.result import Pair
from askonce.stores.base import (
    Entry,
    Store,
    Topic,
    answer_tombstone,
    key_tombstone,
    scope_tombstone,
    tag_tombstone,
)

_MOST_EQUIVALENTS = 1_000
_MOST_BARRED = 1_000  # questions of one invalidation
_retired: ContextVar[set[bytes] | None] = ContextVar("askonce_retired", default=None)


class Invalidator:
    """Works out which tombstones retire the entries that a caller names."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        entries: LiveEntries,
        lookup: Lookup,
        reader: Reader,
        matcher: Matcher,
    ) -> None:
        self.when_retired: Callable[[Sequence[str]], object] = lambda _: None
        self._store = store
        self._entries = entries
        self._follower = follower
        self._lookup = lookup
        self._reader = reader
        self._matcher = matcher

    @contextmanager
    def counting(self) -> Iterator[set[bytes]]:
        """Collect the keys of the stored entries that this thread retires inside the block."""
        keys: set[bytes] = set()
        previous = _retired.set(keys)
        try:
            yield keys
        finally:
            _retired.reset(previous)

    def entries(self, keys: Sequence[bytes]) -> None:
        """Retire these entries, and those of their scopes that give the same answer."""
        if not keys:
            return
        self._follower.current_view()
        answers = [e for e in self._entries.get(keys) if e and e.kind == Kind.ANSWER]
        tombstones, unnamed = {*map(key_tombstone, keys)}, set()
        for entry in answers:
            if is_shared_by_chance(answer := answer_of(entry)):
                tombstones.update(map(key_tombstone, filter(None, (entry.alias, entry.faq_row))))
            else:
                tombstones.add(answer_tombstone(entry.scope, answer))
                unnamed |= set() if entry.answer else {(entry.scope, answer)}
        if unnamed:  # entries from before release 0.3.0 bear no digest of their answer
            older = (e for e in self._store.scan() if (e.scope, answer_of(e)) in unnamed)
            tombstones.update(key_tombstone(entry.key) for entry in older)
        self._retire(sorted(tombstones))
        self._bar_own_questions(answers)

    def only(self, entries: Sequence[Entry], with_their_answers: bool = False) -> None:
        """Retire these entries. Their questions go to the origin next time.

        `with_their_answers`, calls in progress can't store an answer that several of them gave.
        """
        said = Counter((e.scope, e.answer) for e in entries if not is_shared_by_chance(e.answer))
        answers = [answer_tombstone(*each) for each, count in said.items() if count > 1]
        keys = [key_tombstone(entry.key) for entry in entries]
        self._retire(keys + answers if with_their_answers else keys)
        self._bar_own_questions(entries)

    def keep_from(self, question: str, entry: Entry) -> bool:
        """Send a question that this entry served to the origin next time. Whether that was done.

        It is not done for a curated entry's own question in another spelling.
        """
        if len(question) > LONGEST_INEXACT_QUESTION:
            return False
        read = self._reader.question
        if entry.faq_row and read(question).normal == read(entry.question).normal:
            return False
        self._follower.invalidate([CORRECTIONS_NOTICE])
        self._bar([(question, entry.scope)])
        return True

    def by_name(self, tags: Iterable[str], scopes: Iterable[Token]) -> None:
        """Retire what bears these tags, or is in any version of these scopes."""
        tombstones = list(map(tag_tombstone, tags))
        for scope in scopes:
            keys = self._follower.current_view().keys
            tombstones.append(scope_tombstone(keys.of_scope(scope, "", None).realm))
        self._retire(tombstones)

    def question(self, question: str, recent_hits: Sequence[Pair]) -> None:
        """Retire a question's answers in every scope and version.

        Finding all the other wordings that would serve it means searching every scope. So those
        that lately did are retired, and the rest are barred from serving it.
        """
        keys, read = self._follower.current_view().keys, self._reader.question
        self._retire([key_tombstone(keys.wording(text)) for text in self._forms(question)])
        if len(question) <= LONGEST_INEXACT_QUESTION:
            served = (hit for hit in recent_hits if read(hit.asked).normal == read(question).normal)
            self._bar([(question, EVERY_SCOPE)], *{key_tombstone(hit.key) for hit in served})

    def answers_to(self, request: Request, wait_for_index: Callable[[], object]) -> None:
        """Retire every entry of the request's scope that would serve it.

        A search can't find those that are still being computed or indexed, so they are barred.
        """
        keys, question = self._follower.current_view().keys, request.question
        scope = keys.of_scope(request.scope, request.version, None)
        aliases = [keys.alias(scope.scope, wording_id(text)) for text in self._forms(question)]
        tombstones = [key_tombstone(key) for key in (keys.key(scope.digest, question), *aliases)]
        if request.exact_only or len(question) > LONGEST_INEXACT_QUESTION:
            self._retire(tombstones)
            return
        # A fresh answer in progress survives an alias's tombstone (it makes one itself, in
        # `Writer._replace_normal_form`), but not one that comes with the notice.
        self._retire([*tombstones, CORRECTIONS_NOTICE])
        self._bar([(question, scope.scope)])
        wait_for_index()
        for _ in range(_MOST_EQUIVALENTS):
            if (key := self._lookup.inexact_source(request)) is None:
                return
            self._retire([key_tombstone(key)])

    def mark_wrong(self, pair: Pair, undo: bool) -> None:
        """Keep a hit's two questions from ever matching again, or `undo` that."""
        read = self._reader.question
        query = Query(read(pair.asked), pair.kind, pair.scope, pair.pool)
        served = Candidate(pair.key, read(pair.matched), str)
        if undo:
            self._correct([Corrections.retraction(query, served.question)])
        else:
            self._correct([self._matcher.correct(query, served)])

    def set_apart(self, entry: Entry) -> None:
        """From now on, this entry's wording matches no other in its pool."""
        self._correct([Corrections.parting(entry.pool, entry.wording)])

    def is_marked_wrong(self, pair: Pair) -> bool:
        read = self._reader.question
        query = Query(read(pair.asked), pair.kind, pair.scope, pair.pool)
        return self._matcher.corrections.has_question(query)

    def _bar_own_questions(self, entries: Sequence[Entry]) -> None:
        """Keep other wordings' entries, whose answers may be as wrong, from standing in."""
        if asked := [(entry.question, entry.scope) for entry in entries if entry.alias]:
            self._bar(asked[:_MOST_BARRED])

    def _bar(self, asked: Iterable[tuple[str, bytes]], *tombstones: str) -> None:
        """Keep entries begun before the latest tombstone from these questions in their scopes."""
        position, read = self._follower.current_view().position, self._reader.question
        records = [Corrections.retirement(read(text), scope, position) for text, scope in asked]
        self._correct(records, *tombstones)

    def _correct(self, records: list[bytes], *tombstones: str) -> None:
        self._store.journal.append(Topic.CORRECTIONS, records)
        self._matcher.absorb_corrections(records)
        self._retire([CORRECTIONS_NOTICE, *tombstones])

    def _retire(self, tombstones: Sequence[str]) -> None:
        named = [name for name in tombstones if name != CORRECTIONS_NOTICE]
        if named and (retired := _retired.get()) is not None:
            now, found = self._follower.now(), self._store.bearers(named)
            retired.update(e.key for e in found if e.expires > now and e.kind in tuple(Kind))
        if tombstones:
            self._follower.invalidate(tombstones)
        if named:
            self.when_retired(named)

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
