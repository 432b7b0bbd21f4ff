"""What is served, on each protocol, through the official SDKs."""

import json

import pytest

from tests.gateway.clients import DIALECTS, Chat, Messages, Responses, outcome
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import Say
from tests.support.upstream import Raw

QUESTION = "How do I reset my password?"
WORDINGS = [
    (QUESTION, "how do i reset my password", "How can I reset my password?"),
    ("如何修改收货地址？", "请问如何修改收货地址", "怎么更改收货地址？"),
]
both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def test_three_tiers_in_two_languages_survive_a_restart(upstream, tmp_path):
    def check(url, stream):
        for name, dialect in DIALECTS.items():
            client = dialect(url, "key")
            for wordings in WORDINGS:
                for tier, wording in zip(
                    ["exact", "normalized", "semantic"], wordings, strict=True
                ):
                    answer = client.ask(wording, stream=stream)
                    assert (answer.outcome, answer.text) == (tier, said[name, wordings[0]])

    with GatewayProcess(upstream.url, store=f"sqlite:///{tmp_path}/cache.db") as gateway:
        said = {
            (name, wordings[0]): dialect(gateway.url, "key").ask(wordings[0], stream=bool(n)).text
            for name, dialect in DIALECTS.items()
            for n, wordings in enumerate(WORDINGS)
        }
        for stream in (False, True):
            check(gateway.url, stream)
        assert gateway.stop() == 0
        gateway.start()
        for stream in (True, False):
            check(gateway.url, stream)
    assert len(upstream.calls) == len(said)


@both_ways
@pytest.mark.parametrize(
    "say",
    [
        Say("打开设置, then “Security”.\n", reasoning="想一想。 It is in settings."),
        Say(tool="forecast"),
    ],
    ids=["reasoning", "tool"],
)
def test_one_entry_gives_the_same_reply_streamed_or_not(client, upstream, stream, say):
    upstream.script.append(say)
    miss = client.ask(QUESTION, stream=stream)
    assert (miss.outcome, miss.text, miss.reply["novelty"]) == ("miss", say.text, {"kept": True})
    assert say.reasoning in json.dumps(miss.reply, ensure_ascii=False)
    for hit in [client.ask(QUESTION, stream=again) for again in (False, True, False, True)]:
        assert (hit.outcome, hit.reply) == ("exact", miss.reply)
    assert len(upstream.calls) == 1


def test_a_reply_says_how_it_was_served(client):
    miss = client.ask(QUESTION, headers={"Askonce-TTL": "100"})
    assert miss.headers["cache-status"] == "askonce; fwd=miss; fwd-status=200; stored; detail=new"
    for hit in [client.ask(QUESTION), client.ask(QUESTION)]:
        assert hit.headers["askonce-entry"] == miss.headers["askonce-entry"]
        ttl = int(hit.headers["cache-status"].split("ttl=")[1].split(";")[0])
        assert 88 <= ttl + int(hit.headers["age"]) <= 100


def test_a_tool_call_is_served_only_exactly(client, upstream):
    upstream.script.append(Say(tool="reset"))
    client.ask(QUESTION)
    assert client.ask(QUESTION.lower()).outcome == "miss"


@both_ways
@pytest.mark.parametrize(
    "say",
    [Say("Open the", cut_short=True), Say(" "), Say("Use this:\nsk-proj-" + "aB3dE5gH7j" * 5)],
    ids=["cut short", "blank", "secret"],
)
def test_an_unfit_reply_is_passed_on_but_not_stored(client, upstream, stream, say):
    upstream.script.extend([say, "The full answer."])
    assert client.ask(QUESTION, stream=stream).text == say.text
    assert client.ask(QUESTION).text == "The full answer."


def test_usage_is_stored_but_shown_only_to_who_asks(chat, upstream):
    for _ in range(2):
        chunks = list(chat.api.create(**chat.body(QUESTION), stream=True))
        assert all(chunk.choices and chunk.usage is None for chunk in chunks)
    assert chat.ask(QUESTION).reply["usage"]["total_tokens"] == 18
    assert len(upstream.calls) == 1


def test_a_server_that_refuses_stream_options_gets_the_request_as_sent(chat, upstream):
    upstream.script.append(Raw(b'{"error": "unknown field stream_options"}', 422))
    assert b"[DONE]" in chat.open(QUESTION).read()
    assert ["stream_options" in call.json for call in upstream.calls] == [True, False]
    assert outcome(chat.open(QUESTION)) == "exact"


@both_ways
def test_a_hit_echoes_its_own_caller(gateway, key, stream):
    client = Responses(gateway.url + "/impersonal", key)
    client.ask(QUESTION, metadata={"seat": "1"})
    for _ in range(2):
        hit = client.ask(QUESTION, stream=stream, metadata={"seat": "2"})
        assert (hit.outcome, hit.reply["metadata"]) == ("exact", {"seat": "2"})
    assert client.ask(QUESTION, stream=stream).reply["metadata"] == {}


def test_a_conversation_replays_from_its_own_replies(chat, upstream):
    for _ in range(2):
        turns = [{"role": "user", "content": QUESTION}]
        turns.append(chat.api.create(model="m", messages=turns).choices[0].message)
        chat.ask([*turns, {"role": "user", "content": "Where is that button?"}])
    assert len(upstream.calls) == 2


def test_an_agent_is_not_handed_its_tool_call_again(chat, upstream):
    upstream.script.extend([Say(tool="lookup"), "Done.", "Failed."])
    turns = [{"role": "user", "content": QUESTION}]
    turns.append(chat.ask(turns).reply["choices"][0]["message"])
    results = [{"role": "tool", "tool_call_id": "call_1", "content": c} for c in ("ok", "no", "ok")]
    assert [chat.ask([*turns, result]).text for result in results] == ["Done.", "Failed.", "Done."]


def test_a_stored_reply_that_cannot_be_streamed_is_a_miss(gateway, upstream, key):
    client = Messages(gateway.url, key)
    reply = {"content": [{"type": "tool_use"}], "stop_reason": "tool_use"}
    upstream.script.append(Raw(json.dumps(reply).encode()))
    assert "stored" in client.post(json=client.body(QUESTION)).headers["cache-status"]
    assert client.ask(QUESTION, stream=True).text == "This is answer number 2."


def test_a_hot_entry_is_refreshed_while_callers_still_hit(gateway, upstream, key):
    client = Chat(gateway.url, key)
    body, headers = client.body(QUESTION), {"askonce-ttl": "2"}
    hit, missed = set(), set()

    def hit_on_an_answer_that_no_caller_missed():
        response = client.post(json=body, headers=headers)
        (hit if outcome(response) == "exact" else missed).add(response.json()["id"])
        return hit - missed

    assert eventually(hit_on_an_answer_that_no_caller_missed, 90)
