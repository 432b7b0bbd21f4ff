"""Semantic searches take turns, so that they leave the interpreter to exact hits."""

import asyncio
import threading
from types import SimpleNamespace

import pytest

from askonce import Cache
from askonce.encoders.minilm import MiniLM
from askonce.match.matcher import Matcher
from askonce.runtime import inline
from askonce.runtime.inline import InlineRunner
from askonce.runtime.steps import arun

QUESTION = "How do I delete a file in Python?"
REWORDED = [f"How {verb} I remove a file in Python?" for verb in ("can", "do", "could")]


def cached(**settings):
    cache = Cache(**settings)
    cache.put(QUESTION, "Use os.remove.")
    cache.flush()
    return cache


def look_up(cache, runner, question):
    return asyncio.ensure_future(arun(cache.engine.get(cache.request(question, inline=runner))))


@pytest.fixture
def searches(monkeypatch):
    """The thread of each semantic search."""
    threads, find = [], Matcher.find
    monkeypatch.setattr(
        Matcher, "find", lambda *args: threads.append(threading.current_thread()) or find(*args)
    )
    return threads


@pytest.fixture
def clock(monkeypatch):
    """The runner's clock, which stands still so that no search counts as slow or late."""
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(inline, "time", clock)
    return clock


def test_the_loop_searches_one_at_a_time_and_other_hits_do_not_queue(searches, clock):
    async def main():
        runner, seen = InlineRunner(1), []
        lookups = [look_up(cache, runner, text) for text in (*REWORDED, QUESTION.lower())]
        while not all(lookup.done() for lookup in lookups):
            await asyncio.sleep(0)
            seen.append([lookup.done() for lookup in lookups])
        return seen, [lookup.result().tier for lookup in lookups]

    with cached() as cache:
        seen, tiers = asyncio.run(main())
    assert tiers == ["semantic"] * 3 + ["normalized"]
    assert seen[0] == [True, False, False, True]
    assert seen.count([True, True, False, True]) > 1
    assert searches == [threading.main_thread()] * 3


def test_a_late_search_is_shed_and_a_cancelled_one_passes_its_turn_on(clock):
    async def main():
        runner = InlineRunner(1)
        first, late = (look_up(cache, runner, text) for text in REWORDED[:2])
        await asyncio.sleep(0)
        clock.now += 2
        assert (await late).cause == "encoder_unavailable"
        lookups = [look_up(cache, runner, text) for text in ("What is a file?", *REWORDED[1:])]
        await asyncio.sleep(0)
        lookups[1].cancel()
        return first.result().tier, (await lookups[2]).tier

    with cached() as cache:
        assert asyncio.run(main()) == ("semantic", "semantic")


def test_the_transformer_never_runs_on_the_loop(monkeypatch, clock):
    async def main():
        return await look_up(cache, InlineRunner(1), REWORDED[0])

    threads, encode = [], MiniLM.encode
    with cached(threshold=0.8) as cache:
        monkeypatch.setattr(
            MiniLM, "encode", lambda *args: threads.append(threading.get_ident()) or encode(*args)
        )
        assert asyncio.run(main()).tier == "semantic"
    assert threads
    assert threading.get_ident() not in threads


def test_slow_searches_go_to_threads_for_a_while(clock):
    def slow():
        clock.now += 0.2
        return threading.current_thread() is threading.main_thread()

    async def main():
        runner = InlineRunner(1)
        on_the_loop = [await runner.run(slow), await runner.run(slow)]
        clock.now += 60
        return [*on_the_loop, await runner.run(slow)]

    assert asyncio.run(main()) == [True, False, True]


def test_a_thread_gets_a_turn_ahead_of_the_waiting_searches(clock, monkeypatch):
    monkeypatch.setattr(inline, "_THREADS_PATIENCE", 60)

    async def main():
        runner, loop, asked = InlineRunner(1), asyncio.get_running_loop(), threading.Event()
        thread, call_soon = threading.Thread(target=runner.wait_for_turn), loop.call_soon_threadsafe
        monkeypatch.setattr(loop, "call_soon_threadsafe", lambda *a: (call_soon(*a), asked.set()))

        def holding_the_turn():
            runner.take_turn()
            thread.start()
            return asked.wait(30) and thread.is_alive()

        def next_in_line():
            runner.take_turn()
            thread.join(30)
            return thread.is_alive()

        first = asyncio.ensure_future(runner.run(runner.take_turn))
        return (await asyncio.gather(first, *map(runner.run, (holding_the_turn, next_in_line))))[1:]

    assert asyncio.run(main()) == [True, False]


def test_a_thread_that_gets_no_turn_is_shed_and_the_turn_comes_back(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    meanwhile = []

    def intrude(*_):
        meanwhile.append(cache.get(REWORDED[0]))
        raise ZeroDivisionError

    with cached() as cache:
        with monkeypatch.context() as patch:
            patch.setattr(Matcher, "find", intrude)
            assert cache.get(REWORDED[0]).cause == "error"
        assert [result.cause for result in meanwhile] == ["encoder_unavailable"]
        assert cache.get(REWORDED[0]).tier == "semantic"
