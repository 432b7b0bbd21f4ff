"""Finds the labels, rules and set sentences that give a prompt's template its structure.

Their words are in each language's `templates.txt`.
"""

import re
from itertools import islice
from typing import NamedTuple

from askonce.lang.lexicon import pattern

NEAR = 4_000  # characters from an end of the text, within which a label may share its line
MOST_MARKS = 2_000


def words(name: str) -> str:
    """The regular expression for one kind of label or sentence, in any language."""
    return pattern(f"template_{name}").replace("MATERIAL", pattern("template_material"))


_LABELS = "question", "answer", "context", "section", "history", "user", "assistant"
_MARK = re.compile(
    r"\n[ \t]{0,32}+(?=\S)(?:(?P<rule>-{3,200}+|={3,200}+|\"\"\"|''')[ \t\r]{0,8}(?=\n|\Z)"
    r"|(?:(?P<heading>#{1,4}) ?|\*\*|[【\[]|(?P<dashes>---))?"
    rf"(?:{'|'.join(f'(?P<{kind}>{words(kind)})' for kind in _LABELS)})(?:\*\*)?"
    r"(?:[:：](?:\*\*)?|[】\]][:：]?|(?(dashes)---|(?(heading)[ \r]{0,8}(?=\n|\Z)|(?!))))"
    rf"|<(?P<history_tag>{words('history')})>|[-#*<\[【 ]{{0,8}}+(?P<example>{words('example')})"
    rf"|(?P<end>{words('end')}|---[a-z][a-z ]{{0,40}}---(?!-))|(?P<orders>{words('orders')}))",
    re.IGNORECASE,
)
_INLINE = {kind: re.compile(words(f"inline_{kind}")) for kind in ("context", "question")}


class Mark(NamedTuple):
    kind: str  # the name of a group of `_MARK`
    start: int
    end: int
    text: str


def find_marks(text: str) -> list[Mark]:
    """The first `MOST_MARKS` marks of a text, in order."""
    # The line break in front makes the first line like any other, and shifts each position by 1.
    marks = [
        Mark((m.lastgroup or "").removesuffix("_tag"), m.start(), m.end() - 1, m[0].strip())
        for m in islice(_MARK.finditer("\n" + text), MOST_MARKS)
    ]
    kinds = {mark.kind for mark in marks}
    for kind, at in ("context", 0), ("question", max(0, len(text) - NEAR)):
        if kind not in kinds and (found := _INLINE[kind].search(text, at, at + NEAR)):
            marks.append(Mark(kind, found.start(), found.end(), found[0]))
    return sorted(marks, key=lambda mark: mark.start)
