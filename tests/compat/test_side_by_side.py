"""This release and 0.2.0 serve from one Redis, as in a rolling upgrade."""

import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from askonce import Cache
from askonce.stores.base import LEARNED_TOPICS, user_tag
from tests.compat.workload import ANSWER, QUESTION, REWORDED
from tests.servers.process import eventually
from tests.servers.redis import Redis

RELEASE = "e7ba4cd"
# Evaluates each line, and prints its value.
OLD = """
import json, sys
from askonce import Cache
with Cache(sys.argv[1]) as cache:
    for line in sys.stdin:
        print(json.dumps(eval(line)), flush=True)
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """The server, and for each release a function that evaluates an expression on its `cache`."""
    folder, command = tmp_path_factory.mktemp("old"), ["git", "archive", RELEASE, "src"]
    if not (Path(__file__).parents[2] / ".git").exists():
        pytest.skip("this is no clone")
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("this clone lacks release 0.2.0")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")

    def old(expression):
        print(expression, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    env = os.environ | {"PYTHONPATH": str(folder / "src")}
    with (
        Redis(folder) as server,
        subprocess.Popen(
            [sys.executable, "-c", OLD, url := server.url + "?timeout=10"], env=env, **options
        ) as process,
        Cache(url) as cache,
    ):
        assert old("sys.modules['askonce'].__file__").startswith(str(folder))
        yield server, old, lambda expression: eval(expression, {"cache": cache})


def put(node, scope):
    tags = [scope, user_tag("", scope)]
    entry = node(f"cache.put({QUESTION!r}, {ANSWER!r}, scope={scope!r}, tags={tags!r})")
    assert node("cache.flush()")
    return entry


def tiers(node, scope):
    return [node(f"cache.get({text!r}, {scope!r}).tier") for text in (QUESTION, REWORDED)]


@pytest.mark.parametrize("how", ["tag", "scope", "user", "entry", "question", "clear"])
@pytest.mark.parametrize("writer", [0, 1], ids=["old writes", "new writes"])
@pytest.mark.parametrize("ender", [0, 1], ids=["old ends", "new ends"])
def test_an_invalidation_on_either_reaches_both(fleet, how, writer, ender):
    _, *nodes = fleet
    scope = f"{how} {writer} {ender}"
    named = {"entry": put(nodes[writer], scope), "question": QUESTION}.get(how, scope)
    assert eventually(lambda: all(tiers(node, scope) == ["exact", "semantic"] for node in nodes))
    nodes[ender]("cache.clear()" if how == "clear" else f"cache.invalidate({how}={named!r})")
    assert eventually(lambda: all(tiers(node, scope) == [None, None] for node in nodes))
    assert [node("cache.stats().errors") for node in nodes] == [{}, {}]


def test_neither_deletes_what_the_other_has_learned(fleet):
    def events():
        names = ("askonce:1:{askonce:1:}:" + topic for topic in LEARNED_TOPICS)
        return {number for name in names for number, _ in server.client.xrange(name)}

    server, *nodes = fleet
    learned = events()
    for number, node in enumerate(nodes):
        put(node, f"kept {number}")
        assert events() > learned
        learned = events()
    for node in nodes:
        put(node, "erased")
        node("cache.invalidate(scope='erased')")
        assert all(each("cache.flush()") for each in nodes)
    assert events() >= learned
