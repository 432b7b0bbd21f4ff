import logging
import threading

import numpy as np
import pytest

from askonce import Cache, SettingError
from askonce.encoders import files

REWORDED = [
    ("How do I delete a file in Python?", "How can I remove a file in Python?"),
    ("周末你们营业吗", "你们周末营业吗"),
]


def test_each_tier_serves_and_says_so(cache, clock, origin):
    question, reworded = REWORDED[0]
    first = cache.get_or_compute(question, origin)
    assert (first.hit, first.value, first.tier) == (False, "Answer 1.", None)
    cache.flush()
    clock.advance(2)
    for text, tier in [
        (question, "exact"),
        ("how do i delete a file in python", "normalized"),
        (reworded, "semantic"),
    ]:
        result = cache.get_or_compute(text, origin)
        assert (result.value, result.tier, result.age) == ("Answer 1.", tier, 2)
        assert (result.matched_question, result.entry_id) == (question, first.entry_id)
    stats = cache.stats()
    assert stats.by_tier == {"exact": 1, "normalized": 1, "semantic": 1}
    assert (stats.requests, stats.misses, stats.stored, stats.errors) == (4, 1, 1, {})


@pytest.mark.parametrize(("cached", "asked"), REWORDED)
def test_a_semantic_hit_stays_semantic_and_follows_its_source(cache, cached, asked):
    cache.put(cached, "Old.")
    cache.flush()
    assert {cache.get(asked).tier for _ in range(40)} == {"semantic"}
    cache.put(cached, "New.")
    assert cache.get(asked).value == "New."
    cache.invalidate(question=cached)
    assert not cache.get(asked).hit


def test_a_write_is_readable_on_every_tier_without_a_flush(cache):
    cache.flush()
    cache.put("How do I delete a file in Python?", "Use os.remove.")
    assert cache.get("HOW DO I DELETE A FILE IN PYTHON").hit
    assert cache.get("How can I remove a file in Python?").tier == "semantic"


def test_two_spellings_keep_their_own_values(cache):
    cache.put("Where is the office?", "first")
    cache.put("where is the office", "second")
    cache.flush()
    assert cache.get("Where is the office?").value == "first"
    assert cache.get("where is the office").value == "second"


@pytest.mark.parametrize(
    ("cached", "asked"),
    [
        ("How do I enable 2FA?", "How do I disable 2FA?"),
        ("怎么开通花呗", "怎么关闭花呗"),
        ("What is the purpose of a passport?", "What is the purpose of a visa?"),
        ("介绍黄河", "介绍长江"),
        ("如何退款", "如何注册"),
        ("What is 1.5+2", "What is 15-2"),
        ("What is C++?", "What is C#?"),
        ("Is 10 mW a lot?", "Is 10 MW a lot?"),
        ("What is 5!", "What is 5"),
        ("Clause one. " * 420 + "List the risks", "Clause one. " * 420 + "Translate it"),
        (
            "The lease is long. " * 45 + "Who signed it?",
            "The lease is long. " * 45 + "Who read it?",
        ),
    ],
    ids=lambda text: text[-20:],
)
def test_look_alikes_miss(cached, asked):
    with Cache() as cache:
        cache.put(cached, "An answer.")
        cache.flush()
        assert cache.get(cached).hit
        assert not cache.get(asked).hit


def test_nothing_crosses_a_scope(cache):
    question, reworded = REWORDED[0]
    scopes = [None, "1", 1, 1.0, True, [1], {"a": 1}, {"a": "1"}, {1: "a"}, {"1": "a"}, b"1", ""]
    for number, scope in enumerate(scopes):
        assert not cache.get(question, scope=scope).hit
        assert not cache.get(reworded, scope=scope).hit
        cache.put(question, number, scope=scope)
        cache.flush()
    assert [cache.get(question, scope=scope).value for scope in scopes] == list(range(len(scopes)))


def test_key_order_in_a_scope_makes_no_difference(cache):
    cache.put("Where is it?", "Here.", scope={"a": 1, "b": {"c": 2, "d": 3}})
    assert cache.get("Where is it?", scope={"b": {"d": 3, "c": 2}, "a": 1}).hit


def test_instructions_about_the_text_leave_only_the_exact_tier(cache):
    scope = {"system": "Proofread the user's text."}
    cache.put("where is the office", "Where is the office?", scope=scope)
    assert cache.get("Where is the office?", scope=scope).cause == "exact_only"


