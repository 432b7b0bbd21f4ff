"""Trains the admission classifiers, and writes their weights into the package.

Usage: python scripts/train_admission.py [MODEL ...]

Each folder of `scripts/admission/` is a model, and each file in it a label; `ordinary.txt` has the
texts with no label. A line is one example. In it, `{a|b}` stands for either wording, `…` for any
word or two and `№` for any serial number; these teach that an unknown topic is ordinary. In
`contacts/`, `@` is an address, `#` a telephone number and `§` a bank account. All examples are
model-written and model-labelled, and their personal data is made up.
"""

import itertools
import random
import re
import sys
import uuid
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import simplemma
from scipy import sparse
from sentencepiece import SentencePieceProcessor
from sklearn.linear_model import LogisticRegression

from askonce.admission.classifiers import WEIGHTS, hashed_grams
from askonce.encoders import files
from askonce.encoders.managed import load_encoder

EXAMPLES = Path(__file__).with_name("admission")
BLANK = re.compile("[…№]")
MOST_WORDINGS = 16  # of one line
FILLINGS = 200  # of one line with blanks
INVERSE_PENALTY = 20
FINGERPRINT_SCALE = 0.6  # against the other features, so that it is penalized more


class Recipe(NamedTuple):
    bits: int  # of the n-grams' hash
    # For each stage, the log-odds above which it says yes. Stage 2 is low, since it only has to
    # raise a doubt. `benchmarks/admission.py` shows what they let through and what they cost.
    thresholds: tuple[float, ...]
    wordings: int = MOST_WORDINGS
    fillings: int = FILLINGS
    ordinary_of: str | None = None  # another model, whose ordinary texts are ordinary here too


RECIPES = {
    "questions": Recipe(16, (-0.6, -1.7, -0.4)),
    "instructions": Recipe(14, (-0.6, -1.4, 0.0)),
    "conditions": Recipe(16, (-1.6, -2.5, -1.5), 32, 60, "questions"),
    "follow_ups": Recipe(15, (-0.5, -1.5, -0.6), 32, 60),
    "replies": Recipe(16, (-0.4,)),
    "contacts": Recipe(16, (0.4,)),
    "records": Recipe(15, (-0.4, -2.0, -0.6), 48, 48),
    "statements": Recipe(16, (-0.5,), 64, 64),
    "details": Recipe(15, (-0.2, -3.0, -0.7), 64, 48),
}
# Added to the log-odds, since a leak is worse than a lost hit.
CAUTION = {("questions", "private"): 0.6, ("questions", "random"): 0.4}


class Example(NamedTuple):
    text: str
    label: str
    weight: float


@cache
def common_words() -> dict[str, list[str]]:
    """English and Chinese words from the encoder's vocabulary."""
    model = SentencePieceProcessor(str(files.converted_folder(None) / files.PIECES))
    pieces = model.id_to_piece(list(range(len(model))))
    latin = [piece[1:] for piece in pieces if re.fullmatch("▁[A-Za-z]{4,}", piece)]
    return {
        "latin": [word for word in latin if simplemma.is_known(word, "en")],
        "han": [piece for piece in pieces if re.fullmatch("[一-鿿]{2,}", piece)],
    }


def wordings(line: str, recipe: Recipe) -> list[str]:
    parts = [p.split("|") if i % 2 else [p] for i, p in enumerate(re.split(r"\{(.*?)\}", line))]
    every = [" ".join("".join(choice).split()) for choice in itertools.product(*parts)]
    chance = random.Random(line)
    if not BLANK.search(line):
        return chance.sample(every, min(len(every), recipe.wordings))
    alphabet = script(BLANK.sub("", line)) or "latin"
    words, space = common_words()[alphabet], " " if alphabet == "latin" else ""

    def filler(blank: re.Match[str]) -> str:
        if blank[0] == "…":
            return space.join(chance.choices(words, k=chance.randint(1, 2)))
        if chance.random() < 0.7:
            return str(chance.randrange(10 ** chance.randint(1, 7)))
        serial = uuid.UUID(int=chance.getrandbits(128))
        return chance.choice([str(serial), serial.hex, serial.hex[:8]])

    return [BLANK.sub(filler, text) for text in chance.choices(every, k=recipe.fillings)]


