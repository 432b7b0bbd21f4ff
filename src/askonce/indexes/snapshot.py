"""One file of sections, replaced atomically and verified when read.

Layout: the sections end to end, a table of contents, its length, and a checksum of all that. The
checksum comes first in reading, because usearch trusts what it loads.
"""

import mmap
import os
import shutil
import struct
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

_NAME = "index-1.bin"
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_BLOCK = 1 << 20


class Writer:
    def __init__(self, file: BinaryIO, scratch: Path) -> None:
        self.scratch = scratch  # for libraries that write only to a path
        self.checksum = 0
        self._file = file

    def write(self, data: bytes) -> None:
        self.checksum = zlib.crc32(data, self.checksum)
        self._file.write(data)

    def take_scratch(self) -> tuple[int, int]:
        """Make a section of the scratch file; returns where it starts and ends."""
        start = self._file.tell()
        with self.scratch.open("rb") as scratch:
            shutil.copyfileobj(scratch, self, _BLOCK)
        return start, self._file.tell()


def write(folder: Path, fill: Callable[[Writer], bytes]) -> None:
    """`fill` writes the sections and returns the table. Gives way to a save already under way."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft, scratch = folder / "index.draft", folder / "index.scratch"
    with suppress(Timeout), FileLock(folder / "index.lock", timeout=0, mode=0o600):
        try:
            draft.touch(0o600)
            scratch.touch(0o600)
            with draft.open("wb") as file:
                writer = Writer(file, scratch)
                table = fill(writer)
                writer.write(table)
                writer.write(_LENGTH.pack(len(table)))
                file.write(_CHECKSUM.pack(writer.checksum))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / _NAME)
        finally:
            draft.unlink(missing_ok=True)
            scratch.unlink(missing_ok=True)


def read(folder: Path) -> tuple[memoryview, bytes]:
    """The sections and the table. Raises `OSError` or `ValueError` if absent or damaged."""
    with (folder / _NAME).open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    whole = memoryview(mapped)
    body = whole[: -_CHECKSUM.size]
    if len(body) < _LENGTH.size or _CHECKSUM.pack(zlib.crc32(body)) != whole[len(body) :]:
        raise ValueError("the checksum is wrong")
    end = len(body) - _LENGTH.size
    start = end - _LENGTH.unpack_from(body, end)[0]
    return body[:start], bytes(body[start:end])
