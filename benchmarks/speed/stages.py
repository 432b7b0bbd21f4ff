"""The stages of a miss, each by itself in this process, on small and large input."""

import json
import random
from collections.abc import Callable, Iterable
from itertools import islice, pairwise
from statistics import mean, median

import numpy as np

from askonce import Cache
from askonce.diagnosis.diagnoser import Diagnoser
from askonce.gateway.config import Config
from askonce.gateway.diagnosing import diagnose
from askonce.gateway.planning import Planner
from askonce.kinds import Cause
from askonce.match.judge import Judge
from benchmarks.speed.harness import Run, timed
from benchmarks.speed.misses import new_questions, passages_of, prompted, rag_prompt, system_prompt

_TIMES = 300


def _report(run: Run, name: str, call: Callable, inputs: Iterable) -> None:
    times = [timed(lambda x=x: call(x)) for x in islice(inputs, _TIMES)]
    run.report(name, median(times) * 1e6, f"µs, mean {mean(times) * 1e6:,.0f}")


def _prompts(run: Run, cache: Cache) -> None:
    questions, passages, rng = new_questions(run), passages_of(run), random.Random(0)
    planner, diagnoser = Planner(cache, Config(upstream="http://127.0.0.1:1/v1")), Diagnoser()

    def plan(request):
        return planner.plan("/v1/chat/completions", [], request.partition(b"\r\n\r\n")[2])

    for count in (3, 100):
        prompts = (rag_prompt(rng.sample(passages, count), q) for q in questions)
        _report(run, f"reading {count} passages", plan, (prompted("Be brief.", p) for p in prompts))
    for size in (2_000, 20_000):
        system = system_prompt(run, size)
        plans = [plan(prompted(f"Visit {n}. {system}", "When do you open?")) for n in range(_TIMES)]
        name = f"a new {size // 1000} KB system prompt"
        _report(run, f"admitting {name}", cache.engine.admit, (p.request for p in plans))
        _report(run, f"diagnosing {name}", lambda p: diagnose(diagnoser, p, Cause.NEW, 0, 1), plans)
    _report(run, "admitting a question", cache.engine.admit, map(cache.request, questions))


def _judge(run: Run, cache: Cache) -> None:
    lines = (run.data / "answers" / "reruns.jsonl").read_text("utf-8").splitlines()
    text = " ".join(json.loads(line)["answers"][0] for line in lines)
    judge = Judge(cache.engine.encoder)
    for size in (300, 1_500, 20_000):
        answers = [text[start : start + size] for start in range(0, len(text), 1_500)]

        def compare(pair):
            new, known = map(judge.sketch, pair)  # the judge remembers one of them
            return new and known and judge.compare(new, [known])

        _report(run, f"judging {size:,} characters", compare, pairwise(answers))


def _blends(run: Run, cache: Cache) -> None:
    with np.load(run.data / "rag" / "banking77_mpnet.npz") as file:
        vectors = dict(zip(file["questions"].tolist(), file["vectors"], strict=True))
    embed = cache.embeddings(name="costly", queries=True)(lambda q: vectors[q].astype(np.float32))
    times, results = {True: [], False: []}, []
    for question in random.Random(0).sample(list(vectors), 3_000):
        seconds = timed(lambda q=question: results.append(embed.result(q)))
        times[results[-1].blended].append(seconds)
        cache.flush()
    run.report("a query's blend", median(times[True]) * 1e6, "µs")
    run.report("a query with no blend", median(times[False]) * 1e6, "µs")


def stages(run: Run) -> None:
    with Cache() as cache:
        cache.flush()
        for stage in (_prompts, _judge, _blends):
            stage(run, cache)
