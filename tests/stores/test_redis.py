"""Redis in good health: keys, expiry, round trips, access."""

import os
import re
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import pytest
import trustme
from redis.crc import key_slot

from askonce import Cache
from askonce.errors import StoreError
from askonce.stores.base import EVERYTHING, Topic, key_tombstone, tag_tombstone
from askonce.stores.redis import RedisStore, log
from askonce.testing.store_contract import entry_at, written_to
from tests.servers.fixtures import unique
from tests.servers.process import HOST, eventually, free_port
from tests.servers.redis import Redis

MANUAL = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text("utf-8")
RIGHTS = re.search(r"ACL SETUSER app on >PASSWORD (.*)", MANUAL)[1]
INDEX_RIGHTS = re.search(r"`ACL SETUSER app (.*?)`", MANUAL)[1]


@pytest.fixture
def server(tmp_path):
    with Redis(tmp_path) as server:
        yield server


@pytest.fixture
def store(server):
    with closing(RedisStore(server.url + "?timeout=10&staleness=600")) as store:
        yield store


def entry_names(server):
    return list(server.client.scan_iter("askonce:1:e:*"))


def use_everything(store):
    start = store.head().position
    entry = written_to(store, alias=os.urandom(16))
    assert store.find([entry.alias]) == list(store.scan()) == [entry]
    store.journal.append(Topic.HITS, [b"record"])
    assert store.journal.read(Topic.HITS, 0, 1)
    store.purge()
    store.journal.append(Topic.TRAINING_EVENTS, [b"record"])
    store.journal.erase(Topic.TRAINING_EVENTS)
    store.tally.add(1, {"hits": 1})
    assert store.tally.by_minute(1, 1) == {1: store.tally.totals()}
    assert store.leases.take(entry.key, b"me", 1)
    store.leases.renew([entry.key], b"me", 0)
    store.invalidate([key_tombstone(entry.key), EVERYTHING])
    store.wait(start, 1)
    assert len(store.read(start).changes) == 3


def test_a_hit_is_one_round_trip(server, store):
    entry = written_to(store, tags=("doc",))
    store.invalidate([tag_tombstone("other")])
    server.client.config_resetstat()
    assert store.get([entry.key]) == [entry]
    # The other read is of this very question.
    assert server.client.info("stats")["total_reads_processed"] == 2


def test_many_leases_are_renewed_in_one_round_trip(server, store):
    keys = [os.urandom(16) for _ in range(40)]
    assert all(store.leases.take(key, b"me", 600) for key in keys)
    server.client.config_resetstat()
    store.leases.renew(keys, b"me", 0)
    assert server.client.info("stats")["total_reads_processed"] == 2
    assert all(store.leases.take(key, b"them", 600) for key in keys)


def test_entries_and_aliases_expire_in_redis(server, store):
    written_to(store, alias=os.urandom(16), expires=time.time() + 0.2)
    eventually(lambda: not list(server.client.scan_iter("askonce:1:[ea]:*")))


def test_an_endless_lifetime_is_kept(store):
    entry = written_to(store, expires=float("inf"))
    assert store.get([entry.key]) == [entry]


@pytest.mark.parametrize(("writer_skew", "reader_skew"), [(3600, 0), (0, -3600)])
def test_skewed_clocks_do_not_lengthen_a_life(server, writer_skew, reader_skew):
    writer = RedisStore(server.url + "?timeout=10", lambda: time.time() + writer_skew)
    reader = RedisStore(server.url + "?timeout=10", lambda: time.time() + reader_skew)
    now = time.time() + writer_skew
    entry = written_to(writer, created=now, expires=now + 60)
    [seen] = reader.get([entry.key])
    assert seen.created <= time.time() + reader_skew + 0.01
    assert seen.expires == pytest.approx(seen.created + 60)


@pytest.mark.parametrize("by", ["key", "alias", "everything"])
def test_invalidated_entries_are_deleted(server, store, by):
    entry = written_to(store, alias=os.urandom(16))
    store.invalidate([EVERYTHING if by == "everything" else key_tombstone(getattr(entry, by))])
    assert entry_names(server) == []


def test_a_dead_entry_is_deleted_on_sight_but_its_successor_is_not(server, store):
    replaced, dead = (written_to(store, tags=("doc",)) for _ in range(2))
    store.invalidate([tag_tombstone("doc")])
    assert store.get([replaced.key, dead.key]) == [None, None]
    successor = written_to(store, key=replaced.key)
    store.wait(store.head().position, 0.001)
    assert len(entry_names(server)) == 1
    assert store.get([successor.key]) == [successor]


def test_tombstones_and_the_log_are_bounded_and_forgetting_kills(server, store, monkeypatch):
    monkeypatch.setattr(log, "TOMBSTONES_KEPT", 1500)
    monkeypatch.setattr(log, "CHANGES_KEPT", 200)
    start = store.head().position
    old = written_to(store, tags=("0",))
    store.invalidate([tag_tombstone(str(number)) for number in range(1000)])
    doomed, spared = written_to(store, tags=("2299",)), written_to(store, tags=("999",))
    store.invalidate([tag_tombstone(str(number)) for number in range(1000, 2300)])
    assert server.client.zcard("askonce:1:{askonce:1:}:marks") == 1500
    assert server.client.xlen("askonce:1:{askonce:1:}:log") < 400
    assert store.read(start) is None
    for reader in (store, RedisStore(server.url + "?timeout=10")):
        assert reader.get([old.key, doomed.key, spared.key]) == [None, None, spared]


