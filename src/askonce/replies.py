"""Reads a model's reply: what it says, and whether it is complete, valid and worth keeping.

It takes the JSON of any provider and the objects of SDKs and frameworks alike, since they all nest
the same few field names.
"""

import copy
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from askonce import values
from askonce.admission import markup
from askonce.admission.classifiers import is_refusal
from askonce.schemas import conforms

# Above this temperature, the caller wants a different reply each time.
HIGHEST_TEMPERATURE = 1
# Models that search the web for each reply, whatever the request says.
SEARCHING_MODEL = re.compile(
    r"[:-]online\b|-search(?:-preview|-api|(?![\w:-]))|-deep-research|\bsonar\b"
    r"|groq/compound|^compound-|enable_web_search=(?:on|auto)"
)
# Each provider names its switch for a search in its own way, so any name of the kind counts. It is
# on unless its value says off, or is the schema of a tool's argument.
_OFF = r"""(?:None|null|False|0|\[\]|['"](?:off|false|disabled|none)['"])"""
_SEARCH_NAME = (
    r"(?:(?:\w*(?:web|enabled?|online|google|live|internet|forced?|use)_?)?search"
    r"(?:_(?:options|parameters|mode|enabled|enhancement|retrieval|grounding))?"
    r"|data_sources|connectors|enable_enhancement|enable_web_scraping)"
)
_SCHEMA = r"""\{['"](?:description|title|anyOf|type['"]: ['"](?:string|boolean))"""
_SEARCH_SWITCH = re.compile(
    rf"""(?:['"]{_SEARCH_NAME}['"]:|\('{_SEARCH_NAME}',) """
    rf"""(?!{_OFF}|\{{['"](?:enabled?|mode)['"]: {_OFF}|{_SCHEMA})"""
    r"""|['"](?:type|id)['"]: ['"](?:web['"]|web_search|web_fetch|file_search)""",
    re.IGNORECASE,
)
_SEARCH_STEP = 16_000  # characters
# Parts of a reply that show that the provider searched for it.
_SEARCHES = ("web_search_call", "server_tool_use", "url_citation")
# What a reply says about its own prompt.
_ABOUT_THE_PROMPT = frozenset({
    "moderation", "prompt_filter_results", "prompt_feedback", "promptFeedback", "prompt_token_ids",
    "prompt_logprobs", "prompt_text", "thoughtSignature",
})  # fmt: skip

_ENDING_FIELDS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
# Providers keep inventing ways to fail, so only the good endings are listed.
_GOOD_ENDINGS = frozenset({
    "stop", "stop_sequence", "end_turn", "eos", "eos_token", "complete", "completed",
    "normal", "tool_calls", "tool_call", "tool_use", "function_call",
})  # fmt: skip
_CHILDREN = (
    "choices", "candidates", "output", "message", "content", "parts",
    "response_metadata", "generation_info", "additional_kwargs",
)  # fmt: skip
_CALLS = ("_call", "-call", "tool_use", "_request")
_REPLY_TYPES = ("Generation", "tool_use", "tool_call", "function_call")
_REPLY_FIELDS = ("response_metadata", "generation_info", "tool_calls", "function_call")
_DEEPEST = 8
_OPENS_AS_JSON = re.compile(r'\s*(?:```(?:json)?\s*)?(?=(?:\[\s*)?\{\s*")')

_ERROR_TEXT = re.compile(
    r"\s*(?:\[?\w{0,40}(?:error|exception)\]?\s?[:：(]|\[error\]|error (?:while|when|\w+ing)\b"
    r"|an error (?:has )?occurred|traceback \(most recent|failed to\b"
    r"|(?:错误|出错|异常|\w{0,4}失败)[:：]|\{\s*\"error\"\s*:\s*[\"{t])",
    re.IGNORECASE,
)
_BAD_STATES = {"error", "fail", "failed", "failure", "incomplete", "cancelled", "timeout"}


class AnswerForm(NamedTuple):
    """What a request demands of its reply."""

    json: bool = False  # the text must be JSON
    schema: object = None  # of that JSON
    tools: Mapping[str, object] = {}  # the schema of each tool's arguments, by its name
    forced: bool = False  # one given tool must be called, so its arguments are the answer


class ToolCall(NamedTuple):
    name: str
    arguments: object  # parsed, unless they are free text
    broken: bool = False  # they should have been JSON, and are not


