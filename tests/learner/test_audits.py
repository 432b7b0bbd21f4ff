import random

import pytest

from askonce import Cache
from askonce.match.gate import Route
from askonce.match.learner.audits import Ledger
from askonce.match.learner.events import Audit
from benchmarks.tuning import served_share
from tests.learner.traffic import LATER, answer, ask, by_evidence

QUESTIONS = [f"What does error code {number} mean?" for number in range(100, 220)]


def retype(cache, question, first, second):
    ask(cache, question, first)
    return ask(cache, question.lower(), second)


@pytest.fixture
def cache():
    with Cache("memory://") as cache:
        cache.flush()
        yield cache


def test_audits_spare_ten_hits_then_come_by_count_and_feed_the_estimate(cache):
    assert cache.stats().wrong.share is None
    results = [
        retype(cache, q, answer({"taught": [q]}), answer({"taught": [q]})) for q in QUESTIONS
    ]
    audited = [number for number, result in enumerate(results) if result.cause == "audit"]
    assert audited[:3] == [10, 19, 28]
    assert sum(result.hit for result in results) == len(results) - len(audited)
    wrong = cache.stats().wrong
    assert (wrong.audits, wrong.wrong) == (len(audited), 0)
    assert wrong.share is wrong.low is wrong.high is None  # too few verdicts to speak of a share


def test_a_bare_get_is_never_audited_and_stays_unmeasured(cache):
    for question in QUESTIONS[:40]:
        cache.put(question, "On its way.")
        cache.flush()
        assert cache.get(question.lower()).hit
    assert cache.stats().wrong.share is None


def test_hits_stop_when_rewordings_have_other_answers_and_return_when_they_agree():
    with Cache("memory://", max_error=0.1) as cache:
        cache.flush()
        apart = [retype(cache, q, "The parcel left Oslo.", "See the desk.") for q in QUESTIONS[:40]]
        assert sum(result.hit for result in apart) == 10
        assert apart[-1].cause == "uncertain"
        assert not cache.get(QUESTIONS[0].lower()).hit
        alike = [retype(cache, q, "All is well.", "All is well.") for q in QUESTIONS[40:100]]
        assert not any(result.hit for result in alike[:40])
        assert sum(result.hit for result in alike[-10:]) >= 8


def test_unsure_audits_close_nothing_and_are_not_thinned():
    with Cache("memory://", judge=lambda one, other: None) as cache:
        cache.flush()
        results = [retype(cache, q, "It left Oslo.", "It is on its way.") for q in QUESTIONS]
        wrong = cache.stats().wrong
    assert [n for n, result in enumerate(results) if not result.hit] == list(range(10, 120, 9))
    assert (wrong.unsure, wrong.wrong, wrong.share) == (wrong.audits, 0, None)


def test_an_origin_that_contradicts_itself_is_reported_and_closes_no_normalized_hits(clock):
    rng = random.Random(0)

    def reply():
        return f"It takes {rng.choice([3, 3, 4])} days."

    with Cache("memory://", clock=clock, ttl=100) as cache:
        cache.flush()
        for _ in range(5):
            clock.advance(101)
            for question in QUESTIONS[:60]:
                ask(cache, question, reply())
        results = [retype(cache, q, reply(), reply()) for q in QUESTIONS]
        wrong = cache.stats().wrong
    assert wrong.repeats >= 100
    assert 0.3 < wrong.own_share < 0.6
    assert wrong.wrong >= 3
    assert sum(result.cause == "uncertain" for result in results[-40:]) < 20


def test_a_hot_inexact_hit_is_audited_once_and_is_then_exact(cache):
    ask(cache, "How do I reset my password?", "Use the link.")
    tiers = [ask(cache, "how do i reset my password", "Use the link.").tier for _ in range(40)]
    assert tiers.count(None) == 1
    assert tiers[:10] == ["normalized"] * 10
    assert tiers[-10:] == ["exact"] * 10


def test_outdated_answers_stop_soon_after_an_unannounced_change(warm):
    assert sum(warm.get(q, pool="desk").hit for q, _ in LATER[200:300]) > 20
    results = [(ask(warm, q, answer(t, "new"), pool="desk"), t) for q, t in LATER[:200]]
    outdated = [n for n, (result, t) in enumerate(results) if result.value != answer(t, "new")]
    assert len(outdated) <= 45
    assert max(outdated, default=0) < 120


def test_one_changed_answer_does_not_stop_the_other_hits(warm):
    changed = LATER[0][1]
    for question in changed["taught"][:4]:
        warm.put(question + " Thanks, my colleague.", answer(changed, "new"), pool="desk")
        warm.flush()
    results = [(warm.get(q, pool="desk"), t) for q, t in LATER[:200]]
    assert all(result.value != answer(changed) for result, _ in results)
    assert sum(by_evidence(result) for result, _ in results) > 20


@pytest.mark.parametrize(("rate", "least", "most"), [(0.003, 0.9, 1), (0.03, 0, 0.05)])
def test_a_route_serves_its_requests_only_if_it_is_within_the_budget(rate, least, most):
    assert least <= served_share(rate, requests=100_000, seed=0) <= most


def test_the_interval_covers_the_true_share_when_audits_weigh_unequally():
    rng, covered = random.Random(0), 0
    for _ in range(200):
        ledger = Ledger()
        for served, rate in [(8, 0.1)] * 100 + [(40, 0.01)] * 100:
            ledger.add(Audit(Route.EVIDENCE, rng.random() >= rate, served))
        estimate = ledger.estimate(0)
        covered += estimate.low <= (8 * 0.1 + 40 * 0.01) / 48 <= estimate.high
    assert covered >= 188


def test_the_interval_holds_whichever_way_the_unsure_audits_went():
    ledger = Ledger()
    for right in [True] * 49 + [False] + [None] * 50:
        ledger.add(Audit(Route.EVIDENCE, right, 8))
    estimate = ledger.estimate(0)
    assert estimate.share == 1 / 50
    assert estimate.low < 1 / 100 and estimate.high > 51 / 100