def test_a_value_of_many_megabytes(store):
    entry = written_to(store, value=os.urandom(30 * 2**20))
    assert store.get([entry.key])[0].value == entry.value


def test_something_else_under_our_key_is_a_miss(server, store):
    entry = written_to(store)
    server.client.set(entry_names(server)[0], "not an entry at all")
    assert store.get([entry.key]) == [None]


def test_prefixes_and_databases_keep_caches_apart(server, store):
    entry = written_to(store)
    for rest in ("?prefix=other&", "/1?"):
        other = RedisStore(f"{server.url}{rest}timeout=10")
        other.invalidate([EVERYTHING])
        assert other.get([entry.key]) == [None]
    store.head()
    assert store.get([entry.key]) == [entry]


def test_a_closed_idle_connection_is_no_failure(server, store):
    entry = written_to(store)
    server.client.client_kill_filter(_type="normal")
    assert store.get([entry.key]) == [entry]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_its_own_connections(store):
    mine, theirs = written_to(store), written_to(store)
    if (child := os.fork()) == 0:
        try:
            os._exit(any(store.get([theirs.key]) != [theirs] for _ in range(300)))
        finally:
            os._exit(1)
    assert all(store.get([mine.key]) == [mine] for _ in range(300))
    assert os.waitpid(child, 0)[1] == 0


def test_the_documented_rights_are_enough(server):
    server.ask("ACL", "SETUSER", "app", "on", ">p@ss/word", *RIGHTS.split())
    use_everything(
        RedisStore(f"redis://app:{quote('p@ss/word', '')}@{server.address}/2?timeout=10")
    )
    assert server.client.acl_log() == []


def test_the_documented_rights_are_enough_for_an_index(server):
    server.ask("ACL", "SETUSER", "app", "on", ">secret", *RIGHTS.split(), *INDEX_RIGHTS.split())
    url = f"redis://app:secret@{server.address}?timeout=10"
    with Cache(url, index=url) as cache:
        cache.flush()
        cache.put("How do I cancel my order?", "Open Orders.", tags="doc")
        cache.flush()
        assert cache.get("How can I cancel my order?").tier == "semantic"
        cache.invalidate(tag="doc")
        assert not cache.get("How can I cancel my order, please?")
        cache.clear()
    assert server.client.acl_log() == []


def test_a_wrong_password_is_named_but_not_shown(server):
    server.ask("ACL", "SETUSER", "app", "on", ">right")
    with pytest.raises(StoreError, match="WRONGPASS") as caught:
        RedisStore(f"redis://app:sesame@{server.address}?timeout=10").head()
    assert "sesame" not in str(caught.value)


def test_tls_checks_both_sides(tmp_path):
    authority, port = trustme.CA(), free_port()
    ca, pem = tmp_path / "ca.pem", tmp_path / "both.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem)
    files = [f"tls-cert-file {pem}", f"tls-key-file {pem}", f"tls-ca-cert-file {ca}"]
    with Redis(tmp_path, f"tls-port {port}", *files):
        url = f"rediss://{HOST}:{port}?timeout=10"
        use_everything(RedisStore(f"{url}&ssl_ca_certs={ca}&ssl_certfile={pem}"))
        with pytest.raises(StoreError, match="CERTIFICATE_VERIFY_FAILED"):
            RedisStore(f"{url}&ssl_certfile={pem}").head()
        with pytest.raises(StoreError):
            RedisStore(f"{url}&ssl_ca_certs={ca}").head()


def test_a_cluster_is_found_behind_a_plain_url_and_shares_the_entries(redis_cluster):
    store = RedisStore(unique(redis_cluster.masters[0].url))
    before = [node.client.dbsize() for node in redis_cluster.masters]
    position = store.head().position
    store.put([entry_at(position) for _ in range(100)])
    after = [node.client.dbsize() for node in redis_cluster.masters]
    assert all(now > then + 5 for now, then in zip(after, before, strict=True))
    assert len(list(store.scan())) == 100


def test_an_entry_is_read_while_its_slot_moves(redis_cluster):
    store = RedisStore(redis_cluster.url + "?timeout=10&prefix=moving")
    entry = written_to(store)
    name = "moving:1:e:" + entry.key.hex()
    slot, shard = key_slot(name.encode()), redis_cluster.shard_of(name)
    source, target = redis_cluster.masters[shard], redis_cluster.masters[shard - 1]
    target.ask("CLUSTER", "SETSLOT", slot, "IMPORTING", source.ask("CLUSTER", "MYID"))
    source.ask("CLUSTER", "SETSLOT", slot, "MIGRATING", target.ask("CLUSTER", "MYID"))
    for key in source.ask("CLUSTER", "GETKEYSINSLOT", slot, 1000):
        source.ask("MIGRATE", HOST, target.port, key, 0, 10_000)
    assert store.get([entry.key])[0].value == entry.value
    for node in (target, source):
        node.ask("CLUSTER", "SETSLOT", slot, "NODE", target.ask("CLUSTER", "MYID"))
    assert store.get([entry.key])[0].value == entry.value