class ModelReply(NamedTuple):
    """A reply without the ids and counts around it."""

    text: str
    calls: tuple[ToolCall, ...] = ()
    ended: bool = False  # it says how it ended
    failed: bool = False  # it was cut short, filtered, refused or malformed
    searched: bool = False  # it rests on the provider's own search, whose results change

    @property
    def content(self) -> str:
        """The text and the calls' arguments, which is what a judge compares."""
        said = [self.text, *(_spelt_out(call.arguments) for call in self.calls)]
        return "\n".join(filter(None, said))

    @property
    def is_whole(self) -> bool:
        """Whether it ended well, and neither inside its reasoning nor inside a tool call."""
        if self.failed or any(call.broken for call in self.calls):
            return False
        return bool(self.calls) or not markup.is_unfinished(self.text)

    @property
    def is_bound(self) -> bool:
        """Whether it fits only its own prompt, as a tool call does."""
        return bool(self.calls) or markup.is_bound_to_its_prompt(self.text)

    def is_worth_keeping(self, form: AnswerForm) -> bool:
        if self.searched or not self.is_whole:
            return False
        if not self.calls:
            answer = markup.without_thoughts(self.text).strip()
            if not answer or _ERROR_TEXT.match(answer):
                return False
            return not form.forced and not is_refusal(answer) and _has_form(self.text, form)
        if not all(conforms(call.arguments, form.tools.get(call.name)) for call in self.calls):
            return False
        return not (form.forced and is_refusal(self.content))

    def is_exact_only(self, form: AnswerForm, question: str) -> bool:
        """Whether it calls a tool by its own choice, or fills in a form with the question."""
        if not self.calls:
            return self.is_bound
        return not form.forced or len(self.calls) > 1 or question.strip() in self.content


def field(value: Any, *names: str) -> Any:
    """The first of these keys or attributes that is set."""
    if type(value) in values.IMMUTABLE:
        return None
    is_mapping = type(value) is dict or isinstance(value, Mapping)
    for name in names:
        found = value.get(name) if is_mapping else getattr(value, name, None)
        if found is not None and not callable(found):
            return found
    return None


def read_reply(value: object) -> ModelReply | None:
    """Reads a string or a model's reply. Any other value gives None."""
    if isinstance(value, str):
        return ModelReply(value)
    nodes = list(_nodes(value, 0))
    parts = [node for node, kind in nodes if not kind.endswith(_CALLS)]
    endings = [ending for part in parts for ending in _ending_of(part)]
    is_marked = any(_marks_a_reply(node, kind) for node, kind in nodes)
    if not (is_marked or endings):
        return None
    calls: list[ToolCall] = []
    for call in (call for node, kind in nodes for call in _calls_in(node, kind)):
        calls += [] if call in calls[-8:] else [call]  # LangChain lists each in three places
    text = "".join(text for part in parts for text in _text_in(part))
    failed = not _GOOD_ENDINGS.issuperset(endings) or any(map(_reports_a_fault, parts))
    if not (is_marked or failed or text or len(nodes) > 1):
        return None  # the user's own record, which only notes how the model ended
    searched = any(_shows_a_search(node, kind) for node, kind in nodes)
    return ModelReply(text, tuple(calls), bool(endings), failed, searched)


def asks_for_search(settings: str) -> bool:
    """Whether a request's settings, as JSON or Python writes them, turn on a provider's search."""
    for start in range(0, len(settings), _SEARCH_STEP):  # other threads run in between
        found = _SEARCH_SWITCH.search(settings, start, start + 2 * _SEARCH_STEP)
        if found and found.start() < start + _SEARCH_STEP:
            return True
    return False


def for_another_prompt(node: Any, depth: int = 0) -> Any:
    """A copy of a reply or a text, without what it says about its own prompt.

    That is the model's reasoning, which retells the question, and fields such as `moderation`.
    """
    if isinstance(node, str):
        return markup.without_thoughts(node)
    if depth > _DEEPEST:
        return node
    if isinstance(node, list):
        return [for_another_prompt(item, depth + 1) for item in node if not _is_thought(item)]
    if isinstance(node, dict):
        node = copy.copy(node)
        _empty_prompt_fields(node, depth)
        for name in _ABOUT_THE_PROMPT.intersection(node):
            del node[name]
    elif hasattr(node, "__dict__"):
        node = copy.copy(node)
        _empty_prompt_fields(vars(node), depth)
        # The official SDKs keep other servers' fields, such as `reasoning_content`, as extras.
        _empty_prompt_fields(getattr(node, "__pydantic_extra__", None) or {}, depth)
    return node


def _empty_prompt_fields(fields: dict[Any, Any], depth: int) -> None:
    """Empties them in place. They keep their types, so the code that reads them goes on working."""
    for name, value in fields.items():
        if name in _CHILDREN or name == "text" or (name == "response" and "done_reason" in fields):
            fields[name] = for_another_prompt(value, depth + 1)
        elif name in _ABOUT_THE_PROMPT or name == "prompt" or _is_reasoning(name):
            if isinstance(value, str | list):
                fields[name] = value[:0]
            elif depth or name != "reasoning":  # at the top, that only repeats a setting
                fields[name] = None


def _is_reasoning(name: object) -> bool:
    """Whether a field or a block of this name holds the model's reasoning."""
    return isinstance(name, str) and ("reasoning" in name or "thinking" in name)


