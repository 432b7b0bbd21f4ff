"""Regular expressions for texts of any size: RE2 reads each byte once, whatever the pattern."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import re2

from askonce.runtime.forks import on_fork

_CONTEXT = 100  # bytes on either side of a match
_SENTENCE_END = re.compile(r'(?<![Tt][eé]l)[.!?]\s|[。！？]|"(?:content|text)": ?"')


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def narrow_utf8(text: str) -> bytes:
    """Like `utf8`, with full-width digits and letters as their ASCII forms."""
    data = utf8(text)
    if text.isascii() or not _FULL_WIDTH.which(data):
        return data
    return utf8(unicodedata.normalize("NFKC", text))


class TextMatch(NamedTuple):
    """A match, and the words of its sentence on either side."""

    pattern: int
    data: bytes
    start: int
    end: int

    @property
    def value(self) -> str:
        return self._text(self.start, self.end)

    @property
    def before(self) -> str:
        return self.sentences_before[1].rpartition("\n")[2]

    @property
    def sentences_before(self) -> tuple[str, str]:
        """The sentence before the match's own, and the start of its own. Either may span lines."""
        text = self._text(max(0, self.start - _CONTEXT), self.start)
        *_, earlier, own = "", *_SENTENCE_END.split(text)
        return earlier + ". ", own

    @property
    def after(self) -> str:
        return _SENTENCE_END.split(self._text(self.end, self.end + _CONTEXT))[0].partition("\n")[0]

    def _text(self, start: int, end: int) -> str:
        return self.data[start:end].decode(errors="ignore")


class Patterns:
    """Searched for together, ignoring case. `\\b`, `\\w` and `\\d` are ASCII.

    Compiled on first use, so that importing a module full of them costs nothing. A counted gap
    such as `.{2,60}` after a common word makes the automaton outgrow its memory on long texts,
    which slows it a hundredfold. So does joining all sets into one.
    """

    def __init__(self, *patterns: str) -> None:
        self.sources = [utf8(f"(?i){pattern}") for pattern in patterns]

    def which(self, data: bytes) -> list[int]:
        """The positions, in the constructor's arguments, of the patterns that occur."""
        return _compiled(self).Match(data) or []

    def find(self, data: bytes) -> Iterator[TextMatch]:
        """The first group of each match, one pattern after another."""
        for position in self.which(data):
            for match in re2.finditer(self.sources[position], data):
                yield TextMatch(position, data, *match.span(1))

    def sentences(self, data: bytes) -> Iterator[str]:
        """Each match with the nearby words of its sentence."""
        return (found.before + found.value + found.after for found in self.find(data))


_FULL_WIDTH = Patterns("[０-９＠-Ｚａ-ｚ]")


@cache
def _compiled(patterns: Patterns) -> Any:
    together = re2.Set.SearchSet()
    for source in patterns.sources:
        together.Add(source)
    together.Compile()
    return together


# RE2 locks its automata while it runs, and a forked child would wait for such a lock.
on_fork(child=_compiled.cache_clear)
on_fork(child=re2.purge)
