"""What the gateway keeps behind the Responses API's ids: how little, for how long, and for whom."""

import base64
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import openai
import pytest

from askonce import Cache
from tests.gateway.clients import Responses, outcome
from tests.gateway.test_response_ids import ANSWER, FIRST, texts
from tests.servers.redis import Redis
from tests.stores.test_erasure import files, redis_dumps
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import Say
from tests.support.upstream import MockUpstream, Raw

CARD = "4111 1111 1111 1111"
NO_STORE = {"Cache-Control": "no-store"}


def ask(api, question=FIRST, **fields):
    raw = api.with_raw_response.create(model="m", input=question, **fields)
    return outcome(raw), raw.parse()


def for_customer(customer):
    return [
        {"role": "system", "content": f"Customer: {customer}"},
        {"role": "user", "content": FIRST},
    ]


def is_gone(api, response):
    try:
        api.retrieve(response.id)
    except openai.NotFoundError:
        return True
    return False


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A gateway with a store of 4 MB, that ignores who the customer is."""
    folder = tmp_path_factory.mktemp("small")
    store = f"sqlite:///{folder}/cache.db"
    args = ["--no-semantic", "--max-bytes", 4_000_000, "--ignore-text", "Customer: .*"]
    with (
        MockUpstream(lambda _: ANSWER) as upstream,
        GatewayProcess(upstream.url, store=store, args=args) as gateway,
    ):
        gateway.upstream, gateway.folder, gateway.store = upstream, folder, store
        yield gateway
        assert "Traceback" not in gateway.output, gateway.output


@pytest.fixture
def api(small, key):
    return Responses(small.url, key).api


def hit_for(api, customer, **fields):
    """A hit whose input has the customer's line, from an entry that was asked for with `fields`."""
    eventually(lambda: ask(api, for_customer("Dana"), **fields)[0] == "exact")
    for name in ("Erin", "Fay", "Gus", "Hal"):
        ask(api, for_customer(name), **fields)
    tier, hit = ask(api, for_customer(customer))
    assert tier in ("exact", "normalized")
    return hit


def test_what_may_not_be_stored_stays_in_memory_and_can_be_continued(small, api):
    private = hit_for(api, f"Ann, card {CARD}")
    _, unwanted = ask(api, for_customer("Quokka"), extra_headers=NO_STORE)
    ask(api, for_customer("Wombat"))
    eventually(lambda: b"Wombat" in files(small.folder))
    assert CARD.encode() not in files(small.folder) and b"Quokka" not in files(small.folder)
    for hit, word in ((private, CARD), (unwanted, "Quokka")):
        assert hit.id.startswith("resp_askonce")
        ask(api, "Where is it?", previous_response_id=hit.id, extra_headers=NO_STORE)
        assert word.encode() in small.upstream.calls[-1].body


def test_a_record_holds_no_instructions_and_no_personal_metadata(small, key):
    api = Responses(small.url, key).api
    fields = {"instructions": "Customer: Numbat", "user": "ann.lee@gmail.com"}
    _, hit = [ask(api, **fields) for _ in range(2)][-1]
    assert (hit.instructions, api.retrieve(hit.id).instructions) == ("Customer: Numbat", None)
    eventually(lambda: b'"own_items"' in files(small.folder))
    assert b"Numbat" not in files(small.folder) and b"ann.lee" not in files(small.folder)


@pytest.mark.parametrize("how", ["tag", "question", "entry", "deletion"])
def test_a_record_is_erased_with_its_entry_or_its_last_id(small, api, key, how):
    hit = hit_for(api, f"Bilby {how}", extra_headers={"Askonce-Tags": key})
    _, twin = ask(api, for_customer(f"Bilby {how}"))
    eventually(lambda: f"Bilby {how}".encode() in files(small.folder))
    if how == "deletion":
        api.delete(hit.id)
        assert api.retrieve(twin.id) == twin
        api.delete(twin.id)
    else:
        raw = api.with_raw_response.create(model="m", input=for_customer(f"Bilby {how}"))
        named = {"tag": key, "question": FIRST, "entry": raw.headers["askonce-entry"]}
        with Cache(small.store, semantic=False) as cache:
            cache.invalidate(**{how: named[how]})
    assert is_gone(api, hit) and is_gone(api, twin)
    eventually(lambda: f"Bilby {how}".encode() not in files(small.folder))


