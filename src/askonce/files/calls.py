"""Finds the API call in a logged record: its request, as a client sent it, and its reply.

Logs wrap a request in many ways, but nearly all hold its list of messages. This module rebuilds
the body around that list. What the request means is for the gateway to read.
"""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from askonce.files.columns import ANSWER, field
from askonce.replies import ModelReply, read_reply

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
# The fields in which logs keep a whole request, and those in which they keep only its messages.
_BODIES = ("body", "request body", "request", "proxy server request", "params", "inputs")
_CONVERSATIONS = ("messages", "conversations", "input", "prompt", "question", "query", "request")
# A request's own fields, to tell them from a log's where the two stand side by side.
_PARAMETERS = {
    *("model", "instructions", "user", "store", "n", "previous_response_id", "web_search_options"),
    *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "stop", "stop_sequences"),
    *("tools", "tool_choice", "functions", "response_format", "logit_bias"),
    *("reasoning", "reasoning_effort", "thinking"),
}
_ROLES = {
    **dict.fromkeys(("human", "humanmessage"), "user"),
    **dict.fromkeys(("gpt", "chatgpt", "ai", "aimessage", "aimessagechunk", "bot"), "assistant"),
    **dict.fromkeys(("model", "function_call"), "assistant"),
    **dict.fromkeys(("observation", "toolmessage"), "tool"),
    "systemmessage": "system",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_BLOCK_TYPES = ("tool_use", "tool_result", "image", "document", "thinking")
_RESPONSES_ONLY = {"instructions", "max_output_tokens", "previous_response_id"}
# What LiteLLM's proxy adds to a body before it logs it.
_ADDED_BY_PROXY = ("litellm_", "proxy_server_request", "secret_fields", "provider_specific_header")
_DEEPEST = 8
_LONGEST_LITERAL = 200_000


class ApiCall(NamedTuple):
    """A logged request, and its reply if the log has one."""

    path: str
    headers: dict[str, str]
    body: dict[str, Any]
    reply: object = None

    @property
    def messages(self) -> list[dict[str, Any]]:
        name = "input" if self.path == RESPONSES else "messages"
        turns: str | list[dict[str, Any]] = self.body[name]
        return [{"role": "user", "content": turns}] if isinstance(turns, str) else turns

    def said_by(self, *roles: str) -> list[str]:
        """The text of each message that has one of these roles."""
        return [text_of(turn) or "" for turn in self.messages if turn.get("role") in roles]

    @property
    def system(self) -> str:
        apart = text_of(self.body.get("system") or self.body.get("instructions"))
        return "\n".join(filter(None, [apart, *self.said_by("system", "developer")]))

    @property
    def is_opening(self) -> bool:
        """Whether the question's text is all that was sent, besides the system prompt."""
        first, *more = (t for t in self.messages if t.get("role") not in ("system", "developer"))
        parts = first["content"] if isinstance(first["content"], list) else []
        return not more and all(part.get("type", "text") in _TEXT_PARTS for part in parts)

    def asking(self, question: str) -> dict[str, Any]:
        """The body with another wording as its last user turn."""
        turns = list(self.messages)
        last = max(at for at, turn in enumerate(turns) if turn.get("role") == "user")
        if question.split() == (text_of(turns[last]) or "").split():
            return self.body
        turns[last] = turns[last] | {"content": question}
        return self.body | {"input" if self.path == RESPONSES else "messages": turns}


def parsed(value: Any) -> Any:
    """A cell that holds an object or a list, as that value. Anything else as it is.

    It is in JSON, or in Python's notation, as a data frame writes it.
    """
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError, SyntaxError, TypeError, MemoryError):
            is_python = value.startswith(("{'", "[{'")) and len(value) < _LONGEST_LITERAL
            return json.loads(json.dumps(ast.literal_eval(value)) if is_python else value)
    return value


def is_message(value: object) -> bool:
    return isinstance(value, dict) and "role" in _message(value)


