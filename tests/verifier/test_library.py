"""A function as the verifier: what it is shown, and what becomes of its reply."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from askonce import AsyncCache, Cache, SettingError

CACHED, ASKED = "How do I reset my password?", "I forgot my password"
ANSWER = "Choose Recover on the sign-in page."
FAQ = [
    ([CACHED, "How can I change my password?", "Where do I set a new password?"], ANSWER),
    (["How do I change my username?"], "Open your profile."),
    (["Why is my account locked?"], "After five failed attempts it locks for an hour."),
]


class Verifier:
    """Picks `ANSWER`, and keeps what it was shown."""

    def __init__(self, before=lambda: None):
        self.calls = []
        self._before = before

    def __call__(self, question, candidates):
        self.calls.append((question, candidates))
        self._before()
        return next((at for at, each in enumerate(candidates) if each.answer == ANSWER), None)


def loaded(verifier, faq=FAQ, **settings):
    cache = Cache(verifier=verifier, **settings)
    cache.warm(faq)
    return cache


def origin(question):
    return "I don't have that information."


def test_a_pick_is_a_hit_that_says_who_decided():
    with loaded(verifier := Verifier()) as cache:
        result = cache.get_or_compute(ASKED, origin)
        assert (result.value, result.tier, result.verified) == (ANSWER, "semantic", True)
        assert "verifier" in result.reason
        ((question, candidates),) = verifier.calls
        assert question == ASKED
        assert candidates[0].question in FAQ[0][0]
        assert len({each.answer for each in candidates}) == len(candidates) > 1

        assert all(cache.get(ASKED).verified for _ in range(40))
        assert not cache.get(CACHED).verified
        assert len(verifier.calls) == 1
        stats = cache.stats()
        assert (stats.verifier.calls, stats.stored, stats.unaudited) == (1, 5, 41)
        assert stats.seconds_saved == -stats.verifier.seconds < 0


@pytest.mark.parametrize(
    ("cached", "asked"),
    [
        ("我的运费险怎么理赔", "运费险，怎么申请理赔啊"),
        ("Wie kann ich mein Passwort zurücksetzen?", "Ich habe mein Passwort vergessen"),
        ("パスワードをリセットするにはどうすればいいですか", "パスワードを忘れてしまいました"),
        ("Как сбросить пароль?", "Я забыл свой пароль"),
    ],
)
def test_any_language(cached, asked):
    with Cache(verifier=Verifier()) as cache:
        cache.put(cached, ANSWER)
        cache.flush()
        assert cache.get(asked).verified


@pytest.mark.parametrize(
    ("cached", "answer", "asked", "options"),
    [
        ("Convert 10 USD to EUR", "About nine.", "Convert 20 USD to EUR", {}),
        ("How do I store my insulin?", "Keep insulin cool.", "How do I store my medicine?", {}),
        (CACHED, ANSWER, ASKED, {"scope": "another"}),
        (CACHED, ANSWER, ASKED, {"fresh": True}),
        (CACHED, ANSWER, "I forgot my password, my card is 4111 1111 1111 1111", {}),
        (CACHED, ANSWER, "Which rivers flow through Hungary?", {}),
    ],
    ids=["veto", "echo", "scope", "fresh", "private", "far"],
)
def test_it_is_not_asked_about_what_may_not_be_served(cached, answer, asked, options):
    with loaded(verifier := Verifier(), {cached: answer}) as cache:
        assert not cache.get_or_compute(asked, origin, **options).hit
        assert not verifier.calls


def test_a_pick_that_is_marked_wrong_stays_a_miss():
    with loaded(Verifier()) as cache:
        cache.mark_wrong(cache.get(ASKED))
        assert cache.get(ASKED).cause == "marked_wrong"


@pytest.mark.parametrize("change", ["invalidate", "correct"])
def test_an_answer_that_changes_during_the_call_is_not_served(change):
    def meanwhile():
        if change == "invalidate":
            cache.invalidate(scope=None)
        else:
            cache.warm([(FAQ[0][0], "Ask the help desk.")])

    with loaded(Verifier(meanwhile), verifier_timeout=60) as cache:
        assert not cache.get(ASKED).hit
        assert cache.get(ASKED).value != ANSWER


@pytest.mark.parametrize("reply", [-1, 5, True, "0", 0.0, ValueError(ASKED)], ids=repr)
def test_an_error_or_another_reply_is_a_counted_miss(reply, caplog):
    def verifier(question, candidates):
        if isinstance(reply, Exception):
            raise reply
        return reply

    with loaded(verifier) as cache:
        assert not any(cache.get(ASKED).hit for _ in range(10))
        stats = cache.stats()
    assert stats.errors == {"verifier": 3}  # then it rests
    assert "verifier" in caplog.text
    assert ASKED not in caplog.text


def test_a_verifier_that_hangs_is_a_miss():
    over = threading.Event()
    with loaded(Verifier(over.wait), verifier_timeout=0.05) as cache:
        assert cache.get_or_compute(ASKED, origin).value == origin(ASKED)
        assert cache.stats().errors == {"verifier": 1}
    over.set()


def test_identical_requests_share_one_call():
    together = threading.Barrier(8)

    def ask(_):
        together.wait()
        return cache.get_or_compute(ASKED, origin).value

    with loaded(verifier := Verifier(), verifier_timeout=60) as cache, ThreadPoolExecutor(8) as all:
        assert set(all.map(ask, range(8))) == {ANSWER}
    assert len(verifier.calls) == 1


def test_a_question_that_it_declined_is_not_put_to_it_again():
    with loaded(lambda question, candidates: None) as cache:
        assert not cache.get(ASKED).hit
        assert not cache.get_or_compute(ASKED, origin).hit
        assert cache.stats().verifier.calls == 1


def test_an_async_verifier_runs_on_its_callers_loop_and_outlives_a_cancelled_one():
    async def main():
        called, go, loops = asyncio.Event(), asyncio.Event(), []

        async def verifier(question, candidates):
            loops.append(asyncio.get_running_loop())
            called.set()
            await go.wait()
            return 0

        async with AsyncCache(verifier=verifier, verifier_timeout=60) as cache:
            await cache.warm(FAQ)
            first, *others = (asyncio.create_task(cache.get(ASKED)) for _ in range(4))
            await called.wait()
            first.cancel()
            go.set()
            assert [result.value for result in await asyncio.gather(*others)] == [ANSWER] * 3
        assert loops == [asyncio.get_running_loop()]

    asyncio.run(main())


def test_an_async_verifier_serves_a_plain_decorated_function():
    async def verifier(question, candidates):
        return 0

    with Cache(verifier=verifier) as cache:

        @cache.answers()
        def answer(question):
            return ANSWER if question == CACHED else "Another."

        answer(CACHED)
        cache.flush()
        assert answer(ASKED) == ANSWER


@pytest.mark.parametrize("settings", [{"verifier": "a-model"}, {"verifier_timeout": 0}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(SettingError, match="verifier"):
        Cache(**settings)
