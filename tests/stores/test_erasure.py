"""After an invalidation and a flush, the text is gone from wherever the store keeps it."""

import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import boto3
import httpx2
import pytest
from pymemcache.client.base import Client

from askonce import Cache
from askonce.stores import excerpts, open_store
from askonce.stores.base import Topic, user_tag
from askonce.stores.sqlite import database
from askonce.testing.store_contract import entry_at
from tests.servers.fixtures import unique
from tests.servers.process import HOST, eventually
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

SECRET, KEPT = b"quokka", b"wombat"
QUESTION, REWORDED = "How do I delete a {} in Python?", "How can I delete a {} in Python?"


def files(folder):
    """Read by another process: closing a database's file here would drop our locks on it."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    return subprocess.run(["cat", *paths], capture_output=True, check=True).stdout


def redis_dumps(nodes, prefix):
    for node in nodes:
        node.client.config_set("rdbcompression", "no")
    names = [(node, name) for node in nodes for name in node.client.scan_iter(prefix + "*")]
    return b"".join(node.client.dump(name) or b"" for node, name in names)


def memcached_items(server, prefix):
    with closing(open_store(f"{server.url}?prefix={prefix}&timeout=10")) as store:
        names = [f"{prefix}:1:{name}" for page in store._table.keys("") for name in page]
    with closing(Client((HOST, server.port))) as client:
        return b"".join(client.get_many(names).values())


def dynamodb_items(server, prefix):
    client = boto3.client("dynamodb", "us-east-1", endpoint_url=f"http://{server.address}")
    pages = client.get_paginator("scan").paginate(TableName="cache")
    items = [item for page in pages for item in page["Items"]]
    return b"".join(item["data"]["B"] for item in items if item["id"]["S"].startswith(prefix))


READERS = {
    "redis_server": lambda server, prefix: redis_dumps([server], prefix),
    "redis_cluster": lambda cluster, prefix: redis_dumps(cluster.masters, prefix),
    "memcached_server": memcached_items,
    "dynamodb_server": dynamodb_items,
}


@pytest.fixture(params=["sqlite", *READERS])
def place(request, tmp_path):
    """The cache's arguments, and a function that gives every byte that the store holds."""
    if request.param == "sqlite":
        return {"store": f"sqlite:///{tmp_path}/cache.db"}, lambda: files(tmp_path)
    server = request.getfixturevalue(request.param)
    arguments = {"store": unique(server.url)}
    if not request.param.startswith("redis"):
        arguments["index"] = unique(request.getfixturevalue("redis_server").url)
    [prefix] = parse_qs(urlsplit(arguments["store"]).query)["prefix"]
    return arguments, lambda: READERS[request.param](server, prefix)


def ask(cache, word, **where):
    """Leave the word in an entry and in the recent hits."""
    cache.put(QUESTION.format(word.decode()), word.decode() * 2000, **where)
    cache.flush()
    assert cache.get_or_compute(REWORDED.format(word.decode()), str, **where).tier == "semantic"
    cache.stats()


@pytest.mark.parametrize("how", ["scope", "user", "clear"])
def test_erased_text_is_gone_from_the_store(place, how):
    arguments, everything = place
    with Cache(**arguments) as cache:
        cache.flush()
        ask(cache, SECRET, scope="acme", tags=user_tag("", "alice"))
        ask(cache, KEPT, scope="globex")
        assert REWORDED.format(SECRET.decode()).encode() in everything()
        if how == "clear":
            cache.clear()
        else:
            cache.invalidate(**{how: {"scope": "acme", "user": "alice"}[how]})
        assert cache.flush()
        assert SECRET not in everything()
        assert (REWORDED.format(KEPT.decode()).encode() in everything()) == (how != "clear")
        assert cache.get(QUESTION.format(KEPT.decode()), "globex").hit == (how != "clear")


def training_events(url):
    with closing(open_store(url)) as store:
        records = store.journal.read(Topic.TRAINING_EVENTS, 0, 1000)
        return [excerpt.data for excerpt in excerpts.decoded(dict(records)).values()]


@pytest.mark.parametrize(
    ("erased", "judge", "is_gone"),
    [
        ({"scope": "acme"}, None, True),
        ({"user": "alice"}, None, True),
        ({"tag": "manual"}, None, False),  # evidence outlives a changed document
        ({"tag": "manual"}, str.__eq__, True),  # but not where it holds the answer's text
    ],
    ids=["scope", "user", "tag", "tag and judge"],
)
def test_what_was_learned_is_erased_with_its_owner(place, erased, judge, is_gone):
    arguments, everything = place
    with Cache(**arguments, judge=judge) as cache:
        cache.put("Where is the zoo?", "In Perth.", scope="globex")
        cache.flush()
        [others] = training_events(arguments["store"])
        cache.put("Who am I?", "Alice.", scope="acme", tags=["manual", user_tag("", "alice")])
        cache.flush()
        [_, own] = training_events(arguments["store"])
        assert own in everything()
        cache.invalidate(**erased)
        assert cache.flush()
        assert (own not in everything()) is is_gone
        assert others in training_events(arguments["store"])


