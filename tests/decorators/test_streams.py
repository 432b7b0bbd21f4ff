import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from askonce import Cache, SettingError
from askonce.stores import open_store

QUESTION = "How do refunds work?"
CHUNKS = ["Refunds ", "take ", "五天。"]
TEXT = "".join(CHUNKS)


@pytest.fixture
def events():
    return []


@pytest.fixture
def stream(cache, events):
    @cache.answers()
    def stream(question, chunks=tuple(CHUNKS), fail=False):
        events.append("open")
        try:
            yield from chunks
            if fail:
                raise ConnectionError
        finally:
            events.append("close")

    return stream


@pytest.fixture
def astream(cache, events):
    @cache.answers()
    async def astream(question, fail=False):
        events.append("open")
        try:
            for chunk in CHUNKS:
                await asyncio.sleep(0)
                yield chunk
            if fail:
                raise ConnectionError
        finally:
            events.append("close")

    return astream


async def read(chunks):
    return "".join([chunk async for chunk in chunks])


def test_a_complete_stream_is_replayed(stream, events):
    assert inspect.isgeneratorfunction(stream)
    assert list(stream(QUESTION)) == CHUNKS
    assert list(stream(QUESTION)) == [TEXT]
    assert stream.result(QUESTION).value == TEXT
    assert events == ["open", "close"]
    assert list(stream.fresh(QUESTION)) == CHUNKS


def test_a_stream_that_is_left_or_fails_is_not_stored(stream, events):
    left = stream(QUESTION)
    next(left)
    left.close()
    assert events == ["open", "close"]
    assert list(stream(QUESTION)) == CHUNKS
    for _ in range(2):
        with pytest.raises(ConnectionError):
            list(stream(QUESTION, fail=True))


@pytest.mark.parametrize("chunks", [(), ({"a": 1},), ("Use sk-", "a1B2c3D4e5F6g7H8i9J0")])
def test_empty_streams_other_values_and_split_secrets_are_not_stored(stream, events, chunks):
    assert list(stream(QUESTION, chunks)) == list(stream(QUESTION, chunks)) == list(chunks)
    assert events.count("open") == 2


def test_an_invalidation_during_the_stream_wins(cache, stream):
    running = stream(QUESTION)
    next(running)
    cache.invalidate(question=QUESTION)
    list(running)
    assert not stream.result(QUESTION).hit


def test_a_stream_inherits_from_its_own_lookups_only(cache):
    search = cache.retrieval()(lambda query: [{"id": query}])

    @cache.answers()
    def stream(question):
        yield "One. "
        search("inner")
        yield "Two."

    for _ in stream(QUESTION):
        search("outer")
    assert stream.result(QUESTION).tags == ("inner",)


@pytest.mark.parametrize("leaves", [False, True])
def test_threads_share_a_stream_whose_first_reader_pauses_or_leaves(stream, events, leaves):
    first, joined = stream(QUESTION), threading.Barrier(4)
    next(first)

    def follow(_):
        chunks = stream(QUESTION)
        start = next(chunks)
        joined.wait(30)
        return start + "".join(chunks)

    with ThreadPoolExecutor(3) as threads:
        texts = threads.map(follow, range(3))
        joined.wait(30)
        if leaves:
            first.close()
        assert list(texts) == [TEXT] * 3
    assert list(first) == ([] if leaves else CHUNKS[1:])
    assert events == ["open", "close"]
    assert stream.result(QUESTION).hit


def test_one_thread_may_interleave_two_identical_streams(stream):
    assert list(zip(stream(QUESTION), stream(QUESTION), strict=True)) == [(c, c) for c in CHUNKS]


def test_async_streams(astream, events):
    async def main():
        left = astream(QUESTION)
        await anext(left)
        await left.aclose()
        assert events == ["open", "close"]
        assert [chunk async for chunk in astream(QUESTION)] == CHUNKS
        assert [chunk async for chunk in astream(QUESTION)] == [TEXT]
        for _ in range(2):
            with pytest.raises(ConnectionError):
                await read(astream(QUESTION, fail=True))
        assert (await astream.result("Another question?")).value == TEXT

    assert inspect.isasyncgenfunction(astream)
    asyncio.run(main())


def test_cancelling_one_reader_leaves_the_others_their_stream(astream, events):
    async def main():
        readers = [astream(QUESTION) for _ in range(5)]
        for reader in readers:
            assert await anext(reader) == CHUNKS[0]
        first, *others = [asyncio.create_task(read(reader)) for reader in readers]
        await asyncio.sleep(0)
        first.cancel()
        assert await asyncio.gather(*others) == ["".join(CHUNKS[1:])] * 4
        assert (await astream.result(QUESTION)).hit

    asyncio.run(main())
    assert events == ["open", "close"]


def test_only_answers_may_be_generators(cache):
    def search(query):
        yield query

    with pytest.raises(SettingError, match="generator"):
        cache.retrieval()(search)


def test_a_paused_stream_holds_up_no_other_process(tmp_path):
    def stream(question):
        yield from CHUNKS

    url, leased = f"sqlite:///{tmp_path}/cache.db", []
    store = open_store(url)
    store.leases = SimpleNamespace(take=lambda key, *_: leased.append(key))
    with Cache(store, semantic=False) as ours, Cache(url, semantic=False) as theirs:
        paused = ours.answers()(stream)(QUESTION)
        next(paused)
        assert not leased
        assert "".join(theirs.answers()(stream)(QUESTION)) == TEXT
        paused.close()


def test_a_retry_does_not_join_the_stream_that_it_left(cache):
    texts = iter(["first", "second"])

    @cache.answers()
    def stream(question):
        yield from next(texts)

    patient, hasty = stream(QUESTION), stream(QUESTION)
    with ThreadPoolExecutor(1) as other:
        assert next(patient) == other.submit(next, hasty).result() == "f"
        hasty.close()
        assert other.submit("".join, stream(QUESTION)).result() == "second"
    assert "".join(patient) == "irst"
    assert "".join(stream(QUESTION)) == "second"


@pytest.mark.parametrize(
    ("chunks", "replayed"),
    [
        (("", "R", "Refunds", "Refunds", TEXT), TEXT),
        (("Refunds ", TEXT), TEXT),
        (("五", "五天", "五天。"), "五天。"),
        (("ha", "ha", "ha"), "hahaha"),
        (("1", "10", " days", "\n", "\n\n", "OK"), "110 days\n\n\nOK"),
        (("1", "10"), None),
        (("Refunds ta", "\n\nError: the connection was lost"), None),
        (("Searching…", "Refunds", "Refunds take", TEXT), None),
        (("Re▌", "Refunds▌", "Refunds take▌", TEXT), None),
    ],
)
def test_a_generator_may_yield_the_text_so_far(stream, chunks, replayed):
    assert tuple(stream(QUESTION, chunks)) == chunks
    assert tuple(stream(QUESTION, chunks)) == ((replayed,) if replayed else chunks)
