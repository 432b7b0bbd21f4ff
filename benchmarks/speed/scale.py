"""A very large scope, a restart, and a full cache under churn."""

import itertools
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median

import numpy as np
from cachetools import LRUCache

from askonce import Cache
from benchmarks.speed.harness import Run, distinct_questions, resident_megabytes, timed

_MAX_BYTES = 16 * 2**30
_ASKED = 1_000


def _in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _url(run: Run, entries: int) -> str:
    return f"sqlite:///{run.work}/scale-{entries}.db"


def _fill(run: Run, entries: int) -> float | None:
    """Puts a second; None if the work folder already has this store."""
    with Cache(_url(run, entries), max_bytes=_MAX_BYTES) as cache:
        cache.flush()
        if cache.stats().stored >= entries:
            return None
        began, stored = time.perf_counter(), 0
        for question in distinct_questions(run):
            stored += cache.put(question, "An answer.", ttl=10**6, teach=False) is not None
            if stored == entries:
                break
        cache.flush()
        return entries / (time.perf_counter() - began)


def _restart(run: Run, entries: int) -> dict[str, float]:
    cached = list(itertools.islice(distinct_questions(run), 8 * _ASKED))
    # An article more: another normal form with the same meaning, so the index has to find it.
    reworded = [q.replace(" the ", " ", 1) for q in cached if " the " in q][:_ASKED]
    unseen = list(itertools.islice(distinct_questions(run, seed=1), _ASKED))
    began = time.perf_counter()
    with Cache(_url(run, entries), max_bytes=_MAX_BYTES) as cache:
        cache.flush()
        next(question for question in reworded if cache.get(question).tier == "semantic")
        figures = {"restart": time.perf_counter() - began}
        hits = []
        for question in reworded:
            began = time.perf_counter()
            if cache.get(question).tier == "semantic":
                hits.append(time.perf_counter() - began)
        figures["hit"] = median(hits)
        figures["miss"] = median(timed(lambda q=q: cache.get(q)) for q in unseen)
        return figures | {"served": len(hits), "memory": resident_megabytes()}


def scale(run: Run) -> None:
    sizes = (10_000, run.entries)
    for entries in sizes:
        if rate := _in_a_new_process(_fill, run, entries):
            run.report(f"{entries:,} entries: bulk put", rate, "a second")
    small, large = (_in_a_new_process(_restart, run, entries) for entries in sizes)
    for entries, figures in zip(sizes, (small, large), strict=True):
        for kind in ("hit", "miss"):
            beside = None if figures is small else f"10,000 entries: semantic {kind}"
            run.report(f"{entries:,} entries: semantic {kind}", figures[kind] * 1e6, "µs", beside)
        run.report(f"{entries:,} entries: rewordings served", figures["served"], f"of {_ASKED}")
        run.report(f"{entries:,} entries: restart to a semantic hit", figures["restart"], "s")
    each = (large["memory"] - small["memory"]) * 2**20 / (sizes[1] - sizes[0])
    run.report(f"{run.entries:,} entries: memory an entry", each, "bytes")


def _churn(run: Run) -> list[tuple[float, float]]:
    """An hour at 30 new entries a second, living ten minutes, in a cache too small for them."""
    now = [time.time()]
    questions, sizes = distinct_questions(run), []
    limits = {"max_bytes": 24 * 2**20, "memory_bytes": 8 * 2**20}
    with Cache(run.store("churn"), ttl=600, clock=lambda: now[0], **limits) as cache:
        cache.flush()
        for second in range(1, 3601):
            now[0] += 1
            for number in range(30):
                cache.put(
                    next(questions), "x" * 500, tags=f"minute-{second // 60}", teach=not number
                )
            if second % 600 == 300:
                cache.invalidate(tag=f"minute-{second // 60 - 1}")
            if second % 900 == 0:
                cache.flush()
                files = sum(file.stat().st_size for file in run.work.glob("churn.db*"))
                sizes.append((resident_megabytes(), files / 2**20))
    return sizes


def churn(run: Run) -> None:
    for quarter, (memory, files) in enumerate(_in_a_new_process(_churn, run), 1):
        run.report(f"churn, minute {15 * quarter}: memory", memory, "MB")
        run.report(f"churn, minute {15 * quarter}: files", files, "MB")


def eviction(run: Run) -> None:
    """The memory tier's policy against LRU of the same size, on Zipf traffic."""
    weights = 1 / np.arange(1, 50_001) ** 0.9
    trace = random.Random(0).choices(range(len(weights)), weights.tolist(), k=100_000)
    with Cache(semantic=False, memory_bytes=3 * 2**20) as cache:
        ours = 0
        for item in trace:
            question = f"Item {item:05}"
            if cache.engine.flow.peek(cache.request(question)):
                ours += 1
            else:
                cache.get_or_compute(question, str)
        held = sum(
            cache.engine.flow.peek(cache.request(f"Item {item:05}")) is not None
            for item in set(trace)
        )
    lru, theirs = LRUCache(held), 0
    for item in trace:
        theirs += item in lru
        lru[item] = True
    run.report("memory tier hits: LRU", 100 * theirs / len(trace), "%")
    run.report("memory tier hits: clock with credit", 100 * ours / len(trace), "%")
