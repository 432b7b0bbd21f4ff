import asyncio
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from askonce import AsyncCache, Cache, SettingError
from askonce.stores import open_store
from tests.servers.process import eventually

QUESTION = "How do I delete a file in Python?"


async def async_until(condition):
    while not condition():
        await asyncio.sleep(0.002)


def test_identical_misses_share_one_call_and_get_their_own_copies(cache):
    calls = []

    def compute(_):
        calls.append(1)
        eventually(lambda: cache.engine.waiting() == 49)
        return ["shared"]

    with ThreadPoolExecutor(50) as pool:
        results = list(pool.map(lambda _: cache.get_or_compute(QUESTION, compute), range(50)))
    assert len(calls) == 1 == sum(not result.hit for result in results)
    assert all(result.value == ["shared"] for result in results)
    assert len({id(result.value) for result in results}) == 50
    assert (cache.stats().requests, cache.stats().collapsed) == (50, 49)


def test_a_failure_reaches_each_waiter_and_is_not_stored(cache, origin):
    def compute(_):
        eventually(lambda: cache.engine.waiting() == 4)
        raise KeyError("origin down")

    with ThreadPoolExecutor(5) as pool:
        futures = [pool.submit(cache.get_or_compute, QUESTION, compute) for _ in range(5)]
    assert all(isinstance(future.exception(), KeyError) for future in futures)
    assert cache.get_or_compute(QUESTION, origin).value == "Answer 1."


def test_those_who_waited_for_a_private_answer_then_ask_together(cache):
    first, together = threading.Semaphore(1), threading.Barrier(4)

    def compute(_):
        if first.acquire(blocking=False):
            eventually(lambda: cache.engine.waiting() == 4)
        else:
            together.wait(30)
        return cache.get_or_compute("Orders of jo@example.org", lambda _: "Two.").value

    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(lambda _: cache.get_or_compute(QUESTION, compute), range(5)))
    assert [(result.hit, result.value) for result in results] == [(False, "Two.")] * 5


def test_a_retry_does_not_join_the_call_that_it_gave_up_on(url):
    async def main():
        async def hang(_):
            started.set()
            await asyncio.Event().wait()

        started = asyncio.Event()
        async with AsyncCache(url, semantic=False) as cache:
            leader = asyncio.create_task(cache.get_or_compute(QUESTION, hang))
            await started.wait()
            follower = asyncio.create_task(cache.get_or_compute(QUESTION, hang))
            await async_until(lambda: cache.engine.waiting() == 1)
            leader.cancel()
            await asyncio.wait([leader])
            assert (await cache.get_or_compute(QUESTION, lambda _: "next")).value == "next"
            follower.cancel()

    asyncio.run(main())


def test_a_caller_after_an_invalidation_does_not_join_the_older_call(cache):
    started, release = threading.Event(), threading.Event()

    def slow(_):
        started.set()
        release.wait()
        return "stale"

    with ThreadPoolExecutor(1) as pool:
        pool.submit(cache.get_or_compute, QUESTION, slow, tags=["doc"])
        started.wait()
        cache.invalidate(tag="doc")
        assert cache.get_or_compute(QUESTION, lambda _: "new", tags=["doc"]).value == "new"
        release.set()
    assert cache.get(QUESTION).value == "new"
    cache.flush()
    assert cache.get(QUESTION.lower()).value == "new"


def test_a_computation_may_ask_for_its_own_question(cache, origin):
    result = cache.get_or_compute(QUESTION, lambda q: cache.get_or_compute(q, origin).value)
    assert result.value == "Answer 1."


def test_an_async_function_needs_the_async_cache(cache):
    async def compute(_):
        return "x"

    with pytest.raises(SettingError, match="AsyncCache"):
        cache.get_or_compute(QUESTION, compute)