def _message(turn: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's form of a turn that may be in ShareGPT's, LangChain's or a span's."""
    if "role" in turn:
        name = next(
            (name for name in ("parts", "contents") if isinstance(turn.get(name), list)), ""
        )
        if name and not turn.get("content"):
            turn = {k: v for k, v in turn.items() if k != name} | _from_parts(turn[name])
        role = str(turn["role"]).lower()
        return turn | {"role": _ROLES.get(role, role)}
    match turn:
        case {"message": {"role": _} as inner} if len(turn) == 1:
            return _message(inner)
        case {"from": role, "value": content}:
            return _message({"role": role, "content": content})
        case {"lc": _, "id": [*_, role], "kwargs": {"content": _} as inner}:
            pass
        case {"type": role, "data": {"content": _} as inner}:
            pass
        case {"type": "human" | "ai" | "system" | "tool" as role, "content": _}:
            inner = turn
        case _:
            return turn
    # Without their ids, which differ in every run.
    logged = inner["tool_calls"] if isinstance(inner.get("tool_calls"), list) else []
    calls = [{"name": c.get("name"), "args": c.get("args")} for c in logged if isinstance(c, dict)]
    message = {"role": inner.get("role") or role, "content": inner["content"]}
    return _message(message | ({"tool_calls": calls} if calls else {}))


def _from_parts(parts: list[Any]) -> dict[str, Any]:
    """The content and the tool calls of a span's message."""
    content, calls = [], []
    for part in parts:
        match part.get("message_content", part) if isinstance(part, dict) else part:
            case {"type": "text", "content": text} | {"text": text} | (str() as text):
                content.append({"type": "text", "text": text})
            case {"type": "tool_call", "name": name} as call:
                calls.append({"name": name, "args": parsed(call.get("arguments"))})
            case other:
                content.append(other)
    is_text = len(content) == 1 and "text" in content[0]
    return {"content": content[0]["text"] if is_text else content} | (
        {"tool_calls": calls} if calls else {}
    )


def conversation(value: object) -> list[dict[str, Any]] | None:
    """The messages in a value, in OpenAI's form. None if it is not a list of messages."""
    turns = parsed(value)
    if not isinstance(turns, list):
        return None
    turns = list(map(_from_pair, turns))
    if len(turns) == 1 and isinstance(turns[0], list):
        turns = turns[0]  # LangChain's batch of one
    if all(isinstance(turn, dict) for turn in turns) and any(map(is_message, turns)):
        return list(map(_message, turns))
    return None


def _from_pair(turn: object) -> object:
    match turn:
        case ["user" | "human" | "assistant" | "ai" | "system" as role, content]:
            return {"role": role, "content": content}
    return turn


def find_call(record: Mapping[str, Any]) -> ApiCall | None:
    """The call that a record logs, or None for a record with a plain question."""
    holders = [record]
    while len(holders) < _DEEPEST and (inner := _inner(holders[-1])):
        holders.append(inner)
    path = _logged_path(holders)
    found = next(((h, turns) for h in reversed(holders) if (turns := _turns(h, path))), None)
    if found is None:
        return None
    holder, turns = found
    reply = parsed(field(record, *ANSWER))
    if len(turns) > 1 and turns[-1].get("role") == "assistant" and not is_api_reply(reply):
        *turns, last = turns
        reply = reply or last
    body = _parameters(record, holder)
    path = path or _path_by_shape(body, turns, reply)
    if system := field(holder, "system", "system prompt"):
        if path == MESSAGES:
            body["system"] = system
        else:
            parts = parsed(system)
            said = _from_parts(parts) if isinstance(parts, list) else {"content": system}
            turns = [{"role": "system"} | said, *turns]
    as_text = path == RESPONSES and isinstance(parsed(holder.get("input")), str)
    body["input" if path == RESPONSES else "messages"] = holder["input"] if as_text else turns
    return ApiCall(path, _headers(record, holders), body, reply)


def _inner(holder: Mapping[str, Any]) -> dict[str, Any] | None:
    values = (parsed(field(holder, name)) for name in (*_BODIES, "input"))
    return next((value for value in values if isinstance(value, dict)), None)


def _turns(holder: Mapping[str, Any], path: str | None) -> list[dict[str, Any]] | None:
    for name in _CONVERSATIONS:
        if turns := conversation(field(holder, name)):
            return turns
    is_responses = path == RESPONSES or holder.keys() & _RESPONSES_ONLY
    if isinstance(holder.get("input"), str) and "model" in holder and is_responses:
        return [{"role": "user", "content": holder["input"]}]
    return None


def _parameters(record: Mapping[str, Any], holder: Mapping[str, Any]) -> dict[str, Any]:
    """The body, less its conversation."""
    if holder is not record and "model" in holder:  # it is the very body that was sent
        sent = {k: v for k, v in holder.items() if not k.startswith(_ADDED_BY_PROXY)}
        if "user_api_key" in str(added := sent.get("metadata")) and isinstance(added, dict):
            del sent["metadata"]
            sent |= {"metadata": own} if (own := added.get("requester_metadata")) else {}
        return {k: v for k, v in sent.items() if k not in ("messages", "input", "system")}
    extra = parsed(record.get("extra"))
    invocation = extra.get("invocation_params") if isinstance(extra, dict) else None
    given: dict[str, Any] = {}
    for source in (invocation, parsed(field(record, "model parameters")), record, holder):
        if isinstance(source, Mapping):
            given |= {k: parsed(v) for k, v in source.items() if v not in (None, "")}
    body = {name: _number(value) for name, value in given.items() if name in _PARAMETERS}
    # LiteLLM logs the model that the client asked for as the group, and the user as the end user.
    body["model"] = str(field(given, "model group", "model", "model name") or "")
    if "end_user" in record:
        body["user"] = record["end_user"] or None
    return {name: value for name, value in body.items() if value is not None}


def _number(value: object) -> object:
    """A cell that spells a number, such as a temperature, as that number."""
    is_number = isinstance(value, str) and re.fullmatch(r"(0|[1-9]\d{0,8})(\.\d+)?", value)
    return json.loads(str(value)) if is_number else value


def _logged_path(holders: list[Mapping[str, Any]]) -> str | None:
    for holder in holders:
        logged = urlsplit(str(field(holder, "url", "path", "endpoint") or "")).path
        for path in (CHAT, RESPONSES, MESSAGES):
            if logged.endswith(path.removeprefix("/v1")):
                return path
    return None


def _path_by_shape(body: dict[str, Any], turns: list[Any], reply: Any) -> str:
    lists = (turn["content"] for turn in turns if isinstance(turn.get("content"), list))
    parts = {str(part.get("type")) for each in lists for part in each if isinstance(part, dict)}
    kind = reply.get("object") or reply.get("type") if isinstance(reply, dict) else None
    if kind == "response" or "input_text" in parts or body.keys() & _RESPONSES_ONLY:
        return RESPONSES
    return MESSAGES if kind == "message" or parts.intersection(_BLOCK_TYPES) else CHAT


def _headers(record: Mapping[str, Any], holders: list[Mapping[str, Any]]) -> dict[str, str]:
    """The logged headers. Where only a key's hash is logged, it stands for the key."""
    metadata = parsed(record.get("metadata"))
    key = field(record, "api key") or (
        isinstance(metadata, dict) and field(metadata, "user api key hash")
    )
    headers = {"authorization": f"Bearer {key}"} if key else {}
    for holder in holders:
        if isinstance(logged := parsed(field(holder, "request headers", "headers")), dict):
            headers |= {name.lower(): str(value) for name, value in logged.items()}
    return headers


def is_api_reply(value: object) -> bool:
    return isinstance(value, dict) and (
        "choices" in value or value.get("object") == "response" or value.get("type") == "message"
    )


def text_of(content: object) -> str | None:
    """The text of a message or of its content. None if that is neither text nor a list of parts."""
    match content:
        case str():
            return content
        case {"content": str() | list() as inner} | {"text": str(inner)}:
            return text_of(inner)
        case list() if all(isinstance(part, dict) for part in content):
            texts = [p.get("text") for p in content if p.get("type", "text") in _TEXT_PARTS]
            return None if None in texts else "\n".join(texts)
    return None


def model_reply(logged: Any) -> ModelReply | None:
    """Reads a logged reply, after taking off the wrappers that only logs put around one."""
    for _ in range(_DEEPEST):
        match logged:
            case {"lc": _, "kwargs": dict(fields)}:
                logged = fields | {"role": "assistant"}
            case {"generations": [[inner, *_]] | [inner, *_]} | {"messages": [*_, inner]}:
                logged = inner
            case {"status_code": _, "body": inner} | {"message": dict(inner), "generation_info": _}:
                logged = inner
            case {"text": str(text)} if "generation_info" in logged or len(logged) == 1:
                return ModelReply(text)
            case [{"role": "assistant"} as inner] | [{"message": {"role": "assistant"} as inner}]:
                logged = inner
            case dict():
                return read_reply(_message(logged))
    return None
