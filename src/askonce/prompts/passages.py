"""Splits retrieved text into passages."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_ELEMENT = re.compile(r"<(source|doc|document|passage|chunk|article|result)[ >]", re.IGNORECASE)
_LABEL = r"(?:\[\d{1,3}\][:：]?|(?:source|document|passage|文档|资料|片段) ?\[?\d{1,3}\]?[:：\n])"
_NUMBERED = re.compile(rf"(?:{_LABEL}|\d{{1,3}}[.、)] )\s{{0,8}}", re.IGNORECASE)
_NUMBER_ATTRIBUTE = re.compile(r""" (?:id|index)=["']?\d{1,3}["']?(?=[ >])""")
_GAP = re.compile(rf"\n(?:[ \t\r]{{0,16}}(?:-{{3,200}}|={{3,200}})?\n|(?={_LABEL}))", re.IGNORECASE)
_SENTENCE_ENDS = tuple('.!?:。！？："”>')
# What loaders write above a chunk. Any other "label: value" may be about the customer.
_OTHER_FIELD = re.compile(
    r"^(?!#|\w{0,20}(?:source|file|page|title|url|path|doc|section|来源|标题|文件))[^\n:：]{1,40}[:：]",
    re.IGNORECASE | re.MULTILINE,
)
_SHORTEST = 80  # bytes
# A context in more pieces than this is a document, not a retriever's choice.
_MOST_PASSAGES = 500


class Passage(NamedTuple):
    """One retrieved passage."""

    text: str  # without its number
    number: str = ""  # by which an answer may cite it
    may_be_shared: bool = False  # false if it is short, or headed by what may be a record


def split_passages(context: str) -> tuple[Passage, ...]:
    """A short line that is no sentence, such as a heading, belongs to the passage after it."""
    blocks = list(filter(None, map(str.strip, _blocks(context))))
    if len(blocks) > _MOST_PASSAGES:
        return (Passage(context),)
    passages: list[Passage] = []
    heading: list[str] = []
    for block in blocks:
        is_long = len(block[:_SHORTEST].encode(errors="replace")) >= _SHORTEST
        if is_long or block.endswith(_SENTENCE_ENDS):
            is_plain = not any(map(_OTHER_FIELD.search, heading))
            passages.append(_numbered("\n\n".join([*heading, block]), is_long and is_plain))
            heading = []
        else:
            heading.append(block)
    return (*passages, Passage("\n\n".join(heading))) if heading else tuple(passages)


def _blocks(context: str) -> Iterator[str]:
    if element := _ELEMENT.match(context.lstrip()):
        closing = f"</{element[1]}>"
        *elements, rest = context.split(closing)
        yield from (text + closing for text in elements)
        yield rest
    else:
        paragraphs = _GAP.split(context.strip())
        yield from paragraphs if len(paragraphs) > 1 else context.split("\n")


def _numbered(text: str, may_be_shared: bool) -> Passage:
    is_element = text.startswith("<")
    found = _NUMBER_ATTRIBUTE.search(text, 0, 40) if is_element else _NUMBERED.match(text)
    if found is None:
        return Passage(text, "", may_be_shared)
    number = "".join(filter(str.isdigit, found[0]))
    return Passage(text[: found.start()] + text[found.end() :], number, may_be_shared)
