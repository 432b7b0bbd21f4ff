"""What is known about each pool, within a bound on memory."""

import threading
from collections.abc import Iterable

from cachetools import LRUCache

from askonce.estimate import Estimate
from askonce.match.context.sightings import Sightings
from askonce.match.gate import Gate, Route
from askonce.match.judge import Statistics
from askonce.match.learner import coverage
from askonce.match.learner.audits import Ledger, Repeats, VerifierRecord
from askonce.match.learner.calibration import Calibration
from askonce.match.learner.claim import Claim as Claim
from askonce.match.learner.events import Audit, Joining, TrainingEvent
from askonce.match.learner.figures import Figures
from askonce.match.learner.groups import Group, Groups, MemberId
from askonce.match.learner.profiles import Profile
from askonce.match.learner.ranking import rank
from askonce.match.learner.sampling import Sampler
from askonce.match.tuning import TUNING

MOST_BYTES = 56 * 2**20
_POOL_BYTES = 8500
_MOST_NEW_ANSWERS = 2000  # before words and vectors are weighed anew, however large the pool
# A pool's first are not audited, so that someone who tries the cache or a verifier sees it hit.
_SPARED_HITS, _SPARED_PICKS = 10, 5
_FEWEST_ANSWERS = 12  # below which word statistics are chance


class Pool:
    """What is known about one pool.

    Events change it on one thread, under `lock`, while requests read it on many.
    """

    def __init__(self, max_error: float) -> None:
        self.lock = threading.RLock()
        self.groups = Groups()
        self.calibration = Calibration()
        self.gates = {route: Gate(route) for route in Route}
        self.sampler = Sampler()
        self.sightings = Sightings()
        self.verifier = VerifierRecord()
        self._max_error = max_error
        self._figures = Figures()
        self._statistics = Statistics()
        self._repeats = Repeats()
        self._answers = self._hits = self._vectors = 0
        self._whiten_at: float = TUNING.fewest_vectors
        self._reweigh_at: float = _FEWEST_ANSWERS

    @property
    def size(self) -> int:
        parts = self.groups, self.calibration, self._figures, self._statistics
        return _POOL_BYTES + self.sightings.size + sum(part.size for part in parts)

    def tolerance(self, route: Route) -> float:
        """The budget, on top of what the origin surely gets wrong against itself.

        Answers that have changed look like that too. So a route that may really err gets no more
        than the budget again.
        """
        return self.gates[route].policy.tolerance(self._max_error, self._repeats.at_least)

    def statistics(self) -> Statistics:
        """The judge's statistics, brought up to date. For the learner's thread."""
        if self._answers >= self._reweigh_at:
            self._reweigh_at = _next_refit(self._answers)
            if sample := self.groups.sample():
                self._statistics.refresh(sample)
        return self._statistics

    @property
    def learns(self) -> bool:
        """Whether its questions share answers, so that their vectors are worth making."""
        return self.calibration.serves or (self.sampler.judges_all and self.groups.followers > 2)

    def refit(self) -> bool:
        """Bring the whitening and the risk models up to date. Whether a cut-off fell sharply."""
        if self._vectors >= self._whiten_at:
            self._whiten_at = _next_refit(self._vectors)
            self.groups.whiten()
        return self.calibration.refit(self.tolerance(Route.EVIDENCE))

    def claim(self, profile: Profile, scope: bytes) -> Claim | None:
        """The best group's claim to the question, if any has one."""
        with self.lock:
            ranking = rank(self.groups, profile, scope, self._statistics.ambiguity)
            if ranking is None:
                return None
            gap = coverage.gap(self.groups, ranking.group, profile)
            present, doubted = scope in ranking.group.scopes, scope in ranking.group.doubts
            return Claim(ranking, gap, present, present and not doubted, self.calibration)

    def claim_without(self, member_id: MemberId, profile: Profile) -> Claim | None:
        """The claim to a member's question, were it not a member. For the learner's thread."""
        with self.lock:
            group = self.group_of(member_id)
            if group is None or len(group.answers.sketches) < 2:
                return None
            member = group.member(member_id)
            self.groups.leave(member_id)
            try:
                return self.claim(profile, member_id.scope)
            finally:
                self.groups.join(group.id, member_id, member)

    def kinship(self, group: Group, other: Group) -> float:
        """How alike two groups' answers are: 1 for the same answer, about 0 for strangers."""
        return 1 if group is other else self._statistics.kinship(group.answers, other.answers)

    def group_of(self, member_id: MemberId) -> Group | None:
        return self.groups.by_member.get(member_id)

    def group_ids(self) -> dict[MemberId, int]:
        with self.lock:
            return {member_id: group.id for member_id, group in self.groups.by_member.items()}

    def is_fresh(self, member_id: MemberId) -> bool:
        """See `Group.is_fresh`. Nothing speaks against an entry that is in no group."""
        with self.lock:
            group = self.group_of(member_id)
            return group is None or group.is_fresh(member_id, self._figures)

    def audit(self, route: Route, follow_up: bool = True) -> int | None:
        """Count a would-be hit. If it is to be audited, the hits that it speaks for."""
        with self.lock:
            gate = self.gates[route]
            if gate.policy.probation:
                return gate.audit(self.verifier.picks <= _SPARED_PICKS and not gate.judged)
            self._hits += 1
            return gate.audit(self._hits <= _SPARED_HITS, follow_up)

    def absorb(self, event: TrainingEvent, most_bytes: int) -> bool:
        """Apply an event. Whether hits that were allowed before are now in doubt."""
        with self.lock:
            if event.self_likeness is not None:
                self._statistics.observe(event.self_likeness)
            if event.ambiguous is not None:
                self._statistics.observe_placing(event.ambiguous)
            if event.repeated is not None:
                self._repeats.add(event.repeated)
            for verdict in event.verdicts:
                self.sightings.count(verdict.present, verdict.agreed)
            if example := event.example:
                self.calibration.add(example)
                if example.right is not None and (group := self.groups.get(example.group)):
                    group.examples += 1
                    group.failures += not example.right
            shaken = bool(event.audit and self._record(event.audit))
            if event.challenge and (group := self.groups.get(event.challenge.group)):
                group.challenge(event.scope, event.challenge.contested)
                shaken |= event.scope in group.scopes
            member_id = MemberId(event.scope, event.wording)
            if event.joining and event.joining.member.picked:
                self._join_picked(member_id, event.joining)
            elif event.joining:
                group = self._join(member_id, event.joining)
                if event.sighting:
                    self.sightings.add(group.id, event.sighting)
            else:
                self.groups.leave(member_id)
            while self.groups.size > most_bytes:
                self.groups.evict()
        return shaken

    def _record(self, audit: Audit) -> bool:
        gate = self.gates[audit.route]
        was_closed = gate.closed
        # What an open route held back was in doubt already, and is no sample of what it serves.
        if was_closed or audit.served is not None:
            gate.record(audit.right, self.tolerance(audit.route))
        closes = gate.closed and not was_closed
        if closes and gate.policy.probation:
            self.groups.drop_picked()
        return closes

    def _join_picked(self, member_id: MemberId, joining: Joining) -> None:
        """A pick founds no group, moves no member, and lifts no doubt."""
        if self.groups.get(joining.group) and member_id not in self.groups.by_member:
            self.groups.join(joining.group, member_id, joining.member)

    def _join(self, member_id: MemberId, joining: Joining) -> Group:
        groups, answer = self.groups, joining.member.answer
        self._answers += 1
        self._vectors += bool(joining.member.vector)
        if not joining.member.curated:
            self._figures.add(answer)
        # Another process may have placed the same answer meanwhile, or merged the group away.
        known = groups.get(joining.group) or groups.by_answer.get(answer.digest)
        group = groups.join(known.id if known else joining.group, member_id, joining.member)
        group.confirm(member_id.scope, answer)
        for other in map(groups.get, joining.merges):
            if other and other is not group:
                group, other = (other, group) if len(other) > len(group) else (group, other)
                groups.merge(group, other)
                self.sightings.merge(group.id, other.id)
        return group


