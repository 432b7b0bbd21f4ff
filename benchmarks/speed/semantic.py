"""Semantic hits and misses over a replay of Banking77, in turns with the peers."""

import hashlib
import json
import subprocess
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np

from askonce import Cache
from benchmarks.speed.harness import Run, peer_environment, timed
from benchmarks.speed.peers.minilm import MiniLM

_ROWS = 5_000
_TURN = 500
_SCANS = 100  # of each turn's questions; a scan leaves nothing behind, so a sample will do


class _FlatScan:
    """One encoder pass and a matrix product over as many rows as askonce has entries."""

    def __init__(self, rows: int) -> None:
        self._model = MiniLM()
        self._matrix = np.random.default_rng(0).standard_normal((rows, 384), np.float32)

    def seconds(self, question: str, entries: int) -> float:
        return timed(
            lambda: (self._matrix[:entries] @ self._model.to_embeddings(question)).argmax()
        )


def _ask(cache: Cache, question: str, answer: str, times: dict[str, list[float]]) -> None:
    called = []

    def origin(_):
        called.append(time.perf_counter())
        return answer

    began = time.perf_counter()
    result = cache.get_or_compute(question, origin)
    if called:
        times["miss"].append(called[0] - began)
    else:
        seconds = time.perf_counter() - began
        in_doubt = cache.engine._reader.question(question).has_vector
        times["in doubt" if in_doubt else result.tier].append(seconds)
        times["wrong"] += [1.0] * (result.value != answer)
    cache.flush()


def semantic(run: Run) -> None:
    rows = [
        (question, f"See article {hashlib.sha256(label.encode()).hexdigest()[:16]}.")
        for question, label in run.banking()[:_ROWS]
    ]
    script = Path(__file__).parent / "peers" / "gptcache_peer.py"
    command = [peer_environment("gptcache") / "python", script]
    times: dict[str, list[float]] = defaultdict(list)
    flat = _FlatScan(len(rows))
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer,
        Cache() as cache,
    ):
        cache.flush()
        for start in range(0, len(rows), _TURN):
            turn = rows[start : start + _TURN]
            for question, answer in turn:
                _ask(cache, question, answer, times)
            times["flat"] += [flat.seconds(q, len(times["miss"])) for q, _ in turn[:_SCANS]]
            for row in turn:
                print(json.dumps(row), file=peer.stdin, flush=True)
                hit, seconds, _ = json.loads(peer.stdout.readline())
                times["their hit" if hit else "their miss"].append(seconds)
        alone: dict[str, list[float]] = defaultdict(list)
        for number, (question, _) in enumerate(rows[:300]):
            began = time.perf_counter()
            cache.get_or_compute(
                question + " again",
                lambda _, began=began: alone["miss"].append(time.perf_counter() - began),
                scope=number,
            )
            cache.flush()
    hits = len(rows) - len(times["miss"])
    run.report("replay: hits", 100 * hits / len(rows), "%")
    run.report("replay: wrong", 100 * len(times["wrong"]) / hits, "% of hits")
    ours = "semantic hit: askonce"
    run.report(ours, median(times["semantic"]) * 1e6, "µs")
    run.report("semantic hit: fp32 pass and flat scan", median(times["flat"]) * 1e6, "µs", ours)
    run.report("semantic hit: GPTCache", median(times["their hit"]) * 1e6, "µs", ours)
    doubtful = "semantic hit that needs the transformer"
    run.report(doubtful, median(times["in doubt"]) * 1e6, "µs", "semantic hit: GPTCache")
    run.report("replay: hits that need it", 100 * len(times["in doubt"]) / hits, "% of hits")
    run.report("miss: askonce", median(times["miss"]) * 1e6, "µs")
    run.report("miss: GPTCache", median(times["their miss"]) * 1e6, "µs", "miss: askonce")
    run.report("miss: askonce, empty scope", median(alone["miss"]) * 1e6, "µs")
