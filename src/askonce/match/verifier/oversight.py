"""When a verifier is worth a call, and which of its picks are served.

Two gates watch it in each pool. The origin audits its picks, as it does other hits. But the origin
may not know a curated answer, and a bare lookup never reaches it. Such picks get a *second look*:
the verifier is asked again, with the answer that it picked left out. One that picks again was sure
of two different answers, and so picks when it should not.
"""

from enum import Enum, auto

from askonce.kinds import Cause
from askonce.match.decision import Ask, Candidate, Decision
from askonce.match.learner.events import Route
from askonce.match.learner.groups import MemberId
from askonce.match.learner.labeller import Withheld
from askonce.match.learner.pools import Pool
from askonce.match.matcher import HOT

_SPARED_PICKS = 5  # a new pool's first, so that someone who tries a verifier sees it hit
_FRUITLESS_CALLS = 50  # in a row; chance, once in 200 times, for one that picks in a tenth of calls
_WIDEST_GAP, _NARROWEST_GAP = 20, 2  # requests for each call, where it can't pay for now


class Offering(Enum):
    """Which answers the verifier is to be shown."""

    NOTHING = auto()
    CURATED = auto()
    ANY = auto()


def offering(ask: Ask, pool: Pool | None) -> Offering:
    """Where the verifier picks nothing or is shut off, it is called just enough to see a change."""
    if pool is None:
        return Offering.ANY
    record, audits = pool.verifier, pool.gates[Route.VERIFIER]
    looks = pool.gates[Route.SECOND_LOOK]
    record.requests += 1
    if record.fruitless >= _FRUITLESS_CALLS and record.requests % _WIDEST_GAP:
        return Offering.NOTHING
    # The more right verdicts a closed gate has had lately, the sooner it gets the next.
    if looks.closed and record.requests % max(_WIDEST_GAP - looks.verdicts, _NARROWEST_GAP):
        return Offering.NOTHING
    is_probe = not record.requests % max(_WIDEST_GAP - audits.verdicts, _NARROWEST_GAP)
    return Offering.CURATED if audits.closed and not (is_probe and ask.auditable) else Offering.ANY


def note_call(pool: Pool | None, picked: bool) -> None:
    if pool:
        pool.verifier.fruitless = 0 if picked else pool.verifier.fruitless + 1
        pool.verifier.picks += picked


def wants_second_look(ask: Ask, pool: Pool | None, candidate: Candidate) -> bool:
    if pool is None:
        return False
    if pool.gates[Route.SECOND_LOOK].closed:
        return True
    return not _is_audited(ask, candidate) and _draw(pool, Route.SECOND_LOOK) is not None


def release(
    ask: Ask, pool: Pool | None, candidate: Candidate, picked_again: bool, max_error: float
) -> Decision:
    """The hit, unless it is held back."""
    hit = Decision(candidate, None, "The verifier picked it.", 1 - max_error, verified=True)
    if pool is None:
        return hit
    if picked_again or pool.gates[Route.SECOND_LOOK].closed:
        why = "The verifier also picks answers that can't be right."
        return Decision(candidate, Cause.UNCERTAIN, why)
    if candidate.curated:
        return hit
    withheld = Withheld(Route.VERIFIER)
    if pool.gates[Route.VERIFIER].closed or (
        candidate.other_passages and pool.gates[Route.PASSAGES].closed
    ):
        why = "Too many audits of such hits have failed here lately."
        return Decision(candidate, Cause.UNCERTAIN, why, 0.0, withheld)
    group = pool.group_of(MemberId(ask.scope, candidate.question.wording))
    if group and ask.scope in group.doubts:
        why = "The origin has lately given another answer to such questions."
        return Decision(candidate, Cause.UNCERTAIN, why, 0.0, withheld)
    if not ask.auditable:
        return hit
    served = ask.repeats if ask.repeats >= HOT else _draw(pool, Route.VERIFIER)
    if served is None:
        return hit
    why = "The verifier picked it, and it goes to the origin as an audit."
    return Decision(candidate, Cause.AUDIT, why, hit.confidence, withheld._replace(served=served))


def may_teach(ask: Ask, pool: Pool | None, candidate: Candidate) -> bool:
    """Whether the gate that watches such picks has come to trust them."""
    route = Route.VERIFIER if _is_audited(ask, candidate) else Route.SECOND_LOOK
    return pool is not None and pool.gates[route].proven and not pool.gates[Route.VERIFIER].closed


def _is_audited(ask: Ask, candidate: Candidate) -> bool:
    return ask.auditable and not candidate.curated


def _draw(pool: Pool, route: Route) -> int | None:
    """Count a pick. If it is to be checked, the hits that it speaks for."""
    with pool.lock:
        gate = pool.gates[route]
        spared = pool.verifier.picks <= _SPARED_PICKS and not gate.judged
        return gate.audit(spared, follow_up=True, every=not gate.proven)
