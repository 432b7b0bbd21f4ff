"""What happens to a SQLite store's files while it is open."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx2
import pytest

from askonce import Cache
from tests.servers.process import eventually, program
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

QUESTION = "How long do refunds take?"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store" / "cache.db"


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"


def python(code, *arguments, **env):
    """In a process of its own, which a fault may kill and whose file locks are not ours."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, (done.returncode, done.stderr)
    return done.stdout


TRUNCATED = """
import os, sys
from askonce import Cache
one, other = (Cache("sqlite:///" + sys.argv[1], semantic=False) for _ in range(2))
one.put("Where?", "Here.", tags="doc")
one.flush()
assert other.get("Where?")
os.truncate(sys.argv[1] + "-signals", 0)
assert other.get("Where?") and other.get_or_compute("When?", str).value == "When?"
one.invalidate(tag="doc")
assert not other.get("Where?")
"""


def test_a_truncated_signals_file_does_no_harm(path):
    python(TRUNCATED, path)


# A limit on file sizes fails writes as a full disk does, and needs no privileges.
FULL = """
import resource, sys
from askonce import Cache
cache = Cache("sqlite:///" + sys.argv[1], semantic=False)
cache.put("Where?", "Here.")
assert cache.flush()
limits = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (16, limits[1]))
for number in range(300):
    assert cache.get_or_compute(f"Item {number}", str).value == f"Item {number}"
assert not cache.flush() and cache.get("Where?") and not cache.stats().store_ok
resource.setrlimit(resource.RLIMIT_FSIZE, limits)
cache.put("When?", "Now.")
assert cache.flush() and cache.stats().store_ok
"""


def test_a_disk_that_takes_no_writes_gives_misses(path):
    python(FULL, path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_signals_file_is_never_mapped(url, path):
    """Writing to a mapped file's hole on a full disk is SIGBUS."""
    with Cache(url, semantic=False) as cache:
        cache.get_or_compute(QUESTION, str)
        assert f"{path}-signals" not in Path("/proc/self/maps").read_text()


def delete_the_folder(path, backup):
    shutil.rmtree(path.parent)


def replace_the_folder(path, backup):
    shutil.rmtree(path.parent)
    shutil.copytree(backup.parent, path.parent)


def move_the_backup_in(path, backup):
    backup.replace(path)


def copy_the_backup_over(path, backup):
    python("import shutil, sys; shutil.copyfile(*sys.argv[1:])", backup, path)


def restore_through_sqlite(path, backup):
    with closing(sqlite3.connect(backup)) as source, closing(sqlite3.connect(path, 30)) as target:
        source.backup(target)


@pytest.mark.parametrize(
    "fault",
    [
        delete_the_folder,
        replace_the_folder,
        move_the_backup_in,
        copy_the_backup_over,
        restore_through_sqlite,
    ],
)
def test_running_caches_start_afresh(url, path, tmp_path, fault):
    with Cache(url, semantic=False) as cache:
        cache.put(QUESTION, "Invalidated after the backup.", tags="doc")
        cache.put("Where are you?", "In every process's memory.")
    backup = shutil.copytree(path.parent, tmp_path / "backup") / path.name
    with Cache(url, semantic=False) as cache:
        cache.invalidate(tag="doc")
    with Cache(url, semantic=False) as one, Cache(url, semantic=False) as other:
        assert one.get("Where are you?") and other.get("Where are you?")
        fault(path, backup)
        for cache in (one, other):
            eventually(lambda cache=cache: cache.get("Where are you?").cause == "new")
            assert not cache.get(QUESTION)
        one.put(QUESTION, "New.", tags="doc")
        one.flush()
        assert other.get(QUESTION).value == "New."
        with Cache(url, semantic=False) as newcomer:
            newcomer.invalidate(tag="doc")
        assert not one.get(QUESTION) and not other.get(QUESTION)


def test_what_would_bring_back_an_old_answer_is_synced_to_the_disk(url, monkeypatch):
    """A power cut takes only the commits after the last one that was made with FULL."""
    commits, connect = [], sqlite3.connect

    class Watched(sqlite3.Connection):
        def execute(self, sql, *parameters):
            if sql == "COMMIT":
                commits.append(super().execute("PRAGMA synchronous").fetchone() == (2,))
            return super().execute(sql, *parameters)

    def is_synced(step):
        commits.clear()
        step()
        cache.flush()
        return any(commits)

    monkeypatch.setattr(sqlite3, "connect", partial(connect, factory=Watched))
    with Cache(url, semantic=False) as cache:
        assert not is_synced(lambda: cache.put(QUESTION, "Five days."))
        assert is_synced(lambda: cache.put(QUESTION, "Ten days."))
        assert is_synced(lambda: cache.invalidate(tag="refunds"))
        assert not is_synced(lambda: cache.put("Where is the shop?", "In Leeds."))


LOCKED = """
import sqlite3, sys
try:
    sqlite3.connect(sys.argv[1], 0).execute("PRAGMA journal_mode = DELETE")
except sqlite3.OperationalError as error:
    print(error)
"""


def test_watching_the_file_keeps_sqlites_locks(url, path):
    """Closing any descriptor of a file can drop all of the process's locks on it."""
    with Cache(url, semantic=False) as cache:
        cache.put(QUESTION, "Five days.")
        cache.clear()
        cache.flush()
        assert "locked" in python(LOCKED, path)


def test_metrics_report_a_write_lock_that_is_held_elsewhere(url, path):
    def metrics():
        # Far less than the 30 s for which writes wait.
        return httpx2.get(gateway.url + "/metrics", timeout=10, trust_env=False).text

    with (
        MockUpstream() as upstream,
        GatewayProcess(upstream.url, store=url, env={"ASKONCE_SEMANTIC": "false"}) as gateway,
        closing(sqlite3.connect(path, 30, isolation_level=None)) as db,
    ):
        db.execute("BEGIN IMMEDIATE")
        body = {"model": "m", "messages": [{"role": "user", "content": QUESTION}]}
        httpx2.post(gateway.url + "/v1/chat/completions", json=body, trust_env=False)
        assert "store_up 0" in metrics()
        db.execute("ROLLBACK")
        eventually(lambda: "store_up 1" in metrics())


@pytest.mark.skipif(sys.platform != "linux", reason="uses LD_PRELOAD")
def test_the_contract_holds_on_sqlite_3_34():
    library = Path(program("sqlite3")).resolve().parents[1] / "lib" / "libsqlite3.so"
    # Ours comes second, for functions that Python links to and that the old one lacks.
    ours = re.search(r"/\S+/libsqlite3\.so\S*", Path("/proc/self/maps").read_text())
    if ours is None:
        pytest.skip("this Python has SQLite built in")
    tests = Path(__file__).with_name("test_contract.py")
    code = "import sqlite3, sys, pytest; print(sqlite3.sqlite_version); sys.exit(pytest.main())"
    output = python(
        code, tests, "-k", "sqlite", "-p", "no:cacheprovider", LD_PRELOAD=f"{library} {ours[0]}"
    )
    assert output.startswith("3.34.")
