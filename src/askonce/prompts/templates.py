"""Finds the question and the retrieved passages inside a prompt's template.

It goes by tags and by the marks of `marks.py`. Where those leave doubt it finds nothing, which
costs hits and no more. Only the two ends of a long text are read, so the time has a bound.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from askonce.prompts.marks import MOST_MARKS, NEAR, Mark, find_marks, words

_INTRODUCTION, _ANSWER_FROM, _ANSWERING, _ROLE, _CONDENSING = (
    re.compile(words(name), re.IGNORECASE)
    for name in ("introduction", "answer_from", "answering", "role", "condensing")
)
_TAG = rf"(?:retrieved_|relevant_)?(?:{words('material')}|{words('tag')})"
_PASSAGE_TAG = re.compile(rf"<(/?)({_TAG})(?: [^<>\n]{{0,500}})?>", re.IGNORECASE)
_QUESTION_TAG = re.compile(rf"<({words('question')})>", re.IGNORECASE)
_ANSWER_TAG = re.compile(rf"\s*+<{words('answer')}>(?!</|\s*+\Z)", re.IGNORECASE)
_BLANK_LINES = re.compile(r"[ \t]*+(?:[ \t\r]*+\n)*+")
_EDGE = 24_000  # characters; a template's own text is no longer than this before or after its slots
# A shorter lead-in to a "Question:" is more likely typed than filled in.
_SHORTEST_TEMPLATE = 200
_TRANSCRIPT = "history", "user", "assistant"


class TextRange(NamedTuple):
    start: int
    end: int


class Layout(NamedTuple):
    """Where the slots of a template are. They never overlap."""

    question: TextRange | None = None
    passages: TextRange | None = None
    is_loose: bool = False  # no tag or rule sets the passages off, so they may hold instructions
    exact_only: bool = False  # it condenses a chat, or has a chat or passages but no question


def find_layout(text: str, *, asks: bool) -> Layout:
    """Finds a text's passages, and its question if it `asks` one, as instructions don't."""
    if (cut := len(text) - 2 * _EDGE) > 0:
        found = find_layout(text[:_EDGE] + text[-_EDGE:], asks=asks)
        question, passages = (
            slot and TextRange(*(at + cut * (at > _EDGE) for at in slot)) for slot in found[:2]
        )
        return found._replace(question=question, passages=passages)
    if _CONDENSING.search(text, 0, NEAR):
        return Layout(exact_only=True)
    marks = find_marks(text)
    layout = _slots(text, marks, asks) if len(marks) < MOST_MARKS else Layout()
    question, passages, is_loose, _ = layout
    is_chat = any(m.kind in ("history", "assistant") and m.end < len(text) - 1 for m in marks)
    passages = passages and _unpadded(text, *passages)
    is_filled = passages is not None and passages.end - passages.start >= _SHORTEST_TEMPLATE
    return Layout(question, passages, is_loose, asks and not question and (is_chat or is_filled))


def _slots(text: str, marks: list[Mark], asks: bool) -> Layout:
    if closed := _between_tags(text, marks) or _between_rules(text, marks):
        question = _question_outside(text, marks, closed) or _leading(text, marks, closed)
        return Layout(question if asks else None, closed)
    question = _question_outside(text, marks, TextRange(0, 0)) if asks else None
    if (start := _after_introduction(text, marks)) is None:
        is_template = question and len(text) - (question.end - question.start) >= _SHORTEST_TEMPLATE
        return Layout(question if is_template else None)
    if asks:
        leading = _leading(text, marks, TextRange(start, len(text)))
        if leading and question and question.start > start and _is_asked(text[: leading.end]):
            return Layout()  # the label may be a passage's
        question = question or _labelled(text, [m for m in marks if m.end <= start]) or leading
    is_loose = not any(mark.kind == "rule" and mark.end == start for mark in marks)
    return Layout(question, _open_ended(text, marks, start, question), is_loose)


def _elements(text: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """The tags around each outermost element, less mentions such as "in <context></context>"."""
    opening = None
    for tag in islice(_PASSAGE_TAG.finditer(text), MOST_MARKS):
        before = text[max(0, tag.start() - 32) : tag.start()].rstrip(" \t")
        if not (opening or tag[1]) and before[-1:] in "\n>:：":
            opening = tag
        elif opening and tag[1] and tag[2] == opening[2]:
            if tag.start() > opening.end():
                yield opening, tag
            opening = None


def _between_tags(text: str, marks: list[Mark]) -> TextRange | None:
    """The passages inside tags. An element between "Example" and a written answer is not one."""
    elements = {opening.start(): (opening, closing) for opening, closing in _elements(text)}
    events = [(at, "element") for at in elements] + [(m.end, m.kind) for m in marks]
    run: list[tuple[re.Match[str], re.Match[str]]] = []
    in_example = False
    for at, kind in sorted(events):
        if run and at < run[-1][1].end():
            continue
        if kind == "element":
            run = run if run and run[0][0][2] == elements[at][0][2] else []
            run.append(elements[at])
        elif kind in ("answer", "assistant") and in_example and at < len(text) - 1:
            run, in_example = [], False
        in_example |= kind == "example" and not run
    if len(run) > 1:
        return TextRange(run[0][0].start(), run[-1][1].end())
    return TextRange(run[0][0].end(), run[0][1].start()) if run else None


def _between_rules(text: str, marks: list[Mark]) -> TextRange | None:
    rules = [mark for mark in marks if mark.kind == "rule"]
    if len(rules) < 2:
        return None
    # Worked examples may come first, so the passages that follow a question are the last such.
    if marks[-2] is rules[-1] and marks[-1].kind == "answer":
        for label, rule in reversed(list(pairwise(marks[:-2]))):
            if label.kind == "question" and rule.text == rules[-1].text:
                return TextRange(rule.end, rules[-1].start)
    last = next(rule for rule in reversed(rules) if rule.text == rules[0].text)
    after = next((mark for mark in marks if mark.start > last.start), None)
    only_divides = after and after.kind == "end" and text[last.end : after.start].strip()
    if last is rules[0] or only_divides or not _is_announced(text, marks, rules[0]):
        return None
    return TextRange(rules[0].end, last.start)


def _is_announced(text: str, marks: list[Mark], rule: Mark) -> bool:
    """Whether a rule opens the passages, rather than standing inside one."""
    if label := next((m for m in marks if m.kind == "context" and m.end <= rule.start), None):
        return not text[label.end : rule.start].strip()
    paragraph = text[max(0, rule.start - NEAR) : rule.start].rstrip().rpartition("\n\n")[2]
    return bool(_INTRODUCTION.search(paragraph))


def _after_introduction(text: str, marks: list[Mark]) -> int | None:
    """Where passages start that have no closing tag or rule."""
    rule = next((mark for mark in marks if mark.kind == "rule"), None)
    if rule and _is_announced(text, marks, rule):
        return rule.end
    # A label in a code block shows how to lay out the answer.
    labels = islice((mark for mark in marks if mark.kind == "context"), 10)
    label = next((m for m in labels if text.count("```", 0, m.start) % 2 == 0), None)
    if not (found := _INTRODUCTION.search(text, 0, NEAR)):
        return label.end if label else None
    line, paragraph = (text.find(gap, found.end(), NEAR) for gap in ("\n", "\n\n"))
    has_colon = line >= 0 and text[line - 1] in ":："
    # After "Answer from the following:" and some text, a label is a passage's own.
    is_order = has_colon and _ANSWER_FROM.match(text, text.rfind("\n", 0, line) + 1)
    if label and not (is_order and len(text[line : label.start].strip()) >= _SHORTEST_TEMPLATE):
        return label.end
    return None if line < 0 else line if has_colon or paragraph < 0 else paragraph


def _open_ended(text: str, marks: list[Mark], start: int, question: TextRange | None) -> TextRange:
    ends = [m.start for m in marks if m.start >= start and m.kind in ("end", *_TRANSCRIPT)]
    if question and question.end > start:
        labels = [m for m in marks if m.kind == "question" and m.end <= question.start]
        is_labelled = labels and not text[labels[-1].end : question.start].strip()
        ends.append(labels[-1].start if is_labelled else text.rfind("\n", start, question.start))
    elif marks and marks[-1].kind == "answer" and not text[marks[-1].end :].strip():
        ends.append(marks[-1].start)
    return TextRange(start, min(ends, default=len(text)))


def _question_outside(text: str, marks: list[Mark], passages: TextRange) -> TextRange | None:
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
    """The last question in tags, unless an answer follows it."""
    if not (openings := list(_QUESTION_TAG.finditer(text, start, end))):
        return None
    closing = text.find(tag := f"</{openings[-1][1]}>", openings[-1].end(), end)
    is_answered = _ANSWER_TAG.match(text, closing + len(tag))
    return None if is_answered else _trimmed(text, openings[-1].end(), closing)


def _labelled(text: str, marks: list[Mark]) -> TextRange | None:
    """The last question that has no answer yet. One that has is an example, or an FAQ's."""
    if not (places := [place for place, mark in enumerate(marks) if mark.kind == "question"]):
        return None
    label, *later = marks[places[-1] :]
    answer = next((mark for mark in later if mark.kind == "answer"), None)
    if answer and text[answer.end :].strip():
        return None
    end = next((mark.start for mark in later if mark.kind != "example"), len(text))
    level = label.text[: label.text.count("#")]
    heading = text.find(f"\n{level} ", label.end, end) if level else -1
    return _trimmed(text, label.end, end if heading < 0 else heading)


