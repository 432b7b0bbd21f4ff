"""Decides whether a cached answer serves a question in other words.

Vetoes and users' corrections always apply. Past them, a hit needs grounds: the same normal form,
differences that are all explained, or evidence from earlier answers. Each of these routes is
audited, and closes when it is wrong more often than the budget allows. In fixed mode a cosine
threshold replaces the last two, and audits only measure.
"""

from collections import deque
from collections.abc import Sequence
from zlib import crc32

from askonce.encoders.base import Vector
from askonce.estimate import Estimate
from askonce.kinds import Cause, Kind
from askonce.match.decision import Ask, Candidate, Candidates, Decision, Outcome
from askonce.match.judge import Judge
from askonce.match.learner import lessons as records
from askonce.match.learner.corrections import Corrections
from askonce.match.learner.evidence import Evidence
from askonce.match.learner.groups import Seat
from askonce.match.learner.lessons import Route
from askonce.match.learner.pools import Pool, Pools
from askonce.match.learner.study import Study, Withheld
from askonce.match.question import Question, Reader
from askonce.match.rules.differences import unexplained
from askonce.match.rules.echo import echoed
from askonce.match.rules.vetoes import unreadable, veto, written_apart

_NEIGHBOURS = 4
_LEAST_COSINE = 0.4  # only saves reading strangers; no hit rests on it
_MOST_REPORTS = 256
_HOT = 15  # repeats of one inexact hit
_MARKED_WRONG = "A hit for this question was marked wrong."