@pytest.mark.parametrize("cancelled", [[0], [1], [0, 1]])
def test_cancelling_some_callers_leaves_the_others_their_answer(url, cancelled):
    async def main():
        calls, release = [], asyncio.Event()

        async def compute(_):
            calls.append(1)
            await release.wait()
            return "done"

        async with AsyncCache(url, semantic=False) as cache:
            tasks = [asyncio.create_task(cache.get_or_compute(QUESTION, compute))]
            await async_until(lambda: calls)
            tasks += [asyncio.create_task(cache.get_or_compute(QUESTION, compute)) for _ in "ab"]
            await async_until(lambda: cache.engine.waiting() == 2)
            for number in cancelled:
                tasks[number].cancel()
                await asyncio.wait([tasks[number]])
            release.set()
            assert (await tasks[2]).value == "done" and len(calls) == 1
            assert (await cache.get(QUESTION)).hit

    asyncio.run(main())


def test_a_call_that_nobody_waits_for_is_cancelled(url):
    async def main():
        started, cancelled = asyncio.Event(), asyncio.Event()

        async def compute(_):
            started.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        async with AsyncCache(url, semantic=False) as cache:
            task = asyncio.create_task(cache.get_or_compute(QUESTION, compute))
            await started.wait()
            task.cancel()
            await cancelled.wait()
            assert (await cache.get_or_compute(QUESTION, lambda _: "next")).value == "next"

    asyncio.run(main())


def test_cancelling_at_any_step_leaves_nothing_stuck(url):
    async def main():
        async def compute(_):
            await asyncio.sleep(0)
            return "x"

        async with AsyncCache(url, semantic=False) as cache:
            for turns in range(60):
                task = asyncio.create_task(cache.get_or_compute(f"Item {turns}", compute))
                for _ in range(turns):
                    await asyncio.sleep(0.00001)
                task.cancel()
                assert (await cache.get_or_compute(f"Item {turns}", compute)).value == "x"

    asyncio.run(main())


def test_the_event_loop_runs_on_while_the_store_or_a_plain_function_blocks():
    async def main():
        loop, store = asyncio.get_running_loop(), open_store("memory://")

        def needs_the_loop(function):
            def blocked(*args):
                asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(20)
                return function(*args)

            return blocked

        for name in ("head", "get", "find", "put", "invalidate"):
            setattr(store, name, needs_the_loop(getattr(store, name)))
        async with AsyncCache(store) as cache:
            await cache.get_or_compute(QUESTION, needs_the_loop(str.upper))
            await cache.put("Where is it?", "Here.")
            await cache.flush()
            assert (await cache.get("How can I remove a file in Python?")).tier == "semantic"
            await cache.invalidate(tag="x")
            assert (await cache.stats()).errors == {}

    asyncio.run(main())


def test_threads_never_read_a_value_from_before_an_invalidation(url):
    with Cache(url, semantic=False) as cache:
        truth, retired, stop = [0], [0], threading.Event()
        progress = threading.Event()

        def read(number):
            count = 0
            while not stop.is_set() or not count:
                floor = retired[0]
                asked = f"Item {count % 3}" + "?" * (number % 2)
                assert cache.get_or_compute(asked, lambda _: truth[0], tags=["t"]).value >= floor
                count += 1
                progress.set()
                time.sleep(0)
            return count

        with ThreadPoolExecutor(4) as pool:
            readers = [pool.submit(read, number) for number in range(4)]
            for step in range(1, 100):
                truth[0] = step
                cache.invalidate(tag="t")
                retired[0] = step
                progress.clear()
                progress.wait(1)
            stop.set()
        assert cache.stats().requests == sum(reader.result() for reader in readers)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_a_working_cache(url):
    with Cache(url) as cache:
        cache.put(QUESTION, "Use os.remove.")
        cache.flush()

        def child():
            assert cache.get(QUESTION).hit
            cache.put("Where is the office?", "Upstairs.")
            assert cache.flush()
            assert cache.get("How can I remove a file in Python?").tier == "semantic"
            cache.close()

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        process.join()
        assert process.exitcode == 0
        assert cache.get("Where is the office?").hit == url.startswith("sqlite")
