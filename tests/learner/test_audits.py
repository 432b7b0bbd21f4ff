import random

import pytest

from askonce import Cache
from askonce.match.learner.audits import Gate, Ledger
from askonce.match.learner.lessons import Check, Route
from tests.learner.traffic import LATER, answer, ask, by_evidence

QUESTIONS = [f"What is the status of shipment {number}?" for number in range(100, 220)]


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
    assert (wrong.audits, wrong.wrong, wrong.share, wrong.low) == (len(audited), 0, 0, 0)
    assert 0.1 < wrong.high < 0.4


def test_a_bare_get_is_never_audited_and_stays_unmeasured(cache):
    for question in QUESTIONS[:40]:
        cache.put(question, "On its way.")
        cache.flush()
        assert cache.get(question.lower()).hit
    assert cache.stats().wrong.share is None


def test_hits_stop_when_rewordings_have_other_answers_and_return_when_they_agree():
    with Cache("memory://", max_error=0.05) as cache:
        cache.flush()
        apart = [retype(cache, q, "The parcel left Oslo.", "Error 404.") for q in QUESTIONS[:40]]
        assert sum(result.hit for result in apart) == 10
        assert apart[-1].cause == "uncertain"
        assert cache.stats().wrong.share == 1
        assert not cache.get(QUESTIONS[0].lower()).hit
        alike = [retype(cache, q, "All is well.", "All is well.") for q in QUESTIONS[40:80]]
        assert sum(result.hit for result in alike[-10:]) >= 8


def test_a_refusal_is_an_unsure_audit_and_closes_nothing(cache):
    results = [retype(cache, q, "It left Oslo.", "I don't know.") for q in QUESTIONS[:40]]
    wrong = cache.stats().wrong
    assert wrong.unsure == wrong.audits == 40 - sum(result.hit for result in results) > 0
    assert (wrong.wrong, wrong.share) == (0, None)


def test_a_hot_inexact_hit_is_audited_once_and_is_then_exact(cache):
    ask(cache, "How do I reset my password?", "Use the link.")
    tiers = [ask(cache, "how do i reset my password", "Use the link.").tier for _ in range(40)]
    assert tiers.count(None) == 1
    assert tiers[:10] == ["normalized"] * 10
    assert tiers[-10:] == ["exact"] * 10


def test_outdated_answers_stop_soon_after_an_unannounced_change(warm):
    results = [(ask(warm, q, answer(t, "new"), pool="desk"), t) for q, t in LATER[:200]]
    outdated = [n for n, (result, t) in enumerate(results) if result.value != answer(t, "new")]
    assert 0 < len(outdated) <= 45
    assert outdated[-1] < 120


def test_one_changed_answer_does_not_stop_the_other_hits(warm):
    changed = LATER[0][1]
    for question in changed["taught"][:4]:
        warm.put(question + " Thanks, my colleague.", answer(changed, "new"), pool="desk")
        warm.flush()
    results = [(warm.get(q, pool="desk"), t) for q, t in LATER[:200]]
    assert all(result.value != answer(changed) for result, _ in results)
    assert sum(by_evidence(result) for result, _ in results) > 20


@pytest.mark.parametrize(("rate", "least", "most"), [(0.002, 0, 0.01), (0.05, 0.9, 1)])
def test_a_gate_is_closed_about_as_long_as_its_route_is_over_budget(rate, least, most):
    rng, gate, closed = random.Random(0), Gate(), 0
    for _ in range(20_000):
        gate.record(rng.random() >= rate, 0.01)
        closed += gate.closed
    assert least <= closed / 20_000 <= most


def test_the_interval_covers_the_true_share_when_audits_weigh_unequally():
    rng, covered = random.Random(0), 0
    for _ in range(200):
        ledger = Ledger()
        for served, rate in [(8, 0.1)] * 100 + [(40, 0.01)] * 100:
            ledger.add(Check(Route.EVIDENCE, rng.random() >= rate, served))
        estimate = ledger.estimate(0)
        covered += estimate.low <= (8 * 0.1 + 40 * 0.01) / 48 <= estimate.high
    assert covered >= 188


def test_a_gate_with_grace_survives_a_slip_right_after_reopening():
    gate = Gate(grace=2)
    for right in [False] * 4:
        gate.record(right, 0.01)
    assert gate.closed
    for right in [True] * 55 + [False]:
        gate.record(right, 0.01)
    assert not gate.closed
