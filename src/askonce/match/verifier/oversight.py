"""When a verifier is worth a call, and which of its picks are served.

Three gates watch it in each pool. The origin audits its picks, as it does other hits.

Picks of an answer that the origin has given only once or twice have their own gate. Where answers
are worded anew each time, the judge fails many right ones of these, and they must not shut the
verifier off for the rest.

The origin may not know a curated answer, and a bare lookup never reaches it. Such picks get a
*second look*: the verifier is asked again, with the answer that it picked left out. One that picks
again was sure of two different answers, and so picks when it should not.
"""

from collections.abc import Iterable

from askonce.kinds import Cause
from askonce.match.decision import Candidate, Decision, Query
from askonce.match.gate import Route
from askonce.match.learner.groups import ESTABLISHED
from askonce.match.learner.pools import Pool
from askonce.match.release import closed_route, release

_FRUITLESS_CALLS = 50  # in a row; chance, once in 200 times, for one that picks in a tenth of calls
_WIDEST_GAP, _NARROWEST_GAP = 20, 2  # requests for each call, where it can't pay for now


def is_due(pool: Pool | None) -> bool:
    """Count a request. A verifier that picks nothing, or anything, gets only a few of them."""
    if pool is None:
        return True
    pool.verifier.requests += 1
    if pool.verifier.fruitless >= _FRUITLESS_CALLS and pool.verifier.requests % _WIDEST_GAP:
        return False
    return not pool.gates[Route.SECOND_LOOK].closed or _is_probe(pool, Route.SECOND_LOOK)


def can_pay(query: Query, pool: Pool | None, candidates: Iterable[Candidate]) -> bool:
    """Whether a pick of one of these could be served, or is wanted to reopen a gate."""
    if pool is None:
        return True
    closed = {_closed_route(query, pool, candidate) for candidate in candidates}
    return any(route is None or (query.auditable and _is_probe(pool, route)) for route in closed)


def note_call(pool: Pool | None, picked: bool) -> None:
    if pool:
        pool.verifier.fruitless = 0 if picked else pool.verifier.fruitless + 1
        pool.verifier.picks += picked


def wants_second_look(query: Query, pool: Pool | None, candidate: Candidate) -> bool:
    if pool is None:
        return False
    if pool.gates[Route.SECOND_LOOK].closed:
        return True
    return not _is_audited(query, candidate) and pool.audit(Route.SECOND_LOOK) is not None


def decide(
    query: Query, pool: Pool | None, candidate: Candidate, picked_again: bool, max_error: float
) -> Decision:
    """The hit, unless it is held back."""
    hit = Decision(candidate, None, "The verifier picked it.", 1 - max_error, verified=True)
    if pool is None:
        return hit
    if picked_again or pool.gates[Route.SECOND_LOOK].closed:
        why = "The verifier also picks answers that can't be right."
        return Decision(candidate, Cause.UNCERTAIN, why)
    return release(query, pool, hit, _route(query, pool, candidate))


def may_teach(query: Query, pool: Pool | None, candidate: Candidate) -> bool:
    """Whether the gate that watches such picks has come to trust them."""
    if pool is None or pool.gates[Route.VERIFIER].closed:
        return False
    audited = _is_audited(query, candidate)
    return pool.gates[_route(query, pool, candidate) if audited else Route.SECOND_LOOK].proven


def _route(query: Query, pool: Pool, candidate: Candidate) -> Route:
    group = pool.group_of(query.member_id(candidate))
    is_common = group is not None and len(group.answers.sketches) >= ESTABLISHED
    return Route.VERIFIER if is_common else Route.RARE_PICK


def _closed_route(query: Query, pool: Pool, candidate: Candidate) -> Route | None:
    """The route whose audits bar this pick. Errors on common answers bar rare ones too."""
    routes = () if candidate.curated else (Route.VERIFIER, _route(query, pool, candidate))
    return closed_route(pool, routes)


def _is_probe(pool: Pool, route: Route) -> bool:
    """The more right verdicts a closed gate has had lately, the sooner it gets the next."""
    gap = max(_WIDEST_GAP - pool.gates[route].verdicts, _NARROWEST_GAP)
    return not pool.verifier.requests % gap


def _is_audited(query: Query, candidate: Candidate) -> bool:
    return query.auditable and not candidate.curated
