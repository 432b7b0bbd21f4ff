"""Reads an FAQ in Markdown: each heading is a question, and what follows it is the answer."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import NamedTuple

from askonce.errors import SettingError
from askonce.files.columns import Columns, Record, RowNote
from askonce.files.tables import has_header

_SUFFIXES = (".md", ".markdown", ".mdx")
_ASKING_HEADING = re.compile(r"^#{1,6} .*[?？]\W{0,8}$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n[\w-]+:.*?\n---\n", re.DOTALL)
_AROUND_QUESTION = re.compile(
    r"^(?:(?:Q|Question|问题?) ?\d{0,3}[:：.、]|\d{1,3}(?:[.)] |、))\s*| \{#[\w-]+\}$"
)
_AROUND_ANSWER = re.compile(r"\A\**(?:A|Answer|答案?)\d{0,3}\**[:：]\** *|\n\n[-*_]{3,80}\Z")
_QUESTION_IN_TEXT = re.compile(
    r"[?？](?:\*\*|__|</summary>|</h\d>| *$)|^\W{0,4}[Q问]\d*[:：]", re.M
)
_LONGEST_HEADING = 5_000


class _Section(NamedTuple):
    level: int
    title: str
    start: int  # the heading's line, from 0
    body: int  # the line after the heading

    @property
    def asks(self) -> bool:
        return self.title.endswith(("?", "？"))


def is_an_faq(head: str, suffix: str, columns: Columns) -> bool:
    """Whether a file that starts so has its questions in headings, and not in a table."""
    if suffix not in (".csv", ".tsv") and _ASKING_HEADING.search(head):
        return suffix in _SUFFIXES or not has_header(head, columns)
    return suffix in _SUFFIXES and not has_header(head, columns)


def read_markdown(text: str) -> Iterator[Record | RowNote]:
    """A heading over other headings is a title, unless it asks something and they don't."""
    text = re.sub(r"(?:(?<! ) )?(?:\r\n?|\n)", "\n", text)  # two spaces there are a line break
    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text)
    lines, sections = text.split("\n"), list(_sections(text))
    if not sections:
        raise SettingError("it is Markdown with no headings; make each question a heading")
    if "".join(lines[: sections[0].start]).strip():
        yield RowNote("line 1", "It stands under no heading.")
    sections.append(_Section(0, "", len(lines), len(lines)))
    place = 0
    while (section := sections[place]).level:
        place += 1
        later = map(sections.__getitem__, range(place, len(sections)))
        inner = list(takewhile(lambda other: other.level > section.level, later))
        is_question = not inner or (section.asks and not any(other.asks for other in inner))
        place += len(inner) * is_question
        answer = "\n".join(lines[section.body : sections[place].start]).strip()
        where = f"line {section.start + 1}"
        if not section.asks and _QUESTION_IN_TEXT.search(answer):
            yield RowNote(where, "Its text has questions; make each of them a heading.")
        elif is_question and (answer or section.asks):
            fields = {"question": section.title, "answer": _AROUND_ANSWER.sub("", answer)}
            yield Record(section.start + 1, where, fields)
        elif answer:
            yield RowNote(where, "It is a title, and the text below it answers no question.")


def _sections(text: str) -> Iterator[_Section]:
    from markdown_it import MarkdownIt

    # Only a heading's emphasis and links are parsed, as that is slow on long text.
    blocks, markup = MarkdownIt().disable("inline"), MarkdownIt()
    for token, heading in pairwise(blocks.parse(text)):
        if token.type == "heading_open" and token.level == 0 and token.map:
            if len(heading.content) > _LONGEST_HEADING:
                raise SettingError(
                    f"the heading in line {token.map[0] + 1} is too long; shorten it"
                )
            [inline] = markup.parseInline(heading.content)
            parts = (part for part in inline.children or () if part.type != "html_inline")
            title = "".join(" " if part.type == "softbreak" else part.content for part in parts)
            yield _Section(int(token.tag[1]), _AROUND_QUESTION.sub("", title.strip()), *token.map)