def _appended(text: str, passages: TextRange) -> TextRange | None:
    """What follows a closing tag, unless the request itself may stand before the passages.

    Open WebUI puts its template, which ends in `</context>`, before the user's message.
    """
    closing = _PASSAGE_TAG.match(text, passages.end) if passages.end else None
    lead = text[: min(passages.start, NEAR)].strip()
    if closing is None:
        is_after_elements = not lead and text.endswith(">", 0, passages.end)
        return _trimmed(text, passages.end, len(text)) if is_after_elements else None
    is_template = closing[2] == "context" and _INTRODUCTION.search(lead)
    is_bare = lead == f"<{closing[2]}>"
    return _trimmed(text, closing.end(), len(text)) if is_template or is_bare else None


def _leading(text: str, marks: list[Mark], passages: TextRange) -> TextRange | None:
    """A question with no label, before the line that introduces the passages.

    Instructions stand there more often. So it must end in a question mark, or the template must
    order an answer and leave no place for a question after the passages.
    """
    head = text[: min(passages.start, NEAR)].rstrip("-= \t\r\n")
    lead, _, line = head.rpartition("\n")
    if line.strip().startswith("<") and _INTRODUCTION.search(lead.rstrip().rpartition("\n")[2]):
        lead, _, line = lead.rstrip().rpartition("\n")
    if passages.start > NEAR or _ROLE.search(lead) or any(m.end <= len(lead) for m in marks):
        return None
    rest = text[passages.end :].lstrip().partition("\n")[2].strip()
    if rest:
        is_ordered = _ANSWERING.search(rest) and not re.search(r"[?？]|[:：] *\S|[^.。:：]\Z", rest)
    else:
        is_ordered = _ANSWER_FROM.match(line.strip()) and not _is_asked(text)
    is_long = len(text) - len(lead) >= _SHORTEST_TEMPLATE
    is_first = is_ordered or (_is_asked(lead) and not rest and is_long)
    return _trimmed(text, 0, len(lead)) if is_first else None


def _is_asked(text: str) -> bool:
    return text.rstrip().endswith(("?", "？"))


def _trimmed(text: str, start: int, end: int) -> TextRange | None:
    slot = text[start : max(start, end)]
    if slot.strip().startswith('"""') and slot.strip().endswith('"""') and slot.count('"""') == 2:
        slot = slot.replace('"""', "   ")
    start += len(slot) - len(slot.lstrip())
    return TextRange(start, start + len(slot.strip())) if slot.strip() else None


def _unpadded(text: str, start: int, end: int) -> TextRange | None:
    """The passages less the template's own spacing. The first keeps any deeper indentation."""
    line = text[text.rfind("\n", 0, start) + 1 : start]
    indent = line[: len(line) - len(line.lstrip())]
    start = blank.end() if (blank := _BLANK_LINES.match(text, start)) else start
    start += len(indent) * text.startswith(indent, start)
    end = start + len(text[start : max(start, end)].rstrip())
    return TextRange(start, end) if start < end else None
