from dataclasses import dataclass

import numpy as np
import pytest

from askonce import Cache

QUERY = "How do refunds work?"


@dataclass
class Passage:
    id: str
    text: str


def returning(cache, result, **options):
    return cache.retrieval(**options)(lambda query: result)


@pytest.mark.parametrize(
    ("result", "document"),
    [
        (["a", "b"], "b"),
        (np.array([[3, 0]]), 0),
        ([{"id": 0, "text": "x"}], 0),
        ([{"doc_id": "a"}], "a"),
        ([Passage("a", "x")], "a"),
        ([(Passage("a", "x"), 0.9)], "a"),
        ([(0.9, "a")], "a"),
        ([{"id": "a#2", "metadata": {"source": "a.md"}}], "a.md"),
        ({"ids": [["a"]], "distances": [[0.1]]}, "a"),
        ({"hits": {"hits": [{"_id": "a", "_source": {}}]}}, "a"),
        ({"matches": [{"id": "a", "score": 0.3}]}, "a"),
    ],
)
def test_results_are_tagged_with_their_documents(cache, result, document):
    search = returning(cache, result)
    search(QUERY)
    cache.invalidate(document="another")
    assert search.result(QUERY).hit
    cache.invalidate(document=document)
    assert not search.result(QUERY).hit


def test_ids_and_tags_may_come_from_functions(cache, caplog):
    result = [{"key": "a", "shelf": "law"}]
    returning(cache, result)(QUERY)
    assert "no id" in caplog.text
    search = returning(
        cache, result, name="b", ids=lambda rs: [r["key"] for r in rs], tags=lambda r: r[0]["shelf"]
    )
    assert search.result(QUERY).tags == ("a", "law")


@pytest.mark.parametrize(
    "result",
    [
        [],
        None,
        {"documents": []},
        {"error": "timeout"},
        "Error: the index is down",
        [{"id": "a", "source": "faq"}, {"id": "b", "source": "orders"}],
        [{"id": "b", "metadata": {"source": "live/prices"}}],
    ],
)
def test_empty_failed_and_live_results_stay_out_with_their_answers(cache, result):
    search = returning(cache, result, exclude_sources=["orders", "live/*"])
    answer = cache.answers()(lambda question: f"Found {search(question)}.")
    answer(QUERY)
    assert not answer.result(QUERY).hit
    assert not search.result(QUERY).hit


def test_editing_a_document_retires_just_what_used_it(cache, clock):
    documents = {"refunds": "Five days.", "shipping": "Two days."}

    @cache.retrieval(ttl=100)
    def search(query):
        return [Passage(name, text) for name, text in documents.items() if name in query]

    @cache.answers(ttl=10_000)
    def answer(question):
        return " ".join(passage.text for passage in search(question)) or "Unknown."

    search(QUERY)  # the answer inherits from a hit as from a miss
    assert (answer(QUERY), answer("And shipping?")) == ("Five days.", "Two days.")
    assert answer("And coupons?") == "Unknown."
    documents |= {"refunds": "Ten days.", "coupons": "One each."}
    cache.invalidate(document="refunds")
    assert (answer(QUERY), answer("And coupons?")) == ("Ten days.", "One each.")
    assert answer.result("And shipping?").hit
    clock.advance(101)
    assert not answer.result("And shipping?").hit


def test_a_new_version_announces_an_added_document(cache):
    found = ["a"]
    search = cache.retrieval()(lambda query: list(found))
    search(QUERY)
    found.append("b")
    assert search(QUERY) == ["a"]
    cache.version = "kb-2"
    assert search(QUERY) == ["a", "b"]


def test_a_reworded_query_reuses_results_only_for_the_same_k():
    with Cache() as cache:
        search = cache.retrieval()(lambda query, k=2: [f"doc-{n}" for n in range(k)])
        search("How do I reset my password?")
        cache.flush()
        assert search.result("How can I reset my password?").hit
        assert not search.result("How can I reset my password?", k=3).hit
