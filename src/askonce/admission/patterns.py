"""Regular expressions for texts of any size: RE2 reads each byte once, whatever the pattern."""

import os
from collections.abc import Iterator
from functools import cache
from typing import Any

import re2


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "replace")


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

    def occur_in(self, data: bytes) -> bool:
        return bool(self.which(data))

    def without(self, text: str) -> str:
        """The text with a space for each match."""
        data = utf8(text)
        for position in self.which(data):
            data = re2.sub(self.sources[position], b" ", data)
        return data.decode("utf-8", "replace")

    def captures(self, position: int, data: bytes) -> Iterator[str]:
        """The first group of each match of one pattern."""
        for match in re2.finditer(self.sources[position], data):
            yield match[1].decode("utf-8", "replace")


@cache
def _compiled(patterns: Patterns) -> Any:
    together = re2.Set.SearchSet()
    for source in patterns.sources:
        together.Add(source)
    together.Compile()
    return together


def _forget_compiled() -> None:
    """RE2 locks its automata while it runs, and a forked child would wait for such a lock."""
    _compiled.cache_clear()
    re2.purge()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_compiled)
