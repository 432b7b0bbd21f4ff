"""Decides whether a cached answer serves a question in other words.

Vetoes and users' corrections always apply. Past them, a hit needs grounds: the same normal form,
differences that are all explained, or evidence from earlier answers. Each of these routes is
audited, and closes when it is wrong more often than the budget allows. In fixed mode a cosine
threshold replaces the last two, and audits only measure.
"""

import secrets
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import islice
from zlib import crc32

from askonce.encoders.base import Vector
from askonce.estimate import Estimate
from askonce.kinds import Cause, Kind
from askonce.match.context.crossing import history_objection, objection
from askonce.match.decision import (
    Candidate,
    Candidates,
    Comparable,
    Decision,
    Outcome,
    Query,
    Withheld,
)
from askonce.match.gate import Route
from askonce.match.judge import Judge
from askonce.match.learner import events, labeller, picks
from askonce.match.learner.claim import Claim
from askonce.match.learner.corrections import Corrections
from askonce.match.learner.events import Audit, TrainingEvent
from askonce.match.learner.picks import Picked
from askonce.match.learner.pools import Pool, Pools
from askonce.match.learner.profiles import profile_of
from askonce.match.question import Question, Reader
from askonce.match.release import IN_DOUBT, on_trial, release
from askonce.match.rules import unexplained, unreadable, veto, written_apart

_NEIGHBOURS = 4
# These only save reading strangers; no hit rests on them. One typo takes a short question far.
_LEAST_COSINE, _LEAST_COSINE_IF_SHORT = 0.65, 0.4
_SHORT = 48  # bytes
_MOST_REPORTS = 256
_MEMBERS_TRIED = 8  # for an answer that repeats nothing of its own question
_MARKED_WRONG = "A hit for this question was marked wrong."


