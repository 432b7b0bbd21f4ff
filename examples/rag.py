"""A RAG pipeline over a small help centre, with each step cached. It needs no API key.

    python examples/rag.py

The embedder is the local model that askonce itself uses, and the retriever is a cosine search.
`answer` quotes the best paragraph: put your language model's call there.
"""

from collections import Counter
from pathlib import Path

import numpy as np

from askonce import Cache

QUESTIONS = [
    "How long does a refund take?",
    "How do I reset my password?",
    "How do I descale my kettle?",
    "退款多久到账？",
    "怎么下载发票？",
]
REWORDED = [
    "how long does a refund take",
    "How can I reset my password?",
    "Hi, how do I descale my kettle?",
    "請問退款多久到賬",
    "如何下载发票？",
]

sections = Path(__file__).with_name("help_centre.md").read_text(encoding="utf-8").split("\n## ")
paragraphs = dict(section.strip().split("\n") for section in sections[1:])
index = {}
calls = Counter()
cache = Cache(version="help-centre-1")


@cache.embeddings()
def embed(texts):
    calls["embeddings"] += len(texts)
    return cache.engine.encoder.encode(texts, patient=True)


def build_index():
    index.update(zip(paragraphs, embed(list(paragraphs.values())), strict=True))


@cache.retrieval()
def search(question, k=1):
    calls["retrievals"] += 1
    (vector,) = embed([question])
    same_language = [name for name in index if name.isascii() == question.isascii()]
    best = sorted(same_language, key=lambda name: -np.dot(index[name], vector))[:k]
    return [{"id": name, "text": paragraphs[name]} for name in best]


@cache.answers()
def answer(question):
    calls["answers"] += 1
    return search(question)[0]["text"]


def report(title, questions, indexed=0):
    """Answers the questions, and prints the calls that an uncached pipeline would have added."""
    print(f"\n{title}")
    for question in questions:
        result = answer.result(question)
        print(f"  {result.tier or 'computed':10} {question}\n{'':13}{result.value}")
    uncached = dict.fromkeys(["embeddings", "retrievals", "answers"], len(questions))
    uncached["embeddings"] += indexed
    print("  saved:", ", ".join(f"{n - calls[step]} of {n} {step}" for step, n in uncached.items()))
    calls.clear()
    cache.flush()


with cache:
    cache.flush()  # waits for the model
    build_index()
    report("First visitors", QUESTIONS, indexed=len(paragraphs))
    report("The same questions in other words", REWORDED)

    paragraphs["descaling"] = paragraphs["descaling"].replace("an hour", "two hours")
    build_index()
    cache.invalidate(document="descaling")
    report("After editing the paragraph on descaling", QUESTIONS, indexed=len(paragraphs))
