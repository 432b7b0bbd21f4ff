"""Learning: replay labelled questions through an empty cache, and count right and wrong hits.

    python -m benchmarks.streams DATA NAME [TRAFFIC] [--seeds 0 1 2]

NAME is `DATA/answers/NAME.jsonl` (question, label, answer) or `DATA/streams/NAME.tsv` (question,
label). The cache never sees a label, only what the origin answers on a miss. A hit is wrong if its
answer was written for another label.

real     Each question gets the answer that a model wrote for it.
figures  The same, but half way through, and unannounced, every figure in the answers changes.
fixed    One answer for each label.
varied   Answers worded anew each time, from `NAME_answers.json`: label -> points -> wordings.
unique   Another answer for every question, so that every inexact hit is wrong.
drift    Half way through, and unannounced, the fixed answers to `--changed` of the labels change.
skew     100,000 requests: 35% repeat 50 hot questions, and the rest favour some labels.
"""

import argparse
import functools
import json
import random
import re
from collections import defaultdict
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from askonce import Cache
from askonce.encoders.minilm import MiniLM
from askonce.estimate import Estimate

BUDGET = 0.01
OPENINGS = ("", "Good question. ", "Of course. ", "Thank you for getting in touch. ")
ENDINGS = ("", " Is there anything else I can do?", " Have a good day!")
RETYPINGS = (str.lower, lambda text: text.rstrip("?.？。 ") + "??", " {} ".format)


class Row(NamedTuple):
    question: str
    label: str  # with a star once its answer has changed
    answer: str


class Reply(NamedTuple):
    tier: str | None
    written_for: str
    wanted: str
    by_evidence: bool

    @property
    def inexact(self) -> bool:
        return self.tier not in (None, "exact")

    @property
    def outdated(self) -> bool:
        return self.wanted == self.written_for + "*"

    @property
    def wrong(self) -> bool:
        return self.outdated or self.written_for.rstrip("*") != self.wanted.rstrip("*")


def article(label: str) -> str:
    return f"See article {blake2b(label.encode(), digest_size=8).hexdigest()}."


def varied(points: list[list[str]], rng: random.Random) -> str:
    return rng.choice(OPENINGS) + " ".join(map(rng.choice, points)) + rng.choice(ENDINGS)


def drifting(rows: list[Row], share: float, rng: random.Random) -> list[Row]:
    labels = sorted({row.label for row in rows})
    changed = set(rng.sample(labels, round(share * len(labels))))
    late = [(row.question, row.label + "*" * (row.label in changed)) for row in rows]
    half = len(rows) // 2
    return rows[:half] + [Row(question, label, article(label)) for question, label in late[half:]]


def with_new_figures(rows: list[Row]) -> list[Row]:
    """An early answer without a figure is not outdated, so it gets the late label at once."""

    def late(row: Row) -> Row:
        answer = re.sub(r"\d+", lambda figure: str(int(figure[0]) + 2), row.answer)
        return Row(row.question, row.label + "*", answer)

    half = len(rows) // 2
    early = [row if late(row).answer != row.answer else late(row) for row in rows[:half]]
    return early + list(map(late, rows[half:]))


