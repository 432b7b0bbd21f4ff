"""Simulated verifiers on a stream: a good one teaches, and a poor one is shut off."""

from askonce import Cache
from tests.learner.traffic import BUDGET, EARLY, ENGLISH, answer

TOPIC_OF = dict(EARLY)
FAQ = [(topic["taught"][:2], answer(topic)) for topic in ENGLISH]


def careful(question, candidates):
    right = answer(TOPIC_OF[question])
    return next((at for at, each in enumerate(candidates) if each.answer == right), None)


def careless(question, candidates):
    """Takes a wrong answer whenever there is one."""
    right = answer(TOPIC_OF[question])
    return next((at for at, each in enumerate(candidates) if each.answer != right), 0)


def play(cache, rows, origin=answer):
    """Each request's result, and whether its value is right."""
    played = []
    for question, topic in rows:
        result = cache.get_or_compute(question, lambda _, topic=topic: origin(topic))
        played.append((result, result.value == answer(topic)))
        cache.flush()
    return played


def ignorant(topic):
    return "I'm sorry, I can't help with that."


def count(played, *, verified, right):
    return sum(result.hit and (result.verified, ok) == (verified, right) for result, ok in played)


def test_picks_teach_the_learner_of_this_process_and_the_next(tmp_path):
    store = f"sqlite:///{tmp_path}/cache.db"
    with Cache(store, verifier=careful, max_error=BUDGET) as cache:
        played = play(cache, EARLY[:400])
        stats = cache.stats()
    assert all(right for _, right in played)
    assert stats.by_cause["audit"] >= 12
    assert stats.stored <= stats.misses < 100
    late, early = (
        count(part, verified=True, right=True) for part in (played[300:], played[50:150])
    )
    assert late < early
    with Cache(store, max_error=BUDGET) as cache:
        cache.flush()
        served = [cache.get(question).value == answer(topic) for question, topic in EARLY[400:500]]
    assert sum(served) >= 25


def test_audits_shut_a_careless_verifier_off():
    with Cache(verifier=careless) as cache:
        played = play(cache, EARLY[:200])
        assert cache.stats().verifier.calls < 40
    assert 0 < count(played, verified=True, right=False) <= 5
    assert not count(played, verified=False, right=False)


def test_second_looks_shut_it_off_where_the_origin_cannot_audit():
    with Cache(verifier=careless) as cache:
        cache.warm(FAQ)
        played = play(cache, EARLY[:200], ignorant)
        assert cache.stats().verifier.calls < 50
    assert 0 < count(played, verified=True, right=False) <= 5


def test_an_origin_that_does_not_know_the_faq_cannot_shut_a_good_one_off():
    with Cache(verifier=careful) as cache:
        cache.warm(FAQ)
        played = play(cache, EARLY[:150], ignorant)
    assert sum(right for _, right in played[100:]) >= 40


def test_a_verifier_that_turns_careless_is_shut_off_and_can_come_back():
    current = [careful]
    with Cache(verifier=lambda *shown: current[0](*shown), max_error=0.02) as cache:
        cache.warm(FAQ)
        play(cache, EARLY[:50], ignorant)
        current[0] = careless
        poor = play(cache, EARLY[50:200], ignorant)
        current[0] = careful
        good = play(cache, EARLY[200:500], ignorant)
    assert not any(result.hit and not right for result, right in poor[-60:])
    assert count(good[-100:], verified=True, right=True) > 10


def test_a_verifier_that_never_picks_is_seldom_called():
    with Cache(verifier=lambda question, candidates: None) as cache:
        cache.warm(FAQ)
        misses = sum(not cache.get(question).hit for question, _ in EARLY[:300])
        assert misses > 200
        assert 50 <= cache.stats().verifier.calls <= 50 + misses / 20


def test_a_users_reports_shut_off_one_that_passes_its_second_looks():
    with Cache(verifier=careful) as cache:
        cache.warm(FAQ)
        picks = [result for result, _ in play(cache, EARLY[:100], ignorant) if result.verified]
        for result in picks[-15:]:
            cache.mark_wrong(result)
        play(cache, EARLY[100:110], ignorant)  # reports are learned with the next answers
        assert not any(result.verified for result, _ in play(cache, EARLY[110:130], ignorant))


def test_failed_audits_of_one_off_answers_leave_it_the_common_ones():
    def by_topic(question, candidates):
        same = (TOPIC_OF[each.question] is TOPIC_OF[question] for each in candidates)
        return next((at for at, is_same in enumerate(same) if is_same), None)

    editions = map(str, range(1000))
    with Cache(verifier=by_topic) as cache:
        play(cache, EARLY[:40], lambda topic: answer(topic, next(editions)))
        assert cache.stats().wrong.wrong >= 4
        played = play(cache, EARLY[40:200])
    assert count(played, verified=True, right=True) > 20
    assert not count(played, verified=True, right=False)
