"""What is served while the upstream fails, and what a reply's own headers say about its entry."""

import itertools
import json
import re

import pytest

from askonce import Cache
from tests.gateway.clients import Api, Chat, http, outcome
from tests.support import replies
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import Say
from tests.support.upstream import MockUpstream, Raw

QUESTION, ANSWER = "How do I reset my password?", "Use the link."
FAILURES = {
    "500": Raw(b"{}", 500),
    "429": Raw(b"{}", 429),
    "broken off": Raw([], drop=True),
}
STALE = {"cache-control": "stale-if-error=600"}
# Enough would-be hits for some to be picked for an audit.
REWORDINGS = [
    f"{opening}How can I reset my password?{closing}"
    for opening, closing in itertools.product(
        ["", "Hi. ", "Hello. "], ["", " Thanks.", " Thank you."]
    )
]


def said(client, question=QUESTION, headers=None, **fields):
    reply = client.post(json=client.body(question, **fields), headers=headers)
    return ANSWER if reply.status_code == 200 and ANSWER in reply.text else reply.status_code


def ttl(reply):
    return int(re.search(r"ttl=(-?\d+)", reply.headers["cache-status"])[1])


def has_expired(client):
    return said(client, headers={"cache-control": "only-if-cached"}) == 504


@pytest.fixture
def failing(upstream):
    """Call it with what the upstream is to send from now on."""
    usual = upstream.answer
    yield lambda failure: setattr(upstream, "answer", lambda call: failure)
    upstream.answer = usual


def until_audited(ask, was_audited):
    """Asks for would-be hits until one has gone to the origin. Returns all that they got."""
    got = []
    for question in itertools.islice(itertools.cycle(REWORDINGS), 20_000):
        got.append(ask(question))
        if was_audited():
            return set(got)
    raise AssertionError("nothing was audited")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("failure", FAILURES)
def test_an_audit_that_fails_gets_the_cached_answer(chat, upstream, failing, failure, stream):
    upstream.script.append(ANSWER)
    chat.ask(QUESTION)
    failing(FAILURES[failure])
    got = until_audited(lambda text: said(chat, text, stream=stream), lambda: upstream.calls[1:])
    assert got == {ANSWER}


def test_an_audit_does_not_wait_for_an_upstream_that_hangs(chat, upstream):
    upstream.script.append(ANSWER)
    chat.ask(QUESTION)
    upstream.gate.clear()
    assert until_audited(lambda text: said(chat, text), lambda: upstream.calls[1:]) == {ANSWER}


def test_an_audit_counts_when_its_answer_reaches_another_worker(gateway, second_gateway, key):
    def audits():
        return float(
            re.search(r"\naskonce_audits (\S+)", http.get(gateway.url + "/metrics").text)[1]
        )

    def ask(question):
        if not (found := api.lookup(question))["hit"]:
            causes.append(found["cause"])
            other.call("store", ticket=found["ticket"], value=ANSWER).raise_for_status()

    api, other, causes = Api(gateway.url, key), Api(second_gateway.url, key), []
    api.fetch(QUESTION, ANSWER)
    before = audits()
    until_audited(ask, lambda: "audit" in causes)
    assert eventually(lambda: audits() > before)


def test_the_library_and_the_api_fall_back_too(gateway, key):
    calls = []

    def fail(question):
        calls.append(question)
        raise ConnectionError

    with Cache() as cache:
        cache.get_or_compute(QUESTION, lambda question: ANSWER)
        cache.flush()
        assert until_audited(lambda q: cache.get_or_compute(q, fail).value, lambda: calls) == {
            ANSWER
        }
        assert cache.stats().fallbacks == 1
        with pytest.raises(ConnectionError):
            cache.get_or_compute("Where is the shop?", fail)

    def ask(question):
        if not (found := api.lookup(question))["hit"]:
            calls.append(question)
            found = api.call("abandon", ticket=found["ticket"]).json()
        return found["value"]

    api = Api(gateway.url, key)
    api.fetch(QUESTION, ANSWER)
    assert until_audited(ask, lambda: calls[1:]) == {ANSWER}


@pytest.mark.parametrize("failure", FAILURES)
def test_another_try_that_fails_gets_the_first_answer(chat, upstream, failure):
    upstream.script.extend([ANSWER, FAILURES[failure], FAILURES["500"]])
    fields = {"temperature": 0.7, "user": "ann"}
    assert [said(chat, **fields) for _ in range(2)] == [ANSWER] * 2
    assert said(chat, headers={"cache-control": "no-cache"}, **fields) == 500
    assert len(upstream.calls) == 3


