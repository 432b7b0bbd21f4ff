"""The verifier tier: a miss that has close candidates is put to the user's verifier.

Only a cache that names a verifier comes here.
"""

import asyncio
import threading
from functools import partial
from typing import NamedTuple

from cachetools import FIFOCache

from askonce.engine.coherence import LogFollower
from askonce.engine.counters import Counters
from askonce.engine.learning import LearnerWorker
from askonce.engine.reading import Lookup
from askonce.engine.request import Request
from askonce.engine.search import LookupMiss
from askonce.engine.verifier_calls import Call, Caller, Consult
from askonce.errors import SettingError
from askonce.kinds import Kind, Tier
from askonce.match.decision import Query
from askonce.match.learner.picks import Picked
from askonce.match.matcher import Matcher, is_settled
from askonce.match.verifier import oversight
from askonce.match.verifier.model import Pick
from askonce.match.verifier.shortlist import Offer, Shortlist
from askonce.result import Result
from askonce.runtime.steps import BlocksThread, Steps, blocking
from askonce.settings import Settings
from askonce.stats import SHADOW, VERIFIER

_REMEMBERED_CALLS = 4096


class _CallName(NamedTuple):
    """Names the calls that identical requests share."""

    scope: bytes
    question: int  # the hash of its text
    second_look: bool

    @classmethod
    def of(cls, query: Query, second_look: bool = False) -> "_CallName":
        return cls(query.scope, hash(query.question.text), second_look)


class _Asked(NamedTuple):
    """A call that has ended or is in progress. It holds no text."""

    answers: list[int]  # the hash of each answer that was offered
    call: Call

    def stands_for(self, answers: list[int]) -> bool:
        """Whether asking again, about these answers, would be asking the same."""
        if not self.call.done():
            return True
        if (pick := self.call.result()) is None:
            return False
        if pick.place is not None:
            return self.answers[pick.place] in answers
        return set(answers) <= set(self.answers)


class _Consultation(NamedTuple):
    offer: Offer | None = None  # the one that was picked
    is_new: bool = False  # this request made the call
    answered: bool = False