class Matcher:
    """`study`, `absorb` and `forget` belong to one background thread; the rest to any."""

    def __init__(
        self, reader: Reader, judge: Judge, *, max_error: float, threshold: float | None
    ) -> None:
        self.threshold = threshold
        self.generation = 0  # rises when earlier inexact hits must be decided again
        self._reader = reader
        self._judge = judge
        self._max_error = max_error
        self._pools = Pools(max_error)
        self._corrections = Corrections()
        self._reports: deque[tuple[Ask, Seat]] = deque(maxlen=_MOST_REPORTS)

    @property
    def space(self) -> str:
        """Names the vectors that `locate` gives."""
        part = "fingerprint" if self.threshold is None else "vector"
        return f"{self._reader.encoder.identity}/{part}"

    def locate(self, question: Question) -> Vector:
        return question.fingerprint if self.threshold is None else question.vector

    def check_normalized(self, ask: Ask, candidate: Candidate) -> Decision:
        if self._corrections.has_pair(ask, candidate.question):
            return Decision(candidate, Cause.MARKED_WRONG, _MARKED_WRONG)
        cached, asked = candidate.question.reading, ask.question.reading
        if why := written_apart(cached, asked) or _echo(ask, candidate):
            return Decision(candidate, Cause.VETOED, why)
        hit = Decision(candidate, None, "They differ only in how they are written.", 1.0)
        return self._release(ask, self._pools.get(ask.pool), Route.NORMALIZED, hit)

    def find(self, ask: Ask, candidates: Candidates) -> Decision:
        if self._corrections.has_question(ask):
            return Decision(None, Cause.MARKED_WRONG, _MARKED_WRONG)
        pool = self._pools.get(ask.pool)
        if self.threshold is not None:
            return self._by_threshold(ask, pool, candidates, self.threshold)
        evidence = Evidence(ask, pool)
        quick = self._by_evidence(ask, pool, evidence, candidates)
        if quick and _is_settled(quick):
            return quick
        ruled = self._by_rule(ask, pool, evidence, candidates)
        if _is_settled(ruled):
            return ruled
        deep = self._by_evidence(ask, pool, evidence, candidates) if evidence.deepen() else None
        return quick or deep or evidence.explain(ruled)

    def study(self, outcomes: Sequence[Outcome]) -> list[bytes]:
        reports = [self._reports.popleft() for _ in range(len(self._reports))]
        questions = [outcome.ask.question for outcome in outcomes]
        questions += [ask.question for ask, _ in reports]
        self._reader.encode_ahead([q for q in questions if self._reader.encoder.fits(q.text)])
        study = Study(self._pools, self._judge, self._lesson_space())
        lessons = [study.report(ask, served) for ask, served in reports]
        lessons += [study.outcome(outcome) for outcome in outcomes]
        return [records.pack(lesson) for lesson in lessons if lesson]

    def absorb(self, lessons: Sequence[bytes]) -> None:
        space = self._lesson_space()
        readable = filter(None, (records.unpack(lesson, space) for lesson in lessons))
        if self._pools.absorb(readable):
            self.generation += 1

    def correct(self, ask: Ask, candidate: Candidate) -> bytes:
        """The record of a wrong hit. The model hears of it with the next lessons."""
        if ask.question.normal != candidate.question.normal:
            self._reports.append((ask, _seat(ask, candidate)))
        return Corrections.record(ask, candidate.question)

    def least_stamp(self, ask: Ask, epoch: int) -> int:
        return self._corrections.least_stamp(ask, epoch)

    def absorb_corrections(self, records: Sequence[bytes]) -> None:
        if self._corrections.absorb(records):
            self.generation += 1

    def forget(self) -> None:
        self._pools = Pools(self._max_error)
        self._corrections = Corrections()
        self._reports.clear()
        self.generation += 1

    def estimate(self) -> Estimate:
        return self._pools.estimate(self._corrections.count)

    def _lesson_space(self) -> int:
        names = records.VERSION, self.space, self.threshold, self._reader.normalizer.identity
        return crc32(repr(names).encode())

    def _by_threshold(
        self, ask: Ask, pool: Pool | None, candidates: Candidates, threshold: float
    ) -> Decision:
        refusals = []
        for candidate in candidates.nearest(_NEIGHBOURS, threshold):
            if refusal := self._refusal(ask, candidate):
                refusals.append(refusal)
                continue
            if why := unreadable(candidate.question.reading, ask.question.reading):
                refusals.append(Decision(candidate, Cause.VETOED, why))
                continue
            why = f"Their cosine is {candidate.similarity:.3f}; the threshold is {threshold}."
            hit = Decision(candidate, None, why, min(candidate.similarity, 1.0))
            return self._release(ask, pool, Route.EXPLAINED, hit)
        why = f"No cached question reaches the threshold of {threshold}."
        return refusals[0] if refusals else Decision(None, Cause.NEW, why)

    def _by_evidence(
        self, ask: Ask, pool: Pool | None, evidence: Evidence, candidates: Candidates
    ) -> Decision | None:
        """Only the closest member is tried: one that slips past a veto proves nothing."""
        candidate = evidence.source(candidates)
        if candidate is None:
            return None
        hit = Decision(candidate, None, evidence.grounds(), evidence.confidence)
        return self._refusal(ask, candidate) or self._release(ask, pool, Route.EVIDENCE, hit)

    def _by_rule(
        self, ask: Ask, pool: Pool | None, evidence: Evidence, candidates: Candidates
    ) -> Decision:
        refusals = []
        for candidate in candidates.nearest(_NEIGHBOURS, _LEAST_COSINE):
            if why := unexplained(candidate.question, ask.question):
                refusals.append(Decision(candidate, Cause.UNEXPLAINED, why))
            elif refusal := self._refusal(ask, candidate):
                return refusal
            elif objection := evidence.objection(candidate, 2 * self._max_error):
                return objection
            else:
                why = "Every difference in wording is harmless."
                hit = Decision(candidate, None, why, 1 - self._max_error)
                return self._release(ask, pool, Route.EXPLAINED, hit)
        if not refusals:
            return Decision(None, Cause.NEW, "Nothing like it is cached in this scope.")
        closest = refusals[0]
        return (closest.candidate and self._refusal(ask, closest.candidate)) or closest

    def _refusal(self, ask: Ask, candidate: Candidate) -> Decision | None:
        if self._corrections.has_pair(ask, candidate.question):
            return Decision(candidate, Cause.MARKED_WRONG, _MARKED_WRONG)
        cached, asked = candidate.question.reading, ask.question.reading
        why = veto(cached, asked, same_language=ask.kind is Kind.ANSWER) or _echo(ask, candidate)
        return Decision(candidate, Cause.VETOED, why) if why else None

    def _release(self, ask: Ask, pool: Pool | None, route: Route, hit: Decision) -> Decision:
        """The hit, unless it is held back to be judged. With no pool, nobody is there to judge."""
        if pool is None or hit.candidate is None:
            return hit
        adapts = self.threshold is None
        if adapts and (why := pool.hold(route, _seat(ask, hit.candidate), ask.auditable)):
            return Decision(hit.candidate, Cause.UNCERTAIN, why, 0.0, Withheld(route))
        if not ask.auditable:
            return hit
        # One call settles a text that keeps coming back: it then has an entry of its own.
        served = ask.repeats if ask.repeats >= _HOT else pool.audit(route, adapts)
        if served is None:
            return hit
        why = "It would have hit, and goes to the origin as an audit."
        return Decision(hit.candidate, Cause.AUDIT, why, hit.confidence, Withheld(route, served))


def _is_settled(decision: Decision) -> bool:
    """Whether it found grounds for a hit, be it served or held back."""
    return decision.cause is None or isinstance(decision.notes, Withheld)


def _seat(ask: Ask, candidate: Candidate) -> Seat:
    return Seat(ask.scope, candidate.question.wording)


def _echo(ask: Ask, candidate: Candidate) -> str | None:
    if ask.kind is Kind.ANSWER and isinstance(answer := candidate.gist(), str):
        asked = ask.question
        if word := echoed(answer, [candidate.question.text], [asked.text, asked.normal]):
            return f"The answer repeats “{word}”, which the new question lacks."
    return None
