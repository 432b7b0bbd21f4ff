"""The processor time of each tier through each interface, for a small request and a large one.

The cached questions are real, and each is asked once in another spelling and once in other words.
A miss includes storing its answer and learning from it.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import islice, product
from statistics import median

from askonce import AsyncCache, Cache
from benchmarks.speed import servers
from benchmarks.speed.harness import Run
from benchmarks.speed.load import chat
from benchmarks.speed.misses import (
    cost,
    new_questions,
    passages_of,
    prompted,
    rag_prompt,
    system_prompt,
)

_CACHED = 200  # for each interface and size
_LONG_PROMPT = 20_000
_PASSAGES = 10
_REWRITES = {
    "normalized": lambda question: f"Hi, {question}?",
    "semantic": lambda question: question.replace(" the ", " ", 1),
}


def _questions(run: Run):
    return (q for q in new_questions(run) if " the " in q and len(q) < 100 and q.endswith("?"))


def _answer(question: str) -> str:
    return f"See article {abs(hash(question)):x}."


async def _awaited_answer(question: str) -> str:
    return _answer(question)


def _interfaces(running: ExitStack, scope: str | None):
    """By name: a call that gives a question's `Result`, and one that waits for the background."""
    runner, awaited = running.enter_context(asyncio.Runner()), AsyncCache()
    running.callback(lambda: runner.run(awaited.close()))
    plain, decorating = (running.enter_context(Cache()) for _ in range(2))
    decorated = decorating.answers(name="a")(lambda question, prompt: _answer(question))
    return {
        "get_or_compute": (lambda q: plain.get_or_compute(q, _answer, scope), plain.flush),
        "await get_or_compute": (
            lambda q: runner.run(awaited.get_or_compute(q, _awaited_answer, scope)),
            lambda: runner.run(awaited.flush()),
        ),
        "@answers": (lambda q: decorated.result(q, scope), decorating.flush),
    }


def tiers(run: Run) -> None:
    questions = _questions(run)
    for size, scope in ("", None), (", 20 KB scope", system_prompt(run, _LONG_PROMPT)):
        times = defaultdict(list)
        with ExitStack() as running:
            ways = _interfaces(running, scope)
            for _, flush in ways.values():
                flush()
            cached = list(zip([*ways] * _CACHED, questions, strict=False))
            for rewrite, (way, question) in product([str, *_REWRITES.values()], cached):
                (ask, flush), text = ways[way], rewrite(question)
                began = time.process_time()
                if not (result := ask(text)).hit:
                    flush()
                times[result.tier or "miss", way].append(time.process_time() - began)
        for tier, way in product([*_REWRITES, "miss"], ways):
            run.report(f"{tier}: {way}{size}", median(times[tier, way]) * 1e6, "µs")


def inexact(run: Run) -> None:
    """Through the gateway. With `no-store` no hit is audited, and a miss leaves no work behind."""
    questions, long = _questions(run), system_prompt(run, _LONG_PROMPT)
    passages = passages_of(run)[:_PASSAGES]
    shapes = {
        "a question alone": chat,
        "20 KB system prompt": lambda q: prompted(long, q),
        f"{_PASSAGES} passages": lambda q: prompted("Be brief.", rag_prompt(passages, q)),
    }
    with servers.provider(run) as origin, servers.askonce(run, origin) as ours:
        cost(ours, [chat(question) for question in islice(questions, 100)])  # the model loads
        for shape, make in shapes.items():
            cached = list(islice(questions, _CACHED))
            run.report(f"{shape}: miss", cost(ours, [*map(make, cached)], 100) * 1e6, "µs")
            for tier, rewrite in _REWRITES.items():
                requests = [
                    make(rewrite(q)).replace(b"\r\n", b"\r\ncache-control: no-store\r\n", 1)
                    for q in cached
                ]
                calls, each = origin.calls(), cost(ours, requests, None)
                missed = (origin.calls() - calls) / len(requests)
                run.report(f"{shape}: {tier}", each * 1e6, f"µs, though {missed:.0%} missed")
