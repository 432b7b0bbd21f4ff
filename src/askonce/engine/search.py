"""The state of one search: where it looks, the entries it may choose from, and why it missed."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from askonce import values
from askonce.admission.policy import Admission, Refusal
from askonce.engine.coherence import LiveEntries, View
from askonce.engine.keys import Keys, ScopeKeys
from askonce.engine.request import Request, Token
from askonce.indexes.base import Index
from askonce.kinds import Cause
from askonce.match.blend import Blend
from askonce.match.context.items import decode_grounds
from askonce.match.decision import Candidate, Comparable, Decision, Query
from askonce.match.learner.corrections import Corrections
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.result import Result
from askonce.stores.base import Entry

_MOST_AVERAGED = 32
_LEAST_NEAR = 0.5  # a cosine; it only shortens a list that an operator reads


def comparable_of(comparable: Callable[[Any], Comparable], entry: Entry) -> Comparable:
    """The part of an entry's value that a judge compares."""
    return comparable(values.decode(entry.value))


@lru_cache(4096)
def _partition(space: str, scope: bytes) -> bytes:
    return hashlib.sha256(scope + space.encode()).digest()[:16]


class VectorSearch:
    """Finds the entries nearest to a question. `indexer.py` keeps its index filled."""

    def __init__(
        self, index: Index, entries: LiveEntries, reader: Reader, matcher: Matcher
    ) -> None:
        self.index = index
        self.loading = True  # the index may lack entries that were stored before the start
        self.starved = False  # entries are waiting for the encoder
        self._entries = entries
        self._reader = reader
        self._matcher = matcher

    @property
    def space(self) -> str:
        """Names the kind of vector in use, so that those of another kind are never compared."""
        named = f"{self._matcher.space}\n{self._reader.normalizer.identity}"
        return _partition(named, b"").hex()[:16]

    def partition(self, scope: bytes) -> bytes:
        """A scope's name in the index."""
        return _partition(self.space, scope)

    def is_empty(self, scope: bytes) -> bool:
        """Whether this process knows, without I/O, that the scope has nothing to match."""
        if self.index.shared or self.loading or self.starved or not self._reader.encoder.ready:
            return False
        pending = self._entries.newest_pending(scope)
        return not (pending or self.index.holds(self.partition(scope)))

    def obstacle(self, query: Query) -> tuple[Cause, str] | None:
        """Why a semantic search could find nothing, if that is known without encoding."""
        encoder, pending = self._reader.encoder, self._entries.newest_pending(query.scope)
        if not encoder.ready:
            encoder.start()
            if pending or self.starved or self.index.shared:
                state = "could not be loaded" if encoder.failed else "is still loading"
                return Cause.ENCODER_UNAVAILABLE, f"The encoder {state}."
        elif pending or self.index.holds(self.partition(query.scope)):
            if encoder.fits(query.question.text):
                return None
            return Cause.EXACT_ONLY, "The text is longer than the encoder reads."
        return Cause.NEW, "Nothing like it is cached in this scope."

    def nearest(
        self, query: Query, count: int, floor: float, but: bytes
    ) -> list[tuple[Entry, float]]:
        """The scope's closest live entries, pending ones too, each with its cosine."""
        vector, partition = self._matcher.locate(query.question), self.partition(query.scope)
        pending = self._entries.newest_pending(query.scope)
        scores = dict(self.index.search(partition, vector, count + 1))
        for entry in pending:
            if entry.key not in scores and self._reader.encoder.fits(entry.question):
                located = self._matcher.locate(self._reader.question(entry.question))
                scores[entry.key] = float(located @ vector)
        keys = [key for key, score in scores.items() if score >= floor and key != but]
        keys = sorted(keys, key=scores.__getitem__, reverse=True)[:count]
        found = self._entries.get(keys)
        if gone := [key for key, entry in zip(keys, found, strict=True) if entry is None]:
            self.index.remove(partition, gone)
        return [(entry, scores[entry.key]) for entry in found if entry]

    def near_all(self, entries: Sequence[Entry], count: int) -> list[Entry]:
        """Other entries of the first one's scope that lie near these questions, nearest first."""
        encoder, own = self._reader.encoder, {entry.key for entry in entries}
        texts = [e.question for e in entries[:_MOST_AVERAGED] if e.alias is not None]
        if not (texts := [text for text in texts if encoder.ready and encoder.fits(text)]):
            return []
        total = np.sum([self._matcher.locate(self._reader.question(text)) for text in texts], 0)
        centre, partition = total / (np.linalg.norm(total) or 1), self.partition(entries[0].scope)
        found = self.index.search(partition, centre, len(own) + count)
        keys = [key for key, cosine in found if key not in own and cosine >= _LEAST_NEAR]
        return list(filter(None, self._entries.get(keys[:count])))


