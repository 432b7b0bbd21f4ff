import asyncio
import zlib

import numpy as np
import pytest

from askonce import Cache, UnsupportedValueError
from askonce.stores import open_store


def vector(item, size=8):
    return np.random.default_rng(zlib.crc32(repr(item).encode())).normal(size=size)


def embedder(cache, shape=lambda rows: [row.tolist() for row in rows], **options):
    batches = []

    @cache.embeddings(**options)
    def embed(inputs, size=8):
        batches.append(inputs)
        return shape([vector(item, size) for item in inputs])

    return embed, batches


def test_a_batch_sends_only_what_is_missing_and_keeps_its_order(cache):
    embed, batches = embedder(cache)
    embed(["b"])
    vectors = embed(["a", "b", "c", "a"])
    assert vectors == [vector(text).tolist() for text in "abca"]
    assert vectors[0] is not vectors[3]
    assert embed(inputs=iter(["c", "d"])) == [vector(text).tolist() for text in "cd"]
    assert embed([]) == []
    assert batches == [["b"], ["a", "c"], ["d"]]
    assert embed.result(["a", "d"]).hit
    assert not embed.result(["a"], size=4).hit


@pytest.mark.parametrize(
    "shape",
    [
        lambda rows: [row.tolist() for row in rows],
        lambda rows: [row.astype("f4").tolist() for row in rows],
        lambda rows: [[0, -0.0, *row.tolist()] for row in rows],
        lambda rows: tuple(tuple(row.tolist()) for row in rows),
        lambda rows: [row.astype("f2") for row in rows],
        lambda rows: [list(row.astype("f4")) for row in rows],
        lambda rows: np.array(rows, "f4"),
        lambda rows: (np.array(rows) * 40).astype("i1").reshape(len(rows), 2, 4),
    ],
)
def test_values_and_containers_come_back_as_they_were(tmp_path, shape):
    for texts in (["a", "b"], ["b", "c"], ["c", "a"]):
        with Cache(f"sqlite:///{tmp_path}/cache.db", semantic=False) as cache:
            embed, batches = embedder(cache, shape, name="model")
            with np.printoptions(floatmode="unique"):
                assert repr(embed(texts)) == repr(shape([vector(text) for text in texts]))
    assert batches == []


def test_floats_that_fit_take_four_bytes(cache):
    embed, _ = embedder(cache, lambda rows: [row.astype("f4").tolist() for row in rows])
    embed(["a"], size=3072)
    (entry,) = cache.engine.entries()
    assert len(entry.value) < 3072 * 4 + 64


def test_text_tokens_and_bytes_stay_apart(cache):
    embed, batches = embedder(cache)
    inputs = ["ab", b"ab", [97, 98], [98, 97], ""]
    assert embed(inputs) == embed(inputs) == [vector(item).tolist() for item in inputs]
    assert batches == [inputs]
    with pytest.raises(UnsupportedValueError, match="text, bytes or a list of tokens"):
        embed([{"text": "a"}])


@pytest.mark.parametrize("item", ["a", b"\x89PNG", [1, 2, 3]])
def test_a_function_of_one_input(cache, item):
    embed = cache.embeddings()(lambda item: vector(item))
    for _ in range(2):
        embed(item)[0] = 0
    result = embed.result(item)
    assert result.hit
    assert np.array_equal(result.value, vector(item))


@pytest.mark.parametrize("bad", [None, [], [0.0, 0.0], [float("nan"), 1.0]])
def test_a_failed_vector_is_returned_but_not_kept(cache, bad):
    embed, batches = embedder(cache, lambda rows: [[1.0, 2.0]] * (len(rows) - 1) + [bad])
    assert repr(embed(["a", "b"])) == repr(embed(["a", "b"])) == repr([[1.0, 2.0], bad])
    assert batches == [["a", "b"], ["b"]]


def test_a_wrong_count_is_an_error_and_stores_nothing(cache):
    embed, _ = embedder(cache, lambda rows: rows[1:])
    with pytest.raises(UnsupportedValueError, match="1 vectors for 2 inputs"):
        embed(["a", "b"])
    assert list(cache.engine.entries()) == []


def test_private_texts_are_embedded_but_not_kept(cache):
    embed, batches = embedder(cache)
    assert embed(["a", "Mail bob@corp.com"]) == embed(["a", "Mail bob@corp.com"])
    assert batches[1] == ["Mail bob@corp.com"]


def test_fresh_and_invalidate(cache):
    embed, batches = embedder(cache)
    embed(["a", "b"])
    embed.fresh(["a"])
    embed.invalidate(["b"])
    embed(["a", "b"])
    assert batches == [["a", "b"], ["a"], ["b"]]


def test_only_queries_reuse_and_only_on_request():
    first, reworded = "How do I reset my password?", "How can I reset my password?"
    with Cache() as cache:
        documents, queries = embedder(cache)[0], embedder(cache, queries=True)[0]
        documents([first]), queries([first])
        cache.flush()
        assert documents([reworded, first.lower()]) == [
            vector(text).tolist() for text in (reworded, first.lower())
        ]
        assert queries([reworded]) == [vector(first).tolist()]
        assert not queries.result(["How do I reset my router?"]).hit


@pytest.mark.parametrize("first_fails", [False, True])
def test_overlapping_batches_embed_each_text_once(cache, first_fails):
    batches = []

    async def main():
        started, second_started = asyncio.Event(), asyncio.Event()

        @cache.embeddings()
        async def embed(texts):
            batches.append(texts)
            if "a" not in texts:
                second_started.set()
            else:
                started.set()
                await second_started.wait()
                if first_fails:
                    raise ValueError("a is too long")
            return [vector(text).tolist() for text in texts]

        first = asyncio.create_task(embed(["a", "b", "c"]))
        await started.wait()
        assert await embed(["c", "b", "d"]) == [vector(text).tolist() for text in "cbd"]
        await asyncio.gather(first, return_exceptions=True)

    asyncio.run(main())
    assert batches == [["a", "b", "c"], ["d"], *([["c", "b"]] if first_fails else [])]


def test_an_async_function_may_call_itself_on_a_part_of_its_batch(cache):
    @cache.embeddings()
    async def embed(inputs):
        if len(inputs) > 1:
            return [*await embed(inputs[:1]), *await embed(inputs[1:])]
        return [vector(inputs[0]).tolist()]

    assert asyncio.run(embed(list("abc"))) == [vector(item).tolist() for item in "abc"]


def test_a_text_embedded_just_after_a_batch_looked_is_not_embedded_again():
    batches, store = [], open_store("memory://")
    read = store.get

    def overtaken_read(keys):
        found, store.get = read(keys), read
        embed(["a"])
        return found

    with Cache(store, semantic=False) as cache:

        @cache.embeddings()
        def embed(inputs):
            batches.append(inputs)
            return [vector(item).tolist() for item in inputs]

        store.get = overtaken_read
        assert embed(["a", "b"]) == [vector(item).tolist() for item in "ab"]
    assert batches == [["a"], ["b"]]
