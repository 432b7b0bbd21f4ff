"""What keeps two requests apart, and what does not."""

import json
from urllib.parse import quote

import openai
import pytest

from askonce import Cache
from askonce.gateway.answers import stored_answer
from askonce.gateway.config import load_config, open_cache
from askonce.gateway.planning import Planner
from askonce.runtime.steps import run
from tests.gateway.clients import Chat, Messages, Responses, http, outcome
from tests.support.gateway import eventually

QUESTION = "How do I reset my password?"
CONTEXT = "退货须知：签收后七天内可以退货，运费由买家承担。" * 80


def user(content):
    return {"role": "user", "content": content}


def image(url):
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": QUESTION}]
    return [user(parts)]


@pytest.mark.parametrize(
    "header",
    [
        "authorization", "x-api-key", "api-key", "cookie", "openai-project", "anthropic-beta",
        "x-forwarded-user", "x-some-proxy-credential", "askonce-namespace", "askonce-version",
    ],
)  # fmt: skip
def test_any_header_that_may_name_a_caller_keeps_entries_apart(chat, header):
    def ask(value):
        headers = {"askonce-namespace": "shared", header: f"{chat.key}-{value}"}
        return outcome(chat.post(json=chat.body(QUESTION), headers=headers))

    assert [ask(value) for value in "abab"] == ["miss", "miss", "exact", "exact"]


def test_a_key_in_the_query_keeps_entries_apart(chat):
    outcomes = [outcome(chat.post(json=chat.body(QUESTION), params={"key": k})) for k in "aba"]
    assert outcomes == ["miss", "miss", "exact"]


def test_everything_but_the_question_must_be_the_same(client):
    assistant = {"role": "assistant", "content": "Noted."}
    variants = [
        {},
        {"system": "Reply in French."},
        {"system": "Reply in German."},
        {"model": "other"},
        {"question": [user("I have a bike."), assistant, user(QUESTION)]},
        {"question": [user("I have a flat."), assistant, user(QUESTION)]},
        *(
            {"extra_body": fields}
            for fields in [{"foo": 1}, {"foo": 2}, {"foo": None}, {"seed": 1}]
        ),
    ]
    for expected in ("miss", "exact"):
        for variant in variants:
            assert client.ask(**{"question": QUESTION} | variant).outcome == expected, variant


def test_what_cannot_change_the_answer_is_ignored(client):
    client.post(json=client.body(QUESTION))
    body = client.body([{"content": QUESTION, "role": "user"}])
    body |= {"metadata": {}} if isinstance(client, Chat | Responses | Messages) else {"tools": []}
    headers = {"traceparent": "00-1-2-01", "x-request-id": "7", "x-stainless-retry-count": "1"}
    headers |= {"accept-language": "*", "baggage": "sentry-trace_id=1, sentry-release=2"}
    reordered = json.dumps(dict(reversed(body.items())), indent=2)
    assert outcome(client.post(reordered, headers=headers)) == "exact"


def test_prompt_caching_hints_are_ignored_but_forwarded(gateway, upstream, key):
    client, block = Messages(gateway.url, key), {"type": "text", "text": QUESTION}
    hinted = block | {"cache_control": {"type": "ephemeral"}}
    client.ask([user([hinted])])
    assert upstream.calls[0].json["messages"][0]["content"] == [hinted]
    assert client.ask([user([block])]).outcome == "exact"


def test_the_order_of_a_schema_matters(chat, upstream):
    upstream.script.extend(["{}", "{}"])

    def ask(order):
        schema = {"name": "s", "schema": {"properties": {name: {} for name in order}}}
        return chat.ask(QUESTION, response_format={"type": "json_schema", "json_schema": schema})

    assert [ask(order).outcome for order in ("ab", "ba", "ab")] == ["miss", "miss", "exact"]


def test_inline_pictures_are_part_of_the_scope(chat):
    urls = [f"data:image/png;base64,{data}" for data in ("cmVk", "Ymx1ZQ==", "cmVk")]
    assert [chat.ask(image(url)).outcome for url in urls] == ["miss", "miss", "exact"]


