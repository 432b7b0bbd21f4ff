"""How many embedding calls do blends save, and what do they do to retrieval?

    python benchmarks/embedding_reuse.py DATA

Real models stand in for a costly embedder: all-mpnet-base-v2 on Banking77, whose vectors are in
DATA, and all-MiniLM-L6-v2 on XQuAD, which is downloaded.
"""

import argparse
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from askonce import Cache

MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256
TOP = 5


class Workload(NamedTuple):
    """A passage is right for a question if they have the same label."""

    questions: np.ndarray
    labels: np.ndarray
    vectors: np.ndarray
    passage_labels: np.ndarray
    passage_vectors: np.ndarray


def banking77(data):
    with np.load(data / "rag/banking77_mpnet.npz") as file:
        return Workload(*(file[name] for name in Workload._fields))


def xquad(data):
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(text):
        ids = np.array([[token for token in tokenizer.encode(text).ids if token][:MOST_TOKENS]])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        return model.run(None, inputs)[0][0].mean(axis=0)

    articles = json.loads((data / "rag/xquad.en.json").read_text(encoding="utf-8"))["data"]
    passages = [paragraph for article in articles for paragraph in article["paragraphs"]]
    labels = {qa["question"]: n for n, passage in enumerate(passages) for qa in passage["qas"]}
    columns = (
        list(labels),
        list(labels.values()),
        [embed(question) for question in labels],
        range(len(passages)),
        [embed(passage["context"]) for passage in passages],
    )
    return Workload(*map(np.array, columns))


def unit(rows):
    rows = rows.astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def replay(workload, order):
    vector_of = dict(zip(workload.questions.tolist(), unit(workload.vectors), strict=True))
    results = []
    with Cache() as cache:
        embed = cache.embeddings(name="costly", queries=True)(lambda text: vector_of[text])
        for question in workload.questions[order].tolist():
            results.append(embed.result(question))
            cache.flush()
    return results


def print_row(name, workload, order):
    results, passages = replay(workload, order), unit(workload.passage_vectors)
    served, true = (
        np.argsort(-vectors @ passages.T, axis=1)[:, :TOP]
        for vectors in (np.stack([r.value for r in results]), unit(workload.vectors[order]))
    )

    def recall(found, top):
        right = workload.passage_labels[found[:, :top]] == workload.labels[order, None]
        return right.any(axis=1).mean()

    blends = [n for n, result in enumerate(results) if result.blended]
    cells = [
        f"{np.mean([result.hit for result in results]):.1%}",
        f"{1 - len(set(order)) / len(order):.1%}",
        *(f"{recall(served, top):.3f} ({recall(true, top):.3f})" for top in (1, TOP)),
        f"{np.mean([len(set(served[n]) & set(true[n])) / TOP for n in blends]):.2f}",
    ]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds rag/")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = np.random.default_rng(options.seed)
    print("| Questions | Calls saved | By exact hits alone | Recall at 1 | Recall at 5 | Overlap |")
    print("|---" * 6 + "|")
    bank = banking77(options.data)
    order = chance.permutation(len(bank.questions))
    print_row("5,000 of Banking77, each once", bank, order)
    zipf = 1 / np.arange(1, len(order) + 1)
    print_row("9,000 Zipf draws from those", bank, chance.choice(order, 9000, p=zipf / zipf.sum()))
    squad = xquad(options.data)
    print_row("XQuAD, each once", squad, chance.permutation(len(squad.questions)))


if __name__ == "__main__":
    main()
