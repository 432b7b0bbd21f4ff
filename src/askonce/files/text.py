"""Opens a user's file as bytes or as text, any number of times, and unpacks it if it is gzip."""

import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, TextIO, cast

from askonce.errors import SettingError

logger = logging.getLogger("askonce")

MOST_BYTES = 2**30
TOO_LARGE = "it holds more than 1 GiB; split it"
_ENCODING_SAMPLE = 2**24  # bytes


class Content:
    """What a file holds. It is read as it is needed, except from a pipe."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._piped = None if path.is_file() else file.read(MOST_BYTES + 1)
        self._is_packed = False
        self._is_packed = self.head(2) == b"\x1f\x8b"
        self.suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        try:
            with self.binary() as data:
                data.seek(MOST_BYTES)
                if data.read(1) or len(self._piped or b"") > MOST_BYTES:
                    raise SettingError(TOO_LARGE)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise SettingError(f"it is a damaged gzip file ({error}); pack it again") from None

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        with self._path.open("rb") if self._piped is None else io.BytesIO(self._piped) as file:
            yield cast("IO[bytes]", gzip.GzipFile(fileobj=file)) if self._is_packed else file

    def head(self, size: int) -> bytes:
        with self.binary() as data:
            return data.read(size)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        """The text in whichever encoding it has, less a code fence around all of it."""
        try:
            with self._decoded("strict") as text:
                is_fenced = text.read(3) == "```"
                if is_fenced and (rest := text.read()).rstrip().endswith("\n```"):  # from a chat
                    yield io.StringIO(rest[rest.index("\n") : rest.rindex("```")], newline="")
                else:
                    text.seek(0)
                    yield text
        except UnicodeDecodeError:
            with self._decoded("replace") as text:
                line = next(number for number, each in enumerate(text, 1) if "\ufffd" in each)
            raise SettingError(
                f"line {line} is not valid {self._encoding}; fix or drop it"
            ) from None

    def lines(self) -> Iterator[str]:
        with self.text() as text:
            yield from text

    @contextmanager
    def _decoded(self, errors: str) -> Iterator[TextIO]:
        with self.binary() as data, io.TextIOWrapper(data, self._encoding, errors, "") as text:
            yield text

    @cached_property
    def _encoding(self) -> str:
        import chardet

        data, era = self.head(_ENCODING_SAMPLE + 4), chardet.EncodingEra.MODERN_WEB
        found = chardet.detect(
            data, encoding_era=era, max_bytes=_ENCODING_SAMPLE, prefer_superset=True
        )
        if not (encoding := found["encoding"]):
            raise SettingError("it is not text; save it as UTF-8")
        if encoding.lower().startswith("utf"):
            return encoding
        if data.isascii() and b"\x1b" not in data:
            return "utf-8"
        logger.warning("%s is not UTF-8, so it is read as %s.", self._path, encoding)
        return encoding


def read_text(path: Path) -> str:
    """The whole text of a file."""
    with Content(path).text() as text:
        return text.read()