class Matcher:
    """Decides inexact hits, and learns from the answers to misses.

    The `learn` methods, `absorb` and `forget` belong to one background thread; the rest to any.
    The `learn` methods and `review` return records, from which other processes learn the same.
    """

    def __init__(
        self, reader: Reader, judge: Judge, *, max_error: float, threshold: float | None
    ) -> None:
        self.threshold = threshold
        self.generation = 0  # rises when earlier inexact hits must be decided again
        self._reader = reader
        self._judge = judge
        self._max_error = max_error
        self._pools = Pools(max_error)
        self.corrections = Corrections()
        self._reports: deque[Query] = deque(maxlen=_MOST_REPORTS)
        self._failed_audits: deque[Outcome] = deque(maxlen=_MOST_REPORTS)
        self._writer = secrets.randbits(63)

    @property
    def space(self) -> str:
        """Names the vectors that `locate` gives."""
        part = "fingerprint" if self.threshold is None else "vector"
        return f"{self._reader.encoder.identity}/{part}"

    def locate(self, question: Question) -> Vector:
        return question.fingerprint if self.threshold is None else question.vector

    def pool(self, query: Query) -> Pool | None:
        return self._pools.get(query.pool)

    def check_normalized(self, query: Query, candidate: Candidate) -> Decision:
        if self.corrections.has_pair(query, candidate.question):
            return Decision(candidate, Cause.MARKED_WRONG, _MARKED_WRONG)
        cached, asked = candidate.question.reading, query.question.reading
        apart = written_apart(cached, asked, structured=query.structured)
        if why := apart or self.check_context(query, candidate):
            return Decision(candidate, Cause.VETOED, why)
        hit = Decision(candidate, None, "They differ only in how they are written.", 1.0)
        return self._release(query, self.pool(query), Route.NORMALIZED, hit)

    def find(self, query: Query, candidates: Candidates) -> Decision:
        if self.corrections.has_question(query):
            return Decision(None, Cause.MARKED_WRONG, _MARKED_WRONG)
        pool = self.pool(query)
        if self.threshold is not None:
            return self._by_threshold(query, pool, candidates, self.threshold)
        # Until there is a cut-off, risks mean little.
        serves = pool is not None and pool.calibration.serves
        claim = pool.claim(profile_of(query.question), query.scope) if pool and serves else None
        if pool is None or claim is None:
            return self._by_rule(query, pool, candidates)
        claim.settle(query)
        learned = self._by_evidence(query, pool, claim, candidates)
        if learned and is_settled(learned):
            return learned
        ruled = self._by_rule(query, pool, candidates)
        return ruled if is_settled(ruled) else learned or claim.explain(ruled)

    def learn(self, outcome: Outcome) -> list[bytes]:
        """Learn from an answer of the origin."""
        event = labeller.event_of(self._judge, self._pools.open(outcome.query.pool), outcome)
        audit = event.audit if event else None
        if audit and audit.served is not None and audit.right is False:
            self._failed_audits.append(outcome)
        return self._apply([event])

    def learn_pick(self, picked: Picked) -> list[bytes]:
        return self._apply([picks.of_pick(self._pools.open(picked.query.pool), picked)])

    def learn_welcome(self, query: Query) -> list[bytes]:
        """Learn that the query's prompt wants an FAQ's answers."""
        return self.learn_audits([(query.pool, Audit(Route.PROMPT, True, None))])

    def learn_reports(self) -> list[bytes]:
        """Take back the verifier's picks that users have marked wrong."""
        queries = [self._reports.popleft() for _ in range(len(self._reports))]
        return self._apply(picks.of_retraction(self._pools.open(q.pool), q) for q in queries)

    def review(self, queries: Sequence[Query]) -> list[bytes]:
        """Learn from the wordings of an FAQ that has been loaded."""
        return self._apply(picks.of_review(self._pools.open(each.pool), each) for each in queries)

    def learn_audits(self, audits: Sequence[tuple[bytes, Audit]]) -> list[bytes]:
        """Count audits, by their pools."""
        return self._apply(TrainingEvent(pool, audit=audit) for pool, audit in audits)

    def absorb(self, records: Sequence[bytes]) -> None:
        """Learn from the records of other processes, and of earlier runs."""
        readable = events.unpack(records, self._event_space())
        self.generation += self._pools.absorb(e for e in readable if e.writer != self._writer)

    def rebuild(self, records: Iterable[bytes]) -> None:
        """Know only what these records teach. Until all are read, the old knowledge serves."""
        pools = Pools(self._max_error)
        pools.absorb(events.unpack(records, self._event_space()))
        self._know_only(pools)

    def failed_audits(self) -> list[Outcome]:
        """The outcomes whose audit has failed since the last call."""
        return [self._failed_audits.popleft() for _ in range(len(self._failed_audits))]

    def agrees(self, query: Query, cached: Comparable, fresh: Comparable) -> bool | None:
        """The judge's verdict on a cached answer, from which nothing is learned."""
        old, new = (self._judge.sketch(each, query.question.text) for each in (cached, fresh))
        pool = self.pool(query)
        if old is None or new is None:
            return None
        return self._judge.compare(new, [old], pool.statistics() if pool else None).right

    def correct(self, query: Query, candidate: Candidate) -> bytes:
        """The record of a wrong hit. A pick is taken back at the next `learn_reports`."""
        if query.question.normal != candidate.question.normal:
            self._reports.append(query)
        return Corrections.record(query, candidate.question)

    def absorb_corrections(self, records: Sequence[bytes]) -> None:
        if self.corrections.absorb(records):
            self.generation += 1

    def forget(self) -> None:
        self.corrections = Corrections()
        self._reports.clear()
        self._know_only(Pools(self._max_error))

    def estimate(self) -> Estimate:
        return self._pools.estimate(self.corrections.count)

    def _know_only(self, pools: Pools) -> None:
        self._pools, self._writer = pools, secrets.randbits(63)
        self.generation += 1

    def _apply(self, made: Iterable[TrainingEvent | None]) -> list[bytes]:
        """Learn from each event before the next is made, and give their records."""
        records = []
        for event in filter(None, made):
            event.space, event.writer = self._event_space(), self._writer
            self.generation += self._pools.absorb([event])
            records.append(events.pack(event))
        return records

    def _event_space(self) -> int:
        names = events.VERSION, self.space, self.threshold, self._reader.normalizer.identity
        return crc32(repr(names).encode())

    def _by_threshold(
        self, query: Query, pool: Pool | None, candidates: Candidates, threshold: float
    ) -> Decision:
        refusals = []
        for candidate in candidates.nearest(_NEIGHBOURS, threshold):
            readings = candidate.question.reading, query.question.reading
            if refusal := self.check_vetoes(query, candidate):
                refusals.append(refusal)
            elif why := self.check_context(query, candidate) or unreadable(*readings):
                refusals.append(Decision(candidate, Cause.VETOED, why))
            else:
                why = f"Their cosine is {candidate.similarity:.3f}; the threshold is {threshold}."
                hit = Decision(candidate, None, why, min(candidate.similarity, 1.0))
                return self._release(query, pool, Route.RULES, hit)
        why = f"No cached question reaches the threshold of {threshold}."
        return refusals[0] if refusals else Decision(None, Cause.NEW, why)

    def _by_evidence(
        self, query: Query, pool: Pool, claim: Claim, candidates: Candidates
    ) -> Decision | None:
        """The decision of the best group, if it has an entry to offer.

        A veto on any member ends the search. The members ask the same thing, so another that passes
        has only hidden the conflict.
        """
        passed_over = None
        for candidate, hit in islice(claim.hits(query.scope, candidates), _MEMBERS_TRIED):
            if refusal := self.check_vetoes(query, candidate):
                return passed_over or refusal
            if why := objection(query, pool, candidate, by_group=True):
                passed_over = passed_over or Decision(candidate, Cause.VETOED, why)
            elif not pool.is_fresh(query.member_id(candidate)):
                passed_over = passed_over or Decision(candidate, Cause.UNCERTAIN, IN_DOUBT)
            else:
                return self._release(query, pool, Route.EVIDENCE, hit)
        return passed_over

    def _by_rule(self, query: Query, pool: Pool | None, candidates: Candidates) -> Decision:
        refusals, is_short = [], len(query.question.normal.encode()) <= _SHORT
        floor = _LEAST_COSINE_IF_SHORT if is_short else _LEAST_COSINE
        for candidate in candidates.nearest(_NEIGHBOURS, floor):
            if why := unexplained(candidate.question.reading, query.question.reading):
                refusals.append(Decision(candidate, Cause.UNEXPLAINED, why))
            elif refusal := self.check_vetoes(query, candidate):
                return refusal
            elif why := self.check_context(query, candidate):
                refusals.insert(0, Decision(candidate, Cause.VETOED, why))
            else:
                why = "Every difference in wording is harmless."
                hit = Decision(candidate, None, why, 1 - self._max_error)
                return self._release(query, pool, Route.RULES, hit)
        if not refusals:
            return Decision(None, Cause.NEW, "Nothing like it is cached in this scope.")
        closest = refusals[0]
        return (closest.candidate and self.check_vetoes(query, closest.candidate)) or closest

    def check_vetoes(self, query: Query, candidate: Candidate) -> Decision | None:
        """The miss, if a veto or a correction keeps the two questions apart."""
        if self.corrections.has_pair(query, candidate.question):
            return Decision(candidate, Cause.MARKED_WRONG, _MARKED_WRONG)
        readings = candidate.question.reading, query.question.reading
        why = veto(*readings, same_language=query.kind is Kind.ANSWER, structured=query.structured)
        return Decision(candidate, Cause.VETOED, why) if why else None

    def check_context(self, query: Query, candidate: Candidate) -> str | None:
        """A sentence on why the answer must stay with its own request, if it must."""
        return objection(query, self.pool(query), candidate)

    def check_host(self, query: Query, hit: Decision) -> Decision:
        """A hit from an FAQ's own scope, unless the request's pool holds it back."""
        host, candidate = query.host, hit.candidate
        if host is None or candidate is None or hit.cause is not None:
            return hit
        pool, own = self.pool(host), self.pool(query)
        if query.for_any_prompt and (pool is None or pool.gates[Route.PROMPT].closed):
            return on_trial(candidate, Route.PROMPT)
        if query.for_any_prompt and pool and host.items:
            with pool.lock:
                if not pool.sightings.are_harmless(host.items.greetings):
                    return Decision(candidate, Cause.VETOED, "Its greeting is a new one here.")
        if not host.turns:
            return hit
        group = own.group_of(query.member_id(candidate)) if own else None
        if not (pool and own and group):
            return on_trial(candidate, Route.HISTORY)
        if why := history_objection(host, own, group, candidate, ()):
            return Decision(candidate, Cause.VETOED, why)
        return on_trial(candidate, Route.HISTORY) if pool.gates[Route.HISTORY].closed else hit

    def _release(self, query: Query, pool: Pool | None, grounds: Route, hit: Decision) -> Decision:
        hit = release(query, pool, hit, grounds, adapts=self.threshold is None)
        return self.check_host(query, hit)


def is_settled(decision: Decision) -> bool:
    """Whether it found grounds for a hit, be it served or held back."""
    return decision.cause is None or isinstance(decision.notes, Withheld)
