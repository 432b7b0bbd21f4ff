"""End users, refused keys and browsers."""

import json

import pytest

from askonce import Cache
from askonce.gateway.config import Config
from askonce.gateway.planning import Planner
from tests.gateway.clients import Chat, http, outcome
from tests.support import replies
from tests.support.replies import Say
from tests.support.upstream import Raw

QUESTION = "How do I reset my password?"
UNAUTHORIZED = Raw(b'{"error": {"message": "Incorrect API key"}}', 401)


@pytest.mark.parametrize(
    "naming",
    [
        lambda name: {"extra_body": {"user": name}},
        lambda name: {"extra_body": {"safety_identifier": name}},
        lambda name: {"metadata": {"user_id": name}},
        lambda name: {"headers": {"X-OpenWebUI-User-Id": name}},
    ],
)
def test_end_users_share_no_answers(client, naming):
    outcomes = [client.ask(QUESTION, **naming(name)).outcome for name in ("ann", "bob") * 2]
    assert outcomes == ["miss", "miss", "exact", "exact"]
    assert client.ask(QUESTION).outcome == "miss"


@pytest.mark.parametrize(
    "trait",
    [
        "metadata.customer_id", "prompt_cache_key", "Accept-Language", "X-OpenWebUI-Chat-Id",
        "X-OpenWebUI-User-Role", "Helicone-Session-Id", "X-LiteLLM-Session-Id", "baggage",
        "Referer", "X-Forwarded-Host", "CF-IPCountry",
    ],
)  # fmt: skip
def test_what_says_who_asks_counts_unless_the_upstream_is_impersonal(gateway, key, trait):
    def outcomes(prefix):
        client = Chat(gateway.url + prefix, key + prefix)
        return [client.ask(QUESTION, **saying(value)).outcome for value in "aaab"]

    def saying(value):
        if trait == "metadata.customer_id":
            return {"metadata": {"customer_id": value}}
        return {trait: value} if "_" in trait else {"headers": {trait: value}}

    assert outcomes("") == ["miss", "exact", "exact", "miss"]
    assert outcomes("/impersonal") == ["miss", "exact", "exact", "exact"]


def test_metadata_that_is_ignored_by_name_leaves_the_scope():
    with Cache(semantic=False) as cache:
        config = Config(upstream="http://127.0.0.1:1/v1", ignore_fields=("metadata.trace",))
        planner, asked = Planner(cache, config), {"input": "Hm?"}
        bodies = [asked, *(asked | {"metadata": {name: "1"}} for name in ("trace", "account"))]
        plain, traced, other = (
            planner.plan_for("/v1/responses", {}, json.dumps(body).encode()).request.scope
            for body in bodies
        )
    assert plain == traced != other


@pytest.mark.parametrize(
    ("settings", "shared"),
    [
        ({}, True),
        ({"upstream": "https://acme.openai.azure.com/openai/v1"}, True),
        ({"upstream": "https://api.anthropic.com/v1"}, True),
        ({"upstream": "https://api.openai.com.example/v1"}, False),
        ({"upstream": "http://127.0.0.1:1/v1"}, False),
        ({"upstream": "http://127.0.0.1:1/v1", "share_between_users": True}, True),
    ],
)
def test_where_end_users_share_answers_and_that_they_always_share_evidence(settings, shared):
    """Requests are only planned here, and go nowhere."""
    with Cache(semantic=False) as cache:
        planner, messages = Planner(cache, Config(**settings)), [{"role": "user", "content": "Hm?"}]
        bodies = [json.dumps({"messages": messages, "user": name}).encode() for name in "ab"]
        ann, bob = (planner.plan_for("/v1/chat/completions", {}, body).request for body in bodies)
    assert (ann.scope == bob.scope, ann.pool == bob.pool) == (shared, True)


def test_erasing_an_end_user_leaves_the_others(gateway, chat):
    names = [f"{chat.key}-{name}" for name in ("ann", "bob")]
    for name in names:
        chat.ask(QUESTION, user=name)
    with Cache(gateway.store, semantic=False) as cache:
        cache.invalidate(user=names[0])
    assert [chat.ask(QUESTION, user=name).outcome for name in names] == ["miss", "exact"]


@pytest.mark.parametrize(
    ("fields", "repeat"),
    [
        ({"temperature": 0.7, "user": "ann"}, "miss"),
        ({"temperature": 0, "user": "ann"}, "exact"),
        ({"user": "ann"}, "exact"),
        ({"temperature": 1}, "exact"),
        ({"temperature": 1.2}, "bypass"),
    ],
)
def test_which_repeat_asks_for_another_try(chat, fields, repeat):
    assert [chat.ask(QUESTION, **fields).outcome for _ in range(3)][1:] == [repeat, repeat]


def test_another_try_is_known_on_another_worker(chat, second_gateway):
    fields = {"temperature": 0.7, "user": "ann"}
    first = chat.ask(QUESTION, **fields).text
    assert Chat(second_gateway.url, chat.key).ask(QUESTION, **fields).text != first


@pytest.mark.parametrize("refused_at", ["/v1/chat/completions", "/v1/models"])
def test_a_refused_key_has_no_hits_until_it_works_again(chat, second_gateway, upstream, refused_at):
    workers = [chat, Chat(second_gateway.url, chat.key)]
    bystander = Chat(chat.url, f"{chat.key}-other")
    for client in [*workers, bystander] * 3:
        client.post(json=chat.body(QUESTION))
    upstream.script.extend([UNAUTHORIZED] * 5)
    http.post(chat.url + refused_at, json=chat.body("Who are you?"), headers=chat.headers)
    assert [c.post(json=chat.body(QUESTION)).status_code for c in workers * 2] == [401] * 4
    assert outcome(bystander.post(json=chat.body(QUESTION))) == "exact"
    assert outcome(workers[1].post(json=chat.body("What do you sell?"))) == "miss"
    assert [outcome(client.post(json=chat.body(QUESTION))) for client in workers] == ["exact"] * 2


def test_a_hit_has_the_cors_headers_of_its_own_origin(chat, second_gateway, upstream):
    def ask(client, origin):
        reply = client.post(json=chat.body(QUESTION), headers={"origin": origin})
        return outcome(reply), reply.headers.get("access-control-allow-origin")

    app, other = (f"https://{name}.{chat.key}.example" for name in ("app", "other"))
    body = json.dumps(replies.chat({}, Say("Use the link."), 1)).encode()
    upstream.script.extend([Raw(body, headers={"access-control-allow-origin": app}), Raw(body)])
    assert [ask(chat, app) for _ in range(3)] == [("miss", app), ("exact", app), ("exact", app)]
    assert ask(Chat(second_gateway.url, chat.key), app) == ("exact", app)
    assert [ask(chat, other) for _ in range(2)] == [("miss", None), ("exact", None)]
