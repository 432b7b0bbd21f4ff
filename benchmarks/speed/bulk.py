"""Commands and invalidation, small and large: nothing may grow faster than its input."""

import csv
import subprocess
import sys
from statistics import median

from askonce import Cache
from benchmarks.speed import servers
from benchmarks.speed.harness import Run, timed
from benchmarks.topics import speed


def _command(*arguments: object) -> float:
    command = [sys.executable, "-m", "askonce", *map(str, arguments)]
    return timed(lambda: subprocess.run(command, check=True, capture_output=True))


def commands(run: Run) -> None:
    for rows in (300, 3_000):
        log = run.work / f"log-{rows}.csv"
        with log.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("question", "answer"), *run.banking()[:rows]])
        run.report(f"askonce replay, {rows:,} rows", _command("replay", log, "--json"), "s")
        with servers.upstream() as origin:
            where = ("--store", run.store("warm"), "--upstream", origin.base_url)
            seconds = _command("warm", log, "--model", "gpt", "--api-key", "sk-benchmark", *where)
        run.report(f"askonce warm, {rows:,} rows", seconds, "s")


def invalidation(run: Run) -> None:
    for entries in (1_000, 100_000):
        with Cache(run.store("tags"), semantic=False) as cache:
            for number in range(entries):
                cache.put(f"Item {number}", "x", tags=f"doc-{number // 10}")
            cache.flush()
            each = median(timed(lambda n=n: cache.invalidate(tag=f"doc-{n}")) for n in range(50))
        run.report(f"invalidating 10 of {entries:,} entries", each * 1e3, "ms")


def topics(run: Run) -> None:
    speed(run.store("topics"), run.entries // 10)
