"""What is known about each pool, within a bound on memory."""

import threading
import zlib
from collections import OrderedDict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from askonce.estimate import Estimate
from askonce.match.judge import Sketch
from askonce.match.learner.audits import SPARED_HITS, Gate, Ledger
from askonce.match.learner.calibration import Calibration
from askonce.match.learner.coverage import Coverage
from askonce.match.learner.groups import Group, Groups, Seat
from askonce.match.learner.lessons import Check, Joining, Lesson, Route, Trial
from askonce.match.learner.profiles import Profile
from askonce.match.learner.ranking import Ranking, rank

MOST_BYTES = 56 * 2**20
_POOL_BYTES = 2500
_GRACE = {Route.EVIDENCE: 2.0}


class Claim(NamedTuple):
    """A group's claim to a question."""

    ranking: Ranking
    gap: str | None  # why the group's evidence does not reach the question
    unmet: tuple[int, ...]
    present: bool  # whether the group has entries in the scope
    doubted: bool


class Pool:
    """Lessons change it on one thread, under `lock`, while requests read it on many."""

    __slots__ = ("_coverage", "_hits", "calibration", "gates", "groups", "lock")

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.groups = Groups()
        self.calibration = Calibration()
        self.gates = {route: Gate(_GRACE.get(route, 0.0)) for route in Route}
        self._coverage = Coverage()
        self._hits = 0

    @property
    def size(self) -> int:
        return _POOL_BYTES + self.groups.size + self.calibration.size + self._coverage.size

    def claim(self, profile: Profile, scope: bytes) -> Claim | None:
        with self.lock:
            ranking = rank(self.groups, profile, scope)
            if ranking is None:
                return None
            group = ranking.group
            return Claim(
                ranking,
                self._coverage.gap(self.groups, group, profile, ranking.unmet),
                tuple(ranking.unmet),
                scope in group.scopes,
                group.is_doubted(scope),
            )

    def group_of(self, seat: Seat) -> Group | None:
        return self.groups.seated.get(seat)

    def hold(self, route: Route, seat: Seat, auditable: bool) -> str | None:
        """Why this entry may not be served by this route for now."""
        if self.gates[route].closed:
            return "Too many audits of such hits have failed here lately."
        # A bare lookup brings no answer to lift a doubt, so it loses only what the group earned.
        heeds_doubt = auditable or route is Route.EVIDENCE
        if heeds_doubt and (group := self.group_of(seat)) and group.is_doubted(seat.scope):
            return "The origin has lately given another answer to such questions."
        return None

    def audit(self, route: Route, follow_up: bool) -> int | None:
        with self.lock:
            self._hits += 1
            return self.gates[route].audit(self._hits <= SPARED_HITS, follow_up)

    def absorb(self, lesson: Lesson, max_error: float, most_bytes: int) -> bool:
        """Whether hits that were allowed before are now in doubt."""
        with self.lock:
            shaken = bool(lesson.trial and self._try(lesson.trial, lesson.scope))
            shaken |= bool(lesson.check and self._check(lesson.check, max_error))
            seat = Seat(lesson.scope, lesson.wording)
            if lesson.joining:
                self._join(seat, lesson.joining)
                if lesson.trial and not lesson.trial.right and (group := self.group_of(seat)):
                    group.losses += 1
            else:
                self.groups.unseat(seat)
            while self.groups.size > most_bytes:
                self.groups.evict()
        return shaken

    def _check(self, check: Check, max_error: float) -> bool:
        gate = self.gates[check.route]
        was_closed = gate.closed
        # What an open route held back was in doubt already, and is no sample of what it serves.
        if was_closed or check.served is not None:
            gate.record(check.right, max_error)
        return gate.closed and not was_closed

    def _try(self, trial: Trial, scope: bytes) -> bool:
        if trial.features:
            self.calibration.add(trial)
            self._coverage.learn(trial)
        group = self.groups.get(trial.group)
        if group and trial.features:
            group.trials += 1
            group.failures += not trial.right
        if group is None or trial.right or not (trial.clear and trial.covered and trial.stands_for):
            return False
        group.strike(scope)
        if group.is_retired(scope) and scope in group.scopes:
            self.calibration.excuse(group.id)
        return group.is_doubted(scope) and scope in group.scopes

    def _join(self, seat: Seat, joining: Joining) -> None:
        row = np.frombuffer(zlib.decompress(joining.row), np.int8)
        deep = np.frombuffer(joining.deep, np.int8)
        groups, sketch = self.groups, Sketch.unpack(joining.sketch) if joining.sketch else None
        # Another process may have placed the same answer meanwhile.
        known = groups.by_answer.get(sketch.digest) if sketch else None
        known = known or groups.get(joining.group)
        answers = (*(known.answers if known else ()), *([sketch] if sketch else ()))
        if not answers:  # the lessons that founded the group are gone
            groups.unseat(seat)
            return
        group = groups.join(known.id if known else joining.group, seat, row, deep, joining.words)
        group.strikes.pop(seat.scope, None)
        for answer in answers:
            groups.add_answer(group, answer)
        for other in map(groups.get, joining.absorbs + joining.bridges):
            if (
                other
                and other is not group
                and (other.id in joining.absorbs or other.bridge(group))
            ):
                groups.merge(group, other)


class Pools:
    """The pools idle the longest make room. One pool may take up half of all."""

    def __init__(self, max_error: float, most_bytes: int = MOST_BYTES) -> None:
        self._max_error = max_error
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._pools: OrderedDict[bytes, Pool] = OrderedDict()
        self._ledger = Ledger()
        self.size = 0

    def get(self, name: bytes) -> Pool | None:
        with self._lock:
            if pool := self._pools.get(name):
                self._pools.move_to_end(name)
            return pool

    def estimate(self, marked_wrong: int) -> Estimate:
        with self._lock:
            return self._ledger.estimate(marked_wrong)

    def absorb(self, lessons: Iterable[Lesson]) -> bool:
        """Whether hits that were allowed before are now in doubt."""
        shaken = False
        taught = set()
        for lesson in lessons:
            pool = self.get(lesson.pool) or self._open(lesson.pool)
            before = pool.size
            shaken |= pool.absorb(lesson, self._max_error, self._most_bytes // 2)
            taught.add(pool)
            with self._lock:
                if lesson.check:
                    self._ledger.add(lesson.check)
                self.size += pool.size - before
                while self.size > self._most_bytes:
                    self.size -= self._pools.popitem(last=False)[1].size
        for pool in taught:
            shaken |= pool.calibration.refit(self._max_error)
        return shaken

    def _open(self, name: bytes) -> Pool:
        pool = Pool()
        with self._lock:
            self._pools[name] = pool
            self.size += pool.size
        return pool
