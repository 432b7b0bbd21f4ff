"""The engine under load, at a distance from its store, at exit, and on a clock that jumps."""

import asyncio
import multiprocessing
import threading
import time
import tracemalloc
from urllib.parse import parse_qs, urlsplit

import pytest

from askonce import AsyncCache, Cache, SettingError, StoreError, UnsupportedValueError
from askonce.stores import open_store
from askonce.stores.memory import MemoryStore
from tests.servers.fixtures import memcached_server, redis_server, unique  # noqa: F401
from tests.servers.process import eventually
from tests.servers.relay import Relay

QUESTION, REWORDED = "How do I delete a file in Python?", "How can I remove a file in Python?"


def test_queued_writes_do_not_hold_their_prompts(origin):
    store, release = open_store("memory://"), threading.Event()
    put = store.put
    store.put = lambda entries: release.wait(60) and put(entries)
    with Cache(store, semantic=False) as cache:

        def ask(number):
            prompt = "".join(["Answer from the manual. "] * 4_000)  # a new 96 KB string each time
            assert cache.get_or_compute(f"Item {number}", origin, scope=prompt).entry_id

        tracemalloc.start()
        sizes = []
        for number in range(60):
            ask(number)
            sizes.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        release.set()
    assert sizes[59] - sizes[39] < 20 * 20_000  # the first prompts fill small caches


def test_a_lost_write_is_logged(caplog):
    def refuse(_):
        raise StoreError("it is away")

    store = open_store("memory://")
    store.put = refuse
    with Cache(store, semantic=False) as cache:
        cache.put(QUESTION, "Use os.remove.")
        assert not cache.flush()
    assert "Writes lost so far: 1" in caplog.text


def test_a_distant_redis_keeps_every_lease_and_every_write(redis_server):  # noqa: F811
    url, count = unique(redis_server.url), 200

    (prefix,) = parse_qs(urlsplit(url).query)["prefix"]

    def leases():
        return set(redis_server.client.scan_iter(f"*{prefix}*l:" + "?" * 32, 10_000))

    async def main(distant_url):
        everyone, release = asyncio.Barrier(count + 1), asyncio.Event()

        async def compute(question):
            await everyone.wait()
            await release.wait()
            return question

        async with AsyncCache(distant_url, semantic=False) as cache:
            await cache.get("Item 0")  # connects, which the others would wait for only briefly
            calls = [cache.get_or_compute(f"Item {number}", compute) for number in range(count)]
            answers = asyncio.gather(*calls)
            await everyone.wait()
            await asyncio.sleep(2.5)  # the origin takes longer than a lease lasts
            alive = len(leases())
            release.set()
            await answers
        return alive

    with Relay(redis_server, 0.02) as relay:
        assert asyncio.run(main(url.replace(redis_server.address, relay.address))) == count
    assert not leases()
    with Cache(url, semantic=False) as cache:
        assert cache.stats().stored == count


def test_a_hurried_close_keeps_the_entries_and_drops_the_learning(tmp_path, origin):
    url, judged = f"sqlite:///{tmp_path}/cache.db", []

    def slow_judge(one, other):
        judged.append(one)
        time.sleep(0.02)
        return False

    cache = Cache(url, judge=slow_judge)
    cache.flush()
    for number in range(150):
        cache.put(f"Where is parcel {number}?", origin(None))
    cache.engine.close(learn_for=0.1)
    assert len(judged) < 150
    with Cache(url, semantic=False) as cache:
        assert all(cache.get(f"Where is parcel {number}?") for number in range(150))


_still_open = []


def write_and_end(cache_or_url):
    cache = Cache(cache_or_url, semantic=False) if isinstance(cache_or_url, str) else cache_or_url
    _still_open.append(cache)
    for number in range(300):
        cache.put(f"Item {number}", "x")


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    ("method", "inherited"), [("fork", True), ("fork", False), ("forkserver", False)]
)
def test_a_child_that_ends_with_its_cache_open_keeps_its_writes(tmp_path, method, inherited):
    url = f"sqlite:///{tmp_path}/cache.db"
    with Cache(url, semantic=False) as cache:
        context = multiprocessing.get_context(method)
        child = context.Process(target=write_and_end, args=[cache if inherited else url])
        child.start()
        child.join()
        assert (child.exitcode, cache.stats().stored) == (0, 300)
        assert cache.get("Item 299").hit


