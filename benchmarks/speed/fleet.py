"""What a fleet on Redis does, and how fast."""

import itertools
import json
import random
import statistics
import time
from contextlib import ExitStack

from askonce import Cache
from benchmarks.speed.harness import Run, in_turns, percentile
from tests.fleet.fleet import FAULTS, new_question, running_fleet
from tests.servers.process import eventually
from tests.servers.redis import Cluster, Redis

_SENTENCE = "Open the Cards tab and tap Activate. "
_HITS = 300
_ROUNDS = 21


def redis_hits(run: Run) -> None:
    """A hit read from Redis, against a bare redis-py GET of the same bytes."""
    with Redis(run.work) as server, ExitStack() as stack:
        questions = [new_question() for _ in range(_HITS * (_ROUNDS + 1))]
        with Cache(server.url + "?timeout=5", semantic=False) as writer:
            for question in questions:
                writer.put(question, _SENTENCE * 27, tags=["manual"], teach=False)
            writer.invalidate(tag="other")  # so that each hit has marks to check
        names = list(server.client.scan_iter("askonce:1:e:*", 1000))[:_HITS]
        cache = stack.enter_context(Cache(server.url, semantic=False))
        cache.flush()
        unasked = iter(questions)  # a second asking would be served from process memory

        def bare() -> None:
            for name in names:
                assert server.client.get(name)

        def ask() -> None:
            for question in itertools.islice(unasked, _HITS):
                assert cache.get(question).hit

        server.client.config_resetstat()
        ask()
        reads = server.client.info("stats")["total_reads_processed"]
        run.report("round trips a hit, background ones included", reads / _HITS, "")
        for name, taken in in_turns({"redis-py GET": bare, "Cache.get": ask}, _ROUNDS).items():
            run.report(name, taken / _HITS * 1e6, "µs", "redis-py GET")


def redis_memory(run: Run) -> None:
    """Redis's memory for entries, by the answer's size, and for the keys that they share."""
    for size in (200, 1_000, 4_000):
        with Redis(run.work) as server, Cache(server.url + "?timeout=5") as cache:
            cache.flush()
            answer = (_SENTENCE * size)[:size]
            for question, _ in run.banking()[:500]:
                cache.put(question, answer, tags=["manual"], teach=size == 200)
            cache.flush()
            shared = {name: f"askonce:1:{{askonce:1:}}:{name}" for name in ("log", "training")}
            for name, key in shared.items() if size == 200 else ():
                each = server.client.memory_usage(key, 0) / server.client.xlen(key)
                run.report(f"a record of the {name}", each, "bytes")
            names = list(server.client.scan_iter("askonce:1:[ea]:*"))
            total = sum(server.client.memory_usage(name) for name in names)
            count = sum(b":e:" in name for name in names)
            run.report(f"an entry with an answer of {size:,} bytes", total / count, "bytes")
            if size == 200:
                cache.invalidate(tag=[f"document-{number}" for number in range(10_000)])
                each = server.client.memory_usage("askonce:1:{askonce:1:}:marks", 0) / 10_000
                run.report("an invalidated tag", each, "bytes")


def spread(run: Run) -> None:
    """From sending an invalidation to one gateway until both have served a new answer."""
    with running_fleet(run.work) as fleet:
        question, taken = new_question(), []
        for first, second in itertools.islice(
            itertools.cycle(itertools.permutations(fleet.gateways)), 500
        ):
            eventually(lambda: all(fleet.ask(each, question).tier for each in fleet.gateways))
            began = time.monotonic()
            assert fleet.revise(first)
            for gateway in (second, first):
                while (reply := fleet.ask(gateway, question)).edition < fleet.edition:
                    pass
            taken.append(reply.began - began)
        run.report("an invalidation reaches both, median", statistics.median(taken) * 1e3, "ms")
        run.report("an invalidation reaches both, p99", percentile(taken, 0.99) * 1e3, "ms")


def no_fault(_: Cluster) -> None:
    time.sleep(3)


def faults(run: Run) -> None:
    """Each fault under load. The origin answers at once, so a request's time is the cache's."""
    with running_fleet(run.work) as fleet:
        for fault in (no_fault, *FAULTS):
            with fleet.traffic(threads=8) as replies:
                time.sleep(2)
                fault(fleet.cluster)
                back = time.monotonic()
                eventually(fleet.shares)
                resumed = time.monotonic() - back
                time.sleep(2)
            name, failed = fault.__name__, sum(reply.status != 200 for reply in replies)
            run.report(f"{name}: failed requests, of {len(replies):,}", failed, "")
            run.report(f"{name}: slowest request", max(r.seconds for r in replies) * 1e3, "ms")
            run.report(f"{name}: stalest answer", max(map(fleet.staleness, replies)) * 1e3, "ms")
            run.report(f"{name}: caching resumed after", resumed * 1e3, "ms")
        run.report("a dead gateway's lease passes after", fleet.take_over_a_lease().seconds, "s")


def _deal(run: Run, nodes: int) -> None:
    """Banking77 with one answer an intent, dealt at random to caches on one cluster."""
    rng, served, inexact, wrong = random.Random(7), 0, 0, 0
    answers = json.loads((run.data / "streams" / "banking77_answers.json").read_text("utf-8"))
    replies = {label: " ".join(point[0] for point in points) for label, points in answers.items()}
    rows = run.banking()
    with Cluster(run.work) as cluster, ExitStack() as stack:
        caches = [stack.enter_context(Cache(cluster.url + "?timeout=5")) for _ in range(nodes)]
        for cache in caches:
            cache.flush()
        for question, label in rows:
            cache = rng.choice(caches)
            result = cache.get_or_compute(question, lambda _, label=label: replies[label])
            cache.flush()
            served += result.hit
            inexact += result.hit and result.tier != "exact"
            wrong += result.hit and result.tier != "exact" and result.value != replies[label]
    run.report(f"{nodes} node(s): hits", 100 * served / len(rows), "%")
    run.report(f"{nodes} node(s): wrong share of inexact hits", 100 * wrong / max(inexact, 1), "%")


def nodes(run: Run) -> None:
    for count in (1, 2):
        _deal(run, count)
