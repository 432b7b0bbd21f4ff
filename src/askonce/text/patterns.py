"""Regular expressions for texts of any size: RE2 reads each byte once, whatever the pattern."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import re2


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "replace")


class Patterns:
    """Searched for together, ignoring case. `\\b`, `\\w` and `\\d` are ASCII.

    Compiled on first use, so that importing a module full of them costs nothing.
    """

    def __init__(self, *patterns: str) -> None:
        self._patterns = [utf8(f"(?i){pattern}") for pattern in patterns]

    @cached_property
    def _together(self) -> Any:
        options = re2.Options()
        options.max_mem = 32 << 20  # a ceiling; the automaton grows only as texts need it
        together = re2.Set.SearchSet(options)
        for pattern in self._patterns:
            together.Add(pattern)
        together.Compile()
        return together

    @cached_property
    def _apart(self) -> list[Any]:
        return [re2.compile(pattern) for pattern in self._patterns]

    def which(self, data: bytes) -> list[int]:
        """The positions, in the constructor's arguments, of the patterns that occur."""
        return self._together.Match(data) or []

    def occur_in(self, data: bytes) -> bool:
        return bool(self._together.Match(data))

    def captures(self, position: int, data: bytes) -> Iterator[str]:
        """The first group of each match of one pattern."""
        for match in self._apart[position].finditer(data):
            yield match[1].decode("utf-8", "replace")
