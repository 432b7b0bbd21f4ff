"""The HTTP API: lookup, store, abandon, feedback and invalidate."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from openapi_spec_validator import validate

from askonce import Cache
from askonce.gateway.api.access import Access
from askonce.gateway.asgi import Refused
from askonce.gateway.config import Config
from tests.gateway.clients import Api, http
from tests.support.gateway import GatewayProcess, eventually

QUESTION, REWORDED = "How do I reset my password?", "How can I reset my password?"
ANSWER = "Use the link on the sign-in page."


@pytest.fixture
def api(gateway, key):
    return Api(gateway.url, key)


@pytest.fixture(params=["the same worker", "another worker"])
def other(request, api, key):
    """Where the value is brought to."""
    if request.param == "the same worker":
        return api
    return Api(request.getfixturevalue("second_gateway").url, key)


def wait_for_index(api, writer):
    """Waits until `api`'s worker has indexed all that `writer`'s has stored.

    It follows the store's log in the background and in order, so one more entry marks the end.
    """
    writer.fetch(QUESTION, ANSWER, scope="marker")
    eventually(lambda: api.lookup(REWORDED, scope="marker", wait=False)["hit"])


@pytest.mark.parametrize("value", [ANSWER, {"steps": [1, 2.5, None, "打开"], "n": 2**70}, None])
def test_a_stored_value_serves_every_tier_and_worker(api, other, value):
    miss = api.lookup(QUESTION)
    assert (miss["hit"], miss["value"], miss["cause"]) == (False, None, "new")
    assert other.call("store", ticket=miss["ticket"], value=value).json()["stored"]
    hits = [other.lookup(QUESTION), *(api.lookup(QUESTION) for _ in range(3))]
    hits.append(api.lookup(QUESTION.lower()))
    wait_for_index(api, other)
    hits.append(api.lookup(REWORDED))
    assert [hit["tier"] for hit in hits] == ["exact"] * 4 + ["normalized", "semantic"]
    assert all(hit["hit"] and hit["value"] == value for hit in hits)
    assert len({hit["ticket"] for hit in hits}) == len(hits)


def test_all_but_the_question_must_be_the_same(api, chat):
    variants = [
        {}, {"scope": "a"}, {"scope": {"a": 1, "b": 2}}, {"scope": {"a": "1", "b": 2}},
        {"version": 2}, {"kind": "retrieval"}, {"kind": "tool"}, {"passages": ["We are closed."]},
        {"history": [{"role": "user", "content": "I am sixteen years old."}]},
        {"headers": {"askonce-namespace": "acme"}}, {"headers": {"authorization": api.key + "2"}},
    ]  # fmt: skip
    assert chat.ask(QUESTION).outcome == "miss"
    for number, variant in enumerate(variants):
        assert api.fetch(QUESTION, f"Number {number}.", **variant) == f"Number {number}."
    for number, variant in enumerate(variants):
        assert api.lookup(QUESTION, **variant)["value"] == f"Number {number}."
    assert api.lookup(QUESTION, scope={"b": 2, "a": 1})["value"] == "Number 2."
    assert chat.ask(QUESTION).text == "This is answer number 1."


def test_identical_lookups_wait_for_one_computation(api, other, gateway):
    ticket = api.lookup(QUESTION)["ticket"]
    with ThreadPoolExecutor(6) as threads:
        waiting = [threads.submit(each.lookup, QUESTION) for each in [api, other] * 3]
        assert not api.lookup(QUESTION, wait=False)["hit"]
        other.call("store", ticket=ticket, value=ANSWER)
    assert [future.result()["value"] for future in waiting] == [ANSWER] * 6


def test_the_next_in_line_takes_over_from_one_who_abandons(api, other):
    ticket = api.lookup(QUESTION)["ticket"]
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(api.fetch, QUESTION, ANSWER)
        assert other.call("abandon", ticket=ticket).status_code == 200
    assert waiting.result() == api.lookup(QUESTION)["value"] == ANSWER
    assert api.call("store", ticket=ticket, value="Late.").status_code == 409


def test_an_invalidation_beats_a_slow_store(api, other):
    ticket = api.lookup(QUESTION)["ticket"]
    other.call("invalidate", tag="faq")
    assert not other.call("store", ticket=ticket, value="Old.", tags=["faq"]).json()["stored"]
    assert api.fetch(QUESTION, ANSWER, tags=["faq"]) == api.lookup(QUESTION)["value"] == ANSWER


def test_a_caller_invalidates_only_its_own_entries_and_an_operator_all(api, gateway, chat):
    stranger, tag = Api(gateway.url, api.key + "2"), f"faq-{api.key}"
    for each in (api, stranger):
        each.fetch(QUESTION, {"text": ANSWER}, tags=[tag])
        assert [each.lookup(QUESTION)["hit"] for _ in range(2)] == [True, True]
    chat.ask(QUESTION, headers={"askonce-tags": tag})
    api.call("invalidate", tag=tag)
    assert [each.lookup(QUESTION)["hit"] for each in (api, stranger)] == [False, True]
    assert chat.ask(QUESTION).outcome == "miss"
    with Cache(gateway.store, semantic=False) as cache:
        cache.invalidate(tag=tag)
    assert not stranger.lookup(QUESTION)["hit"]


def test_a_retrieval_is_retired_with_its_documents_and_a_tool_matches_exactly(api):
    api.fetch(QUESTION, [{"id": "doc-7", "text": ANSWER}], kind="retrieval")
    assert api.lookup(QUESTION.lower(), kind="retrieval")["hit"]
    api.call("invalidate", tag="doc-7")
    assert not api.lookup(QUESTION, kind="retrieval")["hit"]
    api.fetch("weather", 21, kind="tool", scope={"city": "Oslo"}, ttl=100)
    hit = api.call("lookup", question="weather", kind="tool", scope={"city": "Oslo"})
    assert 80 < int(hit.headers["cache-status"].split("ttl=")[1].split(";")[0]) <= 100
    assert not api.lookup("Weather", kind="tool", scope={"city": "Oslo"})["hit"]


@pytest.mark.parametrize(
    ("question", "value", "kind"),
    [
        ("Mail the invoice to ann@example.org", ANSWER, "answer"),
        ("Generate a random password", "hunter2", "answer"),
        (QUESTION, "Use this:\nsk-proj-" + "aB3dE5gH7j" * 5, "answer"),
        (QUESTION, "I'm sorry, but I can't assist with that.", "answer"),
        (QUESTION, [], "retrieval"),
        ("weather", {"error": "timed out"}, "tool"),
    ],
)
def test_what_the_rules_keep_out(api, other, question, value, kind):
    ticket = api.lookup(question, kind=kind)["ticket"]
    assert other.call("store", ticket=ticket, value=value).json()["stored"] is False
    assert not api.lookup(question, kind=kind)["hit"]


def test_a_bad_store_is_refused_and_loses_nothing(api, other, gateway):
    ticket = api.lookup(QUESTION)["ticket"]
    deep = json.loads("[" * 150 + "]" * 150)
    for fields, status in [
        ({"ticket": ticket[:-1] + "01"[ticket.endswith("0")]}, 403),
        ({"ticket": "AB"[ticket.startswith("A")] + ticket[1:]}, 403),
        ({"ticket": "假"}, 403),
        ({"headers": {"authorization": "Bearer another"}}, 403),
        ({"value": "x" * (8 * 2**20 + 1)}, 413),
        ({"value": deep}, 400),
        ({"ttl": 0}, 400),
        ({"tags": [""]}, 400),
        ({"tag": "misspelt"}, 400),
    ]:
        reply = other.call("store", **{"ticket": ticket, "value": "Wrong."} | fields)
        assert (reply.status_code, bool(reply.json()["error"])) == (status, True), list(fields)
    assert other.call("feedback", ticket=ticket, wrong=True).status_code == 400
    assert other.call("store", ticket=ticket, value=ANSWER).json()["stored"]
    for each in (api, other):
        assert each.call("store", ticket=ticket, value="Again.").status_code == 409
    hit = api.lookup(QUESTION)
    assert other.call("store", ticket=hit["ticket"], value="Other.").status_code == 400
    assert api.lookup(QUESTION)["value"] == hit["value"] == ANSWER


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"question": ""}, 400),
        ({"kind": "embedding"}, 400),
        ({"scopes": "misspelt"}, 400),
        ({"history": ["text"]}, 400),
        ({"scope": "x" * 2**18}, 413),
        ({"scope": json.loads("[" * 150 + "]" * 150)}, 400),
        ({"passages": ["x" * 2**22]}, 413),
        ({"headers": {"authorization": ""}}, 401),
        ({"headers": {"x-forwarded-for": "192.0.2.1"}}, 403),
    ],
)
def test_a_bad_lookup_is_refused(api, fields, status):
    reply = api.call("lookup", **{"question": QUESTION} | fields)
    assert (reply.status_code, bool(reply.json()["error"])) == (status, True)


def test_beyond_loopback_nobody_is_let_in_without_api_keys():
    headers = [(b"authorization", b"Bearer one")]
    assert Access(Config(host="0.0.0.0", api_keys=("one",))).bearer(headers) == b"one"
    with pytest.raises(Refused, match="api_keys"):
        Access(Config(host="0.0.0.0")).bearer(headers)


def test_keys_patience_and_expiry(upstream):
    args = ["--no-semantic", "--api-keys", "one", "--lookup-wait", "0.2", "--ticket-ttl", "2"]
    with GatewayProcess(upstream.url, args=args) as gateway:
        assert Api(gateway.url, "two").call("lookup", question=QUESTION).status_code == 401
        api = Api(gateway.url, "one")
        never_used, slow = api.lookup(QUESTION)["ticket"], api.lookup(QUESTION)["ticket"]
        assert api.call("store", ticket=slow, value=ANSWER).json()["stored"]
        eventually(lambda: api.call("store", ticket=slow, value="").status_code == 410)
        assert api.call("store", ticket=never_used, value="Late.").status_code == 410
        assert api.lookup(QUESTION)["value"] == ANSWER


def test_feedback_on_a_hit_of_the_api(api, other):
    api.fetch(QUESTION, ANSWER)
    right, wrong = (api.lookup(QUESTION.lower() + "!" * n)["ticket"] for n in range(2))
    assert other.call("feedback", ticket=right, wrong=False).json() == {"changed": False}
    assert api.call("feedback", ticket=right, wrong=True).status_code == 409
    assert other.call("feedback", ticket=wrong, wrong=True).json() == {"changed": True}
    assert [api.lookup(text)["hit"] for text in (QUESTION, QUESTION.lower())] == [True, False]


def test_feedback_on_a_hit_of_a_providers_path(client, gateway):
    miss, *hits = (client.ask(QUESTION) for _ in range(4))
    tickets = {hit.headers["askonce-ticket"] for hit in hits}
    assert len(tickets) == 3 and "askonce-ticket" not in miss.headers
    reports = [Api(gateway.url, key) for key in ("another", client.key)]
    replies = [api.call("feedback", ticket=max(tickets), wrong=True) for api in reports]
    assert [reply.status_code for reply in replies] == [403, 200]
    assert client.ask(QUESTION).outcome == "miss"


def test_the_description_is_valid_and_lists_every_call(gateway):
    document = http.get(gateway.url + "/askonce/v1/openapi.json").json()
    validate(document)
    assert len(document["paths"]) == 5
    for path in document["paths"]:
        assert http.get(gateway.url + path).status_code == 405
