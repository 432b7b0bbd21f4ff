"""Judges each answer of the origin, and writes down what it teaches. It changes no group itself."""

from itertools import islice

from askonce.match.context.setting import Setting
from askonce.match.decision import Outcome
from askonce.match.gate import Route
from askonce.match.judge import Answers, Finding, Judge, Sketch, Verdict
from askonce.match.judge.conflicts import are_apart
from askonce.match.learner.events import Audit, Challenge, Example, Joining, Member, TrainingEvent
from askonce.match.learner.groups import ESTABLISHED, Group, MemberId, group_name
from askonce.match.learner.pools import Pool
from askonce.match.learner.profiles import profile_of, vector_of
from askonce.match.tuning import TUNING

_GROUPS_CONSIDERED = 12  # by their questions; an answer's own group is nearly always among them
_LEAST_NEARNESS = 0.25  # of a group's centre to the question; this only saves time
_GROUPS_JUDGED = 3  # besides the one that ranked first; a user's judge may charge for each
_CLOSE = 0.8  # cosine in the index; about one unrelated question in twelve has such a neighbour
_MAJORITY = 0.5
_RIGHT = {Verdict.AGREE: True, Verdict.DISAGREE: False, Verdict.UNSURE: None}


def event_of(judge: Judge, pool: Pool, outcome: Outcome) -> TrainingEvent | None:
    """What an answer teaches, if anything."""
    query, member_id = outcome.query, outcome.query.member_id()
    if not (stands_for := pool.sampler.draw(_must_be_judged(pool, outcome))):
        return None
    if outcome.before_judging:
        outcome.before_judging()
    answer = judge.sketch(outcome.comparable, query.question.text)
    if answer is None or not query.question.encoder.fits(query.question.text):
        return _unjudged(pool, outcome)
    case = _Case(judge, pool, outcome, answer)
    pool.sampler.count_predicted(stands_for * case.was_predicted())
    joining = case.joining()
    setting = Setting(pool, outcome, answer, case.claim, joining)
    if setting.is_apart:
        # It may confirm what the pool knows, but it speaks against nothing.
        member_id = setting.member_id
        event = TrainingEvent(query.pool, query.scope)
        if setting.may_join:
            event = TrainingEvent(query.pool, *member_id, joining)
    else:
        event = TrainingEvent(query.pool, *member_id, joining)
        event.self_likeness, event.ambiguous = case.self_likeness(), case.ambiguous()
        event.example = case.example() if setting.is_a_fair_sample else None
        event.challenge = case.challenge(joining) if setting.may_challenge else None
    event.repeated, event.audit = case.repeated(member_id), case.audit()
    if (route := setting.route_since_last_asked(member_id)) is not None:
        # That tests the route between the two contexts, and not the origin against itself.
        right, event.repeated = event.repeated, None
        is_free = right is not None and not event.audit
        if is_free and setting.tests_the_route(pool.group_of(member_id)):
            event.audit = Audit(route, right, None)
    if not event.audit and (right := case.bears_out_the_claim()) is not None:
        event.audit = setting.trial_verdict(right)
    event.sighting = setting.sighting() if event.joining else None
    event.verdicts = setting.verdicts(case.bears_out_the_claim() is False, member_id)
    return event


def _unjudged(pool: Pool, outcome: Outcome) -> TrainingEvent | None:
    """An answer that can't be judged takes its question out of its group, and ends its audit."""
    query, withheld = outcome.query, outcome.withheld
    member_id = MemberId(query.scope, b"") if outcome.is_apart else query.member_id()
    audit = withheld and Audit(withheld.route, None, withheld.served)
    is_news = audit or pool.group_of(member_id)
    return TrainingEvent(query.pool, *member_id, audit=audit) if is_news else None