class VerifierTier:
    """Turns some misses into hits. Whatever fails here leaves the miss as it was."""

    def __init__(
        self,
        settings: Settings,
        follower: LogFollower,
        lookup: Lookup,
        matcher: Matcher,
        learner: LearnerWorker,
        counters: Counters,
    ) -> None:
        if not callable(settings.verifier):
            raise SettingError(
                "verifier must be a ModelVerifier, or a function of a question and its candidates "
                f"that returns an index or None, not {type(settings.verifier).__name__}"
            )
        self._max_error = settings.max_error
        self._follower = follower
        self._lookup = lookup
        self._matcher = matcher
        self._learner = learner
        self._counters = counters
        self._caller = Caller(settings.verifier, settings.verifier_timeout, self._failed)
        self._lock = threading.Lock()
        self._calls: FIFOCache[_CallName, _Asked] = FIFOCache(_REMEMBERED_CALLS)

    def verify(self, miss: LookupMiss) -> Steps[Result | LookupMiss]:
        """The hit that the verifier finds, or the miss. An FAQ for any prompt is tried first."""
        request, is_withheld = miss.request, miss.decision and is_settled(miss.decision)
        if request.kind is not Kind.ANSWER or request.fresh or is_withheld or not miss.location:
            return miss
        try:
            for each in filter(None, (miss.in_faq, miss)):
                if each.query and each.candidates and self._caller.available:
                    shortlist = Shortlist(self._matcher, each.query, each.candidates)
                    if hit := (yield from self._verify(each, shortlist)):
                        return hit
                    miss.passed_curated |= each.passed_curated
        except Exception as error:
            self._counters.failed(error)
        return miss

    def _verify(self, miss: LookupMiss, shortlist: Shortlist) -> Steps[Result | None]:
        query, pool = shortlist.query, self._matcher.pool(shortlist.query)
        if self._matcher.corrections.has_question(query) or not oversight.is_due(pool):
            return None
        offers = yield from blocking(shortlist.offers)
        if not oversight.can_pay(query, pool, (offer.candidate for offer in offers)):
            return None
        first = yield from self._consult(miss.request, _CallName.of(query), offers)
        if first.is_new and first.answered:
            oversight.note_call(pool, first.offer is not None)
        if first.offer is None:
            return None
        second, name = _Consultation(), _CallName.of(query, second_look=True)
        if name in self._calls or oversight.wants_second_look(query, pool, first.offer.candidate):
            rivals = yield from blocking(shortlist.rivals, first.offer, offers)
            second = yield from self._consult(miss.request, name, rivals)
            if rivals and not second.answered:
                return None
            if second.is_new:
                self._learner.teach_pick(Picked(query, passed=second.offer is None), miss)
        return (yield from blocking(self._serve, miss, first.offer, second.offer is not None))

    def _consult(
        self, request: Request, name: _CallName, offers: list[Offer]
    ) -> Steps[_Consultation]:
        """Ask the verifier, unless it has been asked the same, or is being asked now."""
        if not offers:
            return _Consultation()
        answers = [hash(offer.choice.answer) for offer in offers]
        loop = None if (yield BlocksThread()) else asyncio.get_running_loop()
        with self._lock:
            asked = self._calls.get(name)
            is_new = asked is None or not asked.stands_for(answers)
            if asked is None or is_new:
                choices = [offer.choice for offer in offers]
                spent = partial(self._spent, request.shadow, request.tags)
                asked = _Asked(answers, self._caller.start(request.question, choices, spent, loop))
            self._calls[name] = asked
        pick = yield Consult(self._caller, asked.call)
        if pick is None or pick.place is None:
            return _Consultation(None, is_new, answered=pick is not None)
        picked = dict(zip(answers, offers, strict=True)).get(asked.answers[pick.place])
        return _Consultation(picked, is_new, answered=True)

    def _serve(self, miss: LookupMiss, offer: Offer, picked_again: bool) -> Result | None:
        """Serve a pick, unless it is held back, or its entry has changed during the call."""
        assert miss.query and miss.candidates
        query, candidate, request = miss.query, offer.candidate, miss.request
        learned = self._matcher.generation
        epoch = self._follower.current_view().position.epoch
        miss.candidates.least_start_sequence = self._matcher.corrections.least_start_sequence(
            query, epoch
        )
        live = miss.candidates.worded([candidate.question.wording])
        if (
            not live
            or live[0].comparable() != offer.choice.answer
            or self._matcher.corrections.has_question(query)
        ):
            return None
        pool, entry = self._matcher.pool(query), miss.candidates.seen[live[0].key]
        decision = oversight.decide(query, pool, live[0], picked_again, self._max_error)
        decision = self._matcher.check_host(query, decision)
        miss.decision, miss.closest = decision, entry
        if decision.cause is not None:
            miss.because(decision.cause, decision.why)
            return None
        if hit := self._lookup.serve(miss, entry, Tier.SEMANTIC, learned):
            self._counters.add((SHADOW if request.shadow else "") + VERIFIER + "hits")
            if request.store and request.teach and oversight.may_teach(query, pool, candidate):
                source = query.member_id(candidate)
                self._learner.teach_pick(Picked(query, source), miss)
        return hit

    def _spent(self, shadow: bool, tags: tuple[str, ...], pick: Pick, seconds: float) -> None:
        """Count a call. One for a shadow request is paid for all the same."""
        counts = {"calls": 1, "microseconds": round(seconds * 1e6)}
        if pick.input_tokens or pick.output_tokens:
            counts[f"input.{pick.model}"] = pick.input_tokens
            counts[f"output.{pick.model}"] = pick.output_tokens
        for prefix in (VERIFIER, SHADOW + VERIFIER) if shadow else (VERIFIER,):
            for name, count in counts.items():
                self._counters.add(prefix + name, count, tags)

    def _failed(self, why: str) -> None:
        self._counters.add("errors.verifier")
        self._counters.warn("verifier", f"Going on without the verifier: {why}.")
