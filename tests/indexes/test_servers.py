import math
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from askonce import Cache
from askonce.errors import SettingError, StoreError
from askonce.indexes import Point, open_index
from askonce.indexes.base import pack
from askonce.testing.index_contract import IndexContract
from tests.servers.fixtures import redis_cluster, redis_server, unique  # noqa: F401
from tests.servers.process import HOST, Server, eventually, free_port
from tests.servers.redis import Redis

SCOPE = b"s" * 16
EAST = np.array([1, 0], np.float32)


class Milvus(Server):
    def __init__(self, folder):
        port = free_port()
        command = [sys.executable, "-m", "milvus_lite", "server", "--data-dir", "data"]
        super().__init__(folder, port, [*command, "--host", HOST, "--port", port])
        self.url = f"milvus://{self.address}"


@pytest.fixture(scope="session")
def milvus_server(tmp_path_factory):
    with Milvus(tmp_path_factory.mktemp("milvus")) as server:
        yield server


@pytest.fixture(params=["redis_server", "redis_cluster", "milvus_server"])
def server(request):
    return request.getfixturevalue(request.param)


def point(expires=math.inf):
    return Point(SCOPE, b"k" * 16, pack(EAST), expires)


class TestServers(IndexContract):
    @pytest.fixture
    def index(self, server):
        with closing(open_index(unique(server.url))) as index:
            yield index


def test_nodes_share_a_prefix_and_nothing_else(server):
    url = unique(server.url)
    with (
        closing(open_index(url)) as writer,
        closing(open_index(url)) as reader,
        closing(open_index(unique(server.url))) as stranger,
    ):
        assert not reader.holds(SCOPE)
        writer.add([point()])
        assert stranger.search(SCOPE, EAST, 1) == []
        stranger.clear()
        assert len(reader.search(SCOPE, EAST, 1)) == 1


def test_a_rewording_hits_through_the_server(server, tmp_path):
    store, index = f"sqlite:///{tmp_path}/cache.db", unique(server.url)
    with Cache(store, index=index) as first:
        first.put("How do I reset my password?", "In the settings.")
    with Cache(store, index=index) as second:
        second.flush()
        result = second.get("How can I reset my password?")
    assert (result.tier, result.value) == ("semantic", "In the settings.")


@pytest.mark.parametrize("kind", [Redis, Milvus])
def test_a_frozen_server_is_an_error_until_it_returns(kind, tmp_path):
    with kind(tmp_path) as server, closing(open_index(f"{server.url}?timeout=0.5")) as index:
        eventually(lambda: index.add([point()]) or True, ignoring=StoreError)
        server.pause()
        for _ in range(3):
            with pytest.raises(StoreError):
                index.search(SCOPE, EAST, 1)
        server.resume()
        assert eventually(lambda: index.search(SCOPE, EAST, 1), ignoring=StoreError)


@pytest.mark.parametrize("scheme", ["redis", "milvus"])
def test_an_absent_server_is_an_error_without_the_password(scheme):
    index = open_index(f"{scheme}://me:hunter2@{HOST}:{free_port()}")
    with closing(index), pytest.raises(StoreError) as caught:
        index.holds(SCOPE)
    assert "hunter2" not in str(caught.value)


def test_redis_keys_expire_by_themselves_and_a_sweep_leaves_none(tmp_path):
    with Redis(tmp_path) as server, closing(open_index(unique(server.url))) as index:
        index.add([point(time.time() + 10_000)])
        lives = [server.client.ttl(key) for key in server.client.scan_iter()]
        assert len(lives) == 3
        assert all(10_000 < life < 14_000 for life in lives)
        index.expire(time.time() + 10_001)
        assert server.client.dbsize() == 0


@pytest.mark.parametrize("url", ["faiss://x", "redis", "milvus://", "milvus://a?colour=red"])
def test_a_wrong_url_is_refused(url):
    with pytest.raises(SettingError):
        open_index(url)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "askonce.indexes.milvus", raising=False)
    monkeypatch.setitem(sys.modules, "pymilvus", None)
    with pytest.raises(SettingError, match="extra 'milvus'"):
        open_index(f"milvus://{HOST}")