def _is_thought(node: object) -> bool:
    return _is_reasoning(field(node, "type", "part_kind")) or field(node, "thought") is True


def text_of(value: object) -> str:
    """What a model's reply says. Other values count in full."""
    reply = read_reply(value)
    return values.as_text(value) if reply is None else reply.content


def is_failure(value: Any) -> bool:
    """Whether it is an error that was returned rather than raised, or a reply that failed."""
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
        or bool((reply := read_reply(value)) and reply.failed)
    )


def _nodes(node: object, depth: int) -> Iterator[tuple[Any, str]]:
    """The reply and its parts, each with its type. The model's reasoning is left out."""
    kind = field(node, "type", "part_kind")
    kind = kind if isinstance(kind, str) else ""
    if depth > _DEEPEST or _is_reasoning(kind) or field(node, "thought") is True:
        return
    yield node, kind
    for name in () if kind.endswith(_CALLS) else _CHILDREN:
        if (child := field(node, name)) is None:
            continue
        if isinstance(child, list):
            for item in child:
                yield from _nodes(item, depth + 1)
        elif name == "content" or not isinstance(child, str):
            yield from _nodes(child, depth + 1)


def _marks_a_reply(node: object, kind: str) -> bool:
    role = field(node, "role")
    return (
        kind in _REPLY_TYPES
        or (isinstance(role, str) and role in ("assistant", "model"))
        or field(node, *_REPLY_FIELDS) is not None
    )


def _shows_a_search(node: object, kind: str) -> bool:
    notes = field(node, "annotations")
    kinds = [field(note, "type") for note in notes] if isinstance(notes, list) else []
    model = field(node, "model")
    return (
        any(each in _SEARCHES for each in (kind, *kinds))
        or _says_so(field(node, "grounding_metadata", "groundingMetadata"))
        or (isinstance(model, str) and SEARCHING_MODEL.search(model) is not None)
    )


def _reports_a_fault(node: object) -> bool:
    return any(_says_so(field(node, name)) for name in ("refusal", "error", "invalid_tool_calls"))


def _text_in(node: object) -> list[str]:
    """A node's own text. A wrapper has none, since it only repeats that of its parts."""
    if isinstance(node, str):
        return [node]
    if field(node, "content", "message", "candidates", "parts") is not None:
        return []
    text = field(node, "text" if field(node, "done_reason") is None else "response")  # Ollama's
    return [text] if isinstance(text, str) else []


def _ending_of(node: object) -> list[str]:
    ending = field(node, *_ENDING_FIELDS)
    if ending is None and (status := field(node, "status")) is not None:
        is_response = field(node, "object") == "response" or _is_output(field(node, "output"))
        ending = status if is_response or status == "incomplete" else None
    if ending is None:
        return []
    return [str(getattr(ending, "name", ending)).lower()]  # Google's SDKs give an enum


def _is_output(items: object) -> bool:
    return isinstance(items, list) and bool(items) and field(items[-1], "role") == "assistant"


def _calls_in(node: object, kind: str) -> list[ToolCall]:
    if kind.endswith(_CALLS):
        return [_call(node)]
    found = field(node, "tool_calls") or field(node, "function_call", "functionCall", "toolUse")
    return [_call(call) for call in (found if isinstance(found, list) else [found]) if call]


def _call(node: object) -> ToolCall:
    call = field(node, "function", "custom") or node
    name, arguments = str(field(call, "name", "tool_name")), field(call, "arguments", "args")
    if not isinstance(arguments, str):
        return ToolCall(name, field(call, "input") if arguments is None else arguments)
    try:
        return ToolCall(name, _parsed(arguments or "{}"))
    except (ValueError, RecursionError):
        return ToolCall(name, arguments, broken=True)


def _parsed(text: str) -> object:
    """Python's reader takes NaN and Infinity, which JSON and other clients don't."""
    return json.loads(text, parse_constant=int)  # `int` raises ValueError for each


def _spelt_out(arguments: object) -> str:
    """A tool call's arguments as text. If they are a single string, that string."""
    if isinstance(arguments, dict) and [*map(type, arguments.values())] == [str]:
        [arguments] = arguments.values()
    return values.as_text(arguments)


def _has_form(text: str, form: AnswerForm) -> bool:
    """Whether the text is in the form that the request demands.

    JSON is often asked for in words alone, so what opens as JSON must also close.
    """
    try:
        if form.json:
            return conforms(_parsed(text), form.schema)
        if opening := _OPENS_AS_JSON.match(text):
            json.JSONDecoder(strict=False).raw_decode(text, opening.end())
    except (ValueError, RecursionError):
        return False
    return True


def _says_so(flag: object) -> bool:
    return flag is not None and not hasattr(flag, "dtype") and bool(flag)
