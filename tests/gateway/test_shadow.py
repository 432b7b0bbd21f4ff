"""Shadow mode, through the real command."""

import json
import subprocess
import sys

import pytest

from tests.admin.support import CACHED, REWORDED, TOKEN, Admin
from tests.gateway.clients import DIALECTS, Chat, http
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import TOKENS_IN
from tests.support.upstream import MockUpstream, Raw

ROUTES = [{"model": "live", "shadow": False}]


@pytest.fixture(scope="module")
def shadowing():
    args = ["--shadow", "--routes", json.dumps(ROUTES), "--admin-token", TOKEN]
    with MockUpstream() as upstream, GatewayProcess(upstream.url, args=args) as gateway:
        yield upstream, gateway
        assert "Traceback" not in gateway.output and "warning" not in gateway.output


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_request_and_reply_passes_unchanged(shadowing, key, dialect, stream):
    upstream, gateway = shadowing
    client = DIALECTS[dialect](gateway.url, key)
    client.path = client.stream_path if stream else client.path
    for question, detail in [(CACHED, "new"), (CACHED, "shadow"), (REWORDED, "shadow")]:
        body = client.body(question, stream=stream)
        if stream and dialect == "chat":  # or the gateway would ask for the usage itself
            body["stream_options"] = {"include_usage": True}
        sent = json.dumps(body, indent=1).encode()
        own = http.post(upstream.root + client.path, content=sent).content
        upstream.script.append(Raw([own] if stream else own))
        reply = client.post(sent, headers={"cache-control": "only-if-cached"})
        assert (upstream.calls[-1].body, reply.content) == (sent, own)
        assert reply.headers["cache-status"].endswith(f"detail={detail}")
        assert not upstream.script


def test_embeddings_and_malformed_requests_go_upstream_whole(shadowing, key):
    upstream, gateway = shadowing
    url, headers = gateway.url + "/v1/embeddings", {"authorization": key}
    for texts in (["a", "b"], ["b", "c", "b"], ["a"]):
        reply = http.post(url, json={"model": "e", "input": texts}, headers=headers)
        assert upstream.calls[-1].json["input"] == texts
        assert len(reply.json()["data"]) == len(texts)
    assert reply.headers["cache-status"].endswith("detail=shadow")
    upstream.script.append(Raw(b"its own words", 422))
    assert Chat(gateway.url, key).post(b"{").text == "its own words"


def test_a_stream_that_asks_for_no_usage_gets_none_but_counts_its_savings(shadowing, key):
    chat, admin = Chat(shadowing[1].url, key), Admin(shadowing[1].url)
    for _ in range(2):
        reply = chat.post(json=chat.body(CACHED, model="streamed", stream=True))
        assert "[DONE]" in reply.text and "prompt_tokens" not in reply.text
    stats = admin.get("stats").json()["stats"]
    assert stats["shadow"]["input_tokens_saved"]["streamed"] == TOKENS_IN


def test_a_route_can_be_live(shadowing, key):
    chat = Chat(shadowing[1].url, key)
    assert [chat.ask(CACHED, model="live").outcome for _ in range(2)] == ["miss", "exact"]


def test_it_reports_what_it_would_have_done_and_leaves_a_warm_cache(upstream, tmp_path):
    store, args = f"sqlite:///{tmp_path}/cache.db", ["--admin-token", TOKEN]
    old, new = "It takes 3 days to delete an account.", "It takes 30 days to delete an account."
    upstream.script.extend([old, old, new])
    routes = ["--routes", '[{"model": "m", "shadow": true}]']
    with GatewayProcess(upstream.url, store=store, args=[*args, *routes]) as gateway:
        chat, admin = Chat(gateway.url, "key"), Admin(gateway.url)
        assert [chat.ask(q).text for q in (CACHED, CACHED, REWORDED)] == [old, old, new]
        [audit] = eventually(lambda: admin.get("audits").json()["audits"])
        assert (audit["answer"], audit["fresh_answer"], audit["shadow"]) == (old, new, True)
        stats = admin.get("stats").json()["stats"]
        assert (stats["hits"], stats["input_tokens_saved"]) == (0, {})
        shadow = stats["shadow"]
        assert (shadow["requests"], shadow["hits"]) == (3, 2)
        assert shadow["input_tokens_saved"] == {"m": 2 * TOKENS_IN}
        assert shadow["exact"] == {"compared": 1, "differed": 0}
        assert shadow["inexact"] == {"compared": 1, "differed": 1}
    command = [sys.executable, "-m", "askonce", "stats", "--store", store]
    printed = subprocess.check_output(command, text=True)
    assert "2 of 3 would have hit" in printed and "of the requests not in shadow mode" in printed
    with GatewayProcess(upstream.url, store=store, args=["--no-semantic", *args]) as gateway:
        assert Chat(gateway.url, "key").ask(CACHED).text == old
        assert Admin(gateway.url).get("stats").json()["stats"]["hit_rate"] == 1
    assert len(upstream.calls) == 3
