"""No hit is stale, of another scope or erased, whatever processes do and however they die."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from askonce import Cache
from tests.fleet.model_check import History
from tests.servers.fixtures import unique
from tests.stores.test_erasure import files, redis_dumps

SEED, KILLS, STALENESS = 1, 10, 0.1


@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has threads")
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_random_operations_and_kills(kind, tmp_path, request):
    if kind == "redis":
        server = request.getfixturevalue("redis_server")
        url = f"{unique(server.url)}&staleness={STALENESS}"
    else:
        url = f"sqlite:///{tmp_path}/store/cache.db"
    command = [sys.executable, "-m", "tests.fleet.model_check", url, tmp_path / "history"]
    subprocess.run([*command, str(SEED), str(KILLS)], cwd=Path(__file__).parents[2], check=True)

    history = History(tmp_path / "history")
    assert list(history.wrong_hits(STALENESS if kind == "redis" else 0))[:3] == []
    tiers = Counter(hit["tier"] for hit in history.events["hit"])
    assert min(tiers[tier] for tier in ("exact", "normalized", "semantic")) > 5
    assert len(history.events["ended"]) > 30 and history.events["corrected"]

    with Cache(url, semantic=False) as cache:  # a killed process may have owed a purge
        cache.invalidate(tag="nothing")
    stored = redis_dumps([server], "") if kind == "redis" else files(tmp_path / "store")
    assert [answer for answer in history.erased() if answer.encode() in stored] == []
