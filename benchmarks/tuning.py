"""Fits the learner's shipped prior, and shows what each value of `Tuning` is worth.

    python -m benchmarks.tuning prior DATA    # writes match/learner/prior.json
    python -m benchmarks.tuning gate          # the share of requests that a route serves
    python -m benchmarks.tuning sweep DATA    # hits and wrong hits as each value is moved

The prior is fitted to Banking77 (CC BY 4.0) and Bitext (CDLA-Sharing 1.0) alone. A value is sound
if moving it either way trades hits for wrong hits, or changes little. The sweep replays questions
that stand alone. For the values of other parts, name the benchmark to run at each step instead:

    python -m benchmarks.tuning sweep --only blend_ --run benchmarks.embedding_reuse DATA
"""

import argparse
import random
import runpy
import sys
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np

from askonce import Cache
from askonce.match.gate import Gate, Route
from askonce.match.learner import calibration
from askonce.match.learner.profiles import profile_of, vector_of
from askonce.match.matcher import Matcher
from askonce.match.tuning import TUNING
from benchmarks.streams import BUDGET, Row, load, remembering_vectors, replay, share

FIRST_SEED = 100  # figures are reported on others
TRAINING = (
    ("bitext", "real", 3500),
    ("bitext", "real", 2000),
    ("banking77", "fixed", 6000),
    ("banking77", "varied", 1500),
)
SWEPT = (("bitext", "real"), ("grounded_zh", "real"), ("support_zh", "fixed"))
UNCOVERED_WEIGHT = 0.3  # such questions are never served, so their risks matter less


@contextmanager
def moved(name: str, value: float):
    before = getattr(TUNING, name)
    object.__setattr__(TUNING, name, value)
    try:
        yield
    finally:
        object.__setattr__(TUNING, name, before)


def served_share(rate: float, requests: int, seed: int) -> float:
    """A closed loop: a route that is wrong at this rate, behind a gate that sees only verdicts."""
    rng, gate, served = random.Random(seed), Gate(Route.EVIDENCE), 0
    for _ in range(requests):
        if gate.closed or gate.audit() is not None:
            gate.record(rng.random() >= rate, BUDGET)
        else:
            served += 1
    return served / requests


def examples(rows: list[Row]) -> list[tuple[list[float], bool, bool]]:
    """Of each claim in a replay, hits included: its features, if it was wrong, and if covered."""
    found, labels, find = [], {}, Matcher.find

    def record(matcher, query, candidates):
        pool = matcher.pool(query)
        if claim := pool and pool.claim(profile_of(query.question), query.scope):
            ranking = claim.ranking
            ranking.refine(vector_of(query.question, hurried=False))
            wording, _ = next(ranking.sources(query.scope))
            found.append((ranking.features, labels[wording] != row.label, claim.gap is None))
        return find(matcher, query, candidates)

    with Cache("memory://") as live, patch.object(Matcher, "find", record):
        live.flush()
        for row in rows:
            labels.setdefault(live.engine._reader.question(row.question).wording, row.label)
            live.get_or_compute(row.question, lambda _, answer=row.answer: answer)
            live.flush()
    return found


def fit_prior(data: Path) -> None:
    """The examples depend on the prior in use, so fit it twice after a change of features."""
    runs = enumerate(TRAINING, FIRST_SEED)
    found = [
        each for seed, (*name, count) in runs for each in examples(load(data, *name, seed)[:count])
    ]
    priors = []
    for width in sorted({len(features) for features, *_ in found}):
        usable = [(features[:width], *rest) for features, *rest in found if len(features) >= width]
        features, wrong, covered = (np.array(part, float) for part in zip(*usable, strict=True))
        means, spreads = features.mean(0).round(3).tolist(), features.std(0).round(3).tolist()
        prior = calibration.Prior(means, spreads, [0.0] * (width + 1))
        weights = np.where(covered, 1.0, UNCOVERED_WEIGHT)
        with moved("prior_precision", 3.0), patch.object(calibration, "_FIXED", 3.0):
            fitted, *_ = calibration.regress(prior, features, wrong, weights)
        priors.append(calibration.Prior(means, spreads, fitted.round(3).tolist()))
        print(f"{width} features: {len(wrong)} examples, {wrong.mean():.0%} wrong")
    calibration.PRIOR_FILE.write_bytes(msgspec.json.encode(priors) + b"\n")


def check_gate() -> None:
    print("| Route wrong | Requests served | Requests served wrongly |\n|---|---|---|")
    for rate in 0.003, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04:
        served = np.mean([served_share(rate, 200_000, seed) for seed in range(5)])
        print(f"| {rate:.1%} | {served:.0%} | {served * rate:.2%} |")


def report_streams(streams: list[list[list[Row]]], title: str) -> None:
    cells = []
    for runs in streams:
        replies = [reply for rows in runs for reply in replay(rows)[0]]
        wrong = [reply.wrong for reply in replies if reply.tier]
        cells.append(f"{len(wrong) / len(replies):.1%}, {share(wrong):.2%}")
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


def report_benchmark(command: list[str], title: str) -> None:
    print(f"\n{title}\n", flush=True)
    with patch.object(sys, "argv", command), suppress(SystemExit):
        runpy.run_module(command[0], run_name="__main__")


def sweep(report: Callable[[str], None], only: tuple[str, ...]) -> None:
    report("As shipped")
    for field in fields(TUNING):
        for value in field.metadata["tried"] if field.name.startswith(only) else ():
            with moved(field.name, value):
                report(f"{field.name} = {value}, not {field.default}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["prior", "gate", "sweep"])
    parser.add_argument("data", type=Path, nargs="?", help="the folder of streams/ and answers/")
    parser.add_argument("--only", nargs="+", default=[""], help="how the values' names begin")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--limit", type=int, help="requests of each stream")
    parser.add_argument("--run", nargs=argparse.REMAINDER, help="a benchmark and its arguments")
    args = parser.parse_args()
    if args.task == "gate":
        check_gate()
    elif args.run:
        sweep(partial(report_benchmark, args.run), tuple(args.only))
    elif args.data is None:
        parser.error("this task needs the folder of the data")
    elif args.task == "prior":
        fit_prior(args.data)
    else:
        streams = [[load(args.data, *n, seed)[: args.limit] for seed in args.seeds] for n in SWEPT]
        print("| Hits, wrong |", *(f"{name} |" for name, _ in SWEPT), "\n|---" + "|---" * 3 + "|")
        sweep(partial(report_streams, streams), tuple(args.only))


if __name__ == "__main__":
    with remembering_vectors():
        main()