@dataclass(slots=True)
class ScopeCandidates:
    """The entries that the matcher may choose from: other texts' live entries in one scope."""

    entries: LiveEntries
    vectors: VectorSearch | None
    reader: Reader
    corrections: Corrections
    keys: Keys
    own_key: bytes
    query: Query
    request: Request
    made_since: float = -math.inf
    ending_by: float = math.inf
    least_start_sequence: int = 0
    only: bytes | None = None  # the key of the one entry to offer
    seen: dict[bytes, Entry] = field(default_factory=dict)

    def nearest(self, count: int, floor: float) -> list[Candidate]:
        if self.vectors is None:
            return []
        found = self.vectors.nearest(self.query, count, floor, but=self._barred_key)
        return [self._candidate(entry, cosine) for entry, cosine in found if self._usable(entry)]

    def worded(self, wordings: Sequence[bytes]) -> list[Candidate]:
        alias = self.keys.alias
        found = self.entries.find([alias(self.query.scope, wording) for wording in wordings])
        return [self._candidate(entry) for entry in found if entry and self._usable(entry)]

    @property
    def wording(self) -> bytes:
        """The `wording` that the question's own entries have."""
        return self.keys.wording(self.query.question.normal)

    @property
    def _barred_key(self) -> bytes:
        """The request's own entry is no candidate, unless other ignored text may have made it."""
        return b"" if self.request.context and self.request.context.ignored else self.own_key

    def _usable(self, entry: Entry) -> bool:
        return (
            entry.scope == self.query.scope
            and entry.key != self._barred_key
            and entry.alias is not None
            and entry.kind == self.query.kind
            and self.only in (None, entry.key)
            and (entry.created >= self.made_since or bool(entry.faq_row))
            and entry.start_sequence >= self.least_start_sequence
            and (entry.expires <= self.ending_by or bool(entry.faq_row))
            and not self.request.must_miss
            and not (
                self.corrections.is_apart(entry.pool, entry.wording)
                and entry.wording != self.wording
            )
        )

    def _candidate(self, entry: Entry, cosine: float = 0.0) -> Candidate:
        self.seen[entry.key] = entry
        question = self.reader.question(entry.question)
        comparable = cache(partial(comparable_of, self.request.comparable, entry))
        grounds = decode_grounds(entry.grounds)
        return Candidate(entry.key, question, comparable, cosine, grounds, bool(entry.faq_row))


class Location(NamedTuple):
    """Where a request's entry belongs, and how the store stood when the request began."""

    view: View
    scope_keys: ScopeKeys
    key: bytes

    def in_scope(self, request: Request, scope: Token, pool: Token) -> "Location":
        """The same key, in another of the request's scopes."""
        keys = self.view.keys
        scope_keys = keys.of_scope(scope, request.version, pool)
        if request.given_scope:
            scope_keys = scope_keys._replace(
                realm=keys.of_scope(*request.given_scope, "", None).realm
            )
        return self._replace(scope_keys=scope_keys)


@dataclass(slots=True)
class LookupMiss:
    """Why a lookup found nothing, with what it takes to store the origin's answer."""

    request: Request
    cause: Cause = Cause.NEW
    why: str = "Nothing like it is cached in this scope."
    excluded: bool = False  # it may not even be looked up
    admission: Admission | None = None  # None for a request that bypasses the cache
    location: Location | None = None  # None while the store is away
    query: Query | None = None  # None for a request that matches only exactly
    decision: Decision | None = None
    closest: Entry | None = None  # that of the decision's candidate
    passed_curated: bool = False  # a curated entry matched, but could not be served
    sources: Sequence[Entry] = ()  # those of the decision's blend
    candidates: ScopeCandidates | None = None  # those that the semantic tier turned down
    in_faq: "LookupMiss | None" = None  # the same request's miss in its `faq_scope`
    same_key: Entry | None = None  # the request's own entry, if it had other ignored text
    twin: Candidate | None = None  # the entry with the same normal form
    history_matters: str | None = None  # why no other chat's answer was looked for
    teaches: bool = True
    lesson: "LookupMiss | None" = None  # the search that its answer teaches, if not this one

    @property
    def blend(self) -> Blend | None:
        notes = self.decision and self.decision.notes
        return notes if isinstance(notes, Blend) else None

    def because(self, cause: Cause, why: str) -> None:
        self.cause, self.why = cause, why

    def revise(self, terms: Admission | Refusal) -> None:
        """Take the terms that admission gives on second thoughts."""
        if isinstance(terms, Refusal):
            self.admission = None
            self.because(*terms)
        else:
            self.admission = terms
            self.query = None if terms.exact_only else self.query

    def result(self, value: object = None, entry: Entry | None = None) -> Result:
        """The miss as the caller sees it. `entry` is the one that was made of the value."""
        result = Result(False, value, None, self.why, self.cause)
        if self.decision and self.closest:
            confidence = self.decision.confidence
            result = replace(result, matched_question=self.closest.question, confidence=confidence)
        return describing(result, entry)


def describing(result: Result, entry: Entry | None) -> Result:
    """Add an entry's id, times and tags to a result."""
    if entry is None:
        return result
    times = {"created_at": entry.created, "expires_at": entry.expires}
    return replace(result, entry_id=entry.key.hex(), tags=entry.tags, **times)
