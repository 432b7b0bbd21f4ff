"""An answer that is built on one user's cached data reaches no other user."""

import asyncio
from contextvars import ContextVar

import pytest

QUESTION = "What does the pay review say?"
user = ContextVar("user")


def read_as(name, function, question=QUESTION):
    user.set(name)
    return function(question)


def own_files(question):
    return [{"id": user.get()}]


def by_retrieval(cache):
    return cache.retrieval(scope=user.get)(own_files)


def by_tool(cache):
    return cache.tool(ttl=60, scope=lambda: {"tenant": "acme", "user": user.get()})(own_files)


def by_argument(cache):
    search = cache.retrieval()(lambda question, user_id: [{"id": user_id}])
    return lambda question: search(question, user.get())


def by_filter(cache):
    search = cache.retrieval()(lambda question, where: [{"id": where["$and"][0]["owner"]}])
    return lambda question: search(question, {"$and": [{"owner": user.get()}]})


def by_lookup(cache):
    return lambda question: cache.get_or_compute(question, own_files, scope=user.get()).value


def by_decorating_anew(cache):
    return lambda question: cache.retrieval(scope=user.get())(own_files)(question)


def by_method(cache):
    class Files:
        def __init__(self, owner):
            self.owner = owner

        @cache.retrieval(scope=lambda self: self.owner)
        def search(self, question):
            return [{"id": self.owner}]

    return lambda question: Files(user.get()).search(question)


def two_deep(cache):
    search = by_retrieval(cache)
    return cache.retrieval(scope="kb")(lambda question: search(question))


@pytest.mark.parametrize("inner_is_cached", [False, True])
@pytest.mark.parametrize(
    "inner",
    [
        by_retrieval,
        by_tool,
        by_argument,
        by_filter,
        by_lookup,
        by_decorating_anew,
        by_method,
        two_deep,
    ],
)
def test_an_answer_that_lacks_an_inner_scope_is_not_stored(cache, inner, inner_is_cached):
    search = inner(cache)

    def answer(question):
        return f"See the file of {search(question)[0]['id']}."

    if inner_is_cached:
        read_as("alice", search)
    for ask in (
        cache.answers()(answer),
        cache.answers(scope=lambda: "acme")(answer),
        lambda question: cache.get_or_compute(question, answer).value,
    ):
        assert "alice" in read_as("alice", ask)
        assert "bob" in read_as("bob", ask)


def test_an_answer_that_has_the_inner_scope_is_stored(cache):
    search = by_retrieval(cache)
    scoped = cache.answers(scope=lambda: ("acme", user.get()))(lambda question: search(question))
    named = cache.answers()(lambda question, customer: search(question))
    user.set("alice")
    assert [scoped.result(QUESTION).hit for _ in "12"] == [False, True]
    assert [named.result(QUESTION, "alice").hit for _ in "12"] == [False, True]


def test_a_constant_inner_scope_is_the_same_for_all(cache):
    search = cache.retrieval(scope="help-centre")(lambda question: [{"id": "pay"}])

    @cache.answers()
    def answer(question):
        return cache.get_or_compute(question, search, scope="ranked").value

    assert [answer.result(QUESTION).hit for _ in "12"] == [False, True]


def test_a_stream_that_turns_out_to_be_one_users_is_not_heard_by_another(cache):
    search = by_retrieval(cache)

    @cache.answers()
    def stream(question):
        yield "See the file of "
        yield search(question)[0]["id"]

    first = read_as("alice", stream)
    next(first)
    second = read_as("bob", stream)
    next(second)
    assert (list(first), list(second)) == (["alice"], ["bob"])


def test_simultaneous_callers_get_their_own_answers(cache):
    search = by_retrieval(cache)

    async def main():
        joined = asyncio.Event()

        @cache.answers()
        async def answer(question):
            await joined.wait()
            return search(question)[0]["id"]

        @cache.answers()
        async def stream(question):
            yield "See the file of "
            yield search(question)[0]["id"]

        async def ask(name):
            return await read_as(name, answer)

        asking = asyncio.gather(ask("alice"), ask("bob"))
        while not cache.engine.waiting():
            await asyncio.sleep(0)
        joined.set()
        assert await asking == ["alice", "bob"]

        first = read_as("alice", stream)
        await anext(first)
        second = read_as("bob", stream)
        await anext(second)
        assert [[chunk async for chunk in each] for each in (first, second)] == [["alice"], ["bob"]]

    asyncio.run(main())
