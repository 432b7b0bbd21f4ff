"""What only Gemini, Ollama and the rerankers have. `clients.DIALECTS` tests what all share."""

import json
import sqlite3

import cohere
import ollama
import pytest
from google import genai
from typer.testing import CliRunner

from askonce.cli import build_app
from askonce.gateway.routes import upstream_url
from tests.gateway.clients import Gemini, Ollama, http, outcome
from tests.support import native_replies
from tests.support.gateway import GatewayProcess
from tests.support.replies import Say, vector
from tests.support.upstream import Raw

QUESTION, REWORDED = "How do I reset my password?", "How can I reset my password?"
DOCUMENTS = ["Passwords are reset on the sign-in page.", "We ship on Mondays."]
GOOGLE = "https://generativelanguage.googleapis.com"
VERTEX = "/v1/projects/p/locations/{}/publishers/google/models/m:generateContent"
ASKED = {"contents": [{"parts": [{"text": QUESTION}]}]}


@pytest.mark.parametrize(
    ("base", "target", "root"),
    [
        (None, "/v1beta/models/m:streamGenerateContent?alt=sse", GOOGLE),
        (None, "/v1/models/m:countTokens", GOOGLE),
        (None, "/v1beta/models", GOOGLE),
        (None, VERTEX.format("europe-west4"), "https://europe-west4-aiplatform.googleapis.com"),
        (None, VERTEX.format("global"), "https://aiplatform.googleapis.com"),
        ("http://h", "/v1/models/m:generateContent", "http://h"),
        ("http://h/v1beta/openai/", "/v1beta/models/m:embedContent", "http://h"),
        ("http://h/v1", "/api/chat", "http://h"),
        ("http://v1", "/api/tags", "http://v1"),
        ("http://h/v1", "/v2/rerank", "http://h"),
        ("http://h", "/rerank", "http://h"),
    ],
)
def test_where_a_path_goes(base, target, root):
    assert upstream_url(base, target, []) == root + target


