"""Nothing that happens to Redis brings an invalidated entry back."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest
import redis

from askonce import Cache
from askonce.errors import StoreError
from askonce.stores import excerpts
from askonce.stores.base import Topic, tag_tombstone, user_tag
from askonce.stores.redis import RedisStore
from askonce.testing.store_contract import entry_at, written_to
from tests.servers.process import HOST, eventually
from tests.servers.redis import Cluster, Redis, Sentinel
from tests.servers.relay import Relay

SHARED = "askonce:1:{askonce:1:}:"
QUESTION, REWORDED = "How do I cancel my order?", "How can I cancel my order?"


def connect(server, timeout=10):
    return RedisStore(f"{server.url}?timeout={timeout}")


def reach(store):
    return eventually(store.head, ignoring=StoreError)


def invalidated(store, then=lambda: None):
    """Entries on every master. `then` runs between their writing and their invalidation."""
    position = store.head().position
    entries = [entry_at(position, tags=("doc",)) for _ in range(30)]
    store.put(entries)
    then()
    store.invalidate([tag_tombstone("doc")])
    return entries


def assert_gone_and_working(entries, *stores):
    def check(store):
        store.head()
        assert not any(store.get([entry.key for entry in entries]))
        store.put(entries)
        assert not any(store.get([entry.key for entry in entries]))
        return store.get([written_to(store, tags=("doc",)).key])[0]

    for store in stores:
        eventually(lambda: check(store), ignoring=StoreError)  # noqa: B023


@pytest.fixture(params=["redis-server", "valkey-server"])
def server(request, tmp_path):
    with Redis(tmp_path, name=request.param) as server:
        yield server


def test_a_restart_from_an_old_snapshot(server):
    store = connect(server)
    before = store.head()
    entries = invalidated(store, then=server.client.save)
    server.kill()
    server.start()
    assert eventually(server.client.dbsize, ignoring=redis.RedisError) > len(entries)
    assert_gone_and_working(entries, connect(server), store)
    assert store.read(before.position) is None
    assert store.head().salt == before.salt


def test_what_was_learned_outlives_a_restart_until_its_owner_is_erased(tmp_path):
    def owners():
        page = dict(connect(server).journal.read(Topic.TRAINING_EVENTS, 0, 9))
        names = (name for each in excerpts.decoded(page).values() for name in each.names)
        return [users[name] for name in names if name in users]

    users = {tag_tombstone(user_tag("", name)): name for name in ("ann", "bob", "eve")}
    with Redis(tmp_path) as server, Cache(server.url + "?timeout=10") as cache:
        for name in users.values():
            cache.put(QUESTION, "Under Orders.", scope=name, tags=user_tag("", name))
        cache.flush()
        server.client.save()
        cache.invalidate(user="eve")  # Redis loses this before it is purged
        server.kill()
        server.start()
        eventually(lambda: cache.invalidate(tag="unrelated") is None, ignoring=StoreError)
        assert eventually(cache.flush) and owners() == ["ann", "bob"]
        cache.invalidate(user="ann")
        assert cache.flush() and owners() == ["bob"]


def test_deleting_from_a_long_journal_takes_short_steps_and_keeps_the_rest(server):
    journal, records = connect(server).journal, [b"record %d." % number for number in range(2_000)]
    journal.append(Topic.TRAINING_EVENTS, records)
    numbered = journal.read(Topic.TRAINING_EVENTS, 0, 9_999)
    server.client.config_resetstat()
    journal.delete(Topic.TRAINING_EVENTS, [number for number, _ in numbered[::100]])
    calls = {name: each["calls"] for name, each in server.client.info("commandstats").items()}
    assert calls["cmdstat_xadd"] == 1_980 and calls["cmdstat_eval"] >= 10
    del numbered[::100]
    assert journal.read(Topic.TRAINING_EVENTS, 0, 9_999) == numbered
    server.client.config_set("rdbcompression", "no")
    everything = b"".join(map(server.client.dump, server.client.keys()))
    assert records[701] in everything and records[700] not in everything


def test_a_restart_from_a_log_that_lost_its_end(tmp_path):
    with Redis(tmp_path, "appendonly yes", "appendfsync always") as server:
        [path] = server.folder.glob("appendonlydir/*.incr.aof")
        store, copies = connect(server), []
        entries = invalidated(store, then=lambda: copies.append(path.read_bytes()))
        server.kill()
        path.write_bytes(copies[0])
        server.start()
        assert eventually(server.client.dbsize, ignoring=redis.RedisError) > len(entries)
        assert_gone_and_working(entries, connect(server), store)


def test_flushall(server):
    store = connect(server)
    before, entries = store.head(), invalidated(store)
    server.client.flushall()
    assert store.read(before.position) is None
    assert_gone_and_working(entries, store, connect(server))
    assert store.head().salt == before.salt


@pytest.mark.parametrize("name", ["head", "marks", "log"])
def test_the_eviction_of_a_shared_key(server, name):
    store = connect(server)
    start, entries = store.head().position, invalidated(store)
    assert server.client.delete(SHARED + name)
    assert store.read(start) is None
    assert_gone_and_working(entries, connect(server), store)


def test_journal_numbers_rise_after_eviction(server):
    journal = connect(server).journal
    journal.append(Topic.TRAINING_EVENTS, [b"old"])
    [(number, _)] = journal.read(Topic.TRAINING_EVENTS, 0, 9)
    server.client.delete(SHARED + Topic.TRAINING_EVENTS)
    eventually(lambda: server.client.time()[1] // 1000 != (number >> 20) % 1000)
    journal.append(Topic.TRAINING_EVENTS, [b"new"])
    assert [record for _, record in journal.read(Topic.TRAINING_EVENTS, number, 9)] == [b"new"]


def test_random_eviction_under_maxmemory(tmp_path):
    with Redis(tmp_path, "maxmemory 4mb", "maxmemory-policy allkeys-random") as server:
        store, entries = connect(server), []
        for _ in range(30):
            entries += invalidated(store)
            store.put(
                [entry_at(store.head().position, value=os.urandom(20_000)) for _ in range(20)]
            )
            assert not any(connect(server).get([entry.key for entry in entries]))
        assert server.client.info("stats")["evicted_keys"] > 300


def test_a_full_server_refuses_entries_but_takes_invalidations(server):
    store = connect(server)
    entry = written_to(store, tags=("doc",))
    server.client.config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="OOM"):
        written_to(store)
    assert store.get([entry.key]) == [entry]
    store.invalidate([tag_tombstone("doc")])
    assert connect(server).get([entry.key]) == [None]


def test_an_answer_that_is_corrected_on_a_full_server_stops_serving(tmp_path):
    with Redis(tmp_path) as server, Cache(server.url + "?timeout=10") as cache:
        entry, _ = (cache.put(question, "Call us.") for question in (QUESTION, REWORDED))
        cache.flush()
        server.client.config_set("maxmemory", 1)
        with suppress(StoreError):
            cache.engine.curator.correct_entry(entry, lambda _: "Open Orders.")
        with Cache(server.url + "?timeout=10", semantic=False) as other:
            served = {c.get(q).value for c in (cache, other) for q in (QUESTION, REWORDED)}
        assert "Call us." not in served


def test_a_full_server_takes_corrections(tmp_path):
    with Redis(tmp_path) as server, Cache(server.url + "?timeout=10") as cache:
        cache.flush()
        for scope in ("wrong", "outdated"):
            cache.put(QUESTION, "Open Orders.", scope=scope)
        cache.flush()
        hit = cache.get(REWORDED, "wrong")
        server.client.config_set("maxmemory", 1)
        cache.mark_wrong(hit)
        cache.invalidate(question=REWORDED, scope="outdated")
        with Cache(server.url + "?timeout=10") as other:
            other.flush()
            assert other.get(REWORDED, "wrong").cause == "marked_wrong"
            assert not other.get(REWORDED, "outdated")


@pytest.mark.parametrize("corrected_again", [False, True])
def test_evicted_corrections_retire_the_entries_that_they_barred(server, corrected_again):
    store = connect(server)
    entry = written_to(store)
    store.journal.append(Topic.CORRECTIONS, [b"erased on purpose"])
    store.journal.erase(Topic.CORRECTIONS)
    store.journal.append(Topic.CORRECTIONS, [b"bars the entry"])
    assert connect(server).get([entry.key]) == [entry]
    server.client.delete(SHARED + "corrections")
    if corrected_again:
        store.journal.append(Topic.CORRECTIONS, [b"another"])
    assert_gone_and_working([entry], connect(server), store)


def test_an_invalidated_question_stays_so_under_allkeys_lru(tmp_path):
    with Redis(tmp_path, "maxmemory-policy allkeys-lru") as server:
        with Cache(server.url + "?timeout=10") as cache:
            cache.flush()
            cache.put(QUESTION, "Outdated.", scope="acme")
            cache.flush()
            cache.invalidate(question=REWORDED)
            assert cache.get(QUESTION, "acme") and not cache.get(REWORDED, "acme")
        assert server.client.delete(SHARED + "corrections")
        with Cache(server.url + "?timeout=10") as cache:
            cache.flush()
            assert not cache.get(REWORDED, "acme")


BUSY = """
import sys
from concurrent.futures import ThreadPoolExecutor
from askonce import Cache
cache = Cache(sys.argv[1], semantic=False)
cache.get("Item 0")  # connects, which the other callers would wait for only briefly
with ThreadPoolExecutor(100) as pool:
    list(pool.map(cache.get_or_compute, [f"Item {n}" for n in range(1500)], [str] * 1500))
