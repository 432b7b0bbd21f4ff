"""What each release stored opens whole, and its documented examples still run."""

import gc
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import make_dataclass

import pytest

from askonce import Cache
from askonce.stores import excerpts
from tests.compat import workload
from tests.compat.releases import RELEASES
from tests.compat.workload import ANSWER, BARRED, MARKED_WRONG, QUESTION, REWORDED, SETTINGS
from tests.learner import traffic
from tests.servers.process import eventually


def test_the_librarys_entries_tags_and_invalidations(url):
    with Cache(url, **SETTINGS) as cache:
        cache.flush()
        for question, scope, value in workload.VALUES:
            found = cache.get(question, scope)
            assert (found.tier, found.value, found.tags) == ("exact", value, ("library",))
        assert cache.get(QUESTION.lower(), "later").tier == "normalized"
        assert cache.get(REWORDED, "later").tier == "semantic"
        assert [scope for scope in workload.RETIRED if cache.get(QUESTION, scope)] == []
        cache.invalidate(tag="library")
        assert not any(cache.get(question, scope) for question, scope, _ in workload.VALUES)
        cache.invalidate(question=QUESTION)
        assert not cache.get(QUESTION, "later")


def test_the_decorators_entries_and_tags(url, release):
    with Cache(url, **SETTINGS) as cache:
        calls = workload.decorated(cache)
        assert calls.ran == []
        # A function without a name is known by its bytecode.
        assert calls.unnamed.hit == (list(sys.version_info[:2]) == release.expected["python"])
        cache.invalidate(document="refunds")
        cache.invalidate(scope="acme")
        assert workload.decorated(cache).ran == ["answer", "search"]


def test_the_gateways_entries_and_tags(url, release):
    expected = release.expected["sqlite"]
    with workload.gateway(url) as gateway:

        def missed():
            replies = {name: workload.send(gateway, name) for name in workload.REQUESTS}
            return [name for name, r in replies.items() if "; hit" not in r.headers["cache-status"]]

        assert missed() == []
        for name, texts in expected["texts"].items():
            assert re.findall(r"answer number \d+", workload.send(gateway, name).text) == texts
        assert workload.send(gateway, "embeddings").json()["data"] == expected["embeddings"]
        with Cache(url, semantic=False, **SETTINGS) as cache:
            cache.invalidate(tag="faq")
            assert eventually(missed) == ["chat, tagged"]
            cache.invalidate(scope="acme")
            assert eventually(missed) == ["chat, namespace"]


@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_counts_and_corrections(kind, release, request):
    with Cache(request.getfixturevalue(kind), **SETTINGS) as cache:
        stats, counted = cache.stats().as_dict(), release.expected[kind]["stats"]
        stats["shadow"].pop("wrong")  # no release has counted it
        assert {name: stats[name] for name in counted} == counted
        cache.flush()
        # The question was invalidated in every scope, which bars the entries that were older.
        assert cache.get(QUESTION, BARRED) and not cache.get(REWORDED, BARRED)
        for scope in (BARRED, MARKED_WRONG):
            cache.put(QUESTION, ANSWER, scope=scope)
        cache.flush()
        assert cache.get(REWORDED, BARRED)
        assert cache.get(REWORDED, MARKED_WRONG).cause == "marked_wrong"


def journal(file, topic):
    with closing(sqlite3.connect(file)) as db:
        return db.execute("SELECT number, record FROM journal WHERE topic = ?", [topic]).fetchall()


def is_learned_again(file, last):
    progress = excerpts.decoded(dict(journal(file, "training"))).values()
    return any(each.names == [f"migrated:{last}"] for each in progress)


def test_what_was_learned_is_learned_again_once_and_serves_rewordings(release, tmp_path):
    file = release.taught(tmp_path)
    with traffic.open_cache(tmp_path, semantic=False, **SETTINGS) as cache:
        # Another program's value, in place of the first answer.
        cache.put(workload.TAUGHT[0][0], make_dataclass("Foreign", [])())
    gc.collect()
    journals, last = [], max(journal(file, "lessons"))[0]
    for _ in range(2):
        with traffic.open_cache(tmp_path, **SETTINGS) as cache:
            assert eventually(lambda: cache.flush() and is_learned_again(file, last))
            found = [(cache.get(question), topic) for question, topic in traffic.LATER[:120]]
        hits = [(result, topic) for result, topic in found if traffic.by_evidence(result)]
        assert len(hits) > 20
        assert all(result.value == traffic.answer(topic) for result, topic in hits)
        journals.append(journal(file, "training"))
    assert journals[0] == journals[1]


# All in one interpreter, so that the model is loaded once.
RUN_EACH = """
import os, runpy, sys
for file in sys.argv[1:]:
    os.chdir(os.path.dirname(file))
    runpy.run_path(file, run_name="__main__")
"""


def test_the_documented_examples_still_run(tmp_path):
    files = {
        code: tmp_path / f"{version}-{name}" / "example.py"
        for version, release in RELEASES.items()
        for name, code in release.expected["examples"].items()
    }
    assert files
    for code, file in files.items():
        file.parent.mkdir()
        file.write_text(code, "utf-8")
    done = subprocess.run([sys.executable, "-c", RUN_EACH, *files.values()], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