def test_a_fresh_answer_ends_no_conversation(api):
    _, hit = [ask(api) for _ in range(2)][-1]
    ask(api, extra_headers={"Cache-Control": "no-cache"})
    assert api.retrieve(hit.id) == hit


def test_a_conversation_outlasts_its_entry_and_is_still_erased_by_its_tag(small, api, key):
    headers = {"Askonce-Tags": key, "Askonce-TTL": "2"}
    hit = eventually(lambda: (r := ask(api, extra_headers=headers))[0] == "exact" and r[1])
    eventually(lambda: ask(api, extra_headers=NO_STORE)[0] == "miss")
    assert api.retrieve(hit.id) == hit
    with Cache(small.store, semantic=False) as cache:
        cache.invalidate(tag=key)
    assert is_gone(api, hit)


def flood(api, count):
    """Hits that each have a long input of their own."""
    hit_for(api, "Dana")
    return [ask(api, for_customer(f"guest {n} " + "and friend " * 4_000)) for n in range(count)]


def test_records_evict_older_records_and_no_answers(small, api):
    questions = [f"What does error {number} mean?" for number in range(20)]
    for question in questions:
        ask(api, question)
    flooded = flood(api, 120)  # 5 MB
    assert {tier for tier, _ in flooded} <= {"exact", "normalized"}
    assert eventually(lambda: is_gone(api, flooded[0][1])) and not is_gone(api, flooded[-1][1])
    with Cache(small.store, semantic=False) as cache:
        assert {*questions} <= {entry.question for entry in cache.engine.entries()}