def test_synonyms_and_stop_words():
    with Cache(synonyms={"帐号": "账户"}, stop_words=["acme"], semantic=False) as cache:
        cache.put("怎么注销帐号", "在设置里。")
        cache.put("Where is the acme office?", "Upstairs.")
        assert cache.get("怎么注销账户").tier == "normalized"
        assert cache.get("Where is the office?").tier == "normalized"


def test_without_a_model_the_first_two_tiers_serve(tmp_path, caplog):
    for name in files.PUBLISHED:
        (tmp_path / name).write_text("damaged")
    with caplog.at_level(logging.WARNING), Cache(encoder=str(tmp_path)) as cache:
        cache.put(REWORDED[0][0], "Use os.remove.")
        cache.flush()
        assert cache.get(REWORDED[0][0].lower()).tier == "normalized"
        assert cache.get(REWORDED[0][1]).cause == "encoder_unavailable"
    assert "could not be loaded" in caplog.text


def letters(texts):
    vectors = np.full((len(texts), 64), 0.01)
    for row, text in zip(vectors, texts, strict=True):
        for character in text:
            row[ord(character) % 64] += 1
    return vectors


def test_an_encoder_sees_real_characters_and_nothing_for_an_empty_scope():
    seen = []

    def spy(texts):
        seen.extend(texts)
        return letters(texts)

    with Cache(encoder=spy) as cache:
        cache.flush()
        assert not cache.get("如何退货").hit
        assert "如何退货" not in seen
        cache.put("如何退货", "寄回来。")
        cache.flush()
    assert "如何退货" in seen


def test_a_hung_encoder_makes_a_counted_miss(origin):
    hang, release = threading.Event(), threading.Event()

    def encoder(texts):
        if hang.is_set():
            release.wait(60)
        return letters(texts)

    with Cache(encoder=encoder, encoder_timeout=2) as cache:
        cache.put(REWORDED[0][0], "Use os.remove.")
        cache.flush()
        hang.set()
        result = cache.get_or_compute(REWORDED[0][1], origin)
        assert (result.value, result.cause) == ("Answer 1.", "encoder_unavailable")
        assert cache.stats().errors["encoder"] >= 1
        release.set()


def test_a_change_of_encoder_or_normalizer_loses_and_mixes_nothing(tmp_path):
    url = f"sqlite:///{tmp_path}/cache.db"
    question, reworded = REWORDED[0]
    with Cache(url, encoder=letters, synonyms={"cat": "dog"}) as cache:
        cache.flush()
        cache.put(question, "Use os.remove.")
        cache.put("How do I feed a cat?", "With fish.")
    with Cache(url) as cache:
        cache.flush()
        assert cache.get(reworded).value == "Use os.remove."
        assert cache.get("How do I feed a cat?").hit
        assert not cache.get("How do I feed a dog?").hit
        assert cache.stats().errors == {}


def test_a_hit_marked_wrong_never_returns(cache):
    question, reworded = REWORDED[0]
    cache.put(question, "Use os.remove.")
    cache.flush()
    for asked in (reworded, question.lower()):
        cache.mark_wrong(cache.get(asked))
        assert not cache.get(asked).hit
    cache.mark_wrong(cache.get(question))
    assert not cache.get(question).hit


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"ttl": 0}, "ttl"),
        ({"ttl": "1d"}, "ttl"),
        ({"ttl": float("nan")}, "ttl"),
        ({"max_error": 5}, "max_error"),
        ({"threshold": 93}, "threshold"),
        ({"max_bytes": 10}, "max_bytes"),
        ({"semantic": "false"}, "semantic"),
        ({"refresh_ahead": "no"}, "refresh_ahead"),
        ({"secret": b"hunter2"}, "secret must be text, not bytes$"),
        ({"bypass": "("}, "bypass"),
        ({"synonyms": ["a"]}, "synonyms"),
        ({"store": "cache.db"}, "sqlite:///"),
        ({"store": "sqlite://cache.db"}, "sqlite:///"),
        ({"store": "postgres://user:hunter2@host"}, "not postgres://$"),
    ],
)
def test_a_wrong_setting_is_named(settings, named):
    with pytest.raises(SettingError, match=named):
        Cache(**settings)


def test_a_closed_cache_says_so():
    with Cache(semantic=False) as cache:
        cache.put("Where is it?", "Here.")
    with pytest.raises(SettingError, match="closed"):
        cache.get("Where is it?")
