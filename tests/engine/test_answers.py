"""Corrections, invalidations and feedback, where one answer lies in many entries."""

import uuid

import pytest

from askonce import Cache
from tests.servers.fixtures import redis_server  # noqa: F401

REFUND = ["How do I get a refund?", "I want my money back", "Can you reimburse me?", "如何退款"]
OLD, NEW, HOURS = "Refunds take 30 days.", "Refunds take 5 days.", "When do you open?"


def ask(cache, question, answer=OLD, **options):
    result = cache.get_or_compute(question, lambda _: answer, **options)
    cache.flush()
    return result


def served(cache, *questions, **where):
    return [cache.get(question, **where).value for question in questions]


def correct(cache, question, answer=NEW):
    return cache.engine.curator.correct_entry(cache.get(question).entry_id, lambda _: answer)


@pytest.fixture
def cache():
    with Cache() as cache:
        for question in REFUND:
            ask(cache, question)
        ask(cache, HOURS, "We open at nine.")
        yield cache


def test_a_taken_out_wording_stays_apart_in_a_later_process(tmp_path):
    url = f"sqlite:///{tmp_path}/cache.db"
    with Cache(url) as cache:
        keys = [bytes.fromhex(ask(cache, question).entry_id) for question in REFUND]
        [parted] = cache.engine.find_entries(keys[:1])
        assert cache.engine.topics.group_of(parted) is not None
        cache.engine.curator.take_out([parted])
    with Cache(url) as cache:
        assert ask(cache, REFUND[0]).cause == "exact_only"
        assert cache.engine.topics.group_of(parted) is None
        assert correct(cache, REFUND[1]).rewritten == len(REFUND) - 1
        assert served(cache, REFUND[0]) == [OLD]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_changes_reach_every_sibling_on_every_worker(request, tmp_path, store):
    url = f"sqlite:///{tmp_path}/cache.db"
    if store == "redis":
        url = f"{request.getfixturevalue('redis_server').url}?prefix={uuid.uuid4().hex}&timeout=5"
    with Cache(url, semantic=False) as one, Cache(url, semantic=False) as other:
        for number, question in enumerate(REFUND):
            ask((one, other)[number % 2], question)
        ask(other, REFUND[0], scope="another")
        assert correct(one, REFUND[0]).rewritten == len(REFUND)
        other.flush()
        assert served(other, *REFUND) == [NEW] * len(REFUND)
        assert served(other, REFUND[0], scope="another") == [OLD]
        other.invalidate(entry=other.get(REFUND[1]).entry_id)
        one.flush()
        assert served(one, *REFUND) == [None] * len(REFUND)
        assert one.engine.topics.ranked(10)[1] == 1


def test_an_invalidated_question_goes_to_the_origin_though_another_answer_is_near(cache):
    entry = cache.put("How can I get a refund?", "Refunds take about a month.")
    cache.flush()
    cache.invalidate(entry=entry)
    assert served(cache, "How can I get a refund?", REFUND[0]) == [None, OLD]


def test_the_origin_does_not_bring_a_corrected_answer_back(cache):
    correct(cache, REFUND[0])
    assert not ask(cache, "Please repay what I spent")
    assert served(cache, "Please repay what I spent", HOURS) == [NEW, "We open at nine."]


@pytest.mark.parametrize("answer", ["Yes, we do.", "可以。", "42", '{"intent": "billing"}'])
def test_an_answer_that_others_share_by_chance_is_not_corrected_for_them(answer):
    with Cache(semantic=False) as cache:
        for question in ("Do you sell hats?", "Do you ship to Peru?"):
            cache.put(question, answer)
        correct(cache, "Do you sell hats?", "Only in winter.")
        assert served(cache, "Do you sell hats?") == ["Only in winter."]
        assert served(cache, "Do you ship to Peru?") in ([answer], [None])


def test_feedback_sends_only_its_own_question_to_the_origin(cache):
    hit = cache.get("How can I get a refund?")
    key = bytes.fromhex(hit.entry_id)
    assert not cache.engine.feedback(key, wrong=False, reporter=b"ann", asked=hit.pair.asked)
    assert cache.engine.feedback(key, wrong=True, reporter=b"ann", asked=hit.pair.asked)
    assert served(cache, hit.pair.asked, *REFUND) == [None] + [OLD] * len(REFUND)
    assert cache.stats().feedback == {"right": 1, "wrong": 1}


def test_one_angry_user_neither_empties_a_topic_nor_stops_other_hits(cache):
    cache.warm({"Where are you?": "We are in Lyon."})
    keys = [bytes.fromhex(cache.get(q).entry_id) for q in (*REFUND, "Where are you?")]
    for number in range(100):
        asked = None if number < 10 else f"How do I get refund number {number}?"
        cache.engine.feedback(keys[number % len(keys)], wrong=True, reporter=b"ann", asked=asked)
    assert served(cache, *REFUND) == [None] + [OLD] * (len(REFUND) - 1)
    assert served(cache, "Where are you?") == ["We are in Lyon."]
    assert ask(cache, "When do you open, please?").hit
    assert cache.stats().wrong.marked_wrong == 0
    assert cache.engine.topics.ranked(1, "money")[0][0].reports <= 20
