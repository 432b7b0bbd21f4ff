"""Finds the question and the retrieved passages inside a prompt's template.

It goes by the tags, labels and rules that templates use, in English and Chinese. A wrong guess
costs hits and no more: whatever it does not find stays in the scope, and so does a passage until
many requests have shared it. Every pattern reads a bounded stretch from where it starts, so the
time is linear.
"""

import re
from typing import NamedTuple

_MATERIAL = (
    r"(?:context|documents?|docs|sources|passages|excerpts|information|references?"
    r"|knowledge(?:[ _]base)?|search[ _]results"
    r"|已知信息|(?:参考|背景|相关)(?:资料|信息|内容|文档|知识)|上下文|知识库|检索结果|资料|文档)"
)
_QUESTION = (
    r"(?:(?:user|customer)(?:'s)?[ _]|the |my |original "
    r"|(?:please )?answer (?:the following|this) )?(?:question|query)(?: is)?|user[ _]input"
    r"|(?:用户的?|客户的?|我的|请回答)?(?:问题|提问)(?:是|如下)?"
)
_ANSWER = (
    r"(?:helpful |final |your )?(?:answer|response)(?: in \w{1,20})?|(?:有用的|你的)?(?:回答|答案)"
)
_CONTEXT = rf"(?:retrieved |relevant )?{_MATERIAL}(?:内容|如下)?"
_ORDERS = (
    r"(?:please |now,? )?(?:answer|respond|reply)\b[^\n]{0,60}\b(?:context|above|only|concisely)\b"
    r"|if you (?:don't|do not) know|请(?:根据|基于|用|使用)[^\n]{0,40}回答|回答要求"
)
_MARK = re.compile(
    r"\n[ \t]{0,16}(?:(?P<rule>-{3,200}|={3,200}|\"\"\"|''')[ \t\r]{0,8}(?=\n|\Z)"
    r"|(?:(?P<heading>#{1,4}) ?|\*\*|[【\[])?"
    rf"(?:(?P<question>{_QUESTION})|(?P<answer>{_ANSWER})|(?P<context>{_CONTEXT}))"
    r"(?:\*\*)?(?:[:：](?:\*\*)?|[】\]][:：]?|(?(heading)\r?(?=\n)|(?!)))"
    rf"|(?P<orders>{_ORDERS}))",
    re.IGNORECASE,
)
# Labels that share a line with the text before them, near the start or the end of a prompt.
_INLINE_CONTEXT = re.compile(r"(?<=[.。，]) ?(?:Context|已知信息|参考资料|上下文)[:：]")
_INLINE_QUESTION = re.compile(r"(?:(?<=\S) (?:Question|Query)|(?<=[。；])(?:用户)?问题)[:：]")
_INTRODUCTION = re.compile(
    rf"(?:\b(?:following|provided|given|retrieved|relevant)\b|以下|下面|下列|根据)[^.。\n]{{0,40}}{_MATERIAL}"
    rf"|{_MATERIAL}[^.。\n]{{0,40}}(?:\bbelow\b|\bfollows\b|如下)",
    re.IGNORECASE,
)
_MATERIAL_TAG = re.compile(
    rf"</((?:retrieved_|relevant_)?(?:{_MATERIAL}|source|doc|passage|data))>", re.IGNORECASE
)
_QUESTION_TAG = re.compile(r"<((?:user_?)?(?:question|query)|(?:用户)?问题)>", re.IGNORECASE)
_EDGE = 4_000  # characters; a template's own text is no longer than this before or after its slots
# A shorter lead-in to a "Question:" is more likely typed than filled in.
_SHORTEST_TEMPLATE = 200


class TextRange(NamedTuple):
    start: int
    end: int


class Layout(NamedTuple):
    """Where the slots of a template are. They never overlap."""

    question: TextRange | None = None
    passages: TextRange | None = None
    is_loose: bool = False  # no tag or rule sets the passages off, so they may hold instructions


class _Mark(NamedTuple):
    kind: str  # the name of a group of `_MARK`
    start: int
    end: int
    text: str


def find_layout(text: str, *, asks: bool) -> Layout:
    """Finds a text's passages, and its question if it `asks` one, as instructions don't."""
    marks = _marks(text)
    closed = _between_tags(text) or _between_rules(text, marks)
    if closed:
        return Layout(_question_outside(text, marks, closed) if asks else None, closed)
    question = _question_outside(text, marks, TextRange(0, 0)) if asks else None
    if asks and not (question or marks):
        return Layout()
    start = _after_introduction(text, marks)
    if start is not None and asks and question is None:
        question = _labelled(text, [mark for mark in marks if mark.end <= start])
    if start is None:
        is_template = question and len(text) - (question.end - question.start) >= _SHORTEST_TEMPLATE
        return Layout(question if is_template else None)
    is_loose = not any(mark.kind == "rule" and mark.end == start for mark in marks)
    return Layout(question, _open_ended(text, marks, start, question), is_loose)


def _marks(text: str) -> list[_Mark]:
    # The line break in front makes the first line like any other, and shifts each position by 1.
    marks = [
        _Mark(found.lastgroup or "", found.start(), found.end() - 1, found[0].strip())
        for found in _MARK.finditer("\n" + text)
    ]
    kinds, tail = {mark.kind for mark in marks}, max(0, len(text) - _EDGE)
    for kind, pattern, at in ("context", _INLINE_CONTEXT, 0), ("question", _INLINE_QUESTION, tail):
        if kind not in kinds and (found := pattern.search(text, at, at + _EDGE)):
            marks.append(_Mark(kind, found.start(), found.end(), found[0]))
    return sorted(marks, key=lambda mark: mark.start)


