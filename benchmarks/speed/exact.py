"""Exact hits in process, through each interface."""

import asyncio
import hashlib
from itertools import islice

import numpy as np
from cachetools import TTLCache

from askonce import AsyncCache, Cache
from benchmarks.speed.harness import Run, in_turns

_ANSWER = "Open the Cards tab and tap Activate. " * 8


def _cacheable(run: Run, count: int) -> list[str]:
    """Questions that each get an entry of their own. A single miss costs a hundred hits."""
    with Cache(semantic=False) as cache:
        questions = (question for question, _ in run.banking())
        return list(islice((q for q in questions if not cache.get(q) and cache.put(q, "x")), count))


def exact(run: Run) -> None:
    # Fresh string objects each round, as from a socket: Python has not hashed them yet.
    encoded = [question.encode() for question in _cacheable(run, 2000)]
    plain = {question.decode(): _ANSWER for question in encoded}
    recipe = TTLCache(10_000, 3600)

    def key(question):
        return hashlib.sha256(question.strip().lower().encode()).hexdigest()

    def origin(question):
        return _ANSWER

    async def async_origin(question):
        return _ANSWER

    def each(call):
        def loop():
            for question in map(bytes.decode, encoded):
                call(question)

        return loop

    def each_awaited(call):
        async def loop():
            for question in map(bytes.decode, encoded):
                await call(question)

        return lambda: runner.run(loop())

    memory = Cache(semantic=False)
    sqlite = Cache(run.store("exact"), semantic=False)
    awaited = AsyncCache(semantic=False)
    scope = {"tenant": "acme", "model": "gpt"}
    documents = [{"id": number, "text": _ANSWER} for number in range(5)]
    with memory, sqlite, asyncio.Runner() as runner:
        for question in plain:
            recipe[key(question)] = _ANSWER
            for cache in (memory, sqlite):
                cache.put(question, _ANSWER)
            memory.put(question, _ANSWER, scope="acme")
            memory.put(question, _ANSWER, scope=scope)
            runner.run(awaited.put(question, _ANSWER))
        calls = {
            "recipe": each(lambda q: recipe.get(key(q))),
            "bare dict": each(plain.get),
            "get": each(memory.get),
            "get, SQLite": each(sqlite.get),
            "get, text scope": each(lambda q: memory.get(q, scope="acme")),
            "get, dict scope": each(lambda q: memory.get(q, scope=scope)),
            "get_or_compute": each(lambda q: memory.get_or_compute(q, origin)),
            "await get": each_awaited(awaited.get),
            "@answers": each(memory.answers()(origin)),
            "@answers, async": each_awaited(awaited.answers()(async_origin)),
            "@retrieval, 5 documents": each(memory.retrieval(name="r")(lambda q: documents)),
            "@tool": each(memory.tool(ttl=3600, name="t")(lambda q: _ANSWER)),
        }
        in_turns(calls, rounds=1)
        for cache in (memory, sqlite):
            cache.flush()
        for name, seconds in in_turns(calls, rounds=31).items():
            beside = None if name == "recipe" else "exact: recipe"
            run.report(f"exact: {name}", seconds / len(encoded) * 1e6, "µs", beside)
        runner.run(awaited.close())


def embeddings(run: Run) -> None:
    from langchain_classic.embeddings import CacheBackedEmbeddings
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.stores import InMemoryByteStore

    texts = [f"Paragraph {number}. " + _ANSWER for number in range(1000)]
    model = DeterministicFakeEmbedding(size=3072)
    theirs = CacheBackedEmbeddings.from_bytes_store(
        model, InMemoryByteStore(), namespace="m", key_encoder="sha256"
    )

    def as_lists(batch):
        return np.array(model.embed_documents(batch), np.float32).tolist()

    def as_array(batch):
        return np.array(model.embed_documents(batch), np.float32)

    with Cache(semantic=False) as for_lists, Cache(semantic=False) as for_arrays:
        lists = for_lists.embeddings(name="lists")(as_lists)
        arrays = for_arrays.embeddings(name="arrays")(as_array)
        calls = {
            "LangChain": lambda: theirs.embed_documents(texts),
            "askonce, lists": lambda: lists(texts),
            "askonce, array": lambda: arrays(texts),
        }
        in_turns(calls, rounds=1)
        for name, seconds in in_turns(calls, rounds=7).items():
            beside = None if name == "LangChain" else "1,000 embeddings: LangChain"
            run.report(f"1,000 embeddings: {name}", seconds * 1e3, "ms", beside)
