"""Reads the markup that servers leave in a model's text when they fail to parse it.

That is the model's reasoning and its tool calls. A tag that is quoted as code is only talked about.
"""

import json
import re

_THOUGHT = r"(?:\w+:)?(?:think(?:ing)?|thought|reasoning)"
_THOUGHT_OPENS = re.compile(rf"<{_THOUGHT}>|\[THINK\]|◁think▷|<\|channel\|>analysis")
_THOUGHT_CLOSES = re.compile(rf"</{_THOUGHT}>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>")
_CALL = r"(?:\w+:)?(?:tool[_▁]?(?:calls?|use|code)|function_?calls?|invoke|function|parameter)"
_CALL_OPENS = re.compile(
    rf"<{_CALL}(?:=[^<>\n]*| name=[^<>\n]*|(?<!function)(?<!parameter))>"
    r"|<[|｜]tool[\w▁]*(?:begin|start)[|｜]>"
)
_CALL_CLOSES = re.compile(rf"</{_CALL}>|<[|｜]tool[\w▁]*end[|｜]>")
# These have no closing tag.
_CALL_PREFIX = re.compile(r"\[TOOL_CALLS\]|<\|(?:python_tag|tool_call)\|>|<\|channel\|>commentary")
_CUT_IN_A_TAG = re.compile(r"<(?:tool_\w*|function=[^<>\n]*)\Z")
_LONGEST_TAG = 100
_JSON_OPENS = re.compile(
    r"\s*(?:[\w.-]{1,100}(?:\[ARGS\])?\s*|[^{\n]{0,200}<\|message\|>)?(?=[{\[])"
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_SIGNS = ("<", "[T", "[/", "◁")


def without_thoughts(text: str) -> str:
    """The text after the reasoning at its start, whose opening tag is often in the prompt."""
    plain = _without_code(text)
    if (closing := _THOUGHT_CLOSES.search(plain)) is None:
        # Reasoning may hold a stray backtick.
        closing = _THOUGHT_CLOSES.search(text) if _THOUGHT_OPENS.match(text.lstrip()) else None
        return text[closing.end() :].lstrip() if closing else text
    before, after = text[: closing.start()], text[closing.end() :]
    if opening := _THOUGHT_OPENS.search(plain, 0, closing.start()):
        is_markup = not text[: opening.start()].strip()
    else:  # a tag in the middle of a sentence is its subject
        is_markup = not (before[-1:] in (" ", '"', "'") and after.lstrip(" ")[:1].strip())
    return after.lstrip() if is_markup else text


def is_unfinished(text: str) -> bool:
    """Whether the text is reasoning with no answer after it, or holds only part of a tool call."""
    answer = without_thoughts(text).strip()
    if not answer or _THOUGHT_OPENS.match(answer):
        return bool(text.strip())
    plain = _without_code(answer)
    openings = list(_CALL_OPENS.finditer(plain))
    if len(openings) != len(_CALL_CLOSES.findall(plain)):
        return True
    calls = [*openings, *_CALL_PREFIX.finditer(plain)]
    return bool(_CUT_IN_A_TAG.search(plain[-_LONGEST_TAG:])) or not all(
        _is_whole_call(answer, call) for call in calls if "parameter" not in call[0]
    )


def is_bound_to_its_prompt(text: str) -> bool:
    """Whether it has a tool call, or what may be reasoning that `without_thoughts` leaves."""
    plain = _without_code(without_thoughts(text))
    return any(tags.search(plain) for tags in (_CALL_OPENS, _CALL_PREFIX, _THOUGHT_CLOSES))


def _is_whole_call(text: str, opening: re.Match[str]) -> bool:
    arguments = _JSON_OPENS.match(text, opening.end())
    if arguments is None:
        return opening.re is _CALL_OPENS or text.endswith(")")
    try:
        json.JSONDecoder(strict=False).raw_decode(text, arguments.end())
    except (ValueError, RecursionError):
        return False
    return True


def _without_code(text: str) -> str:
    """The text with blanks in place of its code, or nothing if it can have no tag."""
    if not any(sign in text for sign in _SIGNS):
        return ""
    return _CODE.sub(lambda code: " " * len(code[0]), text)