def test_a_key_in_the_query_is_a_credential_and_is_never_written(upstream, tmp_path):
    def ask(key, verb="generateContent", question=QUESTION):
        url = f"{gateway.url}/v1beta/models/m:{verb}{'&' if '?' in verb else '?'}key={key}"
        return http.post(url, json={"contents": {"parts": {"text": question}}})

    args = ["--no-semantic", "--log-requests", "--log-level", "debug"]
    with GatewayProcess(upstream.url, store=f"sqlite:///{tmp_path}/c.db", args=args) as gateway:
        assert [outcome(ask(f"AIza{n}")) for n in "121"] == ["miss", "miss", "exact"]
        refusal = Raw(b'{"error": {"details": [{"reason": "API_KEY_INVALID"}]}}', 400)
        upstream.script.extend([refusal] * 2)
        ask("AIza1", "streamGenerateContent?alt=sse", "Who are you?")
        assert [ask(f"AIza{n}").status_code for n in "12"] == [400, 200]
        gateway.stop()
        assert "generateContent" in gateway.output and "AIza" not in gateway.output
    assert sqlite3.connect(tmp_path / "c.db").execute("select count(*) from entries").fetchone()[0]
    assert not any(b"AIza" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_a_stream_without_events_is_one_array(gateway, upstream, key):
    client = Gemini(gateway.url, key)
    events = native_replies.gemini_events(native_replies.gemini({}, Say("Use the link. " * 900), 1))
    sent = json.dumps(events, indent=1).encode()
    pieces = [sent[start : start + 9_000] for start in range(0, len(sent), 9_000)]
    upstream.script.append(Raw(pieces, headers={"content-type": "application/json"}))
    client.path = "/v1/models/m:streamGenerateContent"
    assert client.post(json=ASKED).content == sent
    [event] = client.post(json=ASKED).json()
    assert event["candidates"][0]["content"]["parts"] == [{"text": "Use the link. " * 900}]
    assert client.ask(QUESTION, stream=True).outcome == "exact"


@pytest.mark.parametrize(
    "fields",
    [
        {"tools": [{"googleSearch": {}}]},
        {"tools": {"code_execution": {}}},
        {"cached_content": "cachedContents/1"},
        {"generationConfig": {"candidateCount": 2}},
        {"generation_config": {"temperature": 1.5}},
        {"contents": [{"parts": [{"file_data": {"file_uri": "files/1"}}, {"text": QUESTION}]}]},
        {"contents": []},
    ],
)
def test_what_gemini_must_not_have_cached(gateway, key, fields):
    client = Gemini(gateway.url, key)
    assert [outcome(client.post(json=ASKED | fields)) for _ in range(2)] == ["bypass"] * 2


@pytest.mark.parametrize("fault", ["blocked", "grounded", "bare error"])
def test_gemini_replies_that_are_not_kept(gateway, upstream, key, fault):
    reply = native_replies.gemini({}, Say("Use the link."), 1)
    if fault == "grounded":
        reply["candidates"][0]["groundingMetadata"] = {"webSearchQueries": ["reset"]}
    frames = {
        "blocked": [b'data: {"promptFeedback": {"blockReason": "SAFETY"}}\r\n\r\n'],
        "grounded": native_replies.gemini_stream({}, reply),
        "bare error": [*native_replies.gemini_stream({}, reply), b'{\n"error": {"code": 500}}\n'],
    }[fault]
    upstream.script.append(Raw(frames))
    client = Gemini(gateway.url, key)
    assert client.open(QUESTION).read() == b"".join(frames)
    assert client.ask(QUESTION).outcome == "miss"


@pytest.mark.parametrize(
    ("vertex", "model"), [(False, "gemini-embedding-001"), (True, "text-embedding-005")]
)
def test_only_geminis_missing_embeddings_go_upstream(gateway, upstream, key, vertex, model):
    def embed(texts, task="RETRIEVAL_DOCUMENT"):
        reply = sdk.models.embed_content(model=model, contents=texts, config={"task_type": task})
        assert [item.values for item in reply.embeddings] == [*map(vector, texts)]
        return outcome(reply.sdk_http_response)

    options = {"base_url": gateway.url + "/impersonal"}
    with genai.Client(vertexai=vertex, api_key=key, http_options=options) as sdk:
        assert [embed(["a", "b"]), embed(["b", "c", "a"]), embed(["c"])] == [
            "miss", "partial", "exact",
        ]  # fmt: skip
        assert embed(["c"], "RETRIEVAL_QUERY") == "miss"
    assert len(upstream.calls[1].json["instances" if vertex else "requests"]) == 1


def test_geminis_single_embedding(gateway, key):
    url, body = f"{gateway.url}/v1/models/e:embedContent", {"content": {"parts": [{"text": "a"}]}}
    miss, hit = (http.post(url, json=body, headers={"x-goog-api-key": key}) for _ in range(2))
    assert (outcome(hit), hit.json()) == ("exact", miss.json())


@pytest.mark.parametrize("dialect", [Gemini, Ollama])
def test_an_faq_can_be_loaded_for_their_clients(gateway, upstream, key, dialect, tmp_path):
    (faq := tmp_path / "faq.csv").write_text(f"question,answer\n{QUESTION},Use the link.\n")
    args = ["warm", str(faq), "--store", gateway.store, "--upstream", upstream.url]
    args += ["--path", dialect.path, "--model", "m", "--system", "Be brief.", "--api-key", key]
    done = CliRunner().invoke(build_app(), args)
    assert done.exit_code == 0, done.output
    client = dialect(gateway.url, key if dialect is Gemini else f"Bearer {key}")
    assert client.ask(QUESTION, system="Be brief.", stream=True).text == "Use the link."


@pytest.fixture
def local(gateway, key):
    with ollama.Client(gateway.url + "/impersonal", headers={"authorization": key}) as sdk:
        yield sdk


@pytest.mark.parametrize("stream", [False, True])
def test_only_an_exact_hit_of_ollamas_generate_has_the_first_prompt(local, upstream, stream):
    def generate(prompt, **fields):
        reply = local.generate("m", prompt, system="Be brief.", stream=stream, **fields)
        parts = list(reply) if stream else [reply]
        texts = (
            "".join(part.get(name) or "" for part in parts) for name in ("response", "thinking")
        )
        return (*texts, parts[-1].context)

    upstream.script.append(Say("Use the link on the page.", reasoning="They ask for a reset."))
    first = generate(QUESTION)
    assert first == ("Use the link on the page.", "They ask for a reset.", [*QUESTION.encode()])
    assert generate(QUESTION, keep_alive=5) == first
    assert generate(REWORDED) == (first[0], "", None)
    assert len(upstream.calls) == 1


@pytest.mark.parametrize(
    ("fields", "prompts"),
    [
        ({}, ["", ""]),
        ({"context": [1, 2]}, [QUESTION, QUESTION]),
        ({"options": {"temperature": 1.5}}, [QUESTION, QUESTION]),
        ({"raw": True}, [QUESTION, QUESTION.lower()]),
        ({"suffix": "return x"}, ["def f(x):", "def F(x):"]),
    ],
)
def test_what_ollamas_generate_must_ask_twice(local, upstream, fields, prompts):
    for prompt in prompts:
        local.generate("m", prompt, **fields)
    assert len(upstream.calls) == 2


def test_ollama_streams_unless_told_not_to(gateway, key):
    body, headers = {"model": "m", "prompt": QUESTION}, {"authorization": key}
    hit = [http.post(gateway.url + "/api/generate", json=body, headers=headers) for _ in "12"][1]
    assert (outcome(hit), hit.headers["content-type"]) == ("exact", "application/x-ndjson")
    assert [json.loads(line)["done"] for line in hit.text.splitlines()] == [False, True]


def test_only_ollamas_missing_embeddings_go_upstream(local, upstream):
    for texts, tokens in [(["a", "b"], 2), (["b", "c"], 1), (["c"], 0)]:
        reply = local.embed("e", texts)
        assert (reply.embeddings, reply.prompt_eval_count) == ([*map(vector, texts)], tokens)
    upstream.script.append(Raw(b'{"embedding": [0.5, 0.1]}'))
    assert [local.embeddings("e", "d").embedding for _ in "12"] == [[0.5, 0.1]] * 2
    assert [call.json.get("input") for call in upstream.calls] == [["a", "b"], ["c"], None]


@pytest.mark.parametrize("prefix", ["", "/impersonal"])
@pytest.mark.parametrize("client", [cohere.Client, cohere.ClientV2])
def test_a_ranking_serves_only_the_very_same_request(gateway, upstream, key, client, prefix):
    def rerank(query=QUESTION, documents=DOCUMENTS, **fields):
        return sdk.rerank(model="r", query=query, documents=documents, **fields)

    sdk = client(api_key=key, base_url=gateway.url + prefix)
    miss, hit = rerank(), rerank()
    assert (hit.results, len(upstream.calls)) == (miss.results, 1)
    assert [reply.meta.billed_units.search_units for reply in (miss, hit)] == [1, 0]
    assert rerank(documents=DOCUMENTS[::-1]).results != miss.results
    rerank(QUESTION.lower()), rerank(top_n=1)
    assert len(upstream.calls) == 4


@pytest.mark.parametrize(
    ("fields", "again"),
    [
        ({"texts": DOCUMENTS}, "exact"),
        ({"documents": [{"text": text} for text in DOCUMENTS]}, "exact"),
        ({"documents": [{"image": "https://127.0.0.1/cat.png"}]}, "bypass"),
        ({"documents": ["Her card number is 4111 1111 1111 1111."]}, "bypass"),
    ],
)
def test_other_rerankers(gateway, key, fields, again):
    body, headers = {"query": QUESTION} | fields, {"authorization": key}
    first, second = (http.post(gateway.url + "/rerank", json=body, headers=headers) for _ in "12")
    assert outcome(second) == again
    assert type(first.json()) is type(second.json())


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/v1beta/models/m:generateContent", lambda error: error["error"]["message"]),
        ("/api/chat", lambda error: error["error"]),
        ("/v2/rerank", lambda error: error["message"]),
    ],
)
def test_an_error_has_its_providers_shape(gateway, path, message):
    reply = http.post(gateway.url + path, content=b"{")
    assert reply.status_code == 400 and message(reply.json()).startswith("askonce: ")