@pytest.mark.parametrize("asked", [QUESTION, QUESTION.lower(), REWORDED])
def test_a_clock_that_steps_back_makes_nothing_late(cache, clock, asked):
    cache.put(QUESTION, "old", ttl=100)
    cache.flush()
    clock.advance(20)
    assert cache.get(asked, max_age=21).hit and cache.get(asked).hit
    clock.advance(-3600)
    assert cache.get(asked).age >= 20
    assert not cache.get(asked, max_age=10).hit
    for seconds in (80, 3520):  # to the entry's end, then to where the clock was
        clock.advance(seconds)
        assert not cache.get(asked).hit


def test_an_entry_made_after_the_clock_stepped_back_lives_its_whole_life(cache, clock):
    cache.put(QUESTION, "old", ttl=100)
    clock.advance(-3600)
    cache.put(QUESTION, "new", ttl=100)
    cache.flush()
    clock.advance(80)
    assert cache.get(QUESTION).value == cache.get(QUESTION.lower()).value == "new"
    clock.advance(20)
    assert not cache.get(QUESTION).hit


@pytest.mark.parametrize(
    "terms",
    [{"ttl": -1}, {"ttl": 0}, {"ttl": "1h"}, {"tags": [1]}, {"pool": object()}],
    ids=range(5),
)
def test_wrong_terms_are_refused_on_a_hit_as_on_a_miss(origin, terms):
    refused = pytest.raises((SettingError, UnsupportedValueError))

    async def main():
        async with AsyncCache(semantic=False) as cache:
            await cache.put(QUESTION, "x")
            with refused:
                await cache.get_or_compute(QUESTION, origin, **terms)

    asyncio.run(main())
    with Cache(semantic=False) as cache:
        for _ in range(2):
            with refused:
                cache.get_or_compute(QUESTION, origin, **terms)
            cache.put(QUESTION, "x")


def test_a_process_stops_serving_a_spelling_that_another_has_refreshed(tmp_path):
    url = f"sqlite:///{tmp_path}/cache.db"
    with Cache(url, semantic=False) as ours, Cache(url, semantic=False) as theirs:
        theirs.put(QUESTION, "old")
        theirs.flush()
        ours.get_or_compute(QUESTION.lower(), lambda _: "new", fresh=True)
        assert theirs.get(QUESTION).value != "old"
        assert eventually(lambda: theirs.get(QUESTION)).value == "new"


@pytest.mark.parametrize("server", ["redis_server", "memcached_server"])
def test_a_fresh_answer_replaces_every_spelling_on_a_server(request, server):
    with Cache(unique(request.getfixturevalue(server).url), semantic=False) as cache:
        cache.put(QUESTION, "old")
        cache.flush()
        cache.get_or_compute(QUESTION.lower(), lambda _: "new", fresh=True)
        cache.flush()
        assert cache.get(QUESTION).value == cache.get(QUESTION.lower()).value == "new"


def test_a_request_does_not_wait_on_the_log_of_a_store_that_is_away(monkeypatch):
    def away(*_):
        raise StoreError("the store is away")

    store, readers = MemoryStore(2**20, time.time), []
    with Cache(store, semantic=False) as cache:
        cache.put("Where is the zoo?", "In Perth.")
        cache.flush()
        with monkeypatch.context() as patch:
            patch.setattr(store, "invalidate", away)
            patch.setattr(store, "head", away)
            patch.setattr(store, "read", lambda _: away(readers.append(threading.get_ident())))
            with pytest.raises(StoreError):
                cache.invalidate(tag="any")
            assert cache.get("Where is the zoo?").cause == "store_unavailable"
        assert threading.get_ident() not in readers
        assert cache.get("Where is the zoo?").value == "In Perth."