def skewed(rows: list[Row], rng: random.Random, count: int = 100_000) -> list[Row]:
    """Popularity follows Zipf's law. A tenth of the other requests are typed otherwise."""
    ranks = {label: rank for rank, label in enumerate(dict.fromkeys(row[1] for row in rows), 1)}
    hot = rng.choices(rows[:50], [1 / rank for rank in range(1, 51)], k=count * 35 // 100)
    others = rng.choices(rows, [1 / ranks[row.label] for row in rows], k=count - len(hot))
    requests = hot + [
        row._replace(question=rng.choice(RETYPINGS)(row.question)) if rng.random() < 0.1 else row
        for row in others
    ]
    rng.shuffle(requests)
    return requests


def load(data: Path, name: str, traffic: str, seed: int, changed: float = 1.0) -> list[Row]:
    """The requests of a run, in order, each with the answer that the origin would give."""
    rng = random.Random(seed)
    if traffic in ("real", "figures"):
        records = map(json.loads, lines(data / "answers" / f"{name}.jsonl"))
        rows = [Row(*map(record.get, Row._fields)) for record in records]
    else:
        pairs = (line.split("\t") for line in lines(data / "streams" / f"{name}.tsv"))
        rows = [Row(question, label, article(label)) for question, label in pairs]
    rng.shuffle(rows)
    if traffic == "varied":
        points = json.loads((data / "streams" / f"{name}_answers.json").read_text("utf-8"))
        return [row._replace(answer=varied(points[row.label], rng)) for row in rows]
    if traffic == "unique":
        return [Row(row.question, row.question, article(row.question)) for row in rows]
    if traffic == "drift":
        return drifting(rows, changed, rng)
    if traffic == "figures":
        return with_new_figures(rows)
    return skewed(rows, rng) if traffic == "skew" else rows


def lines(path: Path) -> list[str]:
    return [line for line in path.read_text("utf-8").split("\n") if line]


def load_faq(path: Path) -> tuple[dict[str, list[str]], list[tuple[str, str]]]:
    """Each answer of an FAQ with its wordings, and users' messages with the answer that each needs.

    Rows are `faq|asked<TAB>text<TAB>label`.
    """
    wordings, asked = defaultdict(list), []
    for part, text, label in (line.split("\t") for line in lines(path)):
        if part == "faq":
            wordings[article(label)].append(text)
        else:
            asked.append((text, article(label)))
    return dict(wordings), asked


def remembering_vectors():
    """Has the transformer read each text once, however many runs there are."""
    encode = MiniLM.encode
    one = functools.cache(lambda model, text: encode(model, [text])[0])
    return patch.object(MiniLM, "encode", lambda m, texts: np.array([one(m, t) for t in texts]))


def play(cache: Cache, rows: list[Row]) -> list[Reply]:
    written_for: dict[str, str] = {}
    replies = []
    cache.flush()
    for question, label, answer in rows:
        result = cache.get_or_compute(question, lambda _, answer=answer: answer)
        if not result.hit:
            written_for[answer] = label
            cache.flush()
        by_evidence = result.hit and "like it had this answer" in result.reason
        replies.append(Reply(result.tier, written_for[result.value], label, by_evidence))
    return replies


def replay(rows: list[Row]) -> tuple[list[Reply], Estimate]:
    with Cache("memory://", max_error=BUDGET) as cache:
        return play(cache, rows), cache.stats().wrong


def replay_through_gateway(rows: list[Row]) -> tuple[list[Reply], Estimate]:
    """The same through `askonce serve` and the OpenAI SDK, streamed, with nothing flushed."""
    from openai import OpenAI

    from tests.admin.support import TOKEN, Admin
    from tests.support.gateway import GatewayProcess
    from tests.support.upstream import MockUpstream

    written_for, replies, row = {}, [], rows[0]
    with (
        MockUpstream(lambda _: row.answer, delay=0.01) as upstream,
        GatewayProcess(upstream.url, args=["--admin-token", TOKEN]) as gateway,
    ):
        create = OpenAI(
            base_url=f"{gateway.url}/v1", api_key="key"
        ).chat.completions.with_raw_response.create
        for row in rows:
            raw = create(
                model="m", messages=[{"role": "user", "content": row.question}], stream=True
            )
            text = "".join(c.choices[0].delta.content or "" for c in raw.parse() if c.choices)
            tier = re.search(r"; hit;.*detail=(\w+)", raw.headers["cache-status"])
            written_for.setdefault(text, row.label)
            replies.append(Reply(tier and tier[1], written_for[text], row.label, False))
        return replies, Estimate(**Admin(gateway.url).get("stats").json()["stats"]["wrong"])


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
        "First by evidence": str(next((n for n, r in enumerate(replies) if r.by_evidence), "")),
    }


def recovery(replies: list[Reply]) -> dict[str, str]:
    """Recovered means that from there on each run of 1,000 inexact hits keeps the budget."""
    after = replies[len(replies) // 2 :]
    hits = [(number, reply) for number, reply in enumerate(after, 1) if reply.inexact]
    wrong = [reply.wrong for _, reply in hits]
    starts = range(max(len(hits) - 999, 1))
    over = [start for start in starts if share(wrong[start : start + 1000]) > BUDGET]
    stale = [number for number, reply in hits if reply.outdated]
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
    return shares | {
        "Literal repeats": f"{1 - len({row.question for row in rows}) / len(rows):.1%}"
    }


def measure(args: argparse.Namespace, seed: int) -> dict[str, str]:
    rows = load(args.data, args.name, args.traffic, seed, args.changed)
    replies, estimate = (replay_through_gateway if args.gateway else replay)(rows)
    early = len(rows) // 2  # nothing is outdated yet
    replies[:early] = [each._replace(wanted=each.wanted.rstrip("*")) for each in replies[:early]]
    cells = {"Stream": args.name, "Seed": str(seed)} | figures(replies, estimate)
    if args.traffic in ("drift", "figures"):
        cells |= recovery(replies)
    return cells | tiers(rows, replies) if args.traffic == "skew" else cells


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("name")
    kinds = ("real", "figures", "fixed", "varied", "unique", "drift", "skew")
    parser.add_argument("traffic", nargs="?", choices=kinds, default="real")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--changed", type=float, default=1.0, help="share of labels that drift")
    parser.add_argument("--gateway", action="store_true", help="go through `askonce serve`")
    args = parser.parse_args()
    runs = (measure(args, seed) for seed in args.seeds)
    for number, cells in enumerate(runs):
        if number == 0:
            print("| " + " | ".join(cells) + " |\n" + "|---" * len(cells) + "|")
        print("| " + " | ".join(cells.values()) + " |", flush=True)


if __name__ == "__main__":
    main()
