"""A copy of each release's store, on each back end."""

import shutil

import pytest

from askonce import Cache
from tests.compat.releases import RELEASES
from tests.compat.workload import SETTINGS
from tests.servers.redis import Redis


@pytest.fixture(params=RELEASES)
def release(request):
    return RELEASES[request.param]


@pytest.fixture
def sqlite(release, tmp_path):
    return f"sqlite:///{shutil.copyfile(release.folder / 'store.sqlite', tmp_path / 'cache.db')}"


@pytest.fixture
def redis(release, tmp_path):
    server = Redis(tmp_path)
    shutil.copyfile(release.folder / "dump.rdb", server.folder / "dump.rdb")
    with server:
        # A restart of Redis retires all entries. This is a Redis that ran on during the upgrade.
        history = server.client.info("replication")["master_replid"]
        server.client.hset("askonce:1:{askonce:1:}:head", "history", history)
        yield server.url + "?timeout=10"


@pytest.fixture
def export(release, tmp_path):
    url, file = f"sqlite:///{tmp_path}/cache.db", release.folder / "export.jsonl"
    with Cache(url, semantic=False, **SETTINGS) as cache:
        imported = cache.import_entries(file)
    assert imported == (len(file.read_bytes().splitlines()), 0, 0)
    return url


@pytest.fixture(params=["sqlite", "redis", "export"])
def url(request, release):
    return request.getfixturevalue(request.param)
