"""Judges the origin's answers and writes the lessons. It reads the pools and changes none."""

import zlib
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from askonce.match.decision import Ask, Outcome
from askonce.match.judge import Judge, Sketch, Verdict
from askonce.match.learner.calibration import pack_features
from askonce.match.learner.groups import MOST_ANSWERS, Group, Seat
from askonce.match.learner.lessons import Check, Joining, Lesson, Route, Trial
from askonce.match.learner.pools import Claim, Pool, Pools
from askonce.match.learner.profiles import Profile, Rows, deep_row, profile_of

_GROUPS_CONSIDERED = 16
_GROUPS_JUDGED = 3  # besides the one that ranked first; a user's judge may charge for each
_REMINDER_EVERY = 4
_RIGHT = {Verdict.AGREE: True, Verdict.DISAGREE: False, Verdict.UNSURE: None}


class Withheld(NamedTuple):
    """The notes on a miss whose candidate would have been served."""

    route: Route
    served: int | None = None  # for an audit, the hits that it speaks for


class _Known(NamedTuple):
    """A group as the judge needs it, which may have been founded within this batch."""

    id: int
    answers: tuple[Sketch, ...]
    size: int

    @classmethod
    def of(cls, group: Group) -> "_Known":
        return cls(group.id, group.answers, len(group))