def test_hits_go_on_while_another_program_holds_the_write_lock(small, api):
    hit_for(api, "Dana")
    api = api._client.with_options(timeout=20).responses  # a write waits for 30 s
    with closing(sqlite3.connect(Path(small.folder, "cache.db"), 30, isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        with ThreadPoolExecutor(12) as pool:
            hits = list(pool.map(lambda n: ask(api, for_customer(f"guest {n}")), range(12)))
        assert all(api.retrieve(hit.id) == hit for _, hit in hits)
        db.execute("ROLLBACK")
    eventually(lambda: b"guest 11" in files(small.folder))


def test_a_fleet_sends_upstream_what_it_may_not_keep_and_keeps_to_redis_memory(tmp_path, key):
    args = ["--no-semantic", "--ignore-text", "Customer: .*"]
    with (
        Redis(tmp_path, "maxmemory 6mb", "maxmemory-policy volatile-lru") as server,
        MockUpstream(lambda _: ANSWER) as upstream,
        GatewayProcess(upstream.url, store=server.url + "?timeout=10", args=args) as gateway,
    ):
        api = Responses(gateway.url, key).api
        flooded = flood(api, 120)
        assert ask(api, for_customer(f"Ann, card {CARD}"))[0] == "bypass"
        assert ask(api, for_customer("Quokka"), extra_headers=NO_STORE)[0] == "bypass"
        assert eventually(lambda: is_gone(api, flooded[0][1])) and not is_gone(api, flooded[-1][1])
        assert server.client.info("stats")["evicted_keys"] == 0
        assert CARD.encode() not in redis_dumps([server], "")


def test_references_may_not_swell_a_request_past_the_limit(small, api):
    small.upstream.script.append("All is well. " * 2_000)
    _, hit = [ask(api) for _ in range(2)][-1]
    calls = len(small.upstream.calls)
    with pytest.raises(openai.APIStatusError) as refusal:
        ask(api, [{"type": "item_reference", "id": hit.output[0].id}] * 2_000)
    assert (refusal.value.status_code, len(small.upstream.calls)) == (413, calls)


def test_a_listed_input_item_can_be_referred_to_and_a_stream_resumed(small, api):
    _, hit = [ask(api) for _ in range(2)][-1]
    [listed] = api.input_items.list(hit.id)
    ask(api, [{"id": listed.id}, {"id": hit.output[0].id}, {"role": "user", "content": "Where?"}])
    assert texts(small.upstream.calls[-1].json["input"]) == [FIRST, ANSWER, "Where?"]
    with pytest.raises(openai.NotFoundError):
        ask(api, [{"id": listed.id + "7"}])
    whole = list(api.retrieve(hit.id, stream=True))
    assert list(api.retrieve(hit.id, stream=True, starting_after=3)) == whole[4:]


def token(subject, serial):
    claims = json.dumps({"iss": "https://login.example", "sub": subject, "jti": serial})
    return f"e30.{base64.urlsafe_b64encode(claims.encode()).decode().rstrip('=')}.c2ln"


def test_an_id_follows_a_refreshed_token_that_the_upstream_takes(small, key):
    first, refreshed, forged = (Responses(small.url, token(key, n)).api for n in range(3))
    _, hit = [ask(first) for _ in range(2)][-1]
    ask(refreshed, "Where is it?", previous_response_id=hit.id)
    assert texts(small.upstream.calls[-1].json["input"]) == [FIRST, ANSWER, "Where is it?"]
    small.upstream.script.extend([Raw(b"{}", 404), Raw(b"{}", 401)])
    assert refreshed.retrieve(hit.id) == hit
    with pytest.raises(openai.AuthenticationError):
        forged.retrieve(hit.id)
    assert is_gone(Responses(small.url, token("somebody else", 0)).api, hit)


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_cached_call_goes_on_after_its_first_owner_deleted_it(small, api, by_reference):
    upstream, tools = small.upstream, [{"type": "function", "name": "weather", "parameters": {}}]
    upstream.script.append(Say(tool="weather", reasoning="They want the weather."))
    _, hit = [ask(api, tools=tools) for _ in range(2)][-1]
    reasoning, call = (item.model_dump(exclude_none=True) for item in hit.output)
    items = [{"id": item["id"]} if by_reference else item for item in (reasoning, call)]
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Rain."}
    turn = [{"role": "user", "content": FIRST}, *items, result]

    def not_found(item_id):
        error = {"error": {"message": f"Item with id '{item_id}' not found."}}
        return Raw(json.dumps(error).encode(), 404)

    upstream.script.append(not_found("rs_of_nobody"))
    with pytest.raises(openai.NotFoundError, match="rs_of_nobody"):
        ask(api, [*turn, {"id": "rs_of_nobody"}], tools=tools)
    upstream.script.append(not_found(reasoning["id"]))
    assert ask(api, turn, tools=tools)[1].output_text == ANSWER
    sent = upstream.calls[-1].json["input"]
    assert [item.get("type") for item in sent] == [None, "function_call", "function_call_output"]
    assert not any("id" in item for item in sent)


def test_a_turn_after_a_miss_is_looked_up_with_its_turns_and_sent_as_it_came(small, api):
    upstream = small.upstream
    _, miss = ask(api)
    assert ask(api, "Where is it?", previous_response_id=miss.id)[0] == "miss"
    assert upstream.calls[-1].json["previous_response_id"] == miss.id
    assert upstream.calls[-1].json["input"] == "Where is it?"
    tier, again = ask(api, "Where is it?", previous_response_id=miss.id)
    assert tier == "exact"
    tier, other = ask(api, "Where is it?", previous_response_id=ask(api)[1].id)
    assert tier == "exact" and miss.id not in other.model_dump_json().replace(other.id, "")
    ask(api, "Go on.", previous_response_id=again.id)
    assert texts(upstream.calls[-1].json["input"]) == [
        FIRST,
        ANSWER,
        "Where is it?",
        ANSWER,
        "Go on.",
    ]
    api.delete(miss.id)
    assert ask(api, "Where is it?", previous_response_id=miss.id)[0] == "bypass"
