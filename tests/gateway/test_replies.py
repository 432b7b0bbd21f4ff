"""Which replies are kept, and what a hit may say of its first request."""

import json
from email.utils import parsedate_to_datetime

import pytest

from tests.gateway.clients import Chat, Gemini, Messages, Ollama, Responses, outcome
from tests.support import replies
from tests.support.replies import Say, frame
from tests.support.upstream import Raw

QUESTION, REWORDED = "How do I reset my password?", "How can I reset my password?"
SCHEMA = {
    "type": "object",
    "properties": {"steps": {"type": "array", "items": {"$ref": "#/$defs/step"}}},
    "required": ["steps"],
    "$defs": {"step": {"anyOf": [{"type": "string"}, {"type": "null"}]}},
}
STEPS = '{"steps": ["Open the sign-in page", "Follow the link"]}'
AS_JSON = {
    Chat: {
        "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": SCHEMA}}
    },
    Responses: {"text": {"format": {"type": "json_schema", "name": "s", "schema": SCHEMA}}},
    Messages: {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
    Gemini: {
        "generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": SCHEMA}
    },
    Ollama: {"format": SCHEMA},
}
TOOL = {
    Chat: {"type": "function", "function": {"name": "reply", "parameters": SCHEMA}},
    Responses: {"type": "function", "name": "reply", "parameters": SCHEMA},
    Messages: {"name": "reply", "input_schema": SCHEMA},
    Gemini: {"functionDeclarations": [{"name": "reply", "parametersJsonSchema": SCHEMA}]},
}
FORCING = {
    Chat: [{"type": "function", "function": {"name": "reply"}}, "required"],
    Responses: [{"type": "function", "name": "reply"}, "required"],
    Messages: [{"type": "tool", "name": "reply"}, {"type": "any"}],
    Gemini: [
        {"functionCallingConfig": {"mode": "ANY"} | named}
        for named in ({"allowedFunctionNames": ["reply"]}, {})
    ],
}


def outcomes(client, *questions, **fields):
    return [outcome(client.post(json=client.body(question, **fields))) for question in questions]


def completion(**more):
    return replies.chat({}, Say("Use the link."), 1) | more


def stream_of(*deltas, reason="stop"):
    choices = [{"delta": delta} for delta in deltas] + [{"delta": {}, "finish_reason": reason}]
    return Raw([*(frame({"choices": [c]}, named=False) for c in choices), b"data: [DONE]\n\n"])


