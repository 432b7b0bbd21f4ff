import json
import logging

import pytest

from askonce.telemetry.logs import JsonFormatter


def formatted(logger, message, *args, error=None):
    failure = error and (type(error), error, error.__traceback__)
    record = logging.LogRecord(logger, logging.ERROR, "", 0, message, args, failure)
    text = JsonFormatter().format(record)
    assert "\n" not in text and "quaint" not in text
    return json.loads(text)


def test_our_own_messages_are_kept_whole():
    line = formatted("askonce.gateway", "It failed: %s", "twice\nover")
    assert (line["level"], line["message"]) == ("error", "It failed: twice\nover")


@pytest.mark.parametrize(
    ("message", "args", "kept"),
    [
        ("Sent %r, got %d", ("a quaint question", 500), "Sent '[hidden]', got 500"),
        ("Sent %(body)s", ({"body": "quaint"},), "Sent %(body)s"),
        ("Task failed\nfuture: <Task exception=KeyError('quaint')>", (), "Task failed"),
        (KeyError("quaint"), (), "KeyError"),
        (OSError(24, "Too many open files", "quaint"), (), "Too many open files"),
    ],
)
def test_of_other_libraries_only_the_fixed_wording_is_kept(message, args, kept):
    assert formatted("asyncio", message, *args)["message"] == kept


def test_an_exception_gives_its_type_and_place_only():
    with pytest.raises(ValueError) as raised:
        int("a quaint question")
    line = formatted("askonce", "It failed.", error=raised.value)
    assert line["error"] == "ValueError"
    assert "test_logs.py:" in line["stack"][0]
