"""Derives the learner's shipped prior, and checks the constants of the learner and the judge.

    python -m benchmarks.constants prior DATA    # writes match/learner/prior.json
    python -m benchmarks.constants gate          # the share of requests that a route serves
    python -m benchmarks.constants sweep DATA    # hits and wrong hits as each constant is moved

The prior is fitted to Banking77 (CC BY 4.0) and Bitext (CDLA-Sharing 1.0) alone. A constant is
sound if moving it either way trades hits for wrong hits, or changes little.
"""

import argparse
import random
from pathlib import Path
from unittest.mock import patch

import msgspec
import numpy as np

from askonce import Cache
from askonce.lang.normalize import Normalizer
from askonce.match.gate import Gate, Route
from askonce.match.judge import comparison, conflicts, likeness
from askonce.match.learner import calibration, labeller, ranking
from askonce.match.question import wording_id
from benchmarks.streams import BUDGET, Row, load, replay, share

FIRST_SEED = 100  # figures are reported on others
TRAINING = (
    *(("bitext", "real", count) for count in (2000, 2000, 1000)),
    *(("banking77", "fixed", count) for count in (3000, 1500)),
    ("banking77", "varied", 1500),
)
SWEPT = {
    (comparison, "_TYPICAL"): (0.2, 0.4),
    (comparison, "_STRICTNESS"): (0.4, 0.8),
    (comparison, "_SUITS"): (0.3, 0.7),
    (comparison, "_NEAR_THE_BEST"): (0.5, 0.85),
    (comparison, "_UNRELATED"): (0.2, 0.45),
    (comparison, "_CHANCE"): (0.3, 0.5),
    (conflicts, "_TEMPLATE"): (0.65, 0.85),
    (likeness, "_MEANING_SHARE"): (0.1, 0.4),
    (likeness, "_COHESION"): (0.6, 0.85),
    (comparison, "_KIN"): (0.3, 0.5),
    (comparison, "_SAME"): (0.75, 0.95),
    (labeller, "_BELONGS"): (0.0, 1.0),
    (labeller, "_VOTE_WEIGHT"): (0.0, 1.0),
    (labeller, "_NEARLY_THE_SAME"): (0.7, 0.9),
    (ranking, "_REFILLED"): (0.0, 0.6),
    (ranking, "_ROW_SHARE"): (0.1, 0.5),
    (calibration, "_PRECISION"): (5.0, 60.0),
    (calibration, "_UNSEEN"): (0.2, 0.6),
    (calibration, "_DISTRUST"): (0.0, 30.0),
    (calibration, "_DEVIATIONS"): (0.8, 2.33),
    (calibration, "_UNSURE_ODDS"): (1.0, 4.0),
    (calibration, "_RISKIEST_HIT"): (2, 5),
}


def served_share(rate: float, requests: int, seed: int) -> float:
    """A closed loop: a route that is wrong at this rate, behind a gate that sees only verdicts."""
    rng, gate, served = random.Random(seed), Gate(Route.EVIDENCE), 0
    for _ in range(requests):
        if gate.closed or gate.audit(spared=False, follow_up=True) is not None:
            gate.record(rng.random() >= rate, BUDGET)
        else:
            served += 1
    return served / requests


def examples(rows: list[Row]) -> tuple[list[list[float]], list[bool]]:
    """Each ranking's features, and whether its first choice had another label."""
    features, wrong, labels = [], [], {}
    make_example = labeller.example_of

    def record(claim, *rest):
        wording, _ = next(claim.ranking.sources(claim.ranking.group.ids[0].scope))
        features.append(claim.ranking.features)
        wrong.append(labels[wording] != row.label)
        return make_example(claim, *rest)

    with Cache("memory://") as cache, patch.object(labeller, "example_of", record):
        cache.flush()
        for row in rows:
            cache.put(row.question, row.answer)
            cache.flush()
            labels[wording_id(Normalizer()(row.question))] = row.label
    return features, wrong


def fit_prior(data: Path) -> None:
    runs = enumerate(TRAINING, FIRST_SEED)
    sets = [examples(load(data, *source, seed)[:count]) for seed, (*source, count) in runs]
    features, wrong = (np.concatenate(part).astype(float) for part in zip(*sets, strict=True))
    means, spreads = features.mean(0).round(3).tolist(), features.std(0).round(3).tolist()
    prior = calibration.Prior(means, spreads, [0.0] * (len(means) + 1))
    with patch.multiple(calibration, _PRECISION=3.0, _SOURCE_PRECISION=3.0):
        fit = calibration.Regression(prior, features, wrong, np.ones(len(wrong)), None)
    prior.weights = fit.standardized.round(3).tolist()
    calibration.PRIOR_FILE.write_bytes(msgspec.json.encode(prior) + b"\n")
    print(f"{len(wrong)} examples, {wrong.mean():.0%} wrong: {prior.weights}")


def check_gate() -> None:
    print("| Route wrong | Requests served | Requests served wrongly |\n|---|---|---|")
    for rate in 0.003, 0.005, 0.01, 0.015, 0.02, 0.03, 0.04:
        served = np.mean([served_share(rate, 200_000, seed) for seed in range(5)])
        print(f"| {rate:.1%} | {served:.0%} | {served * rate:.2%} |")


def sweep(data: Path, only: list[str]) -> None:
    streams = [load(data, name, "real", FIRST_SEED - 1) for name in ("bitext", "grounded_zh")]

    def report(name: str) -> None:
        runs = [replay(rows)[0] for rows in streams]
        hits = [[reply.wrong for reply in replies if reply.tier] for replies in runs]
        cells = [f"{len(h) / len(r):.1%}, {share(h):.2%}" for h, r in zip(hits, runs, strict=True)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    print("| Constant | Bitext: hits, wrong | Chinese: hits, wrong |\n|---|---|---|")
    report("As shipped")
    for (module, name), values in SWEPT.items():
        for value in values if name in only or not only else ():
            title = f"{name} = {value}, not {getattr(module, name)}"
            with patch.object(module, name, value):
                report(title)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("task", choices=["prior", "gate", "sweep"])
    parser.add_argument("data", type=Path, nargs="?", help="the folder of streams/ and answers/")
    parser.add_argument("--only", nargs="+", default=[], help="the constants to move")
    args = parser.parse_args()
    if args.task == "gate":
        check_gate()
    elif args.data is None:
        parser.error("this task needs the folder of the data")
    elif args.task == "prior":
        fit_prior(args.data)
    else:
        sweep(args.data, args.only)
