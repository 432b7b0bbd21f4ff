import asyncio
import contextvars
import inspect
import threading
from dataclasses import dataclass

import pytest

from askonce import AsyncCache, Cache, SettingError, UnsupportedValueError

QUESTION = "How do I reset my password?"


def counted(cache, reply="An answer.", **options):
    calls = []

    @cache.answers(**options)
    def ask(question, language="en", **more):
        calls.append(question)
        return reply

    return ask, calls


def test_gives_the_plain_value_and_on_request_the_result(cache):
    ask, calls = counted(cache)
    assert ask(QUESTION) == ask(QUESTION) == "An answer."
    assert ask.result("how do i reset my password").tier == "normalized"
    assert calls == [QUESTION]
    assert ask.__name__ == "ask"
    assert list(inspect.signature(ask).parameters) == ["question", "language", "more"]


def test_a_reworded_question_hits():
    with Cache() as cache:
        ask, _ = counted(cache)
        ask(QUESTION)
        cache.flush()
        assert ask.result("How can I reset my password?").hit
        assert not ask.result("How do I reset my router?").hit


def test_arguments_are_bound_with_their_defaults(cache):
    ask, calls = counted(cache)
    for call in (lambda: ask(QUESTION), lambda: ask(QUESTION, "en")):
        call()
    ask(language="en", question=QUESTION)
    assert len(calls) == 1
    for more in ({"language": "fr"}, {"n": 1}, {"n": True}, {"n": 1.0}, {"n": [1]}, {"n": (1,)}):
        assert not ask.result(QUESTION, **more).hit
    ask(QUESTION, a=1, b=2)
    assert ask.result(QUESTION, b=2, a=1).hit


def test_a_wrong_call_fails_even_when_cached(cache):
    ask = cache.answers()(lambda question, language="en": "An answer.")
    ask(QUESTION)
    for args, kwargs in [((), {}), ((QUESTION, "en", 3), {}), ((QUESTION,), {"question": "x"})]:
        with pytest.raises(TypeError):
            ask(*args, **kwargs)


def test_an_argument_that_cannot_be_keyed_is_named_or_ignored(cache):
    ask, _ = counted(cache)
    with pytest.raises(UnsupportedValueError, match=r"'language' of ask.*ignore="):
        ask(QUESTION, object())
    ask, calls = counted(cache, ignore=["language", "client"])
    ask(QUESTION, object(), client=object())
    ask(QUESTION, object())
    assert len(calls) == 1


def test_the_question_may_be_any_parameter(cache):
    def answer(shop, words):
        return f"For user {shop}."

    with pytest.raises(SettingError, match="question="):
        cache.answers()(answer)(7, QUESTION)
    ask = cache.answers(question="words")(answer)
    assert [ask(7, QUESTION), ask(8, QUESTION)] == ["For user 7.", "For user 8."]
    assert ask.result(7, QUESTION.lower()).hit


@pytest.mark.parametrize(
    "more",
    [
        {"history": [{"content": "I am\nbob@corp.com"}]},
        {"password": "hunter2!x"},
        {"tel": 4155550123},
    ],
)
def test_personal_data_in_other_arguments_bypasses(cache, more):
    ask, calls = counted(cache)
    ask(QUESTION, **more)
    assert ask.result(QUESTION, **more).cause == "private"
    assert len(calls) == 2


def test_the_users_bypass_rules_apply():
    with Cache(semantic=False, bypass=["appeal", lambda text: "申诉" in text]) as cache:
        ask, _ = counted(cache)
        for args in (["Can I appeal a ban?"], ["账号怎么申诉"], [QUESTION, "an appeal"]):
            ask(*args)
            assert ask.result(*args).cause == "bypassed"


def test_a_prompt_about_the_text_itself_matches_only_exactly(cache):
    @cache.answers()
    def to_french(text):
        return len(f"Translate into French: {text}")

    to_french("Hello there!")
    assert to_french.result("hello there").cause == "exact_only"


def test_fresh_and_invalidate(cache):
    replies = iter(["one", "two", "three"])
    ask = cache.answers()(lambda question: next(replies))
    assert [ask(QUESTION), ask.fresh(QUESTION), ask(QUESTION)] == ["one", "two", "two"]
    ask.invalidate(QUESTION.lower())
    assert ask(QUESTION) == "three"


