"""What other programs call the fields of their exports, and the renaming of those to ours."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from html import unescape
from typing import Any, NamedTuple

from askonce.files.calls import is_api_reply, parsed
from askonce.files.columns import ANSWER, QUESTION, Columns, header_key, places


class Export(NamedTuple):
    """One program's export. In `marks` and `names`, a bar separates alternatives."""

    marks: Sequence[str]  # the fields that tell it from other files
    names: Mapping[str, str]  # by our name, its own. A dot leads into a field
    unless: Sequence[str] = ()  # fields that it never has
    kinds: str = ""  # what its "run_type" must match
    is_ragged: bool = False  # a row may have more cells than the header


EXPORTS = {
    "Zendesk, Intercom, Freshdesk and other help centres": Export(
        ["title|标题", "body|content|description|内容|正文"],
        {"question": "title|标题", "article": "body|content|description|内容|正文"},
        unless=[name for name in (*QUESTION, *ANSWER) if name != "body"],
    ),
    "Answers under titles": Export(
        ["title|标题", "answer|答案"], {"question": "title|标题"}, unless=QUESTION
    ),
    "MaxKB": Export(
        ["分段内容|分段內容|section content"],
        {
            "question lines": "问题|問題|question|分段标题|分段標題|section title",
            "article": "分段内容|分段內容|section content",
        },
    ),
    "FastGPT": Export(["q", "a", "indexes|index"], {"article": "a"}, is_ragged=True),
    "Langfuse": Export(
        ["trace id", "type", "input|output"],
        {
            "run_type": "type",
            "trace_id": "trace id",
            "parent_run_id": "parent observation id",
            "status": "level",
            "model": "model|provided model name",
            "total_cost": "total cost|calculated total cost|cost details.total",
        },
        kinds="generation|span|event|tool|agent|chain|retriever|evaluator|embedding|guardrail",
    ),
    "OpenTelemetry's GenAI spans, Phoenix and OpenLLMetry": Export(
        ["attributes", "trace id|span id|context"],
        {
            "run_type": "openinference.span.kind|gen_ai.operation.name|llm.request.type|span kind",
            "trace_id": "trace id|context.trace id",
            "parent_run_id": "parent span id|parent id",
            "status": "status code|status.code|status.status code",
            "start_time": "start time unix nano|start time",
            "input": "gen_ai.input.messages|llm.input_messages|gen_ai.prompt|input.value",
            "output": "gen_ai.output.messages|llm.output_messages|gen_ai.completion|output.value",
            "system": "gen_ai.system_instructions",
            "model": "gen_ai.request.model|llm.model_name",
            "model_parameters": "llm.invocation_parameters|gen_ai.request",
        },
    ),
}
_LINK = re.compile(r"""<a [^<>]*?href=["']([^"'<>]+)["'][^<>]*>([^<>]*)</a>""")
_BREAK = re.compile(r"<(?:br ?/?|/(?:p|div|li|tr|h\d))>\s*")


@lru_cache(256)
def export_of(names: tuple[str, ...]) -> Export | None:
    """The export that has these fields."""
    keys = {header_key(name.partition(".")[0]) for name in names}

    def has(alternatives: str) -> bool:
        return not keys.isdisjoint(map(header_key, alternatives.split("|")))

    known = (e for e in EXPORTS.values() if all(map(has, e.marks)) and not any(map(has, e.unless)))
    return next(known, None)


def named_columns(names: Sequence[str], columns: Columns) -> set[str]:
    """The columns that these headers name, in our words or an export's."""
    ours = ["question", "answer"] if export_of(tuple(names)) else []
    return set(places([*names, *ours], columns))


def renamed(fields: dict[str, Any]) -> dict[str, Any]:
    """A record with its export's fields under our names too. Any other record as it is."""
    if (export := export_of(tuple(fields))) is None:
        return fields
    is_span = "attributes" in export.marks
    tree = _unfolded(fields) if is_span else fields
    tree = tree | (tree["attributes"] if isinstance(tree.get("attributes"), dict) else {})
    found = {name: _best(tree, paths) for name, paths in export.names.items()}
    if export.kinds and not re.fullmatch(export.kinds, str(found["run_type"]), re.IGNORECASE):
        return fields
    if "question lines" in found:
        found["question"] = str(found.pop("question lines") or "").splitlines()
    if "article" in found:
        found["answer"] = _without_html(found["article"])
    # A field of the export that has one of our names would be read in its place.
    taken = set(map(header_key, found))
    return (
        found
        if is_span
        else found | {k: v for k, v in fields.items() if header_key(k) not in taken}
    )


def _best(tree: dict[str, Any], paths: str) -> Any:
    """The first of these fields that is filled. A provider's whole reply says the most."""
    values = []
    for path in paths.split("|"):
        value: Any = tree
        for step in map(header_key, path.split(".")):
            inner = value.items() if isinstance(value := parsed(value), dict) else ()
            value = next((part for name, part in inner if header_key(name) == step), None)
        values += [] if value in (None, "", []) else [value]
    return next((v for v in values if is_api_reply(parsed(v))), values[0] if values else None)


def _unfolded(value: Any) -> Any:
    """A span with dotted names as nested objects, and OTLP's typed values as plain ones."""
    match value:
        case [{"key": str(), "value": _}, *_]:
            return _unfolded({each["key"]: each.get("value") for each in value})
        case list():
            return list(map(_unfolded, value))
        case {"arrayValue": inner} | {"kvlistValue": inner}:
            return _unfolded(inner.get("values", []))
        case {"stringValue": plain} | {"intValue": plain} | {"doubleValue": plain}:
            return plain
        case {"attributes": str(text)} if parsed(text) is not text:
            return _unfolded(value | {"attributes": parsed(text)})
        case dict():
            tree: dict[str, Any] = {}
            for name, part in value.items():
                first, _, rest = name.partition(".")
                if rest and isinstance(tree.setdefault(first, {}), dict):
                    tree[first][rest] = part
                elif not rest and part is not None:
                    tree[first] = parsed(part) if name.endswith("_messages") else part
            if tree and all(map(str.isdecimal, tree)):
                return [_unfolded(tree[place]) for place in sorted(tree, key=int)]
            return {name: _unfolded(part) for name, part in tree.items()}
    return value


def _without_html(article: object) -> object:
    """A help centre's article as text, with the address of each link after it."""
    if not (isinstance(article, str) and re.match(r"\s*<(?:p|div|h\d|ul|ol|span)[ >]", article)):
        return article
    text = _BREAK.sub("\n", _LINK.sub(r"\2 (\1)", article)).replace("<li>", "- ")
    return unescape(re.sub(r"<[^<>]*>", "", text.replace("</td>", " ")))
