import zlib

import numpy as np
import pytest

from askonce import Cache
from tests.learner.traffic import BUDGET, EARLY, LATER, answer, ask, by_evidence, open_cache

CACHED = "How do I reset my password?"
REWORDED = "How can I reset my password?"


def letter_counts(texts):
    vectors = np.zeros((len(texts), 2000))
    for row, text in enumerate(texts):
        for start in range(len(text)):
            vectors[row, zlib.crc32(text[start : start + 3].lower().encode()) % 2000] += 1
    return vectors


@pytest.mark.parametrize("asked", [REWORDED, CACHED.lower()])
@pytest.mark.parametrize(
    "later", [{}, {"threshold": 0.5}, {"encoder": letter_counts}, {"synonyms": {"pw": "password"}}]
)
def test_a_marked_pair_never_hits_again(tmp_path, asked, later):
    with open_cache(tmp_path) as cache:
        cache.put(CACHED, "Use the link.")
        cache.flush()
        result = cache.get(asked)
        cache.mark_wrong(result)
        cache.mark_wrong(result)
        assert cache.get(asked).cause == "marked_wrong"
    with open_cache(tmp_path, **later) as cache:
        cache.put(CACHED, "Use the link.")
        cache.flush()
        assert cache.get(asked).cause == "marked_wrong"
        assert cache.get(CACHED).hit
        assert cache.stats().wrong.marked_wrong == 1


def test_a_mark_stays_in_its_pool():
    with Cache("memory://") as cache:
        for scope in "ab":
            cache.put(CACHED, "Use the link.", scope=scope)
        cache.flush()
        cache.mark_wrong(cache.get(REWORDED, scope="a"))
        assert cache.get(REWORDED, scope="b").hit


def test_no_sibling_serves_a_marked_question(warm):
    question, hit = next((q, r) for q, _ in LATER if by_evidence(r := warm.get(q, pool="desk")))
    warm.mark_wrong(hit)
    assert warm.get(question, pool="desk").cause == "marked_wrong"


def test_fixed_mode_serves_by_cosine_with_the_vetoes_on():
    loose = "I can't remember my password, how do I set a new one?"
    for threshold, served in (0.6, True), (0.99, False):
        with Cache("memory://", threshold=threshold) as cache:
            cache.put(CACHED, "Use the link.")
            cache.put("Convert 10 USD to EUR", "About nine.")
            cache.flush()
            result = cache.get(loose)
            assert result.hit is served
            assert not served or threshold <= result.confidence < 0.99
            assert not cache.get("Convert 10 EUR to USD").hit


def test_a_users_own_encoder_learns_too():
    with Cache("memory://", encoder=letter_counts, max_error=BUDGET) as cache:
        cache.flush()
        results = [(ask(cache, q, answer(topic)), topic) for q, topic in EARLY[:700]]
        assert not cache.stats().errors
    assert sum(by_evidence(result) for result, _ in results) > 50
    assert sum(result.value != answer(topic) for result, topic in results) <= 5
