"""An answer about the asker's own record is kept only where the request says who asks."""

import asyncio

import pytest

from askonce import Cache

BALANCE = "What is my balance?"


@pytest.fixture(scope="module")
def shared():
    with Cache() as cache:
        cache.flush()
        yield cache


@pytest.fixture
def cache(shared):
    shared.clear()
    return shared


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (BALANCE, "Your balance is $1,204.50."),
        (BALANCE, "£310"),
        (BALANCE, {"balance": 310.5}),
        (BALANCE, "Hi! You've got **310 euros** to spend. You can top up in the app."),
        ("How many vacation days have I got left?", "Eleven days remain: 11 of 25."),
        ("Where's my package?", "It left the Bristol hub this morning."),
        ("Which tariff am I on?", "You are on Unlimited Plus."),
        ("When is my invoice due?", "It is due on 9 February."),
        ("Can I afford a laptop?", "Your balance is $212, so probably not."),
        ("我账户里还剩多少钱？", "您的账户余额为3,200元。"),
        ("我的快递到哪儿了", "您的包裹已到达南京转运中心。"),
        ("¿Cuánto dinero tengo?", "Tienes 310 euros."),
    ],
    ids=range(12),
)
def test_own_state_is_stored_only_under_a_scope(cache, question, answer):
    for scope, hits in (None, [False] * 3), ("alice", [False, True, True]):
        assert [cache.get_or_compute(question, lambda _: answer, scope).hit for _ in "123"] == hits


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (BALANCE, "I can't see accounts from here, but the app shows it on the home screen."),
        (BALANCE, "check_balance"),
        ("How do I cancel my order?", "Open Orders and tap Cancel. Your refund takes 5 days."),
        ("Where is my order?", "Use the tracking link in your confirmation email."),
        ("How long will my refund take?", "Five days."),
        ("What is the daily limit?", "$500"),
        ("我的退款多久到账", "您的退款一般3个工作日到账。"),
    ],
    ids=range(7),
)
def test_advice_and_general_rules_are_stored(cache, question, answer):
    assert [cache.get_or_compute(question, lambda _: answer).hit for _ in "12"] == [False, True]


def test_a_decorated_function_needs_an_argument_or_a_scope_that_may_say_who_asks(cache):
    ask = cache.answers()(lambda question, customer=None, history=(): "Your balance is $12.")
    assert [ask.result(BALANCE, history=[]).hit for _ in "12"] == [False, False]
    assert [ask.result(BALANCE, "alice").hit for _ in "12"] == [False, True]
    assert cache.stats().skipped["personal"] >= 2


def test_state_that_the_request_gives_is_stored(cache):
    ask = cache.answers()(lambda question, history: "Your balance is $1,204.50.")
    assert [ask.result(BALANCE, ["I hold 1204.5 dollars"]).hit for _ in "12"] == [False, True]


def test_simultaneous_askers_get_their_own(cache):
    balances = iter(range(1, 5))

    @cache.answers()
    def stream(question):
        yield "Your balance is "
        yield f"${next(balances)}."

    async def main():
        joined = asyncio.Event()

        @cache.answers()
        async def ask(question):
            await joined.wait()
            return f"Your balance is ${next(balances)}."

        asking = asyncio.gather(ask(BALANCE), ask(BALANCE))
        while not cache.engine.waiting():
            await asyncio.sleep(0)
        joined.set()
        return await asking

    streamed = map("".join, zip(*zip(stream(BALANCE), stream(BALANCE), strict=True), strict=True))
    assert len({*streamed, *asyncio.run(main())}) == 4
