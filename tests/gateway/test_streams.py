"""Live streams, callers who share one, and streams that go wrong."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx2
import pytest

from tests.gateway.clients import Ollama, Responses, outcome
from tests.support import replies
from tests.support.gateway import eventually
from tests.support.replies import Say
from tests.support.upstream import PROTOCOLS, Raw, endpoint_of

QUESTION = "How do I reset my password?"
TEXT = "打开设置，然后选择安全。Then press the button."


def frames(client, text=TEXT):
    whole, streamed = PROTOCOLS[endpoint_of(client.path)]
    return streamed({}, whole({"model": "m"}, Say(text), 1))


def test_followers_hear_a_stream_live_and_keep_it_going_without_its_leader(
    client, gateway, upstream
):
    upstream.gate.clear()
    leader, follower = client.open(QUESTION), client.open(QUESTION)
    assert "collapsed" in follower.headers["cache-status"]
    assert gateway.waiting() == 1
    assert b"{" in next(leader.iter_bytes())
    heard = follower.iter_bytes()
    first = next(heard)
    leader.close()
    eventually(lambda: gateway.waiting() == 0)
    upstream.gate.set()
    assert b"{" in first and b'1."' in b"".join(heard)
    assert client.ask(QUESTION).outcome == "exact"
    assert [call.hung_up for call in upstream.calls] == [False]


@pytest.mark.parametrize("fields", [{}, {"n": 2}], ids=["miss", "bypass"])
def test_a_stream_that_nobody_hears_is_cancelled_and_not_stored(chat, upstream, fields):
    upstream.gate.clear()
    chat.open(QUESTION, **fields).close()
    eventually(lambda: upstream.calls[0].hung_up)
    upstream.gate.set()
    assert chat.ask(QUESTION).outcome == "miss"


def test_identical_misses_make_one_call(client, gateway, upstream):
    upstream.gate.clear()
    with ThreadPoolExecutor(20) as pool:
        asked = [pool.submit(client.ask, QUESTION, stream=bool(n % 2)) for n in range(20)]
        eventually(lambda: gateway.waiting() == 19)
        upstream.gate.set()
    assert {answer.result().text for answer in asked} == {"This is answer number 1."}
    assert len(upstream.calls) == 1


def test_an_error_reaches_each_caller_who_waited(chat, gateway, upstream):
    upstream.gate.clear()
    upstream.script.extend([Raw(b'{"error":{}}', 429, {"retry-after": "7"})] * 6)
    bodies = [chat.body(QUESTION, stream=bool(n % 2)) for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        asked = [pool.submit(chat.post, json=body) for body in bodies]
        eventually(lambda: gateway.waiting() == 5)
        upstream.gate.set()
    responses = [future.result() for future in asked]
    assert {(r.status_code, r.headers["retry-after"], r.text) for r in responses} == {
        (429, "7", '{"error":{}}')
    }
    assert sum("collapsed" in r.headers["cache-status"] for r in responses) == 5
    assert len(upstream.calls) == 1


def test_a_follower_sees_nothing_of_its_leader(gateway, upstream, key):
    client = Responses(gateway.url + "/impersonal", key)
    upstream.gate.clear()
    leader = client.open(QUESTION, metadata={"seat": "ann-1"})
    follower = client.open(QUESTION, metadata={"seat": "bob"})
    upstream.gate.set()
    assert b"ann-1" in leader.read()
    assert b"ann-" not in follower.read() and b'"seat":"bob"' in follower.content
    assert len(upstream.calls) == 1


def test_odd_framing_is_passed_on_as_it_is_and_stored_whole(client, upstream):
    idle = b"\n" if isinstance(client, Ollama) else b": keep-alive\n\n"
    wire = idle + b"".join(frames(client)).replace(b"\r", b"")
    wire = wire.replace(b"data: ", b"data:").replace(b"\n", b"\r\n")
    upstream.script.append(Raw([wire[start : start + 7] for start in range(0, len(wire), 7)]))
    assert client.open(QUESTION).read() == wire
    hit = client.ask(QUESTION)
    assert (hit.outcome, hit.text) == ("exact", TEXT)


def test_a_long_stream_of_equal_chunks_is_stored_whole(chat, upstream):
    say = Say("Again! " + "and on, " * 600, reasoning="Hmm, so " * 5)
    upstream.script.append(say)
    chat.open(QUESTION).read()
    [choice] = chat.post(json=chat.body(QUESTION)).json()["choices"]
    assert choice["message"]["content"] == say.text
    assert choice["message"]["reasoning_content"] == say.reasoning


@pytest.mark.parametrize("fault", ["ends early", "error event", "not JSON"])
def test_a_stream_that_goes_wrong_is_passed_on_but_not_stored(client, upstream, fault):
    *most, last = frames(client)
    error = replies.frame({"type": "error", "error": {"message": "overloaded"}})
    ending = {"ends early": [], "error event": [error, last], "not JSON": [b"data: {\n\n", last]}
    if isinstance(client, Ollama):
        ending["error event"][0] = b'{"error": "overloaded"}\n'
    upstream.script.append(Raw(most + ending[fault]))
    assert client.open(QUESTION).read() == b"".join(most + ending[fault])
    assert client.ask(QUESTION).outcome == "miss"


@pytest.mark.parametrize("fields", [{}, {"n": 2}], ids=["miss", "bypass"])
def test_a_dropped_connection_is_an_error_for_the_client_too(chat, upstream, fields):
    upstream.script.append(Raw(frames(chat)[:3], drop=True))
    with pytest.raises(httpx2.RemoteProtocolError):
        chat.open(QUESTION, **fields).read()
    assert chat.ask(QUESTION).outcome == "miss"


@pytest.mark.parametrize("stream", [False, True])
def test_a_reply_too_large_to_hold_still_arrives(chat, upstream, stream):
    parts = [b": " + b"x" * 2**20 + b"\n\n"] * 36 + frames(chat)
    upstream.script.append(Raw(parts if stream else b"".join(parts)))
    assert chat.post(json=chat.body(QUESTION, stream=stream)).content == b"".join(parts)
    assert chat.ask(QUESTION).outcome == "miss"


def test_interleaved_tool_calls_and_log_probabilities_are_put_together(chat, upstream):
    def call(index, **function):
        return {
            "delta": {"tool_calls": [{"index": index, "id": f"c{index}", "function": function}]}
        }

    def token(text):
        return {"delta": {"content": text}, "logprobs": {"content": [{"token": text}]}}

    choices = [token("a"), token("b"), call(0, name="f", arguments="{"), call(1, name="g")]
    choices += [call(1, arguments="[]"), call(0, name="f", arguments="}")]
    choices += [{"delta": {}, "finish_reason": "tool_calls"}]
    chunks = [{"id": "", "choices": []}, *({"id": "x", "choices": [c]} for c in choices)]
    upstream.script.append(Raw([*(replies.frame(c, False) for c in chunks), b"data: [DONE]"]))
    chat.open(QUESTION).read()
    reply = chat.post(json=chat.body(QUESTION)).json()
    [choice] = reply["choices"]
    assert (reply["id"], choice["message"]["content"]) == ("x", "ab")
    assert choice["logprobs"] == {"content": [{"token": "a"}, {"token": "b"}]}
    assert choice["message"]["tool_calls"] == [
        {"id": "c0", "function": {"name": "f", "arguments": "{}"}},
        {"id": "c1", "function": {"name": "g", "arguments": "[]"}},
    ]


def test_a_completed_event_without_output_is_rebuilt_from_its_items(gateway, upstream, key):
    client = Responses(gateway.url, key)
    *most, last = frames(client)
    event = json.loads(last.partition(b"data: ")[2])
    del event["response"]["output"]
    upstream.script.append(Raw([*most, replies.frame(event)]))
    client.open(QUESTION).read()
    assert client.ask(QUESTION).text == TEXT


def test_hundreds_of_streams_are_open_at_once(gateway, upstream, chat):
    async def all_at_once():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            bodies = [chat.body(QUESTION, stream=True, model=f"{chat.key}{n}") for n in range(200)]
            opened = [session.post(gateway.url + chat.path, json=body) for body in bodies]
            responses = await asyncio.gather(*opened)
            upstream.gate.set()
            return [(outcome(r), (await r.read()).endswith(b"[DONE]\n\n")) for r in responses]

    upstream.gate.clear()
    assert set(asyncio.run(all_at_once())) == {("miss", True)}
