"""How often does the local judge agree, rightly and wrongly?

    python -m benchmarks.judge [DATA]

Without DATA it uses two sets of model-written answers from the tests. With it, it also compares
real models' answers to one question, pair by pair, with no pool behind them.
"""

import json
import random
import re
import sys
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np

from askonce.encoders.managed import load_encoder
from askonce.match.judge import Answers, Judge, Statistics, Verdict
from benchmarks.streams import lines

TESTS = Path(__file__).parent.parent / "tests"


def banking_points():
    return json.loads((TESTS / "data/banking77_answers.json").read_text("utf-8")).values()


def banking_replies():
    """For each intent, no question, and replies of three points, each in one of three wordings."""
    rng = random.Random(1)
    return [("", [" ".join(map(rng.choice, p)) for _ in range(8)]) for p in banking_points()]


def close_topics():
    """Questions on close topics, each with a few answers."""
    found = json.loads((TESTS / "judge/answers.json").read_text("utf-8"))
    return list(zip(found["questions"], found["groups"], strict=True))


def verdicts(judge, groups, known):
    """Each answer against the first `known` others of all groups: its own, and the rest.

    The groups make one pool, whose self likeness comes from their first two answers.
    """
    sketches = [[judge.sketch(text, question) for text in texts] for question, texts in groups]
    statistics, own, other = Statistics(), Counter(), Counter()
    statistics.refresh([sketch for group in sketches for sketch in group[:3]])
    for first, second, *_ in (group for group in sketches if len(group) > 1):
        statistics.observe(float(np.dot(*statistics.rows([first, second]))))
    rivals = [Answers(group[:known]) for group in sketches]
    for place, group in enumerate(sketches):
        for sketch in group:
            mates = [each for each in group if each is not sketch][:known]
            pool = [Answers(mates)] * bool(mates) + rivals[:place] + rivals[place + 1 :]
            comparison = judge.weigh(sketch, pool, statistics)
            for at in range(len(pool)):
                (own if mates and not at else other)[comparison.against_rivals(at).verdict] += 1
    return own, other


def last_figures(text):
    found = re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text.strip().rpartition("\n")[2])
    return {round(float(figure.replace(",", "")), 2) for figure in found}


def algebra_label(row, one, other):
    """Correct if both last lines hold every solution; different if each has a figure of its own."""
    solutions = {round(abs(solution), 2) for solution in row["solutions"]}
    ours, theirs, given = map(last_figures, (one, other, row["question"]))
    if solutions <= ours & theirs:
        return "both correct"
    return "different results" if ours - theirs - given and theirs - ours - given else None


def real_pairs(judge, data):
    """Verdicts by kind of pair. The first and second half of each file are counted apart."""
    found = {}
    for name in "algebra", "reruns", "open_zh":
        rows = list(map(json.loads, lines(data / "answers" / f"{name}.jsonl")))
        for number, row in enumerate(rows):
            for texts in combinations(row["answers"], 2):
                label = algebra_label(row, *texts) if name == "algebra" else "one question"
                new, old = (judge.sketch(text, row["question"]) for text in texts)
                verdict = judge.compare(new, [old]) if new and old else Verdict.UNSURE
                half = "second" if 2 * number >= len(rows) else "first"
                if label:
                    found.setdefault(f"{name}, {label}, {half} half", Counter())[verdict] += 1
    return found


def main():
    encoder = load_encoder()
    encoder.wait()
    judge, found = Judge(encoder), {}
    for name, groups, known in [
        ("Banking replies", banking_replies(), 1),
        ("Banking replies", banking_replies(), 5),
        ("Close topics", close_topics(), 1),
    ]:
        own, other = verdicts(judge, groups, known)
        found |= {f"{name}, {known} known, same": own, f"{name}, {known} known, different": other}
    found |= real_pairs(judge, Path(sys.argv[1])) if sys.argv[1:] else {}
    print("| Answers | Pairs | Agree | Unsure | Disagree |\n|---|---|---|---|---|")
    for name, counts in found.items():
        order = Verdict.AGREE, Verdict.UNSURE, Verdict.DISAGREE
        shares = " | ".join(f"{counts[verdict] / counts.total():.1%}" for verdict in order)
        print(f"| {name} | {counts.total():,} | {shares} |")


if __name__ == "__main__":
    main()
