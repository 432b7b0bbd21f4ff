"""Shows which questions the learner has found to share an answer."""

from askonce.match.decision import Query
from askonce.match.learner.groups import MemberId
from askonce.match.matcher import Matcher


def group_ids(matcher: Matcher, query: Query, *, alone: bool = False) -> dict[MemberId, int]:
    """The group of each scope and wording in the query's pool, or of the query `alone`."""
    if (pool := matcher.pool(query)) is None:
        return {}
    with pool.lock:
        groups = pool.groups.by_member
        members = [MemberId(query.scope, query.question.wording)] if alone else groups
        return {member: groups[member].id for member in members if member in groups}
