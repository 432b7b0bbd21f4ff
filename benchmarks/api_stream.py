"""Replays labelled questions through the library, and through the HTTP API with two workers.

    python -m benchmarks.api_stream DATA/answers/bitext.jsonl [--seeds 0 1 2]

A row has a question, a label and that question's own answer. Each call goes to one of two gateways
on one SQLite file, picked at random, so half of the values reach another worker than their lookup.
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from askonce import Cache
from tests.gateway.clients import Api
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream


def replay(rows: list[dict], fetch: Callable[[str, str], object]) -> tuple[float, float]:
    """The share of hits, and the wrong share of those. `fetch` gives None for a miss."""
    labels = {row["answer"]: row["label"] for row in rows}
    served = [(fetch(row["question"], row["answer"]), row["label"]) for row in rows]
    wrong = [labels[answer] != label for answer, label in served if answer is not None]
    return len(wrong) / len(rows), mean(wrong or [0])


def through_library(rows: list[dict]) -> tuple[float, float]:
    def fetch(question, answer):
        result = cache.get_or_compute(question, lambda _: answer)
        cache.flush()
        return result.value if result.hit else None

    with Cache() as cache:
        cache.flush()
        return replay(rows, fetch)


def through_api(rows: list[dict], rng: random.Random, pause: float) -> tuple[float, float]:
    def fetch(question, answer):
        if not (found := rng.choice(workers).lookup(question))["hit"]:
            time.sleep(pause)
            rng.choice(workers).call(
                "store", ticket=found["ticket"], value=answer
            ).raise_for_status()
        return found["value"]

    with tempfile.TemporaryDirectory() as folder, MockUpstream() as unused:
        one, other = (GatewayProcess(unused.url, store=f"sqlite:///{folder}/c.db") for _ in "12")
        with one, other:
            workers = [Api(each.url, "benchmark") for each in (one, other)]
            return replay(rows, fetch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--pause", type=float, default=0.02, help="seconds that a miss computes")
    options = parser.parse_args()
    lines = options.rows.read_text("utf-8").split("\n")
    for seed in options.seeds:
        rows, rng = [json.loads(line) for line in lines if line], random.Random(seed)
        rng.shuffle(rows)
        figures = {"library": through_library(rows), "API": through_api(rows, rng, options.pause)}
        for name, (hits, wrong) in figures.items():
            print(f"seed {seed}, {name}: {hits:.1%} hits, {wrong:.2%} of them wrong", flush=True)


if __name__ == "__main__":
    main()