"""


def test_a_program_that_exits_keeps_its_misses_in_a_distant_server(tmp_path):
    with Redis(tmp_path) as server, Relay(server, 0.02) as relay:
        url = f"redis://{relay.address}?timeout=10"
        subprocess.run([sys.executable, "-c", BUSY, url], check=True)
        assert len(server.client.keys("askonce:1:e:*")) == 1500
        assert server.client.keys("askonce:1:l:*") == []


def test_a_pause_fails_calls_and_loses_nothing(tmp_path):
    with Redis(tmp_path) as server:
        store = connect(server, timeout=0.1)
        entry = eventually(lambda: written_to(store), ignoring=StoreError)
        server.pause()
        for call in (lambda: store.get([entry.key]), connect(server, timeout=0.1).head):
            with pytest.raises(StoreError, match="timed out"):
                call()
        with pytest.raises(StoreError):
            store.invalidate([tag_tombstone("doc")])
        server.resume()
        assert eventually(lambda: store.get([entry.key]), ignoring=StoreError) == [entry]


def test_a_store_opens_before_its_server_starts(tmp_path):
    server = Redis(tmp_path)
    store = connect(server)
    with pytest.raises(StoreError, match="refused"):
        store.head()
    with server:
        assert reach(store).position.number == 0


def test_sentinel_promotes_a_replica_that_missed_the_invalidation(tmp_path):
    with Sentinel(tmp_path) as group:
        store = connect(group)

        def cut_off():
            group.master.client.wait(1, 10_000)
            eventually(lambda: group.replica.client.dbsize() > 30)
            group.replica.client.config_set("masterauth", "wrong", "masteruser", "nobody")
            group.master.client.execute_command("CLIENT", "KILL", "TYPE", "replica")

        entries = invalidated(store, then=cut_off)
        assert not group.replica.client.exists(SHARED + "marks")
        before = store.head().position
        eventually(
            lambda: group.sentinel.ask("SENTINEL", "FAILOVER", "cache"), ignoring=redis.RedisError
        )
        # The old master still runs, and takes writes until Sentinel demotes it.
        eventually(lambda: reach(store).position.epoch != before.epoch)
        assert_gone_and_working(entries, store, connect(group))


def test_every_master_of_a_cluster_fails_over_having_lost_writes(tmp_path):
    with Cluster(tmp_path, replicas=True) as cluster:
        store = connect(cluster)
        keeper = cluster.shard_of(SHARED)
        for shard in (keeper - 1, keeper - 2, keeper):
            master, replica = cluster.masters[shard], cluster.replicas[shard]

            def cut_off(master=master, replica=replica):
                eventually(lambda: replica.client.dbsize() == master.client.dbsize())
                replica.client.config_set("masterauth", "wrong", "masteruser", "nobody")
                master.client.execute_command("CLIENT", "KILL", "TYPE", "replica")

            head = store.head().position
            replaced = [entry_at(head, question="Why?", value=b"old") for _ in range(30)]
            store.put(replaced)
            entries = invalidated(store, then=cut_off)
            store.put([entry_at(head, key=old.key, value=b"new") for old in replaced])
            before = store.head().position
            master.kill()
            replica.ask("CLUSTER", "FAILOVER", "TAKEOVER")
            assert_gone_and_working(entries, store, connect(cluster))
            found = connect(cluster).get([old.key for old in replaced])
            assert {entry.value for entry in found if entry} == {b"new"} or shard == keeper
            assert (store.head().position.epoch != before.epoch) == (shard == keeper)


def test_a_deposed_master_does_not_revive_its_epoch(tmp_path):
    with Sentinel(tmp_path) as group, Redis(tmp_path) as other:
        store = connect(group)
        entry = written_to(store)

        def appoint(master):
            group.sentinel.ask("SENTINEL", "REMOVE", "cache")
            group.sentinel.ask("SENTINEL", "MONITOR", "cache", HOST, master.port, 1)
            store.invalidate([])

        appoint(other)
        eventually(lambda: store.head().position.epoch != entry.epoch)
        interim = store.head().position.epoch
        appoint(group.master)
        eventually(lambda: store.head().position.epoch != interim)
        assert store.get([entry.key]) == [None]
