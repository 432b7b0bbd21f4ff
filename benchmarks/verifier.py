"""The verifier tier on an FAQ: how often the right row is offered, and what is served.

    python -m benchmarks.verifier FAQ.tsv simulated    # a stand-in that reads the labels
    python -m benchmarks.verifier FAQ.tsv careless     # one that always takes the first
    python -m benchmarks.verifier FAQ.tsv MODEL --url http://127.0.0.1:8000/v1
    python -m benchmarks.verifier FAQ.tsv none

Rows are `faq|asked<TAB>text<TAB>label`. The FAQ is loaded, and the other messages are asked in
order. The origin does not know the FAQ, and gives each message an answer of its own. Answers are
opaque, so a model has only the questions to go by. `VERIFIER_KEY` holds the API's key, if any.
"""

import argparse
import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path

from askonce import Cache, ModelVerifier
from askonce.match.verifier import Choice
from benchmarks.streams import article, load_faq

FINDS, SLIPS = 0.75, 0.003  # of the stand-in: right answers that it picks, and wrong picks


class Watched:
    """A verifier that notes whether each question's first call offered the right answer."""

    def __init__(self, model: Callable[[str, Sequence[Choice]], int | None] | None) -> None:
        self.right_answer = ""
        self.offered: dict[str, bool] = {}
        self._model = model

    def __call__(self, question: str, choices: Sequence[Choice]) -> int | None:
        right = [choice.answer == self.right_answer for choice in choices]
        self.offered.setdefault(question, any(right))
        if self._model:
            return self._model(question, choices)
        luck = random.Random(question).random()
        if luck < SLIPS and not all(right):
            return right.index(False)
        return right.index(True) if luck > 1 - FINDS and any(right) else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faq", type=Path)
    parser.add_argument("verifier")
    parser.add_argument("--url")
    parser.add_argument("--limit", type=int)
    args = parser.parse_args()

    wordings, asked = load_faq(args.faq)
    asked = asked[: args.limit]
    model = {"simulated": None, "none": None, "careless": lambda *_: 0}.get(args.verifier, False)
    if model is False:
        model = ModelVerifier(args.verifier, args.url or "", os.environ.get("VERIFIER_KEY"))
    watched = Watched(model)

    right = wrong = local = reached = 0
    with Cache(verifier=None if args.verifier == "none" else watched, verifier_timeout=60) as cache:
        cache.warm([(texts, answer) for answer, texts in wordings.items()])
        for text, watched.right_answer in asked:
            result = cache.get_or_compute(text, lambda question: article("?" + question))
            cache.flush()
            is_right = result.value == watched.right_answer
            right += is_right
            wrong += result.value in wordings and not is_right
            local += is_right and not result.verified
            reached += is_right or watched.offered.get(text, False)
        calls = cache.stats().verifier.calls
    answered = sum(answer in wordings for _, answer in asked)
    print(
        f"{args.faq.stem}: of {answered} that the FAQ answers, {right / answered:.1%} served "
        f"({local / answered:.1%} locally), {reached / answered:.1%} served or offered; "
        f"{wrong} of {right + wrong} FAQ answers wrong; {calls} calls for {len(asked)} messages"
    )


if __name__ == "__main__":
    main()
