"""Measures what operators rely on: corrections, the review's interval, and speed in a large store.

    python -m benchmarks.topics correct STREAM [--store URL]
    python -m benchmarks.topics review STREAM [--runs 20]
    python -m benchmarks.topics speed [--entries 100000] [--store URL]

A stream has `question<TAB>label` rows, which get one fixed answer for each label, or JSON Lines
with a `question`, a `label` and its own `answer`. The store is a new SQLite file unless one is
given, which should be empty.
"""

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from functools import partial
from hashlib import sha256
from pathlib import Path

from askonce import Cache
from askonce.gateway.admin import topics
from askonce.gateway.answers import stored_answer
from benchmarks.speed.harness import processor_seconds
from tests.admin.support import TOKEN, Admin
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

Row = tuple[str, str, str]  # a question, its label and the origin's answer
_CORRECTED_TOPICS = 5
_QUESTIONS_IN_A_RUN = 500
_IDLE_SECONDS = 0.1  # of the processor, in three seconds
_MONTH = 31 * 86_400  # after which verdicts no longer count


def read(path: Path, seed: int) -> list[Row]:
    lines = path.read_text("utf-8").strip().split("\n")
    if path.suffix == ".jsonl":
        rows = [(r["question"], r["label"], r["answer"]) for r in map(json.loads, lines)]
    else:
        pairs = (line.split("\t") for line in lines)
        rows = [(q, x, f"See article {sha256(x.encode()).hexdigest()[:16]}.") for q, x in pairs]
    random.Random(seed).shuffle(rows)
    return rows


def play(workers: list[Cache], rows: list[Row]) -> list:
    results = []
    for number, (question, _, answer) in enumerate(rows):
        worker = workers[number % len(workers)]
        results.append(worker.get_or_compute(question, lambda _, answer=answer: answer))
        if not results[-1].hit:
            worker.flush()
    return results


def correct(rows: list[Row], store: str, count: int) -> None:
    """Two workers take the traffic, one corrects the busiest topics, and a third starts later."""
    label = {question: name for question, name, _ in rows}
    with Cache(store) as one, Cache(store) as other:
        play([one, other], rows[:count])
        before = {entry.key.hex(): entry.value for entry in one.engine.entries()}
        sizes = Counter(label.get(entry.question) for entry in one.engine.entries())
        listed, old, fixed = {}, set(), set()
        for topic in topics.listed(one.engine, topics.Listing(_CORRECTED_TOPICS)).topics:
            whole = topics.read(one.engine, topics.TopicName(topic.id))
            new = f"The corrected answer number {len(fixed)}."
            old |= {one.get(wording.question).value for wording in whole.wordings}
            listed |= {wording.entry: (wording.question, new) for wording in whole.wordings}
            names = [label[wording.question] for wording in whole.wordings]
            fixed.add(main := max(names, key=names.count))
            done = topics.correct(one.engine, topics.Correction(topic=topic.id, answer=new))
            print(
                f"{main}: {done.changed} changed, {len(names) - names.count(main)} of other "
                f"labels; {sizes[main] - names.count(main)} of this label lie in other topics"
            )
        other.flush()
        after = {entry.key.hex(): entry.value for entry in other.engine.entries()}
        strays = sum(after.get(key) != value for key, value in before.items() if key not in listed)
        print(f"entries changed outside the lists: {strays} of {len(before) - len(listed)}")
        wordings = [row for row in rows if row[1] in fixed]

        def check(name: str, cache: Cache) -> None:
            cache.flush()
            stale = sum(cache.get(question).value != new for question, new in listed.values())
            served = [hit.value for question, *_ in wordings if (hit := cache.get(question))]
            print(
                f"{name}: {stale} of {len(listed)} listed entries lack the correction; of "
                f"{len(wordings)} wordings {len(served)} hit, {sum(map(old.__contains__, served))} "
                "with an old answer"
            )

        check("first worker", one)
        check("second worker", other)
    with Cache(store) as restarted:
        check("after a restart", restarted)
        play([restarted], wordings[-300:])
        check("after 300 more, from an origin that still errs", restarted)


def reviewed(rows: list[Row], count: int, runs: int, verdicts: int) -> None:
    """One cache learns. Each run is then a month of other questions, judged by their labels."""
    label, now, held = {question: name for question, name, _ in rows}, time.time(), 0
    with Cache(clock=lambda: now, ttl=(runs + 2) * _MONTH) as cache:
        play([cache], rows[:count])
        for run in range(runs):
            now += _MONTH
            asked = random.Random(run).sample(rows[count:], _QUESTIONS_IN_A_RUN)
            pairs = [pair for question, *_ in asked if (pair := cache.get(question).pair)]
            truth = sum(label[pair.asked] != label[pair.matched] for pair in pairs) / len(pairs)
            for hit in cache.engine.review.deal()[:verdicts]:
                cache.engine.review.judge(hit.id, label[hit.pair.asked] != label[hit.pair.matched])
            rate = cache.stats().by_review
            held += rate.low <= truth <= rate.high
            print(
                f"{truth:.2%} of {len(pairs)} inexact hits are wrong; review {rate.wrong} of "
                f"{rate.verdicts}, {rate.low:.2%} to {rate.high:.2%}",
                flush=True,
            )
    print(f"the interval held the true share in {held} of {runs} runs")


def speed(store: str, count: int) -> None:
    """Through a real gateway. One topic has 1,000 entries, and half of the rest are alone."""
    with Cache(store) as cache:
        for number in range(count):
            topic = 0 if number < 1_000 else number % 5_000 + 1 if number % 2 else count + number
            text = f"Open drawer {topic} and follow the steps on the card inside it. " * 6
            value = stored_answer("/v1/chat/completions", "m", text)
            cache.put(f"Where do I find part number {number}?", value, teach=False)
        cache.flush()
    with (
        MockUpstream() as upstream,
        GatewayProcess(upstream.url, store=store, args=["--admin-token", TOKEN]) as gateway,
    ):
        admin = Admin(gateway.url)
        used = partial(processor_seconds, gateway.process.pid)
        before = 0.0
        while (now := used()) - before > _IDLE_SECONDS:  # the model and the index load first
            before = now
            time.sleep(3)

        def timed(name: str, call, *arguments, **fields) -> dict:
            began, before = time.perf_counter(), used()
            reply = call(*arguments, **fields).raise_for_status().json()
            seconds, busy = time.perf_counter() - began, used() - before
            print(f"{name}: {seconds:.2f} s, and {busy:.2f} s of the processor", flush=True)
            return reply

        timed("Topics, first opening", admin.get, "topics")
        found = timed("Topics, again", admin.get, "topics")
        largest = max(found["topics"], key=lambda topic: topic["entries"])
        timed("The largest topic", admin.get, "topic", id=largest["id"])
        done = timed(
            "A correction", admin.post, "topics/correct", topic=largest["id"], answer="New."
        )
        timed("Topics, afterwards", admin.get, "topics")
        print(f"{found['total']:,} topics; the correction changed {done['changed']:,} entries")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["correct", "review", "speed"])
    parser.add_argument("stream", type=Path, nargs="?")
    parser.add_argument("--store")
    parser.add_argument("--questions", type=int, default=1_600)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--verdicts", type=int, default=100)
    parser.add_argument("--entries", type=int, default=100_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = given.store or f"sqlite:///{folder}/cache.db"
        if given.job == "correct":
            correct(read(given.stream, given.seed), store, given.questions)
        elif given.job == "review":
            reviewed(read(given.stream, given.seed), given.questions, given.runs, given.verdicts)
        else:
            speed(store, given.entries)


if __name__ == "__main__":
    main()
