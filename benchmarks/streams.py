"""Learning: replay labelled questions through an empty cache, and count right and wrong hits.

    python benchmarks/streams.py DATA/streams [fixed|varied|unique|drift|skew] [--seeds 0 1 2]

Each `*.tsv` file in the folder has rows of question and label. The cache never sees a label, only
what the origin answers on a miss. A hit is wrong if its answer was written for another label.

fixed   One answer for each label.
varied  Answers worded anew each time, from `NAME_answers.json`: label -> points -> wordings.
unique  Another answer for every question, so that every inexact hit is wrong.
drift   Half way through, and unannounced, the answers to `--changed` of the labels change.
skew    100,000 requests: 35% repeat 50 hot questions, and the rest favour some labels over others.
"""

import argparse
import json
import random
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from askonce import Cache
from askonce.estimate import Estimate

Row = tuple[str, str]

BUDGET = 0.01
OPENINGS = ("", "Good question. ", "Of course. ", "Thank you for getting in touch. ")
ENDINGS = ("", " Is there anything else I can do?", " Have a good day!")
RETYPINGS = (str.lower, lambda text: text.rstrip("?.？。 ") + "??", " {} ".format)


class Reply(NamedTuple):
    tier: str | None
    written_for: str
    wanted: str

    @property
    def inexact(self) -> bool:
        return self.tier not in (None, "exact")

    @property
    def wrong(self) -> bool:
        return self.written_for != self.wanted


def article(label: str) -> str:
    return f"See article {blake2b(label.encode(), digest_size=8).hexdigest()}."


def varied(points: dict[str, list[list[str]]], rng: random.Random) -> Callable[[str], str]:
    def answer(label: str) -> str:
        body = " ".join(map(rng.choice, points[label]))
        return rng.choice(OPENINGS) + body + rng.choice(ENDINGS)

    return answer


def drifting(rows: list[Row], share: float, rng: random.Random) -> list[Row]:
    labels = sorted({label for _, label in rows})
    changed = set(rng.sample(labels, round(share * len(labels))))
    half = len(rows) // 2
    return rows[:half] + [(q, label + "*" * (label in changed)) for q, label in rows[half:]]


def skewed(rows: list[Row], rng: random.Random, count: int = 100_000) -> list[Row]:
    """Popularity follows Zipf's law. A tenth of the other requests are typed otherwise."""
    ranks = {label: rank for rank, label in enumerate(dict.fromkeys(row[1] for row in rows), 1)}
    hot = rng.choices(rows[:50], [1 / rank for rank in range(1, 51)], k=count * 35 // 100)
    others = rng.choices(rows, [1 / ranks[label] for _, label in rows], k=count - len(hot))
    requests = hot + [
        (rng.choice(RETYPINGS)(question) if rng.random() < 0.1 else question, label)
        for question, label in others
    ]
    rng.shuffle(requests)
    return requests


def replay(rows: list[Row], answer: Callable[[str], str]) -> tuple[list[Reply], Estimate]:
    written_for: dict[str, str] = {}
    replies = []
    with Cache("memory://", max_error=BUDGET) as cache:
        for question, label in rows:
            result = cache.get_or_compute(question, lambda _, label=label: answer(label))
            if not result.hit:
                written_for[result.value] = label
                cache.flush()
            replies.append(Reply(result.tier, written_for[result.value], label))
        return replies, cache.stats().wrong


def share(flags: list[bool]) -> float:
    return sum(flags) / max(len(flags), 1)


def figures(replies: list[Reply], estimate: Estimate) -> dict[str, str]:
    wrong = [reply.wrong for reply in replies if reply.inexact]
    late = replies[len(replies) * 3 // 4 :]
    reported = "none"
    if estimate.share is not None:
        reported = f"{estimate.share:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"
    return {
        "Hits": f"{share([reply.tier is not None for reply in replies]):.1%}",
        "In the last quarter": f"{share([reply.tier is not None for reply in late]):.1%}",
        "Inexact hits wrong": f"{share(wrong):.2%} ({sum(wrong)} of {len(wrong)})",
        "Reported": reported,
        "Audits": str(estimate.audits),
    }


def recovery(replies: list[Reply]) -> dict[str, str]:
    """Recovered means that from there on each run of 1,000 inexact hits keeps the budget."""
    after = replies[len(replies) // 2 :]
    hits = [(number, reply) for number, reply in enumerate(after, 1) if reply.inexact]
    wrong = [reply.wrong for _, reply in hits]
    starts = range(max(len(hits) - 999, 1))
    over = [start for start in starts if share(wrong[start : start + 1000]) > BUDGET]
    stale = [n for n, reply in hits if reply.wrong and not reply.written_for.endswith("*")
             and reply.wanted.endswith("*")]  # fmt: skip
    recovered = "never" if starts[-1] in over else str(hits[over[-1]][0] if over else 0)
    return {
        "Outdated inexact hits": str(len(stale)),
        "The last, in requests after the change": str(max(stale, default=0)),
        "Requests to recover": recovered,
    }


def tiers(rows: list[Row], replies: list[Reply]) -> dict[str, str]:
    shares = {
        tier.title(): f"{share([reply.tier == tier for reply in replies]):.1%}"
        for tier in ("exact", "normalized", "semantic")
    }
    return shares | {"Literal repeats": f"{1 - len({q for q, _ in rows}) / len(rows):.1%}"}


def measure(path: Path, seed: int, args: argparse.Namespace) -> dict[str, str]:
    rng = random.Random(seed)
    lines = [line.split("\t") for line in path.read_text("utf-8").split("\n") if line]
    rows = [(question, label) for question, label in lines]
    rng.shuffle(rows)
    answer = article
    if args.traffic == "varied":
        answer = varied(json.loads(answers_of(path).read_text("utf-8")), rng)
    elif args.traffic == "unique":
        rows = [(question, question) for question, _ in rows]
    elif args.traffic == "drift":
        rows = drifting(rows, args.changed, rng)
    elif args.traffic == "skew":
        rows = skewed(rows, rng)
    replies, estimate = replay(rows, answer)
    cells = {"Stream": path.stem, "Seed": str(seed)} | figures(replies, estimate)
    if args.traffic == "drift":
        cells |= recovery(replies)
    return cells | tiers(rows, replies) if args.traffic == "skew" else cells


def answers_of(path: Path) -> Path:
    return path.with_name(f"{path.stem}_answers.json")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    kinds = ("fixed", "varied", "unique", "drift", "skew")
    parser.add_argument("traffic", nargs="?", choices=kinds, default="fixed")
    parser.add_argument("--only", default="*", help="the name of one stream")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--changed", type=float, default=1.0, help="share of labels that drift")
    args = parser.parse_args()
    paths = sorted(args.folder.glob(f"{args.only}.tsv"))
    paths = [path for path in paths if args.traffic != "varied" or answers_of(path).exists()]
    if not paths:
        parser.error(f"{args.folder} holds no stream for this traffic")
    runs = (measure(path, seed, args) for path in paths for seed in args.seeds)
    for number, cells in enumerate(runs):
        if number == 0:
            print("| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|")
        print("| " + " | ".join(cells.values()) + " |", flush=True)


if __name__ == "__main__":
    main()
