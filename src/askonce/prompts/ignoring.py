"""Cuts the spans that an operator has named, such as the time, out of a prompt."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import re2

from askonce.errors import SettingError

_PLACEHOLDER = "\ufffc".encode()
# Each search may read to the end of the text. Later matches stay in the scope.
_MOST_MATCHES = 64


def compile_pattern(setting: str, pattern: str, *, ignore_case: bool = False) -> Any:
    """An RE2 pattern for UTF-8 bytes. RE2 takes linear time, whatever the pattern."""
    options = re2.Options()
    options.log_errors, options.case_sensitive = False, not ignore_case
    try:
        compiled = re2.compile(f"(?m){pattern}".encode(), options)
    except (re2.error, UnicodeError) as error:
        why = (
            error.args[0].decode(errors="replace").replace("(?m)", "")
            if isinstance(error, re2.error)
            else error
        )
        raise SettingError(
            f"{setting} pattern {pattern!r} is not valid: {why}. "
            "Patterns are RE2's, which has no look-arounds or back-references"
        ) from None
    if compiled.search(b""):
        raise SettingError(f"{setting} pattern {pattern!r} matches an empty text")
    return compiled


class IgnoredText:
    """The patterns of the setting `ignore_text`."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = [compile_pattern("ignore_text", each) for each in dict.fromkeys(patterns)]

    def cut(self, text: str, spans: list[str]) -> str:
        """The text with a placeholder for each match. The matches are added to `spans`."""
        data = text.encode(errors="surrogatepass")
        for pattern in self._patterns:
            kept: list[bytes] = []
            at = 0
            for found in islice(pattern.finditer(data), _MOST_MATCHES):
                spans.append(found[0].decode(errors="replace"))
                kept += data[at : found.start()], _PLACEHOLDER
                at = found.end()
            data = b"".join([*kept, data[at:]])
        return data.decode(errors="surrogatepass")
