"""Turns a user's file into text."""

import logging
from pathlib import Path

from askonce.errors import SettingError

logger = logging.getLogger("askonce")

MOST_BYTES = 2**30


def read_bytes(path: Path) -> bytes:
    """The file's content, unless it is over the limit. A pipe is read only that far."""
    with path.open("rb") as file:
        data = b"" if path.stat().st_size > MOST_BYTES else file.read(MOST_BYTES + 1)
    if max(len(data), path.stat().st_size) > MOST_BYTES:
        raise SettingError("it is larger than 1 GiB; split it")
    return data


def read_text(path: Path) -> str:
    """The file's text in whichever encoding it has, less a code fence around all of it."""
    import chardet

    data = read_bytes(path)
    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=MOST_BYTES, prefer_superset=True)
    if not (encoding := found["encoding"]):
        raise SettingError("it is not text; save it as UTF-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingError(f"line {line} is not valid {encoding}; fix or drop it") from None
    if not (text.isascii() or encoding.lower().startswith("utf")):
        logger.warning("%s is not UTF-8, so it is read as %s.", path, encoding)
    if text.startswith("```") and text.rstrip().endswith("\n```"):  # copied from a chat
        return text[text.index("\n") : text.rindex("```")]
    return text