def _between_tags(text: str) -> TextRange | None:
    """The range of the passages that stand inside tags.

    Instructions may mention the tag, as in "inside <context></context>", before they use it.
    """
    closings = list(_MATERIAL_TAG.finditer(text))
    if not closings:
        return None
    last, name = closings[-1], closings[-1][1]
    opening = rf"<{name}(?: [^<>\n]{{0,500}})?>(?!</)"
    for found in re.compile(opening).finditer(text, 0, last.start()):
        before = text[max(0, found.start() - 16) : found.start()].rstrip(" \t")
        if not before or before[-1] in "\n>:：":
            is_list = any(found.end() <= c.start() and c[1] == name for c in closings[:-1])
            return (
                TextRange(found.start(), last.end())
                if is_list
                else TextRange(found.end(), last.start())
            )
    return None


def _between_rules(text: str, marks: list[_Mark]) -> TextRange | None:
    rules = [mark for mark in marks if mark.kind == "rule"]
    if len(rules) < 2 or not _is_announced(text, marks, rules[0]):
        return None
    last = next(rule for rule in reversed(rules) if rule.text == rules[0].text)
    return None if last is rules[0] else TextRange(rules[0].end, last.start)


def _is_announced(text: str, marks: list[_Mark], rule: _Mark) -> bool:
    """Whether a rule opens the passages, rather than standing inside one."""
    if label := next((m for m in marks if m.kind == "context" and m.end <= rule.start), None):
        return not text[label.end : rule.start].strip()
    paragraph = text[max(0, rule.start - _EDGE) : rule.start].rstrip().rpartition("\n\n")[2]
    return bool(_INTRODUCTION.search(paragraph))


def _after_introduction(text: str, marks: list[_Mark]) -> int | None:
    """Where passages start that have no closing mark."""
    rule = next((mark for mark in marks if mark.kind == "rule"), None)
    if rule and _is_announced(text, marks, rule):
        return rule.end
    if label := next((mark for mark in marks if mark.kind == "context"), None):
        return label.end
    if found := _INTRODUCTION.search(text, 0, _EDGE):
        for gap in ("\n\n", "\n"):
            if (at := text.find(gap, found.end(), _EDGE)) >= 0:
                return at
    return None


def _open_ended(
    text: str, marks: list[_Mark], start: int, question: TextRange | None
) -> TextRange | None:
    if question and question.end > start:
        end = text.rfind("\n", start, question.start)
        labels = [m for m in marks if m.kind == "question" and m.end <= question.start]
        is_labelled = labels and not text[labels[-1].end : question.start].strip()
        end = labels[-1].start if is_labelled else end
    elif marks and marks[-1].kind == "answer" and not text[marks[-1].end :].strip():
        end = marks[-1].start
    else:
        end = len(text)
    return TextRange(start, end) if start < end else None


def _question_outside(text: str, marks: list[_Mark], passages: TextRange) -> TextRange | None:
    after = [mark for mark in marks if mark.start >= passages.end]
    before = [mark for mark in marks if mark.end <= passages.start]
    return (
        _tagged(text, passages.end, len(text))
        or _labelled(text, after)
        or _tagged(text, 0, passages.start)
        or _labelled(text[: text.rfind("\n", 0, passages.start) + 1], before)
        or _appended(text, passages)
    )


def _tagged(text: str, start: int, end: int) -> TextRange | None:
    openings = list(_QUESTION_TAG.finditer(text, start, end))
    if not openings:
        return None
    closing = text.find(f"</{openings[-1][1]}>", openings[-1].end(), end)
    return _trimmed(text, openings[-1].end(), closing)


def _labelled(text: str, marks: list[_Mark]) -> TextRange | None:
    """The last question that has no answer yet. One that has is an example, or an FAQ's."""
    places = [place for place, mark in enumerate(marks) if mark.kind == "question"]
    if not places:
        return None
    label, *later = marks[places[-1] :]
    answer = next((mark for mark in later if mark.kind == "answer"), None)
    if answer and text[answer.end :].strip():
        return None
    return _trimmed(text, label.end, later[0].start if later else len(text))


def _appended(text: str, passages: TextRange) -> TextRange | None:
    """What follows a closing tag, unless the request itself may stand before the passages.

    Open WebUI puts its template, which ends in `</context>`, before the user's message.
    """
    closing = _MATERIAL_TAG.match(text, passages.end)
    lead = text[: min(passages.start, _EDGE)].strip()
    if closing is None:
        is_after_elements = not lead and text.endswith(">", 0, passages.end)
        return _trimmed(text, passages.end, len(text)) if is_after_elements else None
    is_template = closing[1] == "context" and _INTRODUCTION.search(lead)
    is_bare = lead == f"<{closing[1]}>"
    return _trimmed(text, closing.end(), len(text)) if is_template or is_bare else None


def _trimmed(text: str, start: int, end: int) -> TextRange | None:
    slot = text[start : max(start, end)]
    start += len(slot) - len(slot.lstrip())
    return TextRange(start, start + len(slot.strip())) if slot.strip() else None
