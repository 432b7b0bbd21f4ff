import json
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.gateway.clients import outcome
from tests.support.gateway import GatewayProcess, eventually
from tests.support.replies import vector
from tests.support.upstream import Raw


@pytest.fixture
def embed(chat):
    def embed(inputs, **fields):
        raw = chat.sdk.embeddings.with_raw_response.create(model="e", input=inputs, **fields)
        rows = sorted(raw.parse().data, key=lambda row: row.index)
        assert [row.index for row in rows] == list(range(len(rows)))
        return outcome(raw), [row.embedding for row in rows], raw.parse().usage.total_tokens

    return embed


@pytest.mark.parametrize("first", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
@pytest.mark.parametrize("then", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_only_what_is_missing_goes_upstream_and_once(embed, upstream, first, then):
    assert embed("乙", **first) == ("miss", [vector("乙")], 1)
    texts = ["a", "乙", "c", "a"]
    assert embed(texts, **then) == ("partial", [vector(text) for text in texts], 2)
    assert embed(texts[::-1], user="bob", **first) == ("exact", [*map(vector, texts[::-1])], 0)
    assert [call.json["input"] for call in upstream.calls] == ["乙", ["a", "c"]]


def test_inputs_match_only_exactly(embed):
    inputs = ["Reset password", "reset password", [1, 2], "[1, 2]", [[1], [2]]]
    assert {embed(given)[0] for given in inputs} == {"miss"}
    assert embed("Reset password", dimensions=4)[:2] == ("miss", [vector("Reset password", 4)])
    assert embed([[2], [1, 2]])[:2] == ("exact", [vector([2]), vector([1, 2])])


def test_numbers_that_float32_cannot_hold_come_back_unchanged(embed, upstream):
    numbers = [0.1, -0.0023064255, 1e-300]
    reply = {"data": [{"index": 0, "embedding": numbers}], "usage": {"total_tokens": 1}}
    upstream.script.append(Raw(json.dumps(reply).encode()))
    assert [embed("a", encoding_format="float")[1] for _ in range(2)] == [[numbers], [numbers]]
    assert len(upstream.calls) == 1


def test_a_private_input_is_embedded_but_not_kept(embed, upstream):
    texts = ["a", "ann@example.org"]
    assert embed(texts)[1] == embed(texts)[1] == [*map(vector, texts)]
    assert upstream.calls[1].json["input"] == texts[1:]


def test_a_failure_or_a_short_reply_stores_nothing(embed, upstream):
    embed("a")
    short = {"data": [{"index": 0, "embedding": [1.0]}]}
    upstream.script.extend([Raw(b"{}", 429), Raw(json.dumps(short).encode())])
    with pytest.raises(openai.RateLimitError):
        embed(["a", "b", "c"])
    assert embed(["a", "b", "c"])[:2] == ("bypass", [*map(vector, "abc")])
    assert embed(["b", "c"])[0] == "miss"


def test_overlapping_batches_embed_each_text_once(embed, gateway, upstream):
    batches = [[f"text {n}" for n in range(start, start + 6)] for start in range(8)]
    batches += [batch[::-1] for batch in batches]
    upstream.gate.clear()
    with ThreadPoolExecutor(len(batches)) as pool:
        results = pool.map(embed, batches)
        # Each batch has either sent the texts that nobody else has, or waits for the others'.
        eventually(lambda: len(upstream.calls) + gateway.waiting() == len(batches))
        upstream.gate.set()
    assert [result[1] for result in results] == [[*map(vector, batch)] for batch in batches]
    sent = [text for call in upstream.calls for text in call.json["input"]]
    assert len(sent) == len(set(sent))


def test_the_largest_batch_is_stored_whole(embed, upstream):
    texts = [f"paragraph {n}" for n in range(2048)]
    miss = embed(texts, dimensions=64)
    assert embed(texts, dimensions=64) == ("exact", miss[1], 0)


def test_only_a_single_query_gets_a_blend(upstream):
    cached = ["How do I reset my password?", "How can I reset my password?"]
    with GatewayProcess(upstream.url, args=["--blend-queries"]) as gateway:
        client = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="key", max_retries=0)

        def embed(inputs, storing=False, **fields):
            raw = client.embeddings.with_raw_response.create(
                model="e",
                input=inputs,
                extra_body=fields,
                extra_headers={} if storing else {"Cache-Control": "no-store"},
            )
            return outcome(raw), min(raw.parse().data, key=lambda row: row.index).embedding

        embed(cached[0], storing=True)
        embed(cached[0], storing=True, input_type="document")
        eventually(lambda: embed(cached[1])[0] == "blend", 170)
        assert embed(cached[1]) == ("blend", vector(cached[0]))
        assert embed([cached[1], "Another"]) == ("miss", vector(cached[1]))
        assert embed(cached[1], input_type="document") == ("miss", vector(cached[1]))