def test_stale_if_error_serves_an_expired_entry_but_no_invalidated_one(
    client, upstream, gateway, failing
):
    upstream.script.append(ANSWER)
    client.ask(QUESTION, headers=STALE | {"askonce-ttl": "0.3", "askonce-tags": client.key})
    eventually(lambda: has_expired(client))
    failing(FAILURES["500"])
    assert said(client) == said(client, headers={"cache-control": "stale-if-error=0.001"}) == 500
    for question, stream in [(QUESTION, False), (QUESTION.lower(), True)]:
        stale = client.ask(question, stream=stream, headers=STALE)
        assert stale.text == ANSWER and ttl(stale) <= 0
    failing(Raw(b"{}", 400))
    assert said(client, headers=STALE) == 400
    failing(FAILURES["429"])
    Api(gateway.url, client.key).call("invalidate", tag=client.key)
    assert said(client, headers=STALE) == 429


def test_an_answer_about_the_moment_is_never_served_late(chat, upstream):
    question, headers = "What is the weather like right now?", STALE | {"askonce-ttl": "0.001"}
    upstream.script.extend([ANSWER, *[FAILURES["500"]] * 100])
    assert eventually(lambda: said(chat, question, headers) == 500)


def test_stale_embeddings(gateway, upstream, key):
    def embed(*texts, **headers):
        headers = STALE | {"authorization": key, "askonce-ttl": "0.3"} | headers
        return http.post(
            gateway.url + "/v1/embeddings", json={"model": "e", "input": texts}, headers=headers
        )

    first = embed("a", "b").json()["data"]
    eventually(lambda: embed("a", **{"cache-control": "only-if-cached"}).status_code == 504)
    upstream.script.extend([FAILURES["500"]] * 2)
    assert embed("a", "b").json()["data"] == first[::-1]
    assert embed("a", "c").status_code == 500


def test_an_upstream_that_hangs_or_is_gone_is_counted(tmp_path):
    with MockUpstream(lambda call: ANSWER) as upstream:
        args = ["--no-semantic", "--upstream-timeout", "1"]
        gateway = GatewayProcess(upstream.url, store=f"sqlite:///{tmp_path}/c.db", args=args)
        chat = Chat(gateway.__enter__().url, "key")
        chat.ask(QUESTION, headers=STALE | {"askonce-ttl": "0.3"})
        chat.ask("Who are you?")  # the store drops what has expired as it writes
        eventually(lambda: has_expired(chat))
        upstream.script.append(FAILURES["429"])
        assert said(chat, headers=STALE) == ANSWER
        upstream.gate.clear()
        assert said(chat, headers=STALE) == ANSWER
    try:
        assert [said(chat, headers=STALE), said(chat, "Where is the shop?")] == [ANSWER, 502]
        metrics = http.get(gateway.url + "/metrics").text
    finally:
        gateway.__exit__()
    errors = dict(re.findall(r'upstream_errors_total{kind="(\w+)".*} ([1-9])', metrics))
    assert errors == {"rate_limited": "1", "timeout": "1", "unreachable": "2"}
    assert "askonce_fallbacks_total 3" in metrics


def reply_with(headers, stream=False):
    reply = replies.chat({}, Say(ANSWER), 1)
    body = replies.chat_stream({}, reply) if stream else json.dumps(reply).encode()
    return Raw(body, headers=headers)


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_may_give_its_tags_and_lifetime(chat, upstream, gateway, stream):
    tag = f"文档-{chat.key}"
    headers = {"Askonce-Tags": f"faq, %E6%96%87%E6%A1%A3-{chat.key}", "Askonce-TTL": "200000"}
    upstream.script.extend([reply_with(headers, stream)] * 2)
    said(chat, stream=stream)
    assert 170_000 < ttl(chat.ask(QUESTION)) <= 200_000
    with Cache(gateway.store, semantic=False) as cache:
        cache.invalidate(tag=tag)
    said(chat, headers={"askonce-ttl": "100"}, stream=stream)
    assert ttl(chat.ask(QUESTION)) <= 100 and len(upstream.calls) == 2


@pytest.mark.parametrize(
    "headers", [{"Askonce-TTL": "0"}, {"Askonce-TTL": "1h"}, {"Askonce-Tags": "%ff"}]
)
def test_a_reply_with_no_lifetime_or_a_bad_header_is_not_stored(chat, upstream, headers):
    upstream.script.append(reply_with(headers))
    assert chat.ask(QUESTION).text == ANSWER
    assert outcome(chat.post(json=chat.body(QUESTION))) == "miss"


def test_the_setting_keeps_entries_for_a_failing_function():
    def fail(question):
        raise ConnectionError

    now = [1e9]
    with Cache(semantic=False, ttl=100, stale_if_error=50, clock=lambda: now[0]) as cache:
        cache.put(QUESTION, ANSWER)
        now[0] += 120
        cache.put("Who are you?", "A cache.")  # the store drops what has expired as it writes
        cache.flush()
        assert not cache.get(QUESTION)
        assert cache.get_or_compute(QUESTION, fail).value == ANSWER
        now[0] += 31
        with pytest.raises(ConnectionError):
            cache.get_or_compute(QUESTION, fail)