@pytest.mark.parametrize(
    ("dialect", "fields"),
    [
        (Chat, {"n": 2}),
        (Chat, {"store": True}),
        (Chat, {"web_search_options": {}}),
        (Chat, {"messages": image("http://127.0.0.1/cat.png")}),
        (Chat, {"messages": [user("Mail the invoice to ann@example.org")]}),
        (Chat, {"messages": [user("Generate a random password")]}),
        (Responses, {"previous_response_id": "resp_1"}),
        (Responses, {"tools": [{"type": "web_search"}]}),
        (Responses, {"input": [{"id": "msg_1"}, user(QUESTION)]}),
        (Responses, {"input": [user([{"type": "input_file", "file_id": "file_1"}])]}),
        (Messages, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        (Messages, {"max_tokens": 0}),
        (
            Messages,
            {"messages": [user([{"type": "image", "source": {"type": "url", "url": "u"}}])]},
        ),
        (Messages, {"messages": [user([{"type": "text", "text": 7}])]}),
        (Messages, {"messages": []}),
    ],
)
def test_what_must_not_be_cached_passes_through_as_sent(gateway, upstream, key, dialect, fields):
    client = dialect(gateway.url, key)
    body = json.dumps(client.body(QUESTION) | fields, indent=1).encode()
    upstream.script.extend(["One.", "Two."])
    assert [outcome(client.post(body)) for _ in range(2)] == ["bypass", "bypass"]
    assert [call.body for call in upstream.calls] == [body, body]


def test_a_bypass_is_counted(gateway, chat):
    with Cache(gateway.store, semantic=False) as cache:
        before = cache.stats().by_cause.get("bypassed", 0)
        chat.ask(QUESTION, n=2)
        assert eventually(lambda: cache.stats().by_cause.get("bypassed", 0) > before)


def test_a_long_prompt_matches_only_exactly(chat):
    prompts = [f"{CONTEXT}\n{question}" for question in ("如何退货？", "如何退货", "如何退货？")]
    assert [chat.ask(prompt).outcome for prompt in prompts] == ["miss", "miss", "exact"]


def test_a_question_named_inside_a_prompt_uses_every_tier(client, upstream):
    def ask(question, context=CONTEXT):
        prompt = f"{context}\n请问答：{question}\n谢谢"
        return client.ask(prompt, headers={"Askonce-Question": quote(question)}).outcome

    questions = ["如何修改收货地址？", "请问如何修改收货地址", "怎么更改收货地址？", "如何退货？"]
    assert [ask(question) for question in questions] == ["miss", "normalized", "semantic", "miss"]
    assert ask(questions[0], CONTEXT + "另有说明。") == "miss"
    assert not any(name.startswith("askonce") for name in upstream.calls[0].headers)


@pytest.mark.parametrize("template", ["Translate into French: {}", "From ann@example.org: {}"])
def test_the_rules_see_what_surrounds_a_named_question(chat, template):
    for question in (QUESTION, QUESTION.lower()):
        answer = chat.ask(template.format(question), headers={"Askonce-Question": question})
        assert answer.outcome in ("miss", "bypass")


def test_a_named_question_that_is_not_in_the_prompt_stands_for_nothing(chat):
    for prompt in ("Who signed it?", "When does it end?"):
        assert chat.ask(prompt, headers={"Askonce-Question": QUESTION}).outcome == "miss"


def test_cache_control(chat):
    def ask(directive=""):
        answer = chat.ask(QUESTION, headers={"Cache-Control": directive})
        return answer.outcome, answer.text[-2]

    assert [ask("no-store"), ask(), ask(), ask()] == [
        ("miss", "1"), ("miss", "2"), ("exact", "2"), ("exact", "2"),
    ]  # fmt: skip
    assert [ask("no-cache, no-store"), ask("no-store")] == [("request", "3"), ("exact", "2")]
    assert [ask("no-cache"), ask()] == [("request", "4"), ("exact", "4")]
    assert [ask("max-age=600"), ask("max-age=0.000001")] == [("exact", "4"), ("miss", "5")]


def test_a_hit_does_not_outlive_its_lifetime(chat):
    def ask():
        return chat.ask(QUESTION, headers={"Askonce-TTL": "0.3"})

    first = ask().text
    assert eventually(lambda: ask().text != first)


@pytest.mark.parametrize("by", ["tag", "scope", "entry"])
def test_an_invalidation_reaches_a_reply_that_is_ready_to_send(gateway, chat, by):
    headers = {"Askonce-Tags": f"faq, {quote('文档')}{chat.key}", "Askonce-Namespace": chat.key}
    answers = [chat.ask(QUESTION, headers=headers) for _ in range(3)]
    assert answers[-1].outcome == "exact"
    names = {
        "tag": f"文档{chat.key}",
        "scope": chat.key,
        "entry": answers[0].headers["askonce-entry"],
    }
    with Cache(gateway.store, semantic=False) as cache:
        cache.invalidate(**{by: names[by]})
    assert chat.ask(QUESTION, headers=headers).outcome == "miss"


def test_azure_paths(gateway, upstream, key):
    def ask(deployment):
        sdk = openai.AzureOpenAI(
            azure_endpoint=gateway.url, api_key=key, api_version="2024-10-21", http_client=http
        )
        raw = sdk.chat.completions.with_raw_response
        return outcome(raw.create(model=deployment, messages=[user(QUESTION)]))

    assert [ask(deployment) for deployment in "aba"] == ["miss", "miss", "exact"]
    path = "/openai/deployments/a/chat/completions?api-version=2024-10-21"
    assert upstream.calls[0].path.endswith(path)


@pytest.mark.parametrize("stream", [False, True])
def test_an_answer_can_be_loaded_where_the_gateway_looks(gateway, upstream, client, stream):
    client.ask("What do you sell?")
    config = load_config(upstream=upstream.url, store=gateway.store, semantic=False)
    value = stored_answer(client.path, "m", "在设置里。")
    with open_cache(config) as cache:
        body = json.dumps(client.body(QUESTION)).encode()
        request = (
            Planner(cache, config).plan_for(client.path, upstream.calls[0].headers, body).request
        )
        run(cache.engine.put(request, value))
    hit = client.ask(QUESTION, stream=stream)
    assert (hit.outcome, hit.text) == ("exact", "在设置里。")
