"""How often does the local judge agree, rightly and wrongly?

    python benchmarks/judge.py

Both sets of answers are model-written. The judge's constants were chosen with both in view.
"""

import json
import random
from collections import Counter
from pathlib import Path

from askonce.encoders.managed import load_encoder
from askonce.kinds import Kind
from askonce.match.judge import Judge, Verdict

TESTS = Path(__file__).parent.parent / "tests"


def banking_points():
    return json.loads((TESTS / "data/banking77_answers.json").read_text("utf-8")).values()


def banking_replies():
    """For each intent, replies of three points, each point in one of three wordings."""
    rng = random.Random(1)
    return [[" ".join(map(rng.choice, points)) for _ in range(8)] for points in banking_points()]


def close_topics():
    return json.loads((TESTS / "judge/answers.json").read_text("utf-8"))["groups"]


def verdicts(judge, groups, known):
    """Each answer against the first `known` others of each group: its own, and the rest."""
    sketches = [[judge.sketch(Kind.ANSWER, text) for text in group] for group in groups]
    own, other = Counter(), Counter()
    for group in sketches:
        for sketch in group:
            for answers in sketches:
                if some := [each for each in answers if each is not sketch][:known]:
                    (own if answers is group else other)[judge.compare(sketch, some)] += 1
    return own, other


def main():
    encoder = load_encoder()
    encoder.wait()
    judge = Judge(encoder)
    print("| Answers | Known | Same: agree / unsure / disagree | Different: agree / unsure |")
    print("|---|---|---|---|")
    for name, groups, known in [
        ("Banking replies", banking_replies(), 1),
        ("Banking replies", banking_replies(), 5),
        ("Close topics, English and Chinese", close_topics(), 1),
    ]:
        own, other = verdicts(judge, groups, known)
        same = " / ".join(
            f"{own[verdict] / own.total():.0%}"
            for verdict in (Verdict.AGREE, Verdict.UNSURE, Verdict.DISAGREE)
        )
        different = f"{other[Verdict.AGREE]} / {other[Verdict.UNSURE]} of {other.total():,}"
        print(f"| {name} | {known} | {same} of {own.total()} | {different} |")


if __name__ == "__main__":
    main()
