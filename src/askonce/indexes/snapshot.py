"""The local index's file, replaced atomically and verified when read.

Layout: a note, then the parts, each of them MessagePack after its length, and a CRC-32 of it all.
usearch's own bytes follow each graph's part. The checksum is read first, because usearch trusts
what it loads.
"""

import mmap
import os
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

_NAME = "index-2.bin"
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_BLOCK = 1 << 20


class SavedPart(msgspec.Struct, array_like=True, gc=False):
    """A scope's flat list, or its graph."""

    scope: bytes
    width: int
    keys: list[bytes]
    expiries: bytes
    vectors: bytes = b""
    graph_size: int = 0


def write(folder: Path, note: bytes, parts: Callable[[Path], Iterable[SavedPart]]) -> None:
    """Write the snapshot, unless another process is doing so.

    `parts` gets a scratch file, in which it leaves each graph as it yields that graph's part.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft, scratch = folder / "index.draft", folder / "index.scratch"
    with suppress(Timeout), FileLock(folder / "index.lock", timeout=0, mode=0o600):
        try:
            draft.touch(0o600)
            scratch.touch(0o600)
            with draft.open("wb") as file:
                checksum = 0
                for block in _blocks(note, parts(scratch), scratch):
                    checksum = zlib.crc32(block, checksum)
                    file.write(block)
                file.write(_CHECKSUM.pack(checksum))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(folder / _NAME)
            for other_format in set(folder.glob("index-*.bin")) - {folder / _NAME}:
                other_format.unlink()
        finally:
            draft.unlink(missing_ok=True)
            scratch.unlink(missing_ok=True)


def _blocks(note: bytes, parts: Iterable[SavedPart], scratch: Path) -> Iterator[bytes]:
    yield _LENGTH.pack(len(note)) + note
    for part in parts:
        record = msgspec.msgpack.encode(part)
        yield from (_LENGTH.pack(len(record)), record)
        if part.graph_size:
            with scratch.open("rb") as file:
                while block := file.read(_BLOCK):
                    yield block


def read(folder: Path) -> tuple[bytes, Iterator[tuple[SavedPart, memoryview]]]:
    """The note, and each part with its graph's bytes. Raises `OSError` or `ValueError`."""
    with (folder / _NAME).open("rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    body = whole[: -_CHECKSUM.size]
    if len(body) < _LENGTH.size or _CHECKSUM.pack(zlib.crc32(body)) != whole[len(body) :]:
        raise ValueError("the checksum is wrong")
    note, rest = _split(body)
    return bytes(note), _parts(rest)


def _parts(rest: memoryview) -> Iterator[tuple[SavedPart, memoryview]]:
    while rest:
        record, rest = _split(rest)
        part = msgspec.msgpack.decode(record, type=SavedPart)
        yield part, rest[: part.graph_size]
        rest = rest[part.graph_size :]


def _split(data: memoryview) -> tuple[memoryview, memoryview]:
    end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
    return data[_LENGTH.size : end], data[end:]
