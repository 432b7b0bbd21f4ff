"""The Responses API on its defaults, where a reply's id stands for its conversation."""

import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from askonce import Cache
from tests.gateway.clients import Responses, http, outcome
from tests.support.gateway import eventually
from tests.support.replies import Say

FIRST, SECOND = "How do I reset my password?", "How can I reset my password?"
ANSWER = "Use the link on the sign-in page."


@pytest.fixture
def api(gateway, upstream, key):
    api = Responses(gateway.url, key).api
    upstream.script.append(Say(ANSWER, reasoning=f"They ask: {FIRST}"))
    assert api.create(model="m", input=FIRST).id == "resp_1"
    return api


@pytest.fixture
def elsewhere(second_gateway, key):
    return Responses(second_gateway.url, key).api


def texts(items):
    contents = (item["content"] for item in items)
    return [text if isinstance(text, str) else text[0]["text"] for text in contents]


@pytest.mark.parametrize("stream", [False, True])
def test_a_hit_continues_on_another_worker_with_its_own_input(api, elsewhere, upstream, stream):
    hit = api.create(model="m", input=SECOND, stream=stream)
    hit = list(hit)[-1].response if stream else hit
    assert (hit.output_text, len(upstream.calls)) == (ANSWER, 1)
    assert FIRST not in hit.model_dump_json()
    elsewhere.create(model="m", input="Where is it?", previous_response_id=hit.id)
    sent = upstream.calls[-1]
    assert texts(sent.json["input"]) == [SECOND, ANSWER, "Where is it?"]
    assert "previous_response_id" not in sent.json and b"askonce" not in sent.body


def test_a_null_store_is_the_default(api, upstream):
    assert api.create(model="m", input=FIRST, store=None).id.startswith("resp_askonce")


def test_a_hit_continues_from_a_hit(api, upstream):
    for _ in range(2):
        hit = api.create(model="m", input=FIRST)
        second = api.create(model="m", input="Where is it?", previous_response_id=hit.id)
    assert len(upstream.calls) == 2
    api.create(
        model="m", input="Go on.", previous_response_id=second.id, tools=[{"type": "web_search"}]
    )
    said = [FIRST, ANSWER, "Where is it?", second.output_text, "Go on."]
    assert texts(upstream.calls[-1].json["input"]) == said


@pytest.mark.parametrize("by_reference", [False, True], ids=["agents sdk", "vercel ai sdk"])
def test_a_hits_items_can_be_sent_back(api, upstream, by_reference):
    output = [
        item.model_dump(exclude_none=True) for item in api.create(model="m", input=FIRST).output
    ]
    if by_reference:
        output = [{"type": "item_reference", "id": item["id"]} for item in output]
    asked = [{"role": "user", "content": text} for text in (FIRST, "Where is it?")]
    api.create(model="m", input=[asked[0], *output, asked[1]])
    assert texts(upstream.calls[-1].json["input"]) == [FIRST, ANSWER, "Where is it?"]
    assert b"askonce" not in upstream.calls[-1].body


@pytest.mark.parametrize("asked", [FIRST, SECOND])
def test_each_hit_is_retrieved_and_deleted_by_itself(api, elsewhere, upstream, asked):
    twin, hit = (api.create(model="m", input=asked) for _ in range(2))
    assert len({hit.id, twin.id, "resp_1"}) == 3
    assert elsewhere.retrieve(hit.id) == hit
    assert list(elsewhere.retrieve(hit.id, stream=True))[-1].response.id == hit.id
    assert [item.content[0].text for item in elsewhere.input_items.list(hit.id)] == [asked]
    elsewhere.delete(hit.id)
    with pytest.raises(openai.NotFoundError):
        api.retrieve(hit.id)
    with pytest.raises(openai.NotFoundError):
        api.create(model="m", input="Go on.", previous_response_id=hit.id)
    assert api.retrieve(twin.id) == twin
    assert len(upstream.calls) == 1


def test_an_id_is_nothing_to_another_key_or_namespace(api, gateway, key):
    hit = api.create(model="m", input=SECOND)
    stranger = Responses(gateway.url, f"{key}-other").api
    for attempt in (
        lambda: stranger.retrieve(hit.id),
        lambda: stranger.delete(hit.id),
        lambda: stranger.input_items.list(hit.id),
        lambda: stranger.create(model="m", input="Go on.", previous_response_id=hit.id),
        lambda: api.retrieve(hit.id, extra_headers={"Askonce-Namespace": "other"}),
    ):
        with pytest.raises(openai.NotFoundError):
            attempt()
    assert api.retrieve(hit.id) == hit


def test_erasing_a_user_erases_their_responses(api, gateway, key):
    hit = [api.create(model="m", input=FIRST, user=key) for _ in range(2)][-1]
    assert api.retrieve(hit.id) == hit
    with Cache(gateway.store, semantic=False) as cache:
        cache.invalidate(user=key)
    with pytest.raises(openai.NotFoundError):
        api.retrieve(hit.id)


def test_a_caller_who_waits_for_anothers_stream_gets_an_id_of_its_own(gateway, upstream, key):
    client = Responses(gateway.url, key)
    upstream.gate.clear()
    leader = client.open(FIRST, store=True)
    with ThreadPoolExecutor(1) as thread:
        follower = thread.submit(lambda: client.open(FIRST, store=True).read())
        eventually(lambda: upstream.calls)
        upstream.gate.set()
        assert b"resp_1" in leader.read() and b"resp_1" not in follower.result()
    assert len(upstream.calls) == 1


def test_other_endpoints_take_a_hits_id(api, gateway, upstream, key):
    body = {"model": "m", "previous_response_id": api.create(model="m", input=SECOND).id}
    headers = {"authorization": f"Bearer {key}"}
    reply = http.post(f"{gateway.url}/v1/responses/input_tokens", json=body, headers=headers)
    assert outcome(reply) == "bypass"
    assert texts(json.loads(upstream.calls[-1].body)["input"]) == [SECOND, ANSWER]
