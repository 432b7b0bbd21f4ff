import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from askonce import Cache, SettingError
from askonce.engine import indexer
from tests.servers.process import eventually

QUESTION, REWORDED = "How do I delete a file in Python?", "How can I remove a file in Python?"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.db"


@pytest.fixture
def url(path):
    return f"sqlite:///{path}"


def test_every_tier_serves_after_a_restart_from_files_only_the_owner_reads(url, tmp_path):
    with Cache(url) as cache:
        cache.put(QUESTION, "Use os.remove.")
    with Cache(url) as cache:
        cache.flush()
        tiers = [cache.get(asked).tier for asked in (QUESTION, QUESTION.lower(), REWORDED)]
        assert tiers == ["exact", "normalized", "semantic"]
        assert {file.stat().st_mode & 0o077 for file in tmp_path.rglob("*")} == {0}


def test_a_program_that_never_closes_its_cache_still_writes(url):
    program = (
        f"import askonce; c = askonce.Cache({url!r}, semantic=False); c.put('Where?', 'Here.')"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    with Cache(url, semantic=False) as cache:
        assert cache.get("Where?").hit


def test_another_processs_copy_ends_with_the_entry(url, clock):
    with Cache(url, clock=clock) as one, Cache(url, clock=clock) as other:
        one.put(QUESTION, "first", ttl=2, tags=["doc"])
        one.flush()
        other.flush()
        clock.advance(1.5)
        assert other.get(QUESTION).hit and other.get(REWORDED).hit
        clock.advance(1)
        assert not other.get(QUESTION).hit and not other.get(REWORDED).hit
        for value in ("second", "third"):
            one.put(QUESTION, value, tags=["doc"])
            one.flush()
            other.flush()
            assert other.get(QUESTION).value == other.get(REWORDED).value == value
        one.mark_wrong(one.get(REWORDED))
        assert not other.get(REWORDED).hit
        one.invalidate(tag="doc")
        assert not other.get(QUESTION).hit


def test_an_invalidation_beats_another_processs_computation(url):
    with Cache(url, semantic=False) as one, Cache(url, semantic=False) as other:
        one.get_or_compute(QUESTION, lambda _: other.invalidate(tag="doc") or "stale", tags=["doc"])
        assert not one.get(QUESTION).hit
        one.flush()
        assert not other.get(QUESTION).hit


def test_processes_share_one_origin_call_and_their_counts(url):
    calls, others = [], []

    def compute(_):
        calls.append(1)
        for cache in [one] * 3 + [other] * 4:
            others.append(pool.submit(cache.get_or_compute, QUESTION, calls.append))
        # One of the other cache's four waits for the lease, and three wait for that one.
        eventually(lambda: one.engine.waiting() == other.engine.waiting() == 3)
        return "once"

    with Cache(url, semantic=False) as one, Cache(url, semantic=False) as other:
        with ThreadPoolExecutor(7) as pool:
            one.get_or_compute(QUESTION, compute)
        assert {future.result().value for future in others} == {"once"}
        other.stats()
        assert (len(calls), one.stats().requests, one.stats().misses) == (1, 8, 1)


def test_the_file_stays_within_its_limit_even_a_smaller_one(url, path):
    with Cache(url, max_bytes=4 * 2**20, semantic=False) as cache:
        for number in range(3000):
            cache.put(f"Item {number}", "x" * 3000)
    assert 2**20 < path.stat().st_size <= 4.1 * 2**20
    with Cache(url, max_bytes=2**20, semantic=False) as cache:
        assert cache.get("Item 2999").hit and not cache.get("Item 2000").hit
    assert path.stat().st_size <= 1.1 * 2**20


@pytest.mark.parametrize(
    ("change", "named"), [("user_version = 99", "format 99"), ("application_id = 1", "another")]
)
def test_a_file_of_another_format_is_left_alone(url, path, change, named):
    Cache(url).close()
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA {change}")
    before = path.read_bytes()
    with pytest.raises(SettingError, match=named):
        Cache(url)
    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_left_alone(url, path):
    path.write_text("my notes " * 100)
    with pytest.raises(SettingError, match="not a database"):
        Cache(url)
    assert path.read_text() == "my notes " * 100


def test_the_index_starts_from_a_snapshot_and_the_log(url, tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "_CHANGES_WORTH_A_LAST_SNAPSHOT", 1)
    with Cache(url) as cache:
        cache.put(QUESTION, "In the snapshot.")
        cache.flush()
    with Cache(url, semantic=False) as cache:
        cache.put(QUESTION, "In the log.", scope="later")
    with Cache(url) as cache:
        monkeypatch.delattr(type(cache.engine._store.log), "written")
        cache.flush()
        assert cache.get(REWORDED).value == "In the snapshot."
        assert cache.get(REWORDED, scope="later").value == "In the log."


WRITER = """
import itertools, sys
from askonce import Cache
cache = Cache(sys.argv[1])
for number in itertools.count():
    cache.put(f"How do I delete file {sys.argv[2]}{number:03} in Python?", number, teach=number < 5)
    if number % 25 == 24:
        assert cache.flush()
        print(number + 1, flush=True)
"""


def test_four_killed_writers_lose_nothing_that_they_flushed(url):
    writers = {
        name: subprocess.Popen([sys.executable, "-c", WRITER, url, name], stdout=subprocess.PIPE)
        for name in "1234"
    }
    flushed = {}
    try:
        for name, writer in writers.items():
            while flushed.get(name, 0) < 100:
                flushed[name] = int(writer.stdout.readline())
    finally:
        for writer in writers.values():
            writer.send_signal(signal.SIGKILL)
    for name, writer in writers.items():
        flushed[name] = max([flushed[name], *map(int, writer.communicate()[0].split())])
    with Cache(url) as cache:
        cache.flush()
        for name, count in flushed.items():
            for number in range(count):
                assert (
                    cache.get(f"How do I delete file {name}{number:03} in Python?").value == number
                )
            assert cache.get(f"How can I remove file {name}042 in Python?").value == 42
        assert len(cache.engine._indexer.index) == len(list(cache.engine.entries()))
        assert cache.stats().errors == {}