class _Case:
    """One new answer, set against the groups whose questions are near its own."""

    def __init__(self, judge: Judge, pool: Pool, outcome: Outcome, answer: Sketch) -> None:
        self._judge, self._pool, self._outcome, self._answer = judge, pool, outcome, answer
        self._query = query = outcome.query
        self._statistics = pool.statistics()
        self._profile = profile_of(query.question)
        self.claim = claim = pool.claim(self._profile, query.scope)
        self._vector = vector_of(query.question, query.hurried) if pool.learns else b""
        if claim:
            claim.ranking.refine(self._vector)
        near = pool.groups.near(self._profile.row, None, _GROUPS_CONSIDERED)
        groups = [claim.ranking.group if claim else None, pool.groups.by_answer.get(answer.digest)]
        groups += [group for group, nearness in near.items() if nearness >= _LEAST_NEARNESS]
        self._groups = [group for group in dict.fromkeys(groups) if group]
        answers = [group.answers for group in self._groups]
        self._comparison = judge.weigh(answer, answers, self._statistics)
        # The claim's group comes first. An origin that does not know an FAQ can't speak against it.
        self._finding = self._comparison.against_rivals(0) if claim else Finding(Verdict.UNSURE)
        self._heard = claim is not None and (
            outcome.curated
            or not claim.ranking.group.curated
            or self._finding.verdict is Verdict.AGREE
        )

    def was_predicted(self) -> bool:
        """Whether most of the vote went to a group that had this answer. Less may be chance."""
        is_firm = self.claim is not None and self.claim.ranking.score >= _MAJORITY
        return is_firm and self._finding.verdict is Verdict.AGREE

    def bears_out_the_claim(self) -> bool | None:
        """Whether it is the answer of the group that the question clearly belongs to, if any."""
        is_clear = self.claim is not None and self.claim.ranking.clear and not self.claim.gap
        return _RIGHT[self._finding.verdict] if is_clear and self._heard else None

    def joining(self) -> Joining:
        """The group that the answer suits best, or a new one, and any that prove to be the same."""
        comparison, groups = self._comparison, self._groups
        fits, votes = comparison.fits, self.claim.ranking.votes if self.claim else {}
        best = sorted(range(len(fits)), key=fits.__getitem__, reverse=True)[:_GROUPS_JUDGED]
        same = self._pool.groups.by_answer.get(self._answer.digest)
        homes = (at for at in best if self._belongs(at, votes.get(groups[at], 0.0)))
        home = groups.index(same) if same else next(homes, None)
        member = Member(*self._profile.kept, self._answer, self._outcome.curated, self._vector)
        if home is None:
            return Joining(group_name(self._answer.digest), member)
        # A known answer costs a user's judge no call.
        others = [at for at in best if at != home and (comparison.by_words or not same)]
        merges = (groups[at].id for at in others if self._may_merge(home, at))
        return Joining(groups[home].id, member, tuple(islice(merges, 1)))

    def example(self) -> Example | None:
        """Whether the claim was right, if its group could have served the scope."""
        claim, withheld = self.claim, self._outcome.withheld
        if not (claim and self._heard and claim.is_open):
            return None
        if self._outcome.curated and self._pool.group_of(self._query.member_id()):
            return None  # an FAQ is loaded again, and each wording would find itself
        # Repeats of one text are no sample of the model's hits.
        sampled = withheld and withheld.by_evidence and not self._query.repeats
        hits = (withheld.served or 0) if withheld and sampled else 0
        return claim.example(_RIGHT[self._finding.verdict], 1 + hits)

    def challenge(self, joining: Joining) -> Challenge | None:
        """A doubt about the claim's group. One miss lifts it, so a new answer is reason enough."""
        claim, finding = self.claim, self._finding
        if not (claim and self._heard and finding.verdict is Verdict.DISAGREE):
            return None
        ranking, home = claim.ranking, self._pool.groups.get(joining.group)
        # A `put` with a new answer mostly brings a new topic.
        is_new = (home is None or len(home) < ESTABLISHED) and not self._outcome.is_put
        suspect = (ranking.clear and claim.gap is None) or is_new or finding.contested
        if suspect and len(ranking.group) >= ESTABLISHED:
            return Challenge(ranking.group.id, finding.contested)
        return None

    def audit(self) -> Audit | None:
        """The verdict on the answer that would have been served, if one was held back."""
        outcome, query = self._outcome, self._query
        if (withheld := outcome.withheld) and (candidate := outcome.closest):
            cached = self._judge.sketch(candidate.comparable(), candidate.question.text)
            group = self._pool.group_of(query.member_id(candidate))
            return Audit(withheld.route, self._serves(cached, group), withheld.served)
        # A `put` shows for free whether a closed route would have been right.
        if outcome.is_put and not query.doubt and self._heard and self._would_serve():
            route = Route.HISTORY if query.turns else Route.EVIDENCE
            return Audit(route, _RIGHT[self._finding.verdict], None)
        return None

    def self_likeness(self) -> float | None:
        """The cosine to the answer of a question that is (nearly) this one, if there is such."""
        claim, answer = self.claim, self._answer
        if not (claim and answer.core and claim.ranking.nearest >= TUNING.nearly_the_same):
            return None
        earlier = claim.ranking.nearest_answer
        # Answers to look-alikes, and answers that changed, say nothing of wording.
        if not earlier.core or (earlier.core != answer.core and are_apart(answer, earlier)):
            return None
        one, other = self._statistics.rows([answer, earlier])
        return float(one.dot(other))

    def ambiguous(self) -> bool | None:
        """Whether the judge can hardly tell which established group the answer belongs to."""
        places = [at for at, group in enumerate(self._groups) if len(group) >= ESTABLISHED]
        return self._comparison.is_ambiguous(places)

    def repeated(self, member_id: MemberId) -> bool | None:
        """Whether the origin stands by its last answer to this very question, if it gave one."""
        group, outcome = self._pool.group_of(member_id), self._outcome
        # A `put` may be a correction. And a normalized hit that was held back can't excuse itself.
        if group is None or group.curated or outcome.is_put or outcome.withheld:
            return None
        member = group.member(member_id)
        return None if member.picked else self._serves(member.answer, group)

    def _serves(self, cached: Sketch | None, group: Group | None) -> bool | None:
        """Whether a cached answer would have done. Its group speaks where the pair is too weak."""
        if cached is None:
            return None
        alone = self._judge.weigh(self._answer, [Answers((cached,))], self._statistics).finding(0)
        is_weak = alone.by_likeness or alone.verdict is Verdict.UNSURE or alone.contested
        if alone.verdict is Verdict.AGREE or not (is_weak and group and group in self._groups):
            return _RIGHT[alone.verdict]
        among = self._comparison.against_rivals(self._groups.index(group)).verdict
        return _RIGHT[alone.verdict if among is Verdict.UNSURE and alone.contested else among]

    def _would_serve(self) -> bool:
        claim = self.claim
        return bool(claim and claim.is_open and not claim.gap and claim.risk <= claim.cut_off)

    def _belongs(self, place: int, vote: float) -> bool:
        finding, fit = self._comparison.finding(place), self._comparison.fits[place]
        vote = min(max(vote, 0.0), TUNING.enough_vote)
        is_borderline = finding.by_likeness and fit.typicality + vote < TUNING.belongs
        return finding.verdict is Verdict.AGREE and not is_borderline

    def _may_merge(self, place: int, other_place: int) -> bool:
        pair = self._groups[place], self._groups[other_place]
        is_settled = not any(group.curated or group.doubts for group in pair)
        return is_settled and self._comparison.are_one(place, other_place)


def _must_be_judged(pool: Pool, outcome: Outcome) -> bool:
    """Whether hits or audits may depend on this answer, or it is likely to teach something."""
    return bool(
        pool.calibration.serves
        or outcome.is_put
        or outcome.curated
        or outcome.withheld
        or pool.group_of(outcome.query.member_id())
        or (outcome.closest and outcome.closest.similarity >= _CLOSE)
    )