@pytest.mark.parametrize("broken", ['{"steps": ["Open', "Open it.", "{}", '{"steps": [1]}'])
def test_the_retry_after_broken_json_reaches_the_model(client, upstream, broken):
    upstream.script.extend([broken, STEPS])
    assert outcomes(client, *[QUESTION] * 3, **AS_JSON[type(client)]) == ["miss", "miss", "exact"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("dialect", [Chat, Responses])
def test_broken_arguments_are_not_kept(gateway, upstream, key, dialect, stream):
    upstream.script.append(Say(tool="reply", arguments='{"steps": ['))
    assert outcomes(dialect(gateway.url, key), QUESTION, QUESTION, stream=stream) == ["miss"] * 2


@pytest.mark.parametrize(
    "text", ["I'm sorry, but I can't assist with that.", "服务器繁忙，请稍后再试"]
)
def test_a_refusal_or_an_outage_notice_is_not_kept(client, upstream, text):
    upstream.script.append(text)
    assert outcomes(client, QUESTION, QUESTION) == ["miss", "miss"]


@pytest.mark.parametrize(
    ("reason", "again"),
    [("eos", "exact"), ("stop_sequence", "exact"), ("abort", "miss"), (None, "miss")],
)
def test_other_servers_endings(chat, upstream, reason, again):
    upstream.script.append(stream_of({"content": "Use the link."}, reason=reason))
    assert outcomes(chat, QUESTION, QUESTION, stream=True) == ["miss", again]


@pytest.mark.parametrize(
    ("fields", "again"),
    [
        ({"model": "openai/gpt-4o:online"}, "bypass"),
        ({"model": "gpt-4o-search-preview"}, "bypass"),
        ({"model": "groq/compound-mini"}, "bypass"),
        ({"plugins": [{"id": "web", "max_results": 3}]}, "bypass"),
        ({"search_parameters": {"mode": "auto"}}, "bypass"),
        ({"web_search": True}, "bypass"),
        ({"web_search": {"enable": True, "enable_citation": False}}, "bypass"),
        ({"web_search_options": {}}, "bypass"),
        ({"enable_enhancement": True}, "bypass"),
        ({"venice_parameters": {"enable_web_search": "auto"}}, "bypass"),
        ({"venice_parameters": {"enable_web_search": "off"}, "enable_search": False}, "exact"),
        ({"web_search": {"enable": False}, "use_beam_search": True}, "exact"),
        ({"metadata": {"search": "orders"}, "stop": ["search", "end"]}, "exact"),
        ({"search_parameters": {"mode": "off"}, "plugins": [{"id": "response-healing"}]}, "exact"),
    ],
)
def test_a_providers_search_is_not_cached(client, fields, again):
    assert outcomes(client, QUESTION, QUESTION, **fields)[1] == again


def test_a_reply_that_cites_a_search_is_not_kept(chat, upstream):
    reply = completion()
    reply["choices"][0]["message"]["annotations"] = [{"type": "url_citation", "url_citation": {}}]
    upstream.script.append(Raw(json.dumps(reply).encode()))
    assert outcomes(chat, QUESTION, QUESTION) == ["miss", "miss"]


@pytest.mark.parametrize("way", [0, 1], ids=["named", "the only tool"])
@pytest.mark.parametrize("dialect", FORCING)
def test_a_forced_call_matches_like_text(gateway, key, upstream, dialect, way):
    client, choice = dialect(gateway.url, key), "toolConfig" if dialect is Gemini else "tool_choice"
    fields = {"tools": [TOOL[dialect]], choice: FORCING[dialect][way]}
    upstream.script.append(Say(tool="reply", arguments=STEPS))
    client.ask(QUESTION, **fields)
    hit = client.ask(REWORDED, **fields)
    assert hit.outcome == "semantic" and "Follow the link" in json.dumps(hit.reply)


@pytest.mark.parametrize(
    ("first", "echoed"), [(QUESTION, QUESTION), (f"{QUESTION} Thanks, Mehmet", "Hello Mehmet")]
)
def test_a_forced_call_that_echoes_its_question_serves_no_other(chat, upstream, first, echoed):
    fields = {"tools": [TOOL[Chat]], "tool_choice": "required"}
    upstream.script.append(Say(tool="reply", arguments=json.dumps({"steps": [echoed]})))
    assert outcomes(chat, first, REWORDED, first, **fields) == ["miss", "miss", "exact"]


@pytest.mark.parametrize("choice", ["auto", "required"])
def test_a_call_that_the_model_chose_stays_exact(chat, upstream, choice):
    other = {"type": "function", "function": {"name": "escalate"}}
    fields = {"tools": [TOOL[Chat], other], "tool_choice": choice}
    upstream.script.append(Say(tool="reply", arguments=STEPS))
    assert outcomes(chat, QUESTION, QUESTION, REWORDED, **fields) == ["miss", "exact", "miss"]


def test_streamed_calls_with_one_index_stay_apart(chat, upstream):
    def call(name, arguments):
        opening = {"id": f"call_{name}", "type": "function"} if name else {}
        function = {"name": name, "arguments": arguments}
        return {"tool_calls": [{"index": 0, "function": function} | opening]}

    parts = call("weather", '{"a"'), call(None, ": 1}"), call("clock", "{}")
    upstream.script.append(stream_of(*parts, reason="tool_calls"))
    chat.open(QUESTION).read()
    calls = chat.post(json=chat.body(QUESTION)).json()["choices"][0]["message"]["tool_calls"]
    assert [tuple(c["function"].values()) for c in calls] == [
        ("weather", '{"a": 1}'),
        ("clock", "{}"),
    ]


def test_streamed_reasoning_details_are_merged_by_index(chat, upstream):
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "c2VhbGVk", "index": 1}
    parts = [
        text | {"text": "Let"},
        text | {"text": " me see."},
        text | {"signature": "c2ln"},
        sealed,
    ]
    deltas = [{"reasoning_details": [part]} for part in parts]
    upstream.script.append(stream_of(*deltas, {"content": "Use the link."}))
    chat.open(QUESTION).read()
    message = chat.post(json=chat.body(QUESTION)).json()["choices"][0]["message"]
    assert message["reasoning_details"] == [
        text | {"text": "Let me see.", "signature": "c2ln"},
        sealed,
    ]


