"""What a verifier's picks teach.

A picked question joins the picked answer's group, though it has no entry and no answer of its own.
It is also an example for the risk model, unless the answer is curated: nothing would count the
questions that an FAQ does not answer, so the model would see only its successes.
"""

from typing import NamedTuple

from askonce.match.decision import Query
from askonce.match.gate import Route
from askonce.match.judge import Sketch
from askonce.match.learner.events import Audit, Joining, Member, TrainingEvent
from askonce.match.learner.groups import MemberId
from askonce.match.learner.labeller import example_of
from askonce.match.learner.pools import Pool
from askonce.match.learner.profiles import profile_of

_NO_ANSWER = Sketch(b"")


class Picked(NamedTuple):
    """A pick to learn from, or else the verdict of a second look."""

    query: Query
    source: MemberId | None = None  # the picked entry, whose group the question joins
    passed: bool | None = None


def event_of(picked: Picked, pool: Pool, space: int, writer: int) -> TrainingEvent | None:
    """The event that a pick makes, if it teaches anything."""
    query, member_id = picked.query, MemberId(picked.query.scope, picked.query.question.wording)
    if picked.source is None:
        audit = Audit(Route.SECOND_LOOK, picked.passed, 0)
        return TrainingEvent(space, writer, query.pool, query.scope, b"", audit=audit)
    pool.sampler.count_predicted(1)
    group = pool.group_of(picked.source)
    if group is None or pool.group_of(member_id):
        return None
    profile, example = profile_of(query.question), None
    claim = None if group.curated else pool.claim(profile, query.scope)
    if claim and claim.present and not (claim.doubted or claim.ranking.group.curated):
        example = example_of(claim, claim.ranking.group is group, 1, picked=True)
    words, frame = tuple(profile.words), tuple(profile.frame)
    joining = Joining(
        group.id, Member(profile.row.tobytes(), words, frame, _NO_ANSWER, picked=True)
    )
    return TrainingEvent(space, writer, query.pool, *member_id, joining, example)


def retraction(query: Query, pool: Pool, space: int, writer: int) -> TrainingEvent | None:
    """For a picked question whose hit a user marks wrong: it leaves, and the verifier is blamed."""
    member_id = MemberId(query.scope, query.question.wording)
    group = pool.group_of(member_id)
    if group is None or not group.member(member_id).picked:
        return None
    return TrainingEvent(
        space, writer, query.pool, *member_id, audit=Audit(Route.SECOND_LOOK, False, 0)
    )
