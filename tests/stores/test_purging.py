"""Invalidated text leaves a SQLite file with little writing, and without anybody's `flush`."""

import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx2
import pytest

from askonce import Cache
from askonce.stores import open_store
from askonce.stores.base import tag_tombstone
from askonce.testing.store_contract import entry_at
from tests.compat.releases import RELEASES
from tests.servers.process import eventually
from tests.stores.test_erasure import files
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

SECRET = b"quokka"


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/cache.db"


def pages(folder):
    data = subprocess.run(["cat", folder / "cache.db"], capture_output=True, check=True).stdout
    return [data[start : start + 4096] for start in range(0, len(data), 4096)]


@pytest.mark.parametrize("tag", ["nothing has it", "7"])
def test_a_purge_changes_only_the_pages_near_what_died(url, tmp_path, tag):
    with closing(open_store(url)) as store:
        head = store.head().position
        store.put([entry_at(head, value=b"%d" % n * 300, tags=(str(n),)) for n in range(3_000)])
        store.purge()
        before = pages(tmp_path)
        store.invalidate([tag_tombstone(tag)])
        store.purge()
        changed = sum(old != new for old, new in zip(before, pages(tmp_path), strict=False))
        assert len(before) > 1_000 and changed < 40


def test_rows_that_have_moved_leave_no_copy_and_the_file_stays_sound(url, tmp_path):
    dice, words = random.Random(0), [b"word%03d" % number for number in range(40)]
    with closing(open_store(url)) as store, closing(open_store(url)) as other:
        head, said = store.head().position, dice.choices(words, k=4_000)
        sizes = dice.choices([3, 30, 100, 900], [5, 5, 5, 1], k=len(said))
        entries = [
            entry_at(head, value=word * size, tags=(word.hex(),))
            for word, size in zip(said, sizes, strict=True)
        ]
        store.put(entries)
        for dead in (words[:25], words[25:30], words[30:35]):
            for word in dead:
                dice.choice([store, other]).invalidate([tag_tombstone(word.hex())])
            store.purge()
            for writer in (store, other):  # which must not write back what they had cached
                writer.put([entry_at(writer.head().position)])
            everything = files(tmp_path)
            assert [word for word in dead if word in everything] == []
        kept = [entry for entry, word in zip(entries, said, strict=True) if word in words[35:]]
        assert other.get([entry.key for entry in kept]) == kept
    with closing(sqlite3.connect(tmp_path / "cache.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_purge_drops_none_of_our_locks_on_the_file(url, tmp_path):
    with closing(open_store(url)) as store:
        store.put([entry_at(store.head().position, tags=("doc",))])
        store.invalidate([tag_tombstone("doc")])
        store.purge()
        # A program that finds no lock takes itself for the last user, and deletes the log.
        visit = "import sqlite3; db = sqlite3.connect('cache.db'); db.execute('PRAGMA page_count')"
        subprocess.run([sys.executable, "-c", visit + "; db.close()"], cwd=tmp_path, check=True)
        assert (tmp_path / "cache.db-wal").exists()


def test_text_that_an_earlier_release_left_in_free_pages_is_erased(url, tmp_path):
    file = shutil.copyfile(RELEASES["0.2.0"].folder / "store.sqlite", tmp_path / "cache.db")
    with closing(sqlite3.connect(file, isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = FAST")
        db.execute("INSERT INTO journal VALUES ('hits', -1, ?)", (SECRET * 9_000,))
        db.execute("DELETE FROM journal WHERE number = -1")
    assert SECRET in files(tmp_path)
    with Cache(url, semantic=False) as cache:
        cache.invalidate(user="alice")
    assert SECRET not in files(tmp_path)


KILLED = """
import os, sys
from askonce import Cache
cache = Cache(sys.argv[1], semantic=False)
cache.put("Who lives there?", "A quokka.", tags="zoo")
cache.flush()
cache.invalidate(tag="zoo")
os._exit(0)
"""


def test_the_next_process_purges_for_one_that_was_killed(url, tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, url], check=True)
    assert SECRET in files(tmp_path)
    with Cache(url, semantic=False) as cache:
        assert not cache.get("Who lives there?")
        eventually(lambda: SECRET not in files(tmp_path))


def test_a_gateway_purges_while_it_runs_and_as_it_stops(url, tmp_path):
    def invalidate(tag):
        address, token = gateway.url + "/askonce/api/invalidate", {"authorization": "Bearer " + key}
        httpx2.post(address, json={"tag": tag}, headers=token, trust_env=False).raise_for_status()

    key = "a-token-for-the-dashboard"
    env = {"ASKONCE_ADMIN_TOKEN": key, "ASKONCE_SEMANTIC": "false"}
    with MockUpstream() as upstream, Cache(url, semantic=False) as cache:
        for word in ("quokka", "numbat"):
            cache.put(f"Where is the {word}?", "In Perth.", tags=word[0])
        with GatewayProcess(upstream.url, store=url, env=env) as gateway:
            invalidate("q")
            eventually(lambda: SECRET not in files(tmp_path))
            assert b"numbat" in files(tmp_path)
            invalidate("n")
            assert gateway.stop() == 0
        assert b"numbat" not in files(tmp_path)
