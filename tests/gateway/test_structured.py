"""Where a schema states the task, the text is data."""

import pytest

from tests.gateway.clients import Chat
from tests.support.replies import Say


def forcing(description=""):
    mood = {"type": "string", "description": description}
    parameters = {"type": "object", "properties": {"mood": mood}}
    tool = {"type": "function", "function": {"name": "Sentiment", "parameters": parameters}}
    return {"tools": [tool], "tool_choice": "required"}


@pytest.fixture
def second(gateway, key, upstream):
    """The outcome of the second of two texts."""
    chat = Chat(gateway.url, key)

    def ask(first, then, fields):
        for text in first, then:
            value = '{"mood": "positive"}'
            say = Say(tool="Sentiment", arguments=value) if "tools" in fields else Say(value)
            upstream.script.append(say)
            outcome = chat.ask(text, **fields).outcome
        upstream.script.clear()
        return outcome

    return ask


@pytest.mark.parametrize(
    "fields", [forcing(), {"response_format": {"type": "json_object"}}], ids=["tool", "json"]
)
@pytest.mark.parametrize(
    ("first", "then", "outcome"),
    [
        ("The film was long 😍", "The film was long 😡", "miss"),
        ("The film was long", "The film was long 😡", "miss"),
        ("The film was long :)", "The film was long :(", "miss"),
        ("The film was long", "The film was long, thanks!", "miss"),
        ("取消订单", "取消订单？", "miss"),
        ("The film was long", "the film was long.", "normalized"),
        ("Where is the package?", "where is the package", "normalized"),
    ],
)
def test_signs_of_tone_count(second, fields, first, then, outcome):
    assert second(first, then, fields) == outcome


def test_in_a_plain_chat_they_do_not(second):
    assert second("取消订单", "取消订单？🙂", {}) == "normalized"


@pytest.mark.parametrize(
    ("description", "outcome"),
    [("Whether the sentence has spelling mistakes", "miss"), ("The action to take", "semantic")],
)
def test_a_description_can_make_the_wording_the_subject(second, description, outcome):
    texts = "How do I change my address?", "How do I change my adress?"
    assert second(*texts, forcing(description)) == outcome
