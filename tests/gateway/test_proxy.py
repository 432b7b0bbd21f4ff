"""What passes through, and what is refused."""

import gzip
import socket
from http.client import HTTPConnection

import anthropic
import ollama
import openai
import pytest
from google.genai.errors import ClientError

from askonce.gateway.routes import upstream_url
from tests.gateway.clients import Chat, Messages, http
from tests.support.gateway import GatewayProcess
from tests.support.upstream import Raw

QUESTION = "How do I reset my password?"


@pytest.mark.parametrize("stream", [False, True])
def test_an_upstream_error_arrives_with_its_headers_and_is_not_stored(client, upstream, stream):
    body = b'{"type":"error","error":{"type":"rate_limit_error","message":"slow down"}}'
    upstream.script.append(Raw(body, 429, {"retry-after-ms": "20", "x-should-retry": "false"}))
    errors = openai.RateLimitError, anthropic.RateLimitError, ClientError, ollama.ResponseError
    with pytest.raises(errors) as caught:
        client.ask(QUESTION, stream=stream)
    response = getattr(caught.value, "response", None) or client.response
    assert (response.content, response.headers["retry-after-ms"]) == (body, "20")
    assert client.ask(QUESTION).outcome == "miss"


def test_a_miss_is_forwarded_byte_for_byte(chat, upstream):
    body = '{ "model":"m", "temperature":1.50,\n"messages":[{"role":"user","content":"你好"}]}'
    chat.post(body.encode(), headers={"x-custom": "1"})
    [call] = upstream.calls
    assert (call.body.decode(), call.headers["x-custom"]) == (body, "1")
    assert call.headers["authorization"] == f"Bearer {chat.key}"


def test_a_compressed_reply_is_stored(chat, upstream):
    plain = chat.post(json=chat.body("What do you sell?")).content
    upstream.script.append(Raw(gzip.compress(plain), headers={"content-encoding": "gzip"}))
    assert [chat.ask(QUESTION).outcome for _ in range(2)] == ["miss", "exact"]


def test_other_paths_pass_through_untouched(gateway, upstream):
    packed = gzip.compress(b"a file")
    upstream.script.append(Raw(packed, 201, {"content-encoding": "gzip", "x-request-id": "r1"}))
    upload = b"x" * (33 * 2**20)
    response = http.put(gateway.url + "/v1/files/a%2Fb?x=%20+", content=upload)
    assert (response.status_code, response.text) == (201, "a file")
    assert response.headers["x-request-id"] == "r1"
    [call] = upstream.calls
    assert (call.method, call.path) == ("PUT", "/v1/files/a%2Fb?x=%20+")
    assert call.body == upload and "transfer-encoding" not in call.headers
    assert http.get(gateway.url + "/v1/chat/completions").json()["path"] == "/v1/chat/completions"
    assert http.head(gateway.url + "/v1/models").status_code == 200


def test_redirects_are_not_followed_and_cookies_not_kept(gateway, upstream):
    headers = {"location": upstream.url + "/elsewhere", "set-cookie": "session=ann; Path=/"}
    upstream.script.append(Raw(b"", 307, headers))
    first, _ = [send_as_is(gateway, "/v1/models") for _ in range(2)]
    assert (first.status, first.headers["set-cookie"]) == (307, headers["set-cookie"])
    assert [(c.path, "cookie" in c.headers) for c in upstream.calls] == [("/v1/models", False)] * 2


def send_as_is(gateway, path):
    connection = HTTPConnection(gateway.url.removeprefix("http://"), timeout=60)
    connection.request("GET", path)
    response = connection.getresponse()
    response.read()
    connection.close()
    return response


@pytest.mark.parametrize(
    "path", ["/v1/../x", "/v1/%2e%2E/x", "/v1/%252e%252e%2fx", "/v1/a/..", "/v1/..\\x", "/v1/..;/x"]
)
def test_a_path_cannot_leave_the_base(gateway, upstream, path):
    assert send_as_is(gateway, path).status == 400
    assert not upstream.calls


def test_the_gateways_own_paths_never_go_upstream(gateway, upstream):
    assert http.get(gateway.url + "/health").json() == {"status": "ok"}
    for path in ("/askonce", "/askonce/nothing", "/metrics", "//askonce/", "/%61skonce/"):
        send_as_is(gateway, path)
    assert not upstream.calls


