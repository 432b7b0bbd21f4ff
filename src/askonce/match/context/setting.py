"""What an answer of the origin teaches, given what surrounded its question."""

from askonce.match.context import history
from askonce.match.context.items import Grounds
from askonce.match.context.sightings import Sighting, Verdict
from askonce.match.context.words import pack, words_of
from askonce.match.decision import Outcome
from askonce.match.gate import Route
from askonce.match.judge.sketch import Opening, Sketch
from askonce.match.learner.events import Audit, Joining
from askonce.match.learner.groups import Group, MemberId
from askonce.match.learner.pools import Claim, Pool

# The most words, besides the question's, of a bare verdict; and of one that opens with yes or no.
_VERDICT, _YES_OR_NO = 1, 6


class Setting:
    """The context of one answer, set against that of the answers before it."""

    def __init__(
        self, pool: Pool, outcome: Outcome, answer: Sketch, claim: Claim | None, joining: Joining
    ) -> None:
        self._pool, self._outcome, self._answer = pool, outcome, answer
        self._query = query = outcome.query
        self._claimed = claimed = claim.ranking.group if claim else None
        self._home = pool.groups.get(joining.group)
        self.has_come_up = history.has_come_up(query, pool, claimed)
        closest = outcome.decision and outcome.decision.candidate
        self._is_beside_faq = bool(closest and closest.curated)
        self._is_suspect = self.has_come_up or bool(query.doubt and query.doubt.is_likely)
        # A usual answer shows that the history did no harm. Any other may be its doing.
        self._is_usual = self._stands_alone(self._home)
        self.is_apart = outcome.is_apart or (self._is_suspect and not self._is_usual)

    @property
    def member_id(self) -> MemberId:
        """The name of an answer that is apart. No request has its scope, so it serves none."""
        return MemberId(self._query.scope + b"apart", self._query.question.wording)

    @property
    def may_join(self) -> bool:
        """Whether an answer that is apart joins a group.

        It founds one only where no group is near, or beside an FAQ, whose questions the origin
        never gets as a first turn.
        """
        return not self._is_suspect and bool(self._home or self._is_beside_faq or not self._claimed)

    @property
    def is_a_fair_sample(self) -> bool:
        """Whether it shows what a hit for its question would have been worth."""
        return not (self._is_suspect or self._items_may_explain_it())

    @property
    def may_challenge(self) -> bool:
        """Whether it may speak against a group. Only the answers of first turns are sure to."""
        is_sure = not self._outcome.grounds.history or self._is_usual
        return is_sure and not self._items_may_explain_it()

    def _items_may_explain_it(self) -> bool:
        """Whether the answer is a new one, and its items unlike those of the claiming group's."""
        if self._home or self._claimed is None:
            return False
        with self._pool.lock:
            had = [_own_items(each.grounds) for each in self._pool.sightings.of(self._claimed.id)]
        present = _own_items(self._outcome.grounds)
        return bool(had and (present.difference(*had) or set.intersection(*had) - present))

    def route_since_last_asked(self, member_id: MemberId) -> Route | None:
        """The route between this context and the one that this very question had last."""
        with self._pool.lock:
            group = self._pool.group_of(member_id)
            seen = self._pool.sightings.of(group.id) if group else ()
        last = next((each.grounds for each in seen if each.wording == member_id.wording), None)
        own = self._outcome.grounds
        if last is None or (last.items or {}).keys() == (own.items or {}).keys():
            return Route.CONTEXT if last and last.passages != own.passages else None
        return Route.CONTEXT if last.history == own.history else Route.HISTORY

    def sighting(self) -> Sighting | None:
        outcome, question = self._outcome, self._query.question
        if not isinstance(outcome.comparable, str) or outcome.grounds.items is None:
            return None
        # What a condition or a repeated topic adds to an answer must not pass for the origin's own.
        if self._is_suspect:
            return None
        said, asked = words_of(outcome.comparable), words_of(question.text)
        most = _YES_OR_NO if self._answer.opening in (Opening.YES, Opening.NO) else _VERDICT
        is_verdict = len(said - asked) <= most
        return Sighting(question.wording, pack(asked), pack(said), outcome.grounds, is_verdict)

    def tests_the_route(self, group: Group | None) -> bool:
        """Whether this group's answer could have been served, but for the route's gate."""
        if group is None or self.has_come_up or self._query.doubt:
            return False
        return not self._query.turns or self._is_beside_faq or self._stands_alone(group)

    def trial_verdict(self, right: bool) -> Audit | None:
        """What a later turn that missed says of hits across chats, until they have started.

        The usual answer of another question shows a wrong claim, and nothing about the history.
        """
        gate = self._pool.gates[Route.HISTORY]
        if gate.failed or not (gate.on_trial and self._query.turns):
            return None
        counts = (right or not self._is_usual) and self.tests_the_route(self._claimed)
        return Audit(Route.HISTORY, right, None) if counts else None

    def verdicts(self, contradicts: bool, member_id: MemberId) -> tuple[Verdict, ...]:
        """What the answer says of all that came before it, and of whether its wording stands alone.

        It `contradicts` the group that its question clearly belongs to.
        """
        query, outcome, found = self._query, self._outcome, []
        if self.has_come_up or outcome.curated:
            return ()
        present = {word for turn in query.turns for words in turn.sentences for word in words}
        present |= {~history.name_of(turn.question) for turn in query.turns}
        if present and self._claimed and not query.doubt:
            present |= {self._claimed.id, *history.topics_of(query.turns, self._pool)}
        # An FAQ's answers have no sightings of their own, and go by this record.
        present |= outcome.greetings
        present.update(outcome.grounds.passages if self._pool.groups.curated else ())
        # A follow-up has no usual answer to contradict.
        if present and (self._stands_alone(self._claimed) if contradicts else self._home):
            found.append(Verdict(tuple(present), not contradicts))
        last = self._pool.group_of(member_id)
        if last and query.turns and not (query.doubt or self._stands_alone(last)):
            found.append(Verdict((history.name_of(query.question),), self._home is last))
        return tuple(found)

    def _stands_alone(self, group: Group | None) -> bool:
        with self._pool.lock:
            seen = self._pool.sightings.of(group.id) if group else ()
        return history.stands_alone(seen, self._query.is_follow_up)


def _own_items(grounds: Grounds) -> set[int]:
    """Those that came with the question itself, and that no operator has spoken for."""
    items = (grounds.items or {}).keys() - grounds.ignored
    return set(grounds.passages) if grounds.history else items
