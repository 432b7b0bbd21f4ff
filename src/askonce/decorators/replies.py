"""Reads what a function returned, in the shapes that SDKs and frameworks commonly give it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from askonce import values

_ERROR_TEXT = re.compile(
    r"\s*(?:\[?\w{0,40}(?:error|exception)\]?\s?[:：(]|\[error\]|error (?:while|when|\w+ing)\b"
    r"|an error (?:has )?occurred|traceback \(most recent|failed to\b"
    r"|(?:错误|出错|异常|\w{0,4}失败)[:：]|\{\s*\"error\"\s*:\s*[\"{t])",
    re.IGNORECASE,
)
_BAD_STATES = {"error", "fail", "failed", "failure", "incomplete", "cancelled", "timeout"}
_ENDINGS = ("finish_reason", "stop_reason", "done_reason", "stopReason")
_BAD_ENDINGS = {
    "length", "max_tokens", "content_filter", "content_filtered", "refusal", "safety", "recitation",
    "error", "pause_turn", "model_context_window_exceeded", "guardrail_intervened",
}  # fmt: skip
_CALLS = {"tool_use", "function_call", "tool_call"}


def field(value: Any, *names: str) -> Any:
    """The first of these keys or attributes that is set."""
    if type(value) in values.IMMUTABLE:
        return None
    for name in names:
        found = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
        if found is not None and not callable(found):
            return found
    return None


def _listed(value: Any, *names: str) -> list[Any]:
    found = field(value, *names)
    return found if isinstance(found, list) else []


def _parts(reply: Any) -> Iterator[Any]:
    """The reply, and those of its parts that may say how it ended or what it holds."""
    if reply is None:
        return
    yield reply
    for name in ("message", "response_metadata", "generation_info"):
        yield from _parts(field(reply, name))
    for part in _listed(reply, "choices", "candidates", "output", "content"):
        yield from _parts(part)


def is_failure(value: Any) -> bool:
    """An error that was returned rather than raised, or a model's reply that was cut short."""
    if isinstance(value, str):
        return _ERROR_TEXT.match(value) is not None
    if isinstance(value, tuple) and any(isinstance(item, BaseException) for item in value):
        return True
    status = field(value, "status_code", "status")
    return (
        isinstance(value, BaseException)
        or any(_says_so(field(value, name)) for name in ("error", "errors", "is_error", "isError"))
        or field(value, "ok", "success") is False
        or (isinstance(status, int) and 400 <= status < 600)
        or (isinstance(status, str) and status.lower() in _BAD_STATES)
        or any(map(_ended_badly, _parts(value)))
    )


def _says_so(flag: object) -> bool:
    return not hasattr(flag, "dtype") and bool(flag)


def _ended_badly(part: object) -> bool:
    ending = field(part, *_ENDINGS)
    return (isinstance(ending, str) and ending.lower() in _BAD_ENDINGS) or (
        not isinstance(part, str) and field(part, "status") == "incomplete"
    )


def calls_a_tool(reply: object) -> bool:
    return any(
        _says_so(field(part, "tool_calls", "function_call")) or str(field(part, "type")) in _CALLS
        for part in _parts(reply)
    )


def text_of(reply: Any) -> str:
    """A model's words without the ids and counts around them. Other values count in full."""
    if isinstance(reply, str) or field(reply, "choices", "role", "response_metadata") is None:
        return values.as_text(reply)
    found = (field(part, "content", "text") for part in _parts(reply))
    return "\n".join(text for text in found if isinstance(text, str)) or values.as_text(reply)