class Pools:
    """All pools. Those idle the longest make room, and one may take up half of all."""

    def __init__(self, max_error: float, most_bytes: int = MOST_BYTES) -> None:
        self._max_error = max_error
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        # A pool is weighed when it is set, and one that is too heavy would be refused.
        self._pools: LRUCache[bytes, Pool] = LRUCache(most_bytes, lambda p: min(p.size, most_bytes))
        self._ledger = Ledger()

    def get(self, name: bytes) -> Pool | None:
        with self._lock:
            return self._pools.get(name)

    def open(self, name: bytes) -> Pool:
        """The pool, which is made if need be. For the learner's thread."""
        pool = self.get(name) or Pool(self._max_error)
        with self._lock:
            return self._pools.setdefault(name, pool)

    def estimate(self, marked_wrong: int) -> Estimate:
        with self._lock:
            return self._ledger.estimate(marked_wrong)

    def absorb(self, events: Iterable[TrainingEvent]) -> bool:
        """Apply events, this process's own or others'. Whether earlier hits are now in doubt."""
        shaken = False
        taught = set()
        for event in events:
            pool = self.open(event.pool)
            shaken |= pool.absorb(event, self._most_bytes // 2)
            taught.add(pool)
            with self._lock:
                if event.audit:
                    self._ledger.add(event.audit)
                if event.repeated is not None:
                    self._ledger.repeats.add(event.repeated)
                self._pools[event.pool] = pool
        for pool in taught:
            shaken |= pool.refit()
        return shaken


def _next_refit(count: int) -> float:
    return min(count * TUNING.refit_growth, count + _MOST_NEW_ANSWERS)