def test_a_fresh_answer_is_learned_from_and_erased_under_any_spelling(tmp_path):
    url = f"sqlite:///{tmp_path}/cache.db"
    with Cache(url, judge=str.__eq__) as cache:
        for question in ("Where is the zoo?", "where is the zoo"):
            cache.get_or_compute(question, lambda _: "In Perth.", fresh=True)
            cache.flush()
        assert len(training_events(url)) == 2
        cache.invalidate(question="WHERE IS THE ZOO", scope=None)
        cache.flush()
        assert training_events(url) == []


def test_a_user_who_was_served_anothers_entry_is_erased_from_the_recent_hits(tmp_path):
    with Cache(f"sqlite:///{tmp_path}/cache.db") as cache:
        cache.put(QUESTION.format("file"), "Use os.remove.")
        cache.flush()
        assert cache.get_or_compute(REWORDED.format("file"), str, tags=user_tag("", "bob")).hit
        assert len(cache.engine.recent_hits()) == 1
        cache.invalidate(user="bob")
        assert cache.engine.recent_hits() == []
        assert cache.get(QUESTION.format("file"))
    assert b"How can I delete" not in files(tmp_path)


def test_no_copy_stays_in_sqlites_pages_after_rows_have_moved(tmp_path):
    url, dice = f"sqlite:///{tmp_path}/cache.db", random.Random(0)
    with Cache(url, semantic=False) as cache:
        for number in range(1500):
            word = dice.choice([SECRET, KEPT, KEPT]).decode()
            text = word * dice.choice([5, 40, 1500])
            cache.put(f"Item {number % 600}", text, scope=word, tags=user_tag("", word))
            if number % 100 == 0:
                cache.flush()
    command = [sys.executable, "-m", "askonce", "invalidate", "--user", SECRET, "--store", url]
    with Cache(url, semantic=False) as running:
        assert running.stats().stored
        subprocess.run(command, check=True)
        assert SECRET not in files(tmp_path) and KEPT in files(tmp_path)


def test_a_gateways_users_and_namespaces_are_erased_while_it_runs(tmp_path):
    url = f"sqlite:///{tmp_path}/cache.db"
    askers = {"quokka": ("user", "alice"), "numbat": ("namespace", "acme"), "wombat": ("user", "b")}
    with (
        MockUpstream(lambda call: f"About this: {call.question}") as upstream,
        GatewayProcess(upstream.url, store=url) as gateway,
        httpx2.Client(base_url=gateway.url, timeout=60, trust_env=False) as http,
    ):
        for word, (by, name) in askers.items():
            body = {"model": "m", "messages": [{"role": "user", "content": QUESTION.format(word)}]}
            body |= {"user": name} if by == "user" else {}
            headers = {} if by == "user" else {"askonce-namespace": name}
            http.post("/v1/chat/completions", json=body, headers=headers).raise_for_status()
        eventually(lambda: KEPT in files(tmp_path))
        for word in ("quokka", "numbat"):
            by, name = askers[word]
            assert word.encode() in files(tmp_path)
            command = [sys.executable, "-m", "askonce", "invalidate", f"--{by}", name]
            subprocess.run([*command, "--store", url], check=True)
            assert word.encode() not in files(tmp_path)
    assert [word for word in askers if word.encode() in files(tmp_path)] == ["wombat"]


def test_a_flush_that_cannot_erase_says_so_and_the_next_one_erases(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_PATIENCE", 0.2)
    path = tmp_path / "cache.db"
    with Cache(f"sqlite:///{path}", semantic=False) as cache:
        cache.put("Where?", SECRET.decode())
        cache.flush()
        with closing(sqlite3.connect(path)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM state").fetchall()
            cache.clear()
            assert not cache.flush()
        assert cache.flush() and SECRET not in files(tmp_path)


def test_a_write_that_lands_after_the_purge_is_taken_back(redis_server, monkeypatch):
    url = unique(redis_server.url)
    with closing(open_store(url)) as store, Cache(url, semantic=False) as other:
        write = store._entries.write

        def late(entries, **options):
            other.invalidate(tag="doc")
            other.flush()
            return write(entries, **options)

        monkeypatch.setattr(store._entries, "write", late)
        store.put([entry_at(store.head().position, value=SECRET, tags=("doc",))])
    assert SECRET not in redis_dumps([redis_server], parse_qs(urlsplit(url).query)["prefix"][0])