class Study:
    """One batch of outcomes."""

    def __init__(self, pools: Pools, judge: Judge, space: int) -> None:
        self._pools = pools
        self._judge = judge
        self._space = space
        self._placed: dict[bytes, dict[int, _Known]] = {}  # by pool, the groups of this batch

    def outcome(self, outcome: Outcome) -> Lesson | None:
        ask = outcome.ask
        pool = self._pools.get(ask.pool) or Pool()
        seat = Seat(ask.scope, ask.question.wording)
        sketch = self._judge.sketch(ask.kind, outcome.gist)
        check = self._check(pool, outcome, sketch)
        if sketch is None or not ask.question.encoder.fits(ask.question.text):
            needed = check or pool.group_of(seat)
            return Lesson(self._space, ask.pool, *seat, check=check) if needed else None
        profile, deep = profile_of(ask.question), deep_row(ask.question)
        claim = pool.claim(profile, ask.scope)
        verdicts = self._verdicts(pool, ask, profile, claim, sketch)
        joining = self._joining(ask, profile, deep, sketch, verdicts)
        trial = None
        if claim and (right := _was_right(claim.ranking.group.id, verdicts)) is not None:
            trial = _trial(claim, deep, right, 1 + _hits_behind(ask, check))
            if outcome.decision is None and _would_serve(pool, claim, deep):
                check = Check(Route.EVIDENCE, right, None)
        return Lesson(self._space, ask.pool, *seat, joining, trial, check)

    def report(self, ask: Ask, served: Seat) -> Lesson | None:
        """The lesson in a hit that a user marked wrong."""
        pool = self._pools.get(ask.pool)
        claim = pool.claim(profile_of(ask.question), ask.scope) if pool else None
        if not (pool and claim) or claim.ranking.group is not pool.group_of(served):
            return None
        trial = _trial(claim, deep_row(ask.question), False, 0)
        return Lesson(self._space, ask.pool, ask.scope, b"", trial=trial)

    def _check(self, pool: Pool, outcome: Outcome, sketch: Sketch | None) -> Check | None:
        decision, ask = outcome.decision, outcome.ask
        if not (decision and decision.candidate and isinstance(decision.notes, Withheld)):
            return None
        candidate, right = decision.candidate, None
        if sketch and (cached := self._judge.sketch(ask.kind, candidate.gist())):
            group = pool.group_of(Seat(ask.scope, candidate.question.wording))
            others = [a for a in group.answers if a.digest != cached.digest] if group else []
            right = _RIGHT[self._compare(sketch, [cached, *others])]
        return Check(decision.notes.route, right, decision.notes.served)

    def _verdicts(
        self, pool: Pool, ask: Ask, profile: Profile, claim: Claim | None, sketch: Sketch
    ) -> list[tuple[_Known, Verdict]]:
        """On the group that ranked first, and on those nearby whose answers are most alike."""
        with pool.lock:
            near = [group for group, _ in pool.groups.near(profile.row, None, _GROUPS_CONSIDERED)]
            same = pool.groups.by_answer.get(sketch.digest)
        chosen = {g.id: _Known.of(g) for g in (claim and claim.ranking.group, same) if g}
        if same is None:
            others = {group.id: _Known.of(group) for group in near}
            others |= self._placed.get(ask.pool, {})
            alike = sorted(
                (known for known in others.values() if known.id not in chosen),
                key=lambda known: -max(self._judge.closeness(sketch, a) for a in known.answers[:2]),
            )
            chosen |= {known.id: known for known in alike[:_GROUPS_JUDGED]}
        return [(known, self._compare(sketch, known.answers)) for known in chosen.values()]

    def _joining(
        self,
        ask: Ask,
        profile: Profile,
        deep: Rows,
        sketch: Sketch,
        verdicts: list[tuple[_Known, Verdict]],
    ) -> Joining:
        agreeing = [known for known, verdict in verdicts if verdict is Verdict.AGREE]
        agreeing.sort(key=lambda known: -known.size)
        # Named after its first answer, a group founded by two processes at once is still one.
        name = int.from_bytes(blake2b(sketch.digest, digest_size=7).digest())
        home = agreeing[0] if agreeing else _Known(name, (sketch,), 0)
        self._placed.setdefault(ask.pool, {})[home.id] = home
        kinship = {other.id: self._kinship(other, home) for other in agreeing[1:]}
        return Joining(
            home.id,
            zlib.compress(profile.row.tobytes(), 1),
            deep.tobytes(),
            tuple(profile.words),
            self._yardstick(ask, home, sketch),
            tuple(other for other, verdict in kinship.items() if verdict is Verdict.AGREE),
            tuple(other for other, verdict in kinship.items() if verdict is Verdict.UNSURE),
        )

    def _yardstick(self, ask: Ask, home: _Known, sketch: Sketch) -> bytes:
        """An answer for the group to keep. A new one must agree with its very first."""
        first = home.answers[0]
        is_new = all(sketch.digest != answer.digest for answer in home.answers)
        has_room = len(home.answers) < MOST_ANSWERS
        if is_new and has_room and self._compare(sketch, [first]) is Verdict.AGREE:
            return sketch.pack()
        # The first is sent again now and then, for readers whose journal begins later.
        again = ask.question.wording[0] % _REMINDER_EVERY == 0
        return first.pack() if again or home.size < _REMINDER_EVERY else b""

    def _kinship(self, other: _Known, home: _Known) -> Verdict:
        """One answer that agrees with both is not enough: their own answers must agree too."""
        verdicts = [self._compare(answer, home.answers) for answer in other.answers[:3]]
        if Verdict.DISAGREE in verdicts:
            return Verdict.DISAGREE
        agreed = 2 * verdicts.count(Verdict.AGREE) >= len(verdicts)
        return Verdict.AGREE if agreed else Verdict.UNSURE

    def _compare(self, sketch: Sketch, known: Sequence[Sketch]) -> Verdict:
        if any(sketch.digest == answer.digest for answer in known):
            return Verdict.AGREE
        return self._judge.compare(sketch, known)


def _was_right(group_id: int, verdicts: list[tuple[_Known, Verdict]]) -> bool | None:
    return next(_RIGHT[verdict] for known, verdict in verdicts if known.id == group_id)


def _hits_behind(ask: Ask, check: Check | None) -> int:
    """How many of the model's hits an audit was drawn from. Repeats of one text are no sample."""
    sampled = check and check.route is Route.EVIDENCE and not ask.repeats
    return (check.served or 0) if check and sampled else 0


def _trial(claim: Claim, deep: Rows, right: bool, stands_for: int) -> Trial:
    ranking = claim.ranking
    servable = claim.present and not claim.doubted
    features = pack_features(ranking.features + ranking.deep_features(deep)) if servable else b""
    covered = claim.gap is None
    return Trial(ranking.group.id, right, features, stands_for, ranking.clear, covered, claim.unmet)


def _would_serve(pool: Pool, claim: Claim, deep: Rows) -> bool:
    model, ranking = pool.calibration.model, claim.ranking
    if model is None or claim.gap or claim.doubted or not claim.present:
        return False
    return model.deep_risk(ranking, deep) <= model.cut_off