@pytest.mark.parametrize("stream", [False, True])
def test_an_inexact_hit_says_nothing_of_the_first_question(chat, upstream, stream):
    about = {"moderation": {"input": {"flagged": False}}, "prompt_token_ids": [4438, 656]}
    upstream.script.append(Raw(json.dumps(completion(**about)).encode()))
    chat.ask(QUESTION)
    assert b"4438" in chat.post(json=chat.body(QUESTION, stream=stream)).content
    hit = chat.post(json=chat.body(REWORDED, stream=stream))
    assert outcome(hit) == "semantic"
    assert b"prompt_token_ids" not in hit.content and b"moderation" not in hit.content


def test_a_request_for_moderation_matches_only_exactly(chat):
    moderation = {"model": "omni-moderation-latest"}
    assert outcomes(chat, QUESTION, REWORDED, moderation=moderation) == ["miss", "miss"]


@pytest.mark.parametrize("stream", [False, True])
def test_an_inexact_hit_has_none_of_the_first_questions_reasoning(client, upstream, stream):
    upstream.script.append(Say("Use the link.", reasoning=f"They ask: {QUESTION}"))
    client.ask(QUESTION)
    hit = client.ask(REWORDED, stream=stream)
    assert (hit.outcome, hit.text) == ("semantic", "Use the link.")
    assert QUESTION not in json.dumps(hit.reply)


@pytest.mark.parametrize("stream", [False, True])
def test_a_hit_costs_nothing_and_has_a_date(chat, upstream, stream):
    usage = completion()["usage"] | {"cost": 0.25, "cost_details": {"upstream_inference_cost": 0.2}}
    upstream.script.append(Raw(json.dumps(completion(usage=usage)).encode()))
    assert chat.ask(QUESTION).reply["usage"] == usage
    for _ in range(2):
        hit = chat.ask(QUESTION, stream=stream)
        assert hit.reply["usage"] == usage | {
            "cost": 0,
            "cost_details": {"upstream_inference_cost": 0},
        }
        assert parsedate_to_datetime(hit.headers["date"]).year > 2024


def test_only_if_cached_never_calls_the_upstream(chat, upstream):
    def status(path="/v1/chat/completions", **body):
        chat.path = path
        return chat.post(json=body, headers={"cache-control": "only-if-cached"}).status_code

    assert status(**chat.body(QUESTION)) == status(**chat.body(QUESTION, n=2)) == 504
    assert status("/v1/embeddings", model="m", input="a") == 504
    assert not upstream.calls
    chat.ask(QUESTION)
    assert status(**chat.body(QUESTION)) == status(**chat.body(REWORDED)) == 200


def test_headers_named_in_connection_go_no_further(chat, upstream):
    hop = {"connection": "keep-alive, X-Hop", "x-hop": "1"}
    upstream.script.append(Raw(json.dumps(completion()).encode(), headers=hop))
    reply = chat.post(json=chat.body(QUESTION), headers=hop)
    assert "x-hop" not in upstream.calls[0].headers and "x-hop" not in reply.headers