def test_version_tag_question_and_scope_retire_entries(cache):
    tenant = contextvars.ContextVar("tenant", default="a")
    ask, _ = counted(cache, scope=tenant.get, tags="faq")
    for retire in (
        lambda: setattr(cache, "version", "kb-2"),
        lambda: cache.invalidate(tag="faq"),
        lambda: cache.invalidate(question=QUESTION),
        lambda: cache.invalidate(scope="a"),
        lambda: tenant.set("b"),
    ):
        ask(QUESTION)
        cache.invalidate(scope="someone else")
        assert ask.result(QUESTION).hit
        retire()
        assert not ask.result(QUESTION).hit


@dataclass
class Reply:
    text: str
    confidence: float


@pytest.mark.parametrize(
    ("reply", "options", "kept"),
    [
        ("I don't know.", {"when": lambda reply: "know" not in reply}, False),
        ("Yes.", {"when": lambda reply: 1 / 0}, False),
        (Reply("Maybe.", 0.4), {"min_confidence": 0.8}, False),
        (Reply("Yes.", 0.8), {"min_confidence": 0.8}, True),
        ({"confidence": 0.9}, {"min_confidence": 0.8}, True),
        ("No confidence is given.", {"min_confidence": 0.8}, False),
        ({"choices": [{"message": {"content": "Cut"}, "finish_reason": "length"}]}, {}, False),
        ({"choices": [{"message": {"content": "All."}, "finish_reason": "stop"}]}, {}, True),
        ({"role": "assistant", "content": [], "stop_reason": "max_tokens"}, {}, False),
        ("Error 404 means that the page is gone.", {}, True),
        (None, {}, False),
        (0, {}, True),
        ("", {}, False),
        ([], {}, True),
    ],
)
def test_doubtful_answers_are_returned_but_not_kept(cache, reply, options, kept):
    ask, _ = counted(cache, reply, **options)
    assert ask(QUESTION) == reply
    again = ask.result(QUESTION)
    assert (again.hit, again.value) == (kept, reply)


def test_editing_a_value_leaves_the_entry_alone(cache):
    ask = cache.answers()(lambda question: {"steps": [1]})
    for _ in range(2):
        ask(QUESTION)["steps"].append(2)
    assert ask(QUESTION) == {"steps": [1]}


@pytest.mark.parametrize("kind", [Cache, AsyncCache])
def test_async_callers_share_one_call_on_either_cache(kind):
    cache, calls = kind(semantic=False), []

    @cache.answers()
    async def ask(question):
        calls.append(question)
        while len(calls) == 1 and cache.engine.waiting() < 19:
            await asyncio.sleep(0)
        return "An answer."

    async def main():
        assert set(await asyncio.gather(*(ask(QUESTION) for _ in range(20)))) == {"An answer."}
        await ask.invalidate(QUESTION)
        return await ask.result(QUESTION)

    assert inspect.iscoroutinefunction(ask)
    assert not asyncio.run(main()).hit
    assert len(calls) == 2
    cache.engine.close()


def test_a_hot_entry_is_refreshed_once_with_its_own_copy_of_the_arguments(cache, clock):
    calls, refreshed = [], threading.Event()

    @cache.answers(ttl=100)
    def ask(question, notes):
        calls.append(question)
        notes.append("seen")
        if len(calls) == 2:
            refreshed.set()
        return f"Answer {len(calls)}."

    first = ask.result(QUESTION, [])
    for _ in range(12):
        ask(QUESTION, [])
    clock.now = first.expires_at - 1
    notes = []
    assert ask(QUESTION, notes) == "Answer 1."
    assert refreshed.wait(30)
    assert all(ask.result(QUESTION, []).hit for _ in range(20))
    assert (len(calls), notes) == (2, [])


def test_a_result_that_is_not_data_is_returned_and_reported(cache, caplog):
    reply = object()
    ask, calls = counted(cache, reply)
    assert ask(QUESTION) is ask(QUESTION) is reply
    assert len(calls) == 2
    assert caplog.text.count("can't be cached") == 1


def test_repeats_of_a_lone_question_follow_the_version_and_stay_apart_from_other_calls(cache):
    @cache.answers()
    def ask(question, language="en"):
        return f"{language}, {cache.version}"

    for _ in range(3):
        assert ask(QUESTION) == "en, None"
        assert ask(QUESTION, "zh") == ask(QUESTION, language="zh") == "zh, None"
    cache.version = "2"
    assert ask(QUESTION) == "en, 2"
    with pytest.raises(SettingError, match="is a list"):
        ask([QUESTION])
