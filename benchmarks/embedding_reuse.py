"""How many embedding calls does the cache save, and what does reuse do to retrieval?

    python benchmarks/embedding_reuse.py DATA --vectors mpnet.db

all-mpnet-base-v2 (through sentence-transformers) stands in for a costly embedder. Each text is
embedded once, alone, and its vector and time are kept in the --vectors file, so a run can be
stopped and resumed. A request's latency is the cache's measured time plus, on a miss, the time
recorded for that text. For latency, start from no file on a quiet machine.
"""

import argparse
import json
import random
import sqlite3
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askonce import Cache

MODEL = "sentence-transformers/all-mpnet-base-v2"
TOP = 5
# By name: whether queries may reuse, and a fixed cosine in place of the error budget.
MODES = {
    "exact only": (False, None),
    "query reuse": (True, None),
    "query reuse, threshold=0.9": (True, 0.9),
}


class Workload(NamedTuple):
    name: str
    passages: list[str]
    queries: list[str]


class Embedder:
    def __init__(self, path):
        self._db = sqlite3.connect(path, isolation_level=None)
        self._db.execute("CREATE TABLE IF NOT EXISTS vectors (text PRIMARY KEY, vector, seconds)")
        rows = self._db.execute("SELECT * FROM vectors")
        self._known = {text: (np.frombuffer(data, "<f4"), took) for text, data, took in rows}

    @cached_property
    def _model(self):
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(MODEL, device="cpu")
        model.encode("The first call is slow.")
        return model

    def timed(self, text):
        if text not in self._known:
            model, start = self._model, time.perf_counter()
            vector = model.encode(text, normalize_embeddings=True).astype("<f4")
            self._known[text] = vector, time.perf_counter() - start
            row = text, vector.tobytes(), self._known[text][1]
            self._db.execute("INSERT INTO vectors VALUES (?, ?, ?)", row)
        return self._known[text]

    def matrix(self, texts):
        return np.stack([self.timed(text)[0] for text in texts])


def workloads(data, size):
    rng = random.Random(0)
    rows = (data / "streams/banking77.tsv").read_text(encoding="utf-8").splitlines()
    questions = rng.sample([row.split("\t")[0] for row in rows], size)
    answers = json.loads((data / "streams/banking77_answers.json").read_text(encoding="utf-8"))
    passages = [wordings[0] for points in answers.values() for wordings in points]
    yield Workload("Banking77, each question once", passages, questions)

    weights = [1 / rank for rank in range(1, size + 1)]
    yield Workload("Banking77, Zipf repeats", passages, rng.choices(questions, weights, k=3 * size))

    articles = json.loads((data / "rag/xquad.en.json").read_text(encoding="utf-8"))["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]
    questions = [qa["question"] for paragraph in paragraphs for qa in paragraph["qas"]]
    rng.shuffle(questions)
    yield Workload("XQuAD, each question once", [p["context"] for p in paragraphs], questions)


def replay(embedder, queries, reuse, threshold):
    """The vector served for each query, its latency, and its tier."""
    vectors, latencies, tiers = [], [], []
    with Cache(semantic=reuse, threshold=threshold) as cache:

        @cache.embeddings(name=MODEL, queries=reuse)
        def embed(text):
            return embedder.timed(text)[0]

        cache.flush()
        for query in queries:
            start = time.perf_counter()
            result = embed.result(query)
            latency = time.perf_counter() - start
            if not result.hit:
                latency += embedder.timed(query)[1]
            if len(tiers) % 10 == 0:
                cache.flush()  # real traffic leaves time between requests for learning
            vectors.append(result.value)
            latencies.append(latency)
            tiers.append(result.tier)
    return np.stack(vectors), np.array(latencies), tiers


def overlaps(passages, true, served):
    wanted, found = (np.argsort(-(x @ passages.T), axis=1)[:, :TOP] for x in (true, served))
    return np.array([len(set(a) & set(b)) / TOP for a, b in zip(wanted, found, strict=True)])


def print_row(workload, mode, saved, latencies, overlap, reused):
    p50, p99 = np.percentile(latencies, [50, 99]) * 1000
    of_reused = f"{overlap[reused].mean():.3f} ({reused.sum()})" if reused.any() else ""
    cells = [workload.name, len(workload.queries), mode, f"{saved:.1%}", f"{p50:.3f}", f"{p99:.1f}"]
    print("|", " | ".join(map(str, [*cells, f"{overlap.mean():.3f}", of_reused])), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds streams/ and rag/")
    parser.add_argument("--vectors", type=Path, required=True, help="keeps the model's output")
    parser.add_argument("--questions", type=int, default=3000, help="how many of Banking77")
    parser.add_argument("--only", default="", help="run the workloads whose name holds this")
    options = parser.parse_args()
    embedder = Embedder(options.vectors)
    print(
        "| Workload | Requests | Cache | Calls saved | p50 ms | p99 ms | Top-5 overlap "
        "| Overlap of reused (count) |\n" + "|---" * 8 + "|"
    )
    for workload in workloads(options.data, options.questions):
        if options.only not in workload.name:
            continue
        passages, true = embedder.matrix(workload.passages), embedder.matrix(workload.queries)
        uncached = [embedder.timed(query)[1] for query in workload.queries]
        print_row(workload, "none", 0, uncached, np.ones(1), np.zeros(1, bool))
        for mode, settings in MODES.items():
            served, latencies, tiers = replay(embedder, workload.queries, *settings)
            saved = np.mean([tier is not None for tier in tiers])
            reused = np.array([tier not in (None, "exact") for tier in tiers])
            print_row(workload, mode, saved, latencies, overlaps(passages, true, served), reused)


if __name__ == "__main__":
    main()
