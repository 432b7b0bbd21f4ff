"""Learning from an origin that words each answer anew. The answers are model-written."""

import random
import re

import pytest

from askonce import Cache
from benchmarks.judge import banking_points
from tests.learner.traffic import BUDGET, EARLY, ENGLISH, LATER, ask, by_evidence

# Any answers will do for the topics, so long as they state a figure however they are worded.
_WITH_FIGURES = [
    points
    for points in banking_points()
    if any(all(re.search(r"\d", wording) for wording in point) for point in points)
]
POINTS = {topic["taught"][0]: points for topic, points in zip(ENGLISH, _WITH_FIGURES, strict=False)}


def replay(cache, rows, rng, written_for, edit=str):
    """Each request's result, and whether its answer was written for its topic and edition."""
    for question, topic in rows:
        name = topic["taught"][0]
        reply = edit(" ".join(map(rng.choice, POINTS[name])))
        written_for[reply] = name, edit
        result = ask(cache, question, reply)
        yield result, written_for[result.value] == (name, edit)


def raise_figures(text):
    return re.sub(r"\d+", lambda figure: str(int(figure[0]) + 2), text)


@pytest.fixture
def cache():
    with Cache("memory://", max_error=BUDGET) as cache:
        cache.flush()
        yield cache


def test_reworded_answers_earn_hits_until_their_figures_change(cache):
    rng, written_for = random.Random(0), {}
    before = list(replay(cache, EARLY[:600], rng, written_for))
    assert sum(by_evidence(result) for result, _ in before) > 150
    assert all(right for _, right in before)
    assert cache.stats().wrong.wrong == 0

    after = list(replay(cache, EARLY[600:] + LATER[:200], rng, written_for, raise_figures))
    # Nothing can show the change until the origin is called, at the latest by an audit.
    first_call = next(number for number, (result, _) in enumerate(after) if not result.hit)
    assert first_call <= 20
    assert sum(not right for _, right in after[first_call:]) <= 2
    late = [right for result, right in after[-200:] if by_evidence(result)]
    assert len(late) > 20
    assert all(late)


def test_a_run_repeats_whatever_the_stores_salt():
    def run():
        with Cache("memory://", max_error=BUDGET) as cache:
            cache.flush()
            results = replay(cache, EARLY[:250], random.Random(0), {})
            return [(result.tier, result.cause, result.value) for result, _ in results]

    first = run()
    assert any(tier == "semantic" for tier, *_ in first)
    assert run() == first
