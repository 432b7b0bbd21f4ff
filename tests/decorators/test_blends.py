"""The costly embedder here is the built-in transformer, rotated and scaled."""

import itertools
import random
import zlib

import numpy as np
import pytest

from askonce import Cache
from askonce.encoders.managed import load_encoder

OPENINGS = ["How do I", "How can I", "I want to", "Help me", "Where can I", "I need to"]
TASKS = ["change", "update", "edit"], ["address", "delivery address", "home address", "PIN", "name"]
QUESTIONS = [f"{a} {b} my {c}" for a, b, c in itertools.product(OPENINGS, *TASKS)]
random.Random(0).shuffle(QUESTIONS)
NEW = "Please change my delivery address"
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(384, 384)))[0].astype(np.float32)


def costly(text):
    return 3 * load_encoder().encode([text], patient=True)[0] @ ROTATION


def unrelated(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=64)


@pytest.fixture
def cache():
    with Cache() as cache:
        cache.flush()
        yield cache


def warmed(cache, function=costly, **options):
    """The decorated function, and its results for all the questions."""
    embed = cache.embeddings(name="costly", **{"queries": True} | options)(lambda x: function(x))
    results = []
    for question in QUESTIONS:
        results.append(embed.result(question))
        cache.flush()
    return embed, results


def test_a_blend_is_marked_and_close_to_the_true_vector(cache):
    embed, results = warmed(cache, tags=["v1"])
    assert sum(result.blended for result in results) > len(results) / 3
    result, true = embed.result(NEW), costly(NEW)
    assert (result.hit, result.blended, result.tier, result.tags) == (
        True,
        True,
        "semantic",
        ("v1",),
    )
    assert result.value.dtype == true.dtype
    assert np.linalg.norm(result.value) == pytest.approx(3, abs=0.01)
    assert result.value @ true / 9 > 0.9
    assert not embed.result("Who built the pyramids?").hit


def test_a_batch_of_lists_says_that_it_holds_a_blend(cache):
    embed = cache.embeddings(queries=True)(lambda texts: [costly(x).tolist() for x in texts])
    for question in QUESTIONS:
        embed([question])
        cache.flush()
    result = embed.result([NEW, "Who built the pyramids?"])
    assert (result.hit, result.blended) == (False, True)
    assert [type(vector[0]) for vector in result.value] == [float, float]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (costly, {"queries": False}),
        (lambda text: (costly(text) * 100).astype(np.int8), {}),
    ],
    ids=["documents", "whole numbers"],
)
def test_these_stay_exact(cache, function, options):
    assert not any(result.hit for result in warmed(cache, function, **options)[1])


def test_audits_keep_blends_from_an_embedder_that_they_do_not_suit(cache):
    embed, results = warmed(cache, unrelated)
    assert not any(result.hit for result in results[30:])
    assert embed.result(NEW).cause == "uncertain"


def test_a_vetoed_query_takes_no_part(cache):
    embed = cache.embeddings(queries=True)(lambda text: costly(text))
    embed("How do I return an item that I bought online 30 days ago?")
    cache.flush()
    assert (
        embed.result("How do I return an item that I bought online 40 days ago?").cause == "vetoed"
    )
    assert embed.result("How can I return an item that I bought online 30 days ago?").hit


def test_a_query_that_keeps_coming_gets_its_own_vector(cache):
    embed, _ = warmed(cache)
    results = [embed.result(NEW) for _ in range(5)]
    assert results[0].blended and results[-1].tier == "exact"
    assert np.array_equal(results[-1].value, costly(NEW))


@pytest.mark.parametrize("how", ["tag", "call", "mark_wrong"])
def test_a_blend_can_be_retired(cache, how):
    embed, _ = warmed(cache, tags=["v1"])
    result = embed.result(NEW)
    assert result.blended
    if how == "mark_wrong":
        cache.mark_wrong(result)
    else:
        cache.invalidate(tag="v1") if how == "tag" else embed.invalidate(NEW)
    assert not embed.result(NEW).hit
