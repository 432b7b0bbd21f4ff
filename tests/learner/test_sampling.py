"""A pool whose questions share no answers stops judging them all, until they do."""

import random

from askonce import Cache
from askonce.stores import open_store
from askonce.stores.base import Topic
from tests.learner.traffic import BUDGET, EARLY, LATER, answer, ask, by_evidence


def unrelated(count, rng):
    for _ in range(count):
        words = ["".join(rng.choices("abcdefghiklmnoprstuw", k=7)) for _ in range(5)]
        yield f"Is {' '.join(words[:4])} good?", f"See article {words[4]}."


def test_a_pool_that_learns_nothing_judges_a_sample_and_still_learns_later(clock):
    store, rng = open_store("memory://", max_bytes=2**28, clock=clock), random.Random(0)

    def judged_of(rows):
        before = len(store.journal.read(Topic.TRAINING_EVENTS, 0, 10_000))
        for question, reply in rows:
            ask(cache, question, reply)
        return len(store.journal.read(Topic.TRAINING_EVENTS, 0, 10_000)) - before

    with Cache(store, max_error=BUDGET, clock=clock) as cache:
        cache.flush()
        assert judged_of(unrelated(400, rng)) > 350
        assert 15 < judged_of(unrelated(200, rng)) < 70
        judged_of((question, answer(topic)) for question, topic in EARLY)
        assert sum(by_evidence(cache.get(question)) for question, _ in LATER[:120]) > 40
        assert judged_of(unrelated(50, rng)) > 45
