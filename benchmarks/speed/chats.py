"""The processor time of a hit and of a miss late in a conversation, beside a first turn's.

Every request has a history that no other has had, made of turns that the cache has seen. A miss
includes the background work that it leaves.
"""

import os
import random
import time
from collections.abc import Callable, Iterator
from itertools import islice
from statistics import median
from urllib.parse import urlsplit

from askonce import Cache
from benchmarks.speed import servers
from benchmarks.speed.harness import Run
from benchmarks.speed.load import chat
from benchmarks.speed.misses import cost, new_questions
from benchmarks.speed.servers import Server
from tests.context.support import TOPICS, teach_chats
from tests.context.support import chat as history_of
from tests.support.upstream import MockUpstream

_TURNS = (1, 20, 200)
_ROUNDS, _REQUESTS = 3, 60
_ASKED, *_OTHERS = TOPICS
_REWORDED = "How long do the refunds take?"

Ask = tuple[str, list[dict]]


def _histories(turn: int, rng: random.Random) -> Iterator[list[dict]]:
    while True:
        yield history_of(*rng.choices(_OTHERS, k=turn - 1))


def _retyped(question: str, rng: random.Random) -> Iterator[str]:
    """The question with ever new spacing, so that a first turn is no exact hit either."""
    while True:
        yield "".join(word + " " * rng.randint(1, 9) for word in question.split())


def _answer(question: str) -> str:
    plain = " ".join(question.split()).replace(_REWORDED, _ASKED)
    return TOPICS.get(plain, f"See article {abs(hash(question)):x}.")


def _compare(run: Run, way: str, spend: Callable[[list[Ask]], tuple[float, int]]) -> None:
    """`spend` gives the seconds for each request, and how many went to the origin."""
    rng = random.Random(0)
    outcomes = {
        "normalized hit": _retyped(_ASKED, rng),
        "semantic hit": _retyped(_REWORDED, rng),
        "miss": new_questions(run),
    }
    for outcome, questions in outcomes.items():
        spent: dict[int, list[tuple[float, int]]] = {turn: [] for turn in _TURNS}
        for turn in _TURNS * _ROUNDS:
            asks = zip(questions, _histories(turn, rng), strict=False)
            spent[turn].append(spend(list(islice(asks, _REQUESTS))))
        for turn, rounds in spent.items():
            name, (seconds, calls) = f"{way}, {outcome} at turn", zip(*rounds, strict=True)
            unit = f"µs, {sum(calls) / _ROUNDS / _REQUESTS:.0%} to the origin"
            run.report(f"{name} {turn}", median(seconds) * 1e6, unit, f"{name} 1")


def _library(run: Run) -> None:
    def spend(asks: list[Ask]) -> tuple[float, int]:
        began = time.process_time()
        results = [cache.get_or_compute(text, _answer, history=past or None) for text, past in asks]
        cache.flush()
        return (time.process_time() - began) / len(asks), sum(not each.hit for each in results)

    with Cache() as cache:
        cache.flush()
        teach_chats(cache)
        _compare(run, "library", spend)


def _gateway(run: Run) -> None:
    def spend(asks: list[Ask]) -> tuple[float, int]:
        upstream.calls.clear()
        requests = [chat([*past, {"role": "user", "content": text}]) for text, past in asks]
        return cost(ours, requests, 200), len(upstream.calls)

    with MockUpstream(lambda call: _answer(call.question)) as upstream:
        origin = Server(urlsplit(upstream.url).port, os.getpid(), 0.0)
        with servers.askonce(run, origin) as ours:
            questions = list(TOPICS)
            spend([(question, []) for question in questions])
            for step in range(1, len(questions) - 1):
                spend([(q, history_of(questions[at - step])) for at, q in enumerate(questions)])
            _compare(run, "gateway", spend)


def chats(run: Run) -> None:
    _library(run)
    _gateway(run)
