"""The verifier, the judge and the expander, on providers that differ from OpenAI."""

import json
import time

import pytest

from askonce import AskonceError, ModelJudge, ModelVerifier
from askonce.gateway.config import load_config, open_cache
from askonce.match.verifier import Choice
from askonce.warming.expansion import Expander
from tests.support.upstream import MockUpstream, Raw

QUESTION, CHOICES = (
    "我的订单在哪里 and when will it come?",
    [Choice("One?", "Yes."), Choice("Two?", "No.")],
)


@pytest.fixture
def model():
    with MockUpstream(lambda call: "2\r\n") as model:
        yield model


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("/openai", "/openai/v1/chat/completions"),
        ("/openai/v1/", "/openai/v1/chat/completions"),
        ("/openai/deployments/d", "/openai/deployments/d/chat/completions?api-version=2024-10-21"),
        (
            "/openai/deployments/d?api-version=1",
            "/openai/deployments/d/chat/completions?api-version=1",
        ),
        ("/openai/deployments/d/chat/completions?api-version=1",) * 2,
    ],
)
def test_azures_urls_and_key(model, base, path):
    settings = {"verifier": model.root + base, "verifier_model": "d", "verifier_key": "key"}
    extra = {"verifier_extra_body": '{"enable_thinking": false}'}
    with open_cache(load_config(store="memory://", semantic=False, **settings, **extra)) as cache:
        assert cache.engine.settings.verifier(QUESTION, CHOICES) == 1
    [call] = model.calls
    assert (call.path, call.headers["api-key"], call.json["enable_thinking"]) == (
        path,
        "key",
        False,
    )


def test_content_in_parts(model):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "DIFFERENT?"}]}
    message = {"content": [thought, {"type": "text", "text": "SA"}, "ME\t"]}
    model.script.append(Raw(json.dumps({"choices": [{"message": message}]}).encode()))
    assert ModelJudge("m", model.url, "key", extra_body={"seed": 1})("Yes.", "Sure.") is True
    assert model.calls[0].json["seed"] == 1 and "api-key" not in model.calls[0].headers


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Raw(b" " * (4 * 2**20 + 1)), "its reply is over 4 MB"),
        (Raw(b'{"choices": []}'), "its reply is no chat completion"),
        (Raw(b"<html>", 502), "status 502"),
        (
            Raw(b'{"error": {"message": "enable_thinking must be\\nfalse"}}', 400),
            "status 400: enable_thinking must be false",
        ),
        (
            Raw(json.dumps([{"error": f"Key sk-12 may not ask {QUESTION[:7]}"}]).encode(), 403),
            "status 403: Key … may not ask …",
        ),
    ],
    ids=["large", "empty", "html", "explained", "quoting"],
)
def test_a_failure_is_explained_without_the_question_or_the_key(model, reply, message):
    model.script.append(reply)
    with pytest.raises(AskonceError) as caught:
        ModelVerifier("m", model.url, "sk-12")(QUESTION, CHOICES)
    assert str(caught.value) == message


def test_the_expander_waits_as_long_as_a_rate_limit_asks(model):
    times = []

    def answer(call):
        times.append(time.monotonic())
        return Raw(b"{}", 429, {"retry-after": "0.3"}) if len(times) == 1 else '["Is it free?"]'

    model.answer = answer
    [expansion] = Expander(1, "m", model.url, None).expand([["Is this free?"]], 1)
    assert expansion.kept == ["Is it free?"] and times[1] - times[0] >= 0.3
