"""Decides whether a cached answer serves a question in other words."""

from collections.abc import Sequence

from askonce.encoders.base import Vector
from askonce.estimate import Estimate
from askonce.kinds import Cause, Kind
from askonce.match.decision import Ask, Candidate, Candidates, Decision, Outcome
from askonce.match.differences import unexplained
from askonce.match.judging import Judge
from askonce.match.question import Question, Reader
from askonce.match.vetoes import echo_veto, veto


class Matcher:
    def __init__(
        self, reader: Reader, judge: Judge, *, max_error: float, threshold: float | None
    ) -> None:
        self.threshold = threshold
        self.generation = 0
        self._reader = reader
        self._marked: set[bytes] = set()

    @property
    def space(self) -> str:
        part = "fingerprint" if self.threshold is None else "vector"
        return f"{self._reader.encoder.identity}/{part}"

    def locate(self, question: Question) -> Vector:
        return question.fingerprint if self.threshold is None else question.vector

    def check_normalized(self, ask: Ask, candidate: Candidate) -> Decision:
        return self._refusal(ask, candidate) or Decision(candidate, None, "Same words.", 1.0)

    def find(self, ask: Ask, candidates: Candidates) -> Decision:
        misses = []
        for candidate in candidates.nearest(4, self.threshold or 0.4):
            miss = self._refusal(ask, candidate)
            if not miss and self.threshold is None:
                why = unexplained(candidate.question, ask.question)
                miss = Decision(candidate, Cause.UNEXPLAINED, why) if why else None
            if not miss:
                return Decision(candidate, None, "No difference matters.", candidate.similarity)
            misses.append(miss)
        return misses[0] if misses else Decision(None, Cause.NEW, "Nothing like it is cached.")

    def _refusal(self, ask: Ask, candidate: Candidate) -> Decision | None:
        if self.correct(ask, candidate) in self._marked:
            return Decision(candidate, Cause.MARKED_WRONG, "This pair was marked wrong.")
        cached, asked = candidate.question.reading, ask.question.reading
        why = veto(cached, asked, same_language=ask.kind is Kind.ANSWER)
        if not why and ask.kind is Kind.ANSWER and isinstance(gist := candidate.gist(), str):
            why = echo_veto(cached, asked, gist)
        return Decision(candidate, Cause.VETOED, why) if why else None

    def study(self, outcomes: Sequence[Outcome]) -> list[bytes]:
        return []

    def absorb(self, lessons: Sequence[bytes]) -> None:
        pass

    def correct(self, ask: Ask, candidate: Candidate) -> bytes:
        return f"{ask.question.normal}\n{candidate.question.normal}".encode()

    def absorb_corrections(self, records: Sequence[bytes]) -> None:
        self._marked.update(records)
        self.generation += 1

    def forget(self) -> None:
        self._marked.clear()

    def estimate(self) -> Estimate:
        return Estimate()
