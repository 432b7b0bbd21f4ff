"""The read path: a search through the exact, normalized and semantic tiers."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial

from msgspec.structs import replace

from askonce.admission.policy import LONGEST_INEXACT_QUESTION, MOMENT, Admission, Refusal
from askonce.encoders.semaphore import PrioritySemaphore
from askonce.engine.blending import blended
from askonce.engine.chats import Chats
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.counters import Counters
from askonce.engine.faqs import ANY_VERSION_RECORD, faq_scopes
from askonce.engine.keys import ScopeKeys
from askonce.engine.memory import MemoryTier, Slot, exact_hit
from askonce.engine.request import Request
from askonce.engine.screening import Screener, location_of, widened
from askonce.engine.search import Location, LookupMiss, ScopeCandidates, VectorSearch
from askonce.errors import StoreError, UnsupportedValueError
from askonce.kinds import Cause, Kind, Tier
from askonce.match.blend import Blender
from askonce.match.context.crossing import crossing_route
from askonce.match.decision import Query
from askonce.match.matcher import Matcher, is_settled
from askonce.match.question import Reader
from askonce.result import Pair, Result
from askonce.runtime.inline import Inline, attempting
from askonce.runtime.steps import Steps, blocking
from askonce.settings import Settings
from askonce.stores.base import Entry, key_tombstone, tag_tombstone

_REMOTE_SEARCHES = 64
_CROWD = 4
_MOST_WORDINGS = 100


class Lookup:
    """Finds the entry that serves a request. A failure of the cache is a miss, not an error."""

    def __init__(
        self,
        settings: Settings,
        follower: LogFollower,
        entries: LiveEntries,
        memory: MemoryTier,
        vectors: VectorSearch | None,
        reader: Reader,
        matcher: Matcher,
        counters: Counters,
        *,
        local: bool,
    ) -> None:
        """Without `vectors` there is no semantic tier. A `local` search waits for no server."""
        self._clock = settings.clock
        self._patience = settings.encoder_timeout
        self._follower = follower
        self._entries = entries
        self._memory = memory
        self._vectors = vectors
        self._reader = reader
        self._matcher = matcher
        self._chats = Chats(reader, matcher, vectors)
        self._blender = Blender()
        self._counters = counters
        encoder = reader.encoder if vectors else None
        self._screener = Screener(settings, follower, memory, reader, encoder, counters)
        self._local = local
        # More local searches at once would finish no sooner, and would slow the exact hits.
        at_once = max(1, min(4, (os.cpu_count() or 1) - 1)) if local else _REMOTE_SEARCHES
        self._semaphore = PrioritySemaphore(at_once, waiters_per_slot=math.inf)

    def from_memory(self, request: Request) -> Result | None:
        """A hit from the memory tier. It never blocks."""
        try:
            return self._memory.get(request, self._matcher.generation)
        except UnsupportedValueError:  # the value's class has changed
            return None

    def search(self, requests: Sequence[Request], auditable: bool) -> list[Result | LookupMiss]:
        """Search the store. An `auditable` caller will ask the origin after a miss."""
        found = self._exact_or_admitted(requests, auditable)
        return [self._inexact(each) if isinstance(each, LookupMiss) else each for each in found]

    def search_one(self, request: Request, auditable: bool) -> Steps[Result | LookupMiss]:
        """`search` for one request: in a thread, or on an event loop that has asked to run it."""
        found: Result | LookupMiss
        if self._local and (runner := request.inline):
            (found,) = yield Inline(runner, partial(self._exact_or_admitted, [request], auditable))
            if isinstance(found, LookupMiss):
                found = yield Inline(runner, partial(self._inexact, found))
        else:
            (found,) = yield from blocking(self.search, [request], auditable)
        return found

    def prepare(self, request: Request, *, across_chats: bool = True) -> LookupMiss:
        """Get ready to store a value for the request, without looking for one."""
        (miss,) = self._screener.locate([request])
        miss = self._screener.admitted(miss, auditable=False)
        return self._chats.home(miss, self._chats.shared(miss)) if across_chats else miss

    def admit(self, request: Request) -> Admission | Refusal:
        return self._screener.admit(request)

    def exact(self, misses: Sequence[LookupMiss]) -> list[Result | None]:
        """Search the exact tier, in one trip to the store for all."""
        keys = [m.location.key if m.location and not m.request.fresh else None for m in misses]
        try:
            found = iter(self._entries.get([key for key in keys if key]))
        except Exception as error:
            for miss in misses:
                self._screener.failed(miss, error)
            return [None] * len(misses)
        entries = [next(found) if key else None for key in keys]
        for miss, entry in zip(misses, entries, strict=True):
            miss.passed_curated |= bool(entry and entry.faq_row)  # if it ends as a miss at all
            miss.same_key = entry if entry and not miss.request.may_take(entry.grounds) else None
        return [
            self.serve(miss, entry) if entry and not miss.same_key else None
            for miss, entry in zip(misses, entries, strict=True)
        ]

    def is_newest(self, entry: Entry) -> bool:
        """Whether nobody has replaced the entry. False if the store can't tell."""
        try:
            (held,) = self._entries.get([entry.key])
        except StoreError:
            return False
        return held is None or held.revision == entry.revision

    def inexact_source(self, request: Request) -> bytes | None:
        """The key of another text's entry that would serve the request. Nothing is counted."""
        miss = LookupMiss(request, location=location_of(request, self._follower.current_view()))
        if miss.location is None:
            return None
        miss.location = widened(request, miss.location)
        query = self._screener.query(request, miss.location, auditable=False)
        self._decide(miss, query, self._candidates(request, miss.location, query), blends=False)
        hit = miss.decision is not None and miss.decision.cause is None
        return miss.closest.key if hit and miss.closest else None

    def served_by(self, entry: Entry) -> list[Entry]:
        """The other entries whose questions this entry would serve, were it the only one."""
        if entry.alias is None or self._vectors is None:
            return []
        view, kind, served = self._follower.current_view(), Kind(entry.kind), []
        scope_keys = ScopeKeys(entry.scope, entry.realm, entry.pool, b"")
        own = Query(self._reader.question(entry.question), kind, entry.scope, entry.pool)
        for other, _ in self._vectors.nearest(own, _MOST_WORDINGS, 0.0, but=entry.key):
            miss = LookupMiss(Request(other.question, kind=kind))
            location = Location(view, scope_keys, other.key)
            query = self._screener.query(miss.request, location, auditable=False)
            candidates = self._candidates(miss.request, location, query)
            candidates.only = entry.key
            self._decide(miss, query, candidates, blends=False)
            served += [other] if miss.decision and miss.decision.cause is None else []
        return served

    def near_all(self, entries: Sequence[Entry], count: int) -> list[Entry]:
        return self._vectors.near_all(entries, count) if self._vectors else []

    def _exact_or_admitted(
        self, requests: Sequence[Request], auditable: bool
    ) -> list[Result | LookupMiss]:
        misses = self._screener.locate(requests)
        pairs = zip(misses, self.exact(misses), strict=True)
        return [hit or self._screener.admitted(miss, auditable) for miss, hit in pairs]

    def _inexact(self, miss: LookupMiss) -> Result | LookupMiss:
        """Search the normalized and semantic tiers, if admission allows."""
        try:
            if miss.query and miss.location:
                shared = self._chats.shared(miss)
                hit = self._match_faq(miss, shared or miss) or (shared and self._match(shared))
                if hit := hit or self._match(miss):
                    return hit
                faq, miss = miss.in_faq, self._chats.home(miss, shared)
                miss.in_faq = faq
                if faq and faq.decision and is_settled(faq.decision) and not miss.closest:
                    miss.because(faq.cause, faq.why)
            elif miss.cause is Cause.RANDOM and (hit := self._match_curated_spelling(miss)):
                return hit
        except Exception as error:
            self._screener.failed(miss, error)
        if miss.request.fresh and miss.admission and miss.location:
            miss.because(Cause.FRESH, "The caller asked for a fresh answer.")
        return miss

    def _match_faq(self, miss: LookupMiss, host: LookupMiss) -> Result | None:
        """Search the FAQs for any prompt or any version. A miss there leaves no trace."""
        assert miss.location and host.query
        context = miss.request.context
        if host.query.is_follow_up or (host is miss and context and context.surroundings.history):
            return None
        for location, for_any_prompt in self._faq_locations(miss.request, miss.location):
            faq = self._in_faq(miss, location, host.query, for_any_prompt)
            hit = self._match(faq)
            miss.passed_curated |= faq.passed_curated
            miss.in_faq = miss.in_faq if miss.in_faq and miss.in_faq.candidates else faq
            if hit:
                return hit
        return None

    def _match_curated_spelling(self, miss: LookupMiss) -> Result | None:
        """Serve an operator's own question, though admission took it for a random one."""
        request, own = miss.request, miss.location
        if own is None or request.exact_only or len(request.question) > LONGEST_INEXACT_QUESTION:
            return None
        if request.history:
            return None
        host = self._screener.query(request, own, auditable=False)
        for location, for_any_prompt in ((own, False), *self._faq_locations(request, own)):
            faq = self._in_faq(miss, location, host, for_any_prompt)
            assert faq.query
            same = self._candidates(request, location, faq.query).worded([host.question.wording])
            if same and same[0].curated and (hit := self._match(faq)):
                return hit
        return None

    def _in_faq(
        self, miss: LookupMiss, location: Location, host: Query, for_any_prompt: bool
    ) -> LookupMiss:
        """The same request in an FAQ's scope. One for any prompt is for any passages too."""
        query = self._screener.query(miss.request, location, auditable=False)
        query.repeats, query.host, query.for_any_prompt = host.repeats, host, for_any_prompt
        query.items = None if for_any_prompt else query.items
        return LookupMiss(miss.request, admission=miss.admission, location=location, query=query)

    def _faq_locations(self, request: Request, own: Location) -> Iterator[tuple[Location, bool]]:
        keys, vectors, any_version = own.view.keys, self._vectors, True
        if vectors and vectors.index.shared:
            any_version = any(self._entries.get([keys.record(ANY_VERSION_RECORD)]))
        for scope_keys, for_any_prompt in faq_scopes(request, keys, any_version):
            if not (vectors and vectors.is_empty(scope_keys.scope)):  # as it mostly is
                yield own._replace(scope_keys=scope_keys), for_any_prompt

    def _match(self, miss: LookupMiss) -> Result | None:
        """Search one scope for another text's entry, and serve it or note why not."""
        request, location, query = miss.request, miss.location, miss.query
        assert location and query
        learned = self._matcher.generation
        candidates = self._candidates(request, location, query)
        candidates.made_since = self._made_since(request)
        candidates.least_start_sequence = self._matcher.corrections.least_start_sequence(
            query, location.view.position.epoch
        )
        if miss.admission and miss.admission.brief:
            # A question about the moment takes only an answer that was itself stored as brief.
            candidates.ending_by = self._clock() + MOMENT
        # With a fixed threshold, a query takes its nearest neighbour's vector as it is.
        blends = request.with_vector is not None and self._matcher.threshold is None
        tier = self._decide(miss, query, candidates, blends=blends)
        if (decision := miss.decision) is None:
            return None
        if decision.cause is None and miss.closest:
            if not request.fresh:
                is_same = miss.closest.question == request.question and not (
                    miss.closest.grounds or query.items or (query.host and query.host.turns)
                )
                tier = Tier.EXACT if is_same else tier
                return self.serve(miss, miss.closest, tier, learned)
            decision.cause = Cause.FRESH  # the learner will compare the two answers
            miss.passed_curated |= bool(miss.closest.faq_row)
        elif miss.twin and miss.twin.curated and not (query.turns or query.host):
            # Otherwise the origin's answer would take over the curated one's normal form.
            miss.lesson, miss.query = copy(miss) if query.items else None, None
        if query.repeats and not request.fresh:
            self._memory.discard(request.address)
        miss.because(decision.cause or Cause.NEW, decision.why)
        miss.candidates = candidates if tier is Tier.SEMANTIC else None
        return None

    def _candidates(self, request: Request, location: Location, query: Query) -> ScopeCandidates:
        parts = self._entries, self._vectors, self._reader, self._matcher.corrections
        return ScopeCandidates(*parts, location.view.keys, location.key, query, request)

    def _decide(
        self, miss: LookupMiss, query: Query, candidates: ScopeCandidates, *, blends: bool
    ) -> Tier:
        """Set the miss's `decision` and `closest`, if there is anything to compare it with."""
        tier = Tier.NORMALIZED
        if same := candidates.worded([query.question.wording]):
            miss.twin, miss.decision = same[0], self._matcher.check_normalized(query, same[0])
        is_refused = miss.decision is not None and miss.decision.cause is Cause.VETOED
        # An entry from another context may have the same wording, and hide one that serves.
        if self._vectors and (not same or (is_refused and crossing_route(query, same[0]))):
            if self._matcher.corrections.is_apart(query.pool, candidates.wording):
                miss.because(Cause.EXACT_ONLY, "An operator took this wording out of its topic.")
            elif obstacle := self._vectors.obstacle(query):
                miss.because(*obstacle)
            else:
                blends = blends and not self._matcher.corrections.has_question(query)
                find = self._blender.find if blends else self._matcher.find
                with self._turn(query):
                    found = find(query, candidates)
                if not same or is_settled(found):
                    tier, miss.decision = Tier.SEMANTIC, found
        if miss.decision and miss.decision.candidate:
            miss.closest = candidates.seen[miss.decision.candidate.key]
        if miss.blend:
            miss.sources = [candidates.seen[source.key] for source in miss.blend.sources]
        return tier

    @contextmanager
    def _turn(self, query: Query) -> Iterator[None]:
        """Semantic searches take turns, on an event loop and among threads.

        While several wait for theirs, the query is hurried.
        """
        if runner := attempting.get():
            runner.take_turn()
            query.hurried = runner.waiting >= _CROWD
            yield
            return
        self._semaphore.acquire(self._patience, background=False)
        try:
            query.hurried = self._semaphore.waiting >= _CROWD
            yield
        finally:
            self._semaphore.release()

    def serve(
        self, miss: LookupMiss, entry: Entry, tier: Tier = Tier.EXACT, learned: int = 0
    ) -> Result | None:
        """Turn an entry into a hit, count it, and keep it in the memory tier."""
        request, location, repeats = miss.request, miss.location, 0
        if location is None or entry.created < self._made_since(request):
            miss.passed_curated |= bool(entry.faq_row)
            return None
        try:
            result = exact_hit(request.question, entry, self._clock)
        except Exception as error:  # such as a value whose class has changed
            self._counters.failed(error)
            return None
        if tier is not Tier.EXACT and miss.decision and miss.query:
            confidence, repeats = miss.decision.confidence, miss.query.repeats
            pair = Pair(
                request.question, entry.question, confidence, self._clock(), request.kind,
                entry.key, entry.scope, location.scope_keys.pool,
            )  # fmt: skip
            result = replace(
                result,
                tier=tier,
                reason=f'Matches "{entry.question}". {miss.decision.why}',
                matched_question=entry.question,
                confidence=confidence,
                pair=pair,
                verified=miss.decision.verified,
            )
            if tier is Tier.SEMANTIC and not repeats and request.store:
                tombstones = _erasing(entry, location, miss.query.question.normal, request.tags)
                self._counters.show(pair, location.view.position, tombstones)
        slot = Slot(location.key, entry, result, learned, repeats)
        self._memory.record_hit(slot, request.shadow)
        if miss.blend and tier is Tier.SEMANTIC:  # not kept: it must end with any of its sources
            return blended(result, request, miss.blend, miss.sources)
        if request.may_take(entry.grounds):
            self._memory.put(request.address, slot, location.view.position)
        return result

    def _made_since(self, request: Request) -> float:
        return -math.inf if request.max_age is None else self._clock() - request.max_age


def _erasing(entry: Entry, asked: Location, normal: str, tags: Sequence[str]) -> Iterator[str]:
    """The tombstones of an entry and of a request that it served. They are hashed only if read."""
    yield from entry.tombstones()
    yield from map(key_tombstone, (asked.key, asked.view.keys.wording(normal)))
    yield from map(tag_tombstone, tags)
