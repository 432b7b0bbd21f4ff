"""The last step of every inexact hit: it is served, or held back to be judged."""

from collections.abc import Sequence

from askonce.kinds import Cause
from askonce.match.context.crossing import crossing_route
from askonce.match.decision import Candidate, Decision, Query, Withheld
from askonce.match.gate import Route
from askonce.match.learner.pools import Pool

IN_DOUBT = "The origin has lately given another answer to such questions."
_ON_TRIAL = {
    Route.HISTORY: "Hits across chats start once enough of them would have been right.",
    Route.PROMPT: "This prompt has yet to get an answer like the FAQ's from the origin.",
}
_HOT = 15  # repeats of one inexact hit


def release(
    query: Query, pool: Pool | None, hit: Decision, grounds: Route, *, adapts: bool = True
) -> Decision:
    """The hit, unless a gate holds it back. With no pool, nobody is there to judge.

    Unless the cache `adapts`, audits only measure.
    """
    candidate, by_evidence = hit.candidate, grounds is Route.EVIDENCE
    if pool is None or candidate is None:
        return hit
    routes = [grounds]
    if crossing := crossing_route(query, candidate):
        routes.insert(hit.verified, crossing)
    route = routes[0]
    # The origin may not know an operator's answer, and so can't speak against it.
    if candidate.curated:
        routes = [each for each in routes if each is Route.HISTORY]
    # Other histories always need evidence, even where audits only measure.
    if (closed := closed_route(pool, routes)) is not None and (adapts or closed is Route.HISTORY):
        if pool.gates[closed].on_trial:
            return on_trial(candidate, closed)
        why = "Too many audits of such hits have failed here lately."
        return Decision(candidate, Cause.UNCERTAIN, why, 0.0, Withheld(closed))
    if crossing is Route.HISTORY:
        hit.why += " Other chats have shown that such earlier turns don't change the answer."
    if candidate.curated and not by_evidence:
        return hit
    # A bare lookup brings no answer to lift a doubt, so it loses only what the group earned.
    heeds_doubts = adapts and (query.auditable or by_evidence or hit.verified)
    if heeds_doubts and not pool.is_fresh(query.member_id(candidate)):
        return Decision(candidate, Cause.UNCERTAIN, IN_DOUBT, 0.0, Withheld(route))
    if not query.auditable or candidate.curated:
        return hit
    # One call settles a text that keeps coming back: it then has an entry of its own.
    served = query.repeats if query.repeats >= _HOT else pool.audit(route, adapts)
    if served is None:
        return hit
    why = "It would have hit, and goes to the origin as an audit."
    withheld = Withheld(route, served, by_evidence)
    return Decision(candidate, Cause.AUDIT, why, hit.confidence, withheld)


def on_trial(candidate: Candidate, route: Route) -> Decision:
    """The miss of a route that has yet to prove itself."""
    return Decision(candidate, Cause.UNCERTAIN, _ON_TRIAL[route], 0.0, Withheld(route))


def closed_route(pool: Pool, routes: Sequence[Route]) -> Route | None:
    """The first of these routes that may not serve."""
    for route in routes:
        gate = pool.gates[route]
        barrier = gate.policy.barred_by
        if gate.closed or (barrier is not None and pool.gates[barrier].closed):
            return route
    return None
