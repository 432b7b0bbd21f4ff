import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from askonce import Cache
from askonce.encoders import CallableEncoder, OpenAIEncoder
from askonce.encoders.managed import load_encoder
from askonce.errors import EncoderError, SettingError


def model(seed, noise=0.0):
    def embed(texts):
        dice = [np.random.default_rng([seed, zlib.crc32(text.encode())]) for text in texts]
        rows = np.array([die.normal(size=16) for die in dice])
        return rows + np.random.default_rng(1).normal(scale=noise, size=rows.shape)

    return embed


def test_identity_follows_the_vectors_and_not_their_noise():
    same, noisy, tuned, other = (
        CallableEncoder(function).identity
        for function in (model(1), model(1, 1e-6), model(1, 0.2), model(2))
    )
    assert same == noisy
    assert len({same, tuned, other}) == 3


def test_a_name_spares_the_probe():
    assert CallableEncoder(None, name="a").identity != CallableEncoder(None, name="b").identity


def test_long_text_does_not_fit():
    encoder = CallableEncoder(model(1), max_bytes=9)
    assert [encoder.fits(text) for text in ("a" * 9, "a" * 10, "退" * 4)] == [True, False, False]


def test_a_cache_gives_a_function_real_characters():
    seen = []
    with Cache(encoder=lambda texts: seen.extend(texts) or model(1)(texts)) as cache:
        cache.put("如何退货", "在订单页申请。")
        cache.flush()
    assert "如何退货" in seen


class LikeSentenceTransformer:
    """The parts of its interface that are used; the real class needs torch."""

    max_seq_length = 4
    default_prompt_name = "query"

    def __init__(self):
        self.prompts = {"query": "query: "}
        self.tokenizer = lambda text, **_: {"input_ids": text.split()}

    def __call__(self, features):
        raise AssertionError("a torch module is callable, but not with texts")

    def encode(self, texts, show_progress_bar):
        return model(1)(texts)


def test_a_sentence_transformer_is_recognized_and_its_limit_kept():
    encoder = load_encoder(LikeSentenceTransformer())
    assert encoder.wait()
    assert encoder.encode(["a"], patient=True).shape == (1, 16)
    assert [encoder.fits("a b c"), encoder.fits("a b c d")] == [True, False]


class Embeddings(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.append((self.path, self.headers["Authorization"], body))
        self.server.answering.wait()
        rows = model(1)(json.loads(body)["input"]).tolist()
        data = [{"index": index, "embedding": row} for index, row in enumerate(rows)]
        del data[0]["index"]  # as Gemini's endpoint does
        reply = json.dumps({"data": data[::-1]}).encode()
        self.send_response(400 if len(rows) > 10 else self.server.status)  # as DashScope's does
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), Embeddings) as server:
        server.calls, server.status, server.answering = [], 200, threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1/"
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.answering.set()
        server.shutdown()


def test_an_endpoint_gets_real_characters_and_its_rows_are_put_in_order(endpoint):
    texts = ["如何退货", "b"]
    vectors = OpenAIEncoder("m", base_url=endpoint.url, api_key="k", dimensions=16).encode(texts)
    assert np.allclose(vectors, CallableEncoder(model(1)).encode(texts))
    body = '{"model":"m","dimensions":16,"input":["如何退货","b"]}'.encode()
    assert endpoint.calls == [("/v1/embeddings", "Bearer k", body)]


def test_an_endpoint_gets_small_batches(endpoint):
    texts = [f"text {number}" for number in range(25)]
    vectors = OpenAIEncoder("m", base_url=endpoint.url).encode(texts)
    assert np.allclose(vectors, CallableEncoder(model(1)).encode(texts))


def test_an_endpoints_models_differ(endpoint):
    assert len({OpenAIEncoder(name, base_url=endpoint.url).identity for name in "aab"}) == 2


def test_an_endpoint_that_refuses_or_hangs_is_an_encoder_error(endpoint):
    encoder = load_encoder(OpenAIEncoder("m", base_url=endpoint.url), timeout=0.1)
    assert encoder.wait()
    endpoint.status = 429
    with pytest.raises(EncoderError, match="429"):
        encoder.encode(["a"], patient=True)
    endpoint.answering.clear()
    with pytest.raises(EncoderError, match="too slow"):
        encoder.encode(["a"])


def test_an_endpoint_needs_a_url():
    with pytest.raises(SettingError, match="base_url"):
        OpenAIEncoder("m", base_url="localhost:8080")
