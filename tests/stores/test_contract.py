from contextlib import closing

import pytest

from askonce.stores import open_store
from tests.servers.fixtures import unique

pytest.register_assert_rewrite("askonce.testing.store_contract")

from askonce.testing.store_contract import StoreContract  # noqa: E402

SERVERS = [
    "redis_server",
    "valkey_server",
    "redis_cluster",
    "redis_sentinel",
    "memcached_server",
    "dynamodb_server",
]


class TestMemory(StoreContract):
    @pytest.fixture
    def store(self):
        with closing(open_store("memory://")) as store:
            yield store


class TestShared(StoreContract):
    @pytest.fixture(params=["sqlite", *SERVERS])
    def url(self, request, tmp_path):
        if request.param == "sqlite":
            return f"sqlite:///{tmp_path}/cache.db"
        return unique(request.getfixturevalue(request.param).url)

    @pytest.fixture
    def store(self, url):
        with closing(open_store(url)) as store:
            yield store

    @pytest.fixture
    def peer(self, url):
        with closing(open_store(url)) as store:
            yield store
