"""A very large scope, a restart, and a full cache under churn."""

import itertools
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np
from cachetools import LRUCache
from msgspec.structs import replace

from askonce import Cache
from askonce.indexes.base import Point, pack
from askonce.indexes.local import LARGEST_QUICK_SAVE, LocalIndex
from benchmarks.speed.harness import (
    Run,
    distinct_questions,
    in_a_new_process,
    resident_megabytes,
    timed,
)

_MAX_BYTES = 16 * 2**30
_ASKED = 1_000
_BATCH = 20_000


def _url(run: Run, entries: int) -> str:
    return f"sqlite:///{run.work}/scale-{entries}.db"


def _fill(run: Run, entries: int) -> None:
    """Goes on from what the work folder holds. Large batches are far quicker than `put`."""
    with Cache(_url(run, entries), max_bytes=_MAX_BYTES) as cache:
        cache.flush()
        engine, questions = cache.engine, distinct_questions(run)
        cache.put(next(questions), "An answer.", ttl=10**6, teach=False)
        cache.flush()
        keys, model = engine._follower.current_view().keys, next(engine.entries())
        place = keys.of_scope(None, "", None)
        held = sum(1 for _ in engine._store.scan())
        # Well past the questions that an earlier run took, some of which were never stored.
        questions = itertools.islice(questions, held * 11 // 10, None)
        for start in range(held, entries, _BATCH):
            batch = map(
                engine._reader.question, itertools.islice(questions, min(_BATCH, entries - start))
            )
            engine._store.put(
                [
                    replace(
                        model,
                        key=keys.key(place.digest, question.text),
                        alias=keys.alias(place.scope, question.wording),
                        wording=keys.wording(question.normal),
                        question=question.text,
                        vector=pack(question.fingerprint),
                    )
                    for question in batch
                ]
            )
            if start // _BATCH % 5 == 0:  # or the log would outrun the index
                cache.flush()
        cache.flush()
        engine._indexer.index.wait_for_graphs()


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
        in_a_new_process(_fill, run, entries)
    small, large = (in_a_new_process(_restart, run, entries) for entries in sizes)
    for entries, figures in zip(sizes, (small, large), strict=True):
        for kind in ("hit", "miss"):
            beside = None if figures is small else f"10,000 entries: semantic {kind}"
            run.report(f"{entries:,} entries: semantic {kind}", figures[kind] * 1e6, "µs", beside)
        run.report(f"{entries:,} entries: rewordings served", figures["served"], f"of {_ASKED}")
        run.report(f"{entries:,} entries: restart to a semantic hit", figures["restart"], "s")
    each = (large["memory"] - small["memory"]) * 2**20 / (sizes[1] - sizes[0])
    run.report(f"{run.entries:,} entries: memory an entry", each, "bytes")


def _growth(run: Run, entries: int) -> dict[str, float]:
    questions, export = list(itertools.islice(distinct_questions(run), entries)), run.work / "all"
    url = run.store("growth")

    def put() -> None:
        for question in questions:
            cache.put(question, "An answer.", teach=False)
        cache.flush()

    with Cache(url) as cache:
        cache.flush()
        figures = {"put": timed(put)}
        cache.export_entries(export)
    shutil.rmtree(run.work / "growth.db-index", ignore_errors=True)
    with Cache(url) as cache:
        figures["start without a snapshot"] = timed(cache.flush)
    with Cache(run.store("imported")) as cache:
        cache.flush()
        figures["import"] = timed(lambda: (cache.import_entries(export), cache.flush()))
        figures["graph, afterwards"] = timed(cache.engine._indexer.index.wait_for_graphs)
    return figures


def growth(run: Run) -> None:
    """What ten times the entries cost, until every entry can be found."""
    sizes = (run.entries // 100, run.entries // 10)
    for entries in sizes:
        for name, taken in in_a_new_process(_growth, run, entries).items():
            beside = None if entries == sizes[0] else f"{sizes[0]:,} entries: {name}"
            run.report(f"{entries:,} entries: {name}", taken, "s", beside)


def saving(run: Run) -> None:
    """The longest search while a serving process saves, up to the largest scope that it saves."""
    rng, index, width = np.random.default_rng(0), LocalIndex(), 256
    basis = rng.normal(size=(8, width))  # few directions, so that the graph is quick to build
    for entries in (min(LARGEST_QUICK_SAVE // width, run.entries), run.entries):
        for start in range(len(index), entries, _BATCH):
            rows = enumerate(rng.normal(size=(min(_BATCH, entries - start), 8)) @ basis, start)
            index.add([Point(bytes(16), n.to_bytes(16), pack(row), np.inf) for n, row in rows])
        index.wait_for_graphs()
        with ThreadPoolExecutor(1) as pool:
            longest, last = 0.0, time.perf_counter()
            saved = pool.submit(index.save, run.work / "saving", b"", may_pause=False)
            while not (saved.done() and longest):
                index.search(bytes(16), basis[0], 8)
                longest, last = max(longest, time.perf_counter() - last), time.perf_counter()
        run.report(f"{entries:,} entries: longest search while saving", longest * 1e3, "ms")
    closing = timed(lambda: index.save(run.work / "saving", b""))
    run.report(f"{run.entries:,} entries: saving at close", closing, "s")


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
    for quarter, (memory, files) in enumerate(in_a_new_process(_churn, run), 1):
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
            if cache.engine.peek((question, None, "")):
                ours += 1
            else:
                cache.get_or_compute(question, str)
        held = sum(
            cache.engine.peek((f"Item {item:05}", None, "")) is not None for item in set(trace)
        )
    lru, theirs = LRUCache(held), 0
    for item in trace:
        theirs += item in lru
        lru[item] = True
    run.report("memory tier hits: LRU", 100 * theirs / len(trace), "%")
    run.report("memory tier hits: clock with credit", 100 * ours / len(trace), "%")