@pytest.mark.parametrize(
    ("upstream_base", "target", "url"),
    [
        (None, "/v1/models", "https://api.openai.com/v1/models"),
        (None, "/v1/messages?beta=true", "https://api.anthropic.com/v1/messages?beta=true"),
        (None, "/v1/messages/batches", "https://api.anthropic.com/v1/messages/batches"),
        ("http://h/api/v3/", "/v1/embeddings", "http://h/api/v3/embeddings"),
        (
            "http://h",
            "/openai/deployments/d/embeddings",
            "http://h/openai/deployments/d/embeddings",
        ),
        ("http://h/openai", "/openai/responses", "http://h/openai/responses"),
        ("http://h/openai/v1", "/openai/v1/responses", "http://h/openai/v1/responses"),
        ("http://h", "//other/x", "http://h//other/x"),
    ],
)
def test_where_a_path_goes(upstream_base, target, url):
    assert upstream_url(upstream_base, target, []) == url


BAD_INPUT = {
    "malformed": (b'{"model": ', {}, 400, "JSON"),
    "not an object": (b"[]", {}, 400, "JSON object"),
    "not UTF-8": (b'{"model": "\xff"}', {}, 400, "JSON"),
    "deep": (b'{"a":' + b"[" * 300 + b"]" * 300 + b"}", {}, 400, "nested"),
    "absurdly deep": (b'{"a":' + b"[" * 500_000, {}, 400, "nested"),
    "countless values": (b'{"a":[' + b"{}," * 1_100_000 + b"0]}", {}, 413, "commas"),
    "too large": (b" " * (32 * 2**20 + 1), {}, 413, "32 MB"),
    "compressed": (gzip.compress(b"{}"), {"content-encoding": "gzip"}, 415, "compressed"),
    "lifetime": (None, {"askonce-ttl": "nan"}, 400, "Askonce-TTL"),
    "no lifetime": (None, {"askonce-ttl": "0"}, 400, "Askonce-TTL"),
    "age": (None, {"cache-control": "max-age=soon"}, 400, "max-age"),
    "question": (None, {"askonce-question": "%ff"}, 400, "Askonce-Question"),
    "tag": (None, {"askonce-tags": "t" * 3000}, 400, "tags"),
    "misspelt": (None, {"askonce-namespce": "a"}, 400, "Askonce-Namespce"),
}


@pytest.mark.parametrize("dialect", [Chat, Messages])
@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_an_error_in_the_providers_shape(gateway, upstream, key, dialect, case):
    body, headers, status, cause = BAD_INPUT[case]
    client = dialect(gateway.url, key)
    response = client.post(body, headers=headers, json=None if body else client.body(QUESTION))
    assert response.status_code == status and cause in response.json()["error"]["message"]
    assert response.json().get("type") == ("error" if dialect is Messages else None)
    assert not upstream.calls


def test_a_large_body_of_unknown_length_is_refused(chat):
    assert chat.post(iter([b" " * 2**20] * 33)).status_code == 413


def test_endless_headers_are_refused(gateway):
    host, port = gateway.url.removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nx-long: ".ljust(256 * 2**10 + 1, b"x"))
        assert b"headers are over" in connection.makefile("rb").read()


def test_a_megabyte_prompt_and_a_long_conversation_are_cached(chat):
    turns = [
        {"role": r, "content": f"Turn {n}."} for n in range(100) for r in ("assistant", "user")
    ]
    for question in ("A long text. " * 80_000, turns):
        body = chat.body(question)
        statuses = [chat.post(json=body).headers["cache-status"] for _ in range(2)]
        assert "stored" in statuses[0] and "hit" in statuses[1]


def test_an_upstream_that_is_down_is_a_502_and_the_log_holds_no_key():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        base = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        with GatewayProcess(base, args=["--no-semantic", "--log-level", "debug"]) as gateway:
            for dialect, stream in [(Chat, False), (Messages, True)]:
                with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as caught:
                    dialect(gateway.url, "hush").ask(QUESTION, stream=stream)
                assert caught.value.status_code == 502
            assert http.get(gateway.url + "/v1/models?key=hush").status_code == 502
            assert "failed" in gateway.output
            assert "hush" not in gateway.output and "password" not in gateway.output
