import asyncio
import threading
import time
from functools import partial

import pytest

from askonce import AsyncCache, Cache, SettingError

RESET = ["How do I reset my password?", "I forgot my password", "怎么重置密码"]
FAQ = [{"questions": RESET, "answer": "Use the link.", "tags": "login"}]
HOT = [f"What does plan {number} cost?" for number in range(12)]


@pytest.fixture
def cache(clock):
    with Cache(semantic=False, clock=clock, bypass="appeal") as cache:
        yield cache


@pytest.mark.parametrize(
    "faq", [FAQ, {tuple(RESET): "Use the link."}, [(text, "Use the link.") for text in RESET]]
)
def test_every_wording_hits_in_its_scope(cache, faq):
    assert cache.warm(faq, scope="acme").stored == 3
    assert [cache.get(text, scope="acme").value for text in RESET] == ["Use the link."] * 3
    assert not cache.get(RESET[0]).hit


def test_rewordings_hit_as_soon_as_warming_returns():
    with Cache() as cache:
        cache.warm(FAQ)
        assert cache.get("How can I reset my password?").tier == "semantic"


def test_tags_and_lifetime(cache, clock):
    cache.warm(FAQ, ttl=100, tags="faq")
    assert cache.get(RESET[0]).tags == ("faq", "login")
    clock.advance(101)
    assert not cache.get(RESET[0]).hit


def test_into_a_function_a_method_or_a_stream(cache):
    @cache.answers()
    def ask(question, language="en"):
        return "Computed."

    class Bot:
        @cache.answers(scope=lambda self: "acme")
        def stream(self, question):
            yield "Computed."

    cache.warm(FAQ, into=partial(ask, language="zh"))
    assert (ask(RESET[1], "zh"), ask(RESET[1])) == ("Use the link.", "Computed.")
    cache.warm([*FAQ, HOT[0]], into=Bot().stream)
    assert list(Bot().stream(RESET[2])) == ["Use the link."]
    assert Bot().stream.result(HOT[0]).hit


def test_only_this_caches_answers_and_retrievals_can_be_warmed(cache):
    with Cache(semantic=False) as other:
        foreign = other.answers()(lambda question: "")
        needy = cache.answers()(lambda question, user: "")
        for into in (print, cache.tool(ttl=5)(lambda x: x), foreign, needy):
            with pytest.raises(SettingError):
                cache.warm(FAQ, into=into)


def test_says_what_it_skipped_and_why(cache):
    report = cache.warm(
        [
            ("Mail bob@corp.com?", "No."),
            ("Can I appeal?", "Yes."),
            ("What is the key?", "sk-a1B2c3D4e5F6g7H8i9J0"),
            (["What is on today?", "Is it free?"], "Yes."),
            ("Is it free?", "No."),
            ("", "An orphan."),
            "Who knows?",
        ]
    )
    reasons = dict(report.skipped)
    words = {1: "personal", 2: "bypass", 3: "secret", 5: "item 4", 6: "no question", 7: "no answer"}
    assert all(word in reasons[f"item {number}"] for number, word in words.items())
    assert (report.stored, len(reasons), len(report.brief)) == (2, 6, 0)
    assert cache.get("Is it free?").value == "Yes."


def test_hot_questions_are_asked_with_bounded_concurrency(cache):
    running, most, together = [], [], threading.Barrier(3)

    def compute(question):
        running.append(question)
        together.wait(30)
        most.append(len(running))
        time.sleep(0.01)
        running.remove(question)
        return question.upper()

    report = cache.warm([*HOT, "I am bob@corp.com"], compute=compute, concurrency=3)
    assert (report.stored, len(most), max(most)) == (12, 12, 3)
    assert cache.warm(HOT, compute=compute).cached == 12


@pytest.mark.parametrize("kind", [Cache, AsyncCache])
def test_async_origins_on_either_cache(kind):
    cache, running, most = kind(semantic=False), [], []

    @cache.answers()
    async def ask(question):
        running.append(question)
        await asyncio.sleep(0.01)
        most.append(len(running))
        running.remove(question)
        return 1 / HOT.index(question)

    report = cache.warm(HOT, into=ask, concurrency=2)
    report = asyncio.run(report) if kind is AsyncCache else report
    assert (report.stored, report.failed) == (11, 1)
    assert report.skipped == [("item 1", "The origin failed: ZeroDivisionError.")]
    assert max(most) <= 2
    cache.engine.close()


def test_an_origin_that_keeps_failing_is_left_alone(cache):
    calls = []
    questions = [f"What is item {number}?" for number in range(100)]
    report = cache.warm(questions, compute=lambda q: calls.append(q) or 1 / 0, concurrency=1)
    assert (report.failed, len(calls)) == (100, 20)
