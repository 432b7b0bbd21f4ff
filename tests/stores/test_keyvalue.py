"""What only memcached and DynamoDB have to get right."""

import json
import os
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx2
import pytest
from pymemcache.client.base import Client

from askonce import Cache
from askonce.errors import StoreError
from askonce.stores import open_store
from askonce.stores.base import RECORDS_KEPT, Topic, tag_tombstone
from askonce.stores.keyvalue import ledger
from askonce.testing.store_contract import entry_at, written_to
from tests.servers.fixtures import unique
from tests.servers.others import Memcached
from tests.servers.process import HOST, eventually


@pytest.fixture(params=["memcached_server", "dynamodb_server"])
def url(request):
    return unique(request.getfixturevalue(request.param).url)


@pytest.fixture
def server(tmp_path):
    with Memcached(tmp_path) as server:
        yield server


@pytest.fixture
def store(server):
    with closing(open_store(server.url + "?timeout=10")) as store:
        yield store


def evict(server, names):
    with closing(Client((HOST, server.port), default_noreply=False)) as client:
        assert all(client.delete("askonce:1:" + name) for name in names)


def test_two_caches_share_the_exact_and_normalized_tiers(url):
    with Cache(url) as first, Cache(url) as second:
        first.put("How do I reset my password?", "Use the link.", tags=["doc"])
        first.flush()
        assert second.get("How do I reset my password?").tier == "exact"
        assert second.get("how do i reset my password").tier == "normalized"
        first.invalidate(tag="doc")
        assert not second.get("How do I reset my password?").hit


def test_a_server_side_index_adds_the_semantic_tier(url, redis_server):
    index = unique(redis_server.url)
    with Cache(url, index=index) as first, Cache(url, index=index) as second:
        second.flush()
        first.put("How do I cancel my order?", "Open Orders.", tags=["doc"])
        first.flush()
        assert second.get("How can I cancel my order?").tier == "semantic"
        first.invalidate(tag="doc")
        assert not second.get("How can I cancel my order?").hit


def test_an_entry_that_is_too_large_is_refused_alone(url):
    store = open_store(url)
    old = written_to(store)
    position = store.head().position
    small, large = entry_at(position), entry_at(position, key=old.key, value=os.urandom(2**20))
    with pytest.raises(StoreError, match="holds no entry above"):
        store.put([large, small])
    assert store.get([small.key, large.key]) == [small, None]


@pytest.mark.parametrize("lost", ["root", "marks"])
def test_eviction_errs_towards_a_miss(server, store, lost):
    entry = written_to(store, tags=("doc",))
    store.invalidate([tag_tombstone("doc")])
    evict(server, ["root"] if lost == "root" else [f"m:{entry.epoch:x}:{n}" for n in range(64)])
    store.invalidate([tag_tombstone(str(number)) for number in range(100)])
    fresh = written_to(store, tags=("doc",))
    assert store.get([entry.key, fresh.key]) == [None, fresh]


def test_a_full_bucket_errs_towards_a_miss(store, monkeypatch):
    monkeypatch.setattr(ledger, "TOMBSTONES_IN_A_BUCKET", 1)
    entry = written_to(store, tags=("doc",))
    store.invalidate([tag_tombstone("doc")])
    store.invalidate([tag_tombstone(str(number)) for number in range(1000)])
    assert store.get([entry.key]) == [None]


def test_the_journal_is_bounded_and_reads_past_evicted_records(server, store):
    kept = RECORDS_KEPT[Topic.HITS]
    for _ in range(2):
        store.journal.append(Topic.HITS, [b"record"] * kept)
    numbers = [number for number, _ in store.journal.read(Topic.HITS, 0, 10 * kept)]
    assert len(numbers) == kept
    evict(server, [f"j:hits:{number}" for number in numbers[:5]])
    assert [number for number, _ in store.journal.read(Topic.HITS, 0, 2)] == numbers[5:7]


def test_an_evicted_correction_retires_the_entries_once(server, store):
    barred = written_to(store)
    store.journal.append(Topic.CORRECTIONS, [b"bars the entry"])
    [(number, _)] = store.journal.read(Topic.CORRECTIONS, 0, 10)
    evict(server, [f"j:corrections:{number}"])
    store.journal.read(Topic.CORRECTIONS, 0, 10)
    later = written_to(store)
    store.journal.read(Topic.CORRECTIONS, 0, 10)
    assert store.get([barred.key, later.key]) == [None, later]


def test_entries_expire_in_memcached(store):
    entry = written_to(store, expires=time.time() + 0.1)
    eventually(lambda: store.get([entry.key]) == [None])


def test_a_pause_and_a_restart(server):
    store = open_store(server.url)
    entry = eventually(lambda: written_to(store), ignoring=StoreError)
    server.pause()
    with pytest.raises(StoreError, match="timed out"):
        store.get([entry.key])
    with pytest.raises(StoreError):
        store.invalidate([tag_tombstone("doc")])
    server.kill()
    server.start()
    assert eventually(store.head, ignoring=StoreError).position.epoch != entry.epoch


class Throttle(BaseHTTPRequestHandler):
    """Stands before DynamoDB, notes the requests, and refuses every other one if told to."""

    def do_POST(self):
        server, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        server.requests.append(body.decode())
        if server.throttles and len(server.requests) % 2:
            kind = "com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException"
            status, reply = 400, json.dumps({"__type": kind, "message": "Slow down"}).encode()
        else:
            passed = server.client.post("/", content=body, headers=dict(self.headers))
            status, reply = passed.status_code, passed.content
        self.send_response(status)
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def front(dynamodb_server):
    with (
        ThreadingHTTPServer((HOST, 0), Throttle) as server,
        httpx2.Client(base_url=f"http://{dynamodb_server.address}", trust_env=False) as client,
    ):
        server.client, server.requests, server.throttles = client, [], False
        address = f"{HOST}:{server.server_port}"
        server.url = unique(dynamodb_server.url.replace(dynamodb_server.address, address))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_throttled_calls_are_sent_again(front):
    with closing(open_store(front.url)) as store:
        entry = written_to(store, tags=("doc",))
        front.throttles = True
        store.invalidate([tag_tombstone("doc")])
        assert store.get([entry.key]) == [None]


def test_hits_do_not_each_read_the_shared_items(front, monkeypatch, clock):
    monkeypatch.setattr(ledger, "time", SimpleNamespace(monotonic=clock, sleep=clock.advance))
    with closing(open_store(front.url)) as store, closing(open_store(front.url)) as peer:
        entry = written_to(store, tags=("doc",))
        peer.invalidate([tag_tombstone("other")])
        front.requests.clear()
        for _ in range(10):
            store.head()
            assert store.get([entry.key]) == [entry]
        assert [sum(name in body for body in front.requests) for name in (":root", ":m:")] == [1, 1]
        peer.invalidate([tag_tombstone("doc")])
        assert store.get([entry.key]) == [None]


def test_a_missing_table_is_named(dynamodb_server):
    with pytest.raises(StoreError, match=r"table absent.*ResourceNotFound"):
        open_store(unique(dynamodb_server.url.replace("//cache", "//absent"))).head()
