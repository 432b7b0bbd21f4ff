"""Several caches on one Redis, through the library."""

import socket

import pytest

from askonce import Cache
from askonce.errors import StoreError
from askonce.stores.redis import log
from tests.servers.fixtures import unique
from tests.servers.process import HOST, eventually
from tests.servers.redis import Redis

ASKED, REWORDED = "How do I cancel my order?", "How can I cancel my order?"


def test_a_new_node_builds_its_index_from_the_entries(redis_server):
    url = unique(redis_server.url)
    with Cache(url) as first:
        first.put(ASKED, "Open Orders.")
    with Cache(url) as second:
        second.flush()
        result = second.get(REWORDED)
    assert (result.tier, result.value) == ("semantic", "Open Orders.")


def test_a_node_that_fell_behind_the_log_catches_up(redis_server, monkeypatch):
    monkeypatch.setattr(log, "CHANGES_KEPT", 10)
    url = unique(redis_server.url)
    with Cache(url) as first, Cache(url) as second:
        first.put("Where is the office?", "In Oslo.", tags=["office"])
        first.put(ASKED, "Open Orders.")
        first.flush()
        assert second.get("Where is the office?").hit
        first.invalidate(tag=["office", *map(str, range(500))])
        second.flush()
        assert not second.get("Where is the office?").hit
        assert second.get(REWORDED).tier == "semantic"


def test_a_replaced_value_and_a_correction_reach_other_nodes(redis_server):
    url = unique(redis_server.url)
    with Cache(url) as first, Cache(url) as second:
        for value in ("Call us.", "Open Orders."):
            first.put(ASKED, value, teach=False)
            first.flush()
            eventually(lambda value=value: second.get(ASKED).value == value)
        second.flush()
        assert second.get(REWORDED).hit
        first.mark_wrong(first.get(REWORDED))
        eventually(lambda: not second.get(REWORDED).hit)


def test_flushall_empties_the_memory_tier_too(tmp_path):
    with Redis(tmp_path) as server, Cache(server.url + "?timeout=10", semantic=False) as cache:
        cache.put(ASKED, "Open Orders.")
        cache.flush()
        assert cache.get(ASKED).hit
        server.client.flushall()
        eventually(lambda: not cache.get(ASKED).hit)


def test_local_copies_end_when_the_store_stays_away(tmp_path):
    with Redis(tmp_path) as server, Cache(server.url + "?timeout=10", semantic=False) as cache:
        cache.put(ASKED, "Open Orders.")
        cache.flush()
        server.kill()
        eventually(lambda: cache.get(ASKED).cause == "store_unavailable")


@pytest.mark.parametrize("scheme", ["redis", "memcached"])
def test_a_server_that_never_replies_makes_a_counted_miss(scheme):
    with socket.create_server((HOST, 0)) as mute:
        url = f"{scheme}://{HOST}:{mute.getsockname()[1]}"
        with Cache(url, semantic=False) as cache:
            result = cache.get_or_compute(ASKED, lambda question: "Open Orders.")
            assert (result.hit, result.value) == (False, "Open Orders.")
            assert cache.stats().errors["store"] >= 1
            with pytest.raises(StoreError):
                cache.invalidate(tag="orders")
