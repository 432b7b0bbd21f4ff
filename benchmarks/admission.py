"""How much real traffic does admission restrict, and how often does it need the transformer?

    python benchmarks/admission.py DATA

Each set's odd rows are used: the even ones were in view when the examples were written.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from askonce.admission.policy import Refusal, admit, review, screen_reply
from askonce.encoders.managed import load_encoder
from askonce.engine import Request

SETS = {
    "Banking77": "streams/banking77.tsv",
    "Chinese brokerage support": "streams/support_zh.tsv",
    "Bitext": "answers/bitext.jsonl",
    "AFQMC": "pairs/afqmc.tsv",
    "Quora": "pairs/quora.tsv",
    "AlpacaEval": "answers/reruns.jsonl",
}
LABELLED = Path(__file__).parents[1] / "tests" / "data" / "admission.tsv"
ANSWERED = LABELLED.with_name("admission_answers.tsv")
ANSWER_SETS = ("answers/bitext.jsonl", "answers/grounded_zh.jsonl")


class CountingEncoder:
    def __init__(self):
        self._encoder, self.passes = load_encoder(), 0
        self._encoder.wait()

    def __getattr__(self, name):
        return getattr(self._encoder, name)

    def encode(self, texts):
        self.passes += 1
        return self._encoder.encode(texts, patient=True)


def treatment(text, encoder):
    admission = admit(Request(text, anonymous=True), encoder)
    if isinstance(admission, Refusal):
        return str(admission.cause)
    if admission.brief:
        return "brief"
    return "verbatim" if "subject" in (admission.exact_only or "") else "ordinary"


def objection(question, answer, encoder):
    request = Request(question, anonymous=True)
    admission = review(request, encoder)
    if isinstance(admission, Refusal):
        return str(admission.cause)
    return screen_reply(request, answer, admission)


def questions(path, count):
    lines = [line for line in path.read_text("utf-8").split("\n") if line][1::2]
    texts = [json.loads(x)["question"] if x[0] == "{" else x.split("\t")[0] for x in lines]
    return random.Random(0).sample(texts, min(count, len(texts)))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds streams/, pairs/, answers/")
    parser.add_argument("--questions", type=int, default=3000, help="of each set")
    options, encoder = parser.parse_args(), CountingEncoder()
    print("| Traffic | Not stored | A minute | Exact only | Any, with no encoder | Transformer |")
    for name, path in SETS.items():
        texts, encoder.passes = questions(options.data / path, options.questions), 0
        found = Counter(treatment(text, encoder) for text in texts)
        without = sum(treatment(text, None) != "ordinary" for text in texts)
        counts = found["private"] + found["random"], found["brief"], found["verbatim"], without
        print("|", name, *(f"| {n / len(texts):.1%}" for n in (*counts, encoder.passes)), "|")

    rows = [line.split("\t") for line in LABELLED.read_text("utf-8").splitlines()]
    totals = Counter(label for _, label in rows)
    for name, used in ("With the encoder", encoder), ("With none", None):
        right = Counter(label for text, label in rows if treatment(text, used) == label)
        print(name, *(f"{label} {right[label]}/{total}" for label, total in totals.items()))

    rows = [line.split("\t") for line in ANSWERED.read_text("utf-8").splitlines()]
    totals, wanted = Counter(row[2] for row in rows), {"own": "personal", "named": "private"}
    for name, used in ("With the encoder", encoder), ("With none", None):
        right = Counter(kind for *pair, kind in rows if objection(*pair, used) == wanted.get(kind))
        print(name, *(f"{kind} {right[kind]}/{total}" for kind, total in totals.items()))
    for path in ANSWER_SETS:
        lines = (options.data / path).read_text("utf-8").strip().split("\n")[1::2]
        found = [objection(r["question"], r["answer"], encoder) for r in map(json.loads, lines)]
        print(path, f"taken for the asker's own state: {found.count('personal')}/{len(found)}")


if __name__ == "__main__":
    main()
