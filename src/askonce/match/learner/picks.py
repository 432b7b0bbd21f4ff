"""What is learned with no answer of the origin: from an FAQ, a verifier's picks and users."""

from typing import NamedTuple

from askonce.match.decision import MemberId, Query
from askonce.match.gate import Route
from askonce.match.judge import Sketch
from askonce.match.learner.events import Audit, Joining, Member, TrainingEvent
from askonce.match.learner.pools import Pool
from askonce.match.learner.profiles import profile_of


class Picked(NamedTuple):
    """A pick to learn from, or else the verdict of a second look."""

    query: Query
    source: MemberId | None = None  # the picked entry, whose group the question joins
    passed: bool | None = None


def of_review(pool: Pool, query: Query) -> TrainingEvent | None:
    """What an FAQ's wording teaches once the rest is loaded, by leave-one-out.

    During the load it met groups that were half as large as those that users will meet.
    """
    claim = pool.claim_without(query.member_id(), profile_of(query.question))
    if claim is None or not claim.present:
        return None
    group = pool.groups.by_member[query.member_id()]
    claim.ranking.refine(group.member(query.member_id()).vector)
    return TrainingEvent(query.pool, example=claim.example(claim.ranking.group is group))


def of_pick(pool: Pool, picked: Picked) -> TrainingEvent | None:
    """A picked question joins the answer's group, with no entry and no answer of its own."""
    query = picked.query
    if picked.source is None:
        return TrainingEvent(query.pool, audit=Audit(Route.SECOND_LOOK, picked.passed, 0))
    pool.sampler.count_predicted(1)
    group, profile = pool.group_of(picked.source), profile_of(query.question)
    if group is None or pool.group_of(query.member_id()):
        return None
    joining = Joining(group.id, Member(*profile.kept, Sketch(b""), picked=True))
    return TrainingEvent(query.pool, *query.member_id(), joining)


def of_retraction(pool: Pool, query: Query) -> TrainingEvent | None:
    """For a picked question whose hit a user marks wrong: it leaves, and the verifier is blamed."""
    group = pool.group_of(query.member_id())
    if group is None or not group.member(query.member_id()).picked:
        return None
    return TrainingEvent(query.pool, *query.member_id(), audit=Audit(Route.SECOND_LOOK, False, 0))