def read_examples(folder: Path) -> list[Example]:
    """A line with many wordings weighs more than one with few, but not in proportion."""
    examples = []
    for file in sorted(folder.glob("*.txt")):
        for line in file.read_text("utf-8").splitlines():
            texts = wordings(line, RECIPES[folder.name])
            weight = min(len(texts), MOST_WORDINGS) ** -0.5
            examples += [Example(text, file.stem, weight) for text in texts]
    return examples


def with_asides(examples: list[Example]) -> list[Example]:
    """Adds examples with a remark before or after them, which does not change their label.

    The remarks are those in `asides.txt`. Each goes with texts in its own script.
    """
    asides = [example for example in examples if example.label == "asides"]
    examples = [e._replace(label="ordinary") if e in asides else e for e in examples]
    padded = []
    for text, label, weight in examples:
        chance = random.Random(text)
        alike = [aside.text for aside in asides if script(aside.text) == script(text)]
        if alike and chance.random() < (0.15 if label == "ordinary" else 0.4):
            sentences = chance.sample([text, chance.choice(alike)], 2)
            padded.append(Example(" ".join(sentences), label, weight / 2))
    return examples + padded


@cache
def script(text: str) -> str:
    if text.isascii():
        return "latin"
    return "han" if re.search("[一-鿿]", text) and not re.search("[ぁ-ヿ]", text) else ""


def gram_features(texts: list[str], bits: int) -> sparse.csr_array:
    rows = [hashed_grams(text, bits) for text in texts]
    lengths = np.array([len(row) for row in rows])
    places = np.repeat(np.arange(len(rows)), lengths), np.concatenate(rows)
    return sparse.csr_array((np.repeat(lengths**-0.5, lengths), places), (len(rows), 2**bits))


def fit(features, examples: list[Example], labels: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the intercept of each label against the rest."""
    features = sparse.csr_matrix(features)
    features.indices, features.indptr = (
        a.astype(np.int32) for a in (features.indices, features.indptr)
    )
    models = [
        LogisticRegression(C=INVERSE_PENALTY, solver="liblinear").fit(
            features, [e.label == label for e in examples], [e.weight for e in examples]
        )
        for label in labels
    ]
    return np.vstack([m.coef_ for m in models]), np.hstack([m.intercept_ for m in models])


def train(name: str, encoder) -> None:
    bits, thresholds, *_, other = RECIPES[name]
    examples = with_asides(read_examples(EXAMPLES / name))
    borrowed = read_examples(EXAMPLES / other) if other else []
    examples += [example for example in borrowed if example.label == "ordinary"][::2]
    texts = [example.text for example in examples]
    labels = sorted({example.label for example in examples} - {"ordinary"})
    blocks = [gram_features(texts, bits)]
    # A common n-gram is scaled down, so that the penalty keeps it from deciding.
    rarity = np.log(len(texts) / (1 + np.bincount(blocks[0].indices, minlength=2**bits))) / 5
    blocks[0] = blocks[0] @ sparse.diags_array(rarity)
    if len(thresholds) > 1:
        fingerprints = np.array([encoder.fingerprint(text.lower()) for text in texts])
        blocks += [fingerprints * FINGERPRINT_SCALE, encoder.encode(texts, patient=True)]
    stages = [fit(sparse.hstack(blocks[: n + 1]), examples, labels) for n in range(len(blocks))]

    edges = np.cumsum([block.shape[1] for block in blocks])
    parts = [np.split(coefficients, edges, axis=1) for coefficients, _ in stages]
    grams = np.vstack([part[0] * rarity for part in parts]).T
    scales = np.abs(grams).max(axis=0) / 127
    caution = np.array([CAUTION.get((name, label), 0) for label in labels])
    np.savez_compressed(
        WEIGHTS / f"{name}.npz",
        labels=labels,
        encoder=encoder.identity if len(blocks) > 1 else "",
        grams=np.ascontiguousarray(np.rint(grams / scales), np.int8),
        gram_scales=np.float32(scales),
        bias=np.float32(
            [bias + caution - t for (_, bias), t in zip(stages, thresholds, strict=True)]
        ),
        fingerprint=np.float32([part[1] * FINGERPRINT_SCALE for part in parts[1:]]),
        vector=np.float32(parts[2][2] if len(parts) > 2 else []),
    )
    print(f"{name}: {len(texts)} texts")


if __name__ == "__main__":
    built_in = load_encoder()
    built_in.wait()
    for model in sys.argv[1:] or RECIPES:
        train(model, built_in)
