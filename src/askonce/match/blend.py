"""Estimates a query's costly embedding as a blend of those of the queries cached near it.

Kernel ridge regression rebuilds the query from its neighbours in the local encoder's space, and the
same weights are applied to their costly vectors. The share of the query that it can't rebuild (the
variance of a Gaussian process; Rasmussen and Williams 2006, section 2.2) predicts the blend's
error, so a blend is served only when that residual is small.

Audits show whether this holds for the user's embedder. Cosines differ from model to model, so a
blend is judged by whether it has the true vector's nearest neighbours.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from askonce.encoders.base import Vector
from askonce.kinds import Cause
from askonce.match.decision import Candidate, Candidates, Comparable, Decision, Query
from askonce.match.gate import Gate, Route
from askonce.match.question import Question
from askonce.match.rules import unreadable, veto
from askonce.match.tuning import TUNING

_LEAST_COSINE = 0.5  # of the nearest fingerprint; below it the transformer is not even asked
_ENCODED_AT_ONCE = 4  # neighbours whose local vectors a request may wait for
_HOT = 3  # blends of one text, after which it gets a vector of its own
_REMEMBERED = 2**14  # local vectors, texts and scopes
_TOP = 5  # neighbours that an audit compares


@dataclass(slots=True)
class Blend:
    """An estimated vector, and what it was made from."""

    vector: Vector
    sources: list[Candidate]
    _vectors: Vector = field(repr=False)  # the sources'
    _gate: Gate

    @property
    def can_be_judged(self) -> bool:
        return len(self.sources) >= 2 * _TOP

    def audit(self, given: Comparable) -> None:
        """Compare it with the embedder's own vector."""
        true = np.asarray(given)
        if true.shape != self.vector.shape:
            self._gate.record(0.0, TUNING.blend_tolerance)
        elif self.can_be_judged:
            unit = self._vectors / np.linalg.norm(self._vectors, axis=1, keepdims=True)
            ours, theirs = (set(np.argsort(-unit @ each)[:_TOP]) for each in (self.vector, true))
            self._gate.record(len(ours & theirs) / _TOP, TUNING.blend_tolerance)


class Blender:
    """Finds blends. What it learns stays in this process. Safe to call from several threads."""

    def __init__(self) -> None:
        self._features: LRUCache[bytes, Vector] = LRUCache(_REMEMBERED)  # by wording
        self._features_of = cached(self._features, attrgetter("wording"), Lock())(_features)
        self._repeats_of = lru_cache(_REMEMBERED)(lambda member_id: [0])
        self._gate_of = lru_cache(_REMEMBERED)(lambda scope: Gate(Route.BLEND))

    def find(self, query: Query, candidates: Candidates) -> Decision:
        """A hit, or a miss that is to be audited, has the `Blend` as its notes."""
        near = candidates.nearest(TUNING.blend_neighbours, 0.0)
        if not near or near[0].similarity < _LEAST_COSINE:
            return Decision(None, Cause.NEW, "Nothing like it is cached in this scope.")
        too_new = Decision(near[0], Cause.UNEXPLAINED, "The cached queries don't cover this one.")
        sources = self._encoded(near)
        if self._regress(query.question, sources)[1] > TUNING.blend_residual:
            return too_new
        vetoes = [_veto(source.question, query.question) for source in sources]
        sources = [source for source, why in zip(sources, vetoes, strict=True) if not why]
        weights, residual = self._regress(query.question, sources)
        if residual > TUNING.blend_residual:
            return Decision(near[0], Cause.VETOED, next(filter(None, vetoes)))
        vectors = [np.asarray(source.comparable()) for source in sources]
        if len({vector.shape for vector in vectors}) > 1 or not vectors[0].size:
            return Decision(near[0], Cause.EXACT_ONLY, "These vectors can't be blended.")
        gate, rows = self._gate_of(query.scope), np.stack(vectors)
        blend = Blend(_weighted(weights, rows), sources, rows, gate)
        if gate.closed and not blend.can_be_judged and residual > TUNING.blend_unaudited:
            return too_new
        cause, why = self._withholding(query, blend, gate)
        return Decision(sources[int(weights.argmax())], cause, why, 1 - residual, blend)

    def _withholding(self, query: Query, blend: Blend, gate: Gate) -> tuple[Cause | None, str]:
        """Why the blend is not served, or None and why it is."""
        if gate.failed or (gate.closed and blend.can_be_judged):
            return Cause.UNCERTAIN, "Audits have not shown that blends suit this embedder."
        repeats = self._repeats_of(query.member_id())
        if query.auditable and (
            repeats[0] >= _HOT or (blend.can_be_judged and gate.audit(follow_up=False) is not None)
        ):
            return Cause.AUDIT, "It would have hit, and goes to the origin as an audit."
        repeats[0] += 1
        return None, f"The vector is a blend of {len(blend.sources)} cached queries' vectors."

    def _encoded(self, near: list[Candidate]) -> list[Candidate]:
        """The neighbours that have local vectors, once the nearest few that lack them have too."""
        lacking = [each for each in near if each.question.wording not in self._features]
        left_out = {each.key for each in lacking[_ENCODED_AT_ONCE:]}
        return [each for each in near if each.key not in left_out]

    def _regress(self, asked: Question, sources: list[Candidate]) -> tuple[Vector, float]:
        """The sources' weights, and the share of the question that they leave unexplained."""
        questions = [asked, *(source.question for source in sources)]
        rows = np.array([self._features_of(question) for question in questions], np.float32)
        kernel = np.exp(rows @ rows.T - 1)
        weights = np.linalg.solve(
            kernel[1:, 1:] + TUNING.blend_ridge * np.eye(len(sources)), kernel[0, 1:]
        )
        return weights.astype(np.float32), float(1 - weights @ kernel[0, 1:])


def _features(question: Question) -> Vector:
    shares = np.sqrt([TUNING.blend_vector_share, 1 - TUNING.blend_vector_share])
    parts = shares[0] * question.vector, shares[1] * question.fingerprint
    return np.concatenate(parts).astype(np.float16)


def _veto(cached: Question, asked: Question) -> str | None:
    readings = cached.reading, asked.reading
    return veto(*readings, same_language=False) or unreadable(*readings)


def _weighted(weights: Vector, rows: Vector) -> Vector:
    """The weighted sum, as long as the rows are on average. A single row stays as it is."""
    if len(rows) == 1:
        return np.asarray(rows[0])
    rows = rows.astype(np.float32)  # half precision would overflow
    total = weights @ rows
    return np.asarray(total * (np.linalg.norm(rows, axis=1).mean() / np.linalg.norm(total)))
