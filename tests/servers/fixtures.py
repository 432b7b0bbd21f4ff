"""Servers that a whole run shares. Tests keep apart by `unique`, and harm only their own."""

import uuid

import pytest

from tests.servers.others import AWS_ENVIRONMENT, DynamoDB, Memcached
from tests.servers.redis import Cluster, Redis, Sentinel


def unique(url):
    """The URL with a prefix of its own, and a timeout that a loaded machine can meet."""
    return f"{url}{'&' if '?' in url else '?'}prefix={uuid.uuid4().hex}&timeout=10"


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="session")
def valkey_server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("valkey"), name="valkey-server") as server:
        yield server


@pytest.fixture(scope="session")
def redis_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def redis_sentinel(tmp_path_factory):
    with Sentinel(tmp_path_factory.mktemp("sentinel")) as sentinel:
        yield sentinel


@pytest.fixture(scope="session")
def memcached_server(tmp_path_factory):
    with Memcached(tmp_path_factory.mktemp("memcached")) as server:
        yield server


@pytest.fixture(scope="session")
def dynamodb_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in AWS_ENVIRONMENT.items():
            patch.setenv(name, value)
        patch.delenv("AWS_PROFILE", raising=False)
        with DynamoDB(tmp_path_factory.mktemp("dynamodb")) as server:
            yield server
