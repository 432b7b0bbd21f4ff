"""Server-sent events. A *frame* is one event's bytes, with the blank line that ends it."""

import re
from collections.abc import Iterator

from askonce.gateway.documents import Json, encode

ENDINGS = (b"\n\n", b"\n\r\n", b"\r\r")
_FRAME = re.compile(rb".*?(?:%b)|.+" % b"|".join(ENDINGS), re.DOTALL)


def last_end(data: bytes | bytearray, start: int = 0, endings: tuple[bytes, ...] = ENDINGS) -> int:
    """Where the last whole frame ends, or 0 if no ending begins from `start` on."""
    end = 0
    for ending in endings:
        if (found := data.rfind(ending, start)) >= 0:
            start, end = found, found + len(ending)
    return end


def split(frames: bytes) -> list[bytes]:
    return _FRAME.findall(frames)


def data_in(frames: bytes) -> Iterator[bytes]:
    """The data of each frame that has any. The last may lack its blank line."""
    lines: list[bytes] = []
    for line in [*frames.splitlines(), b""]:
        if line.startswith(b"data:"):
            lines.append(line[5:])
        elif lines and not line:
            if data := b"\n".join(lines).strip():
                yield data
            lines = []


def frame_of(event: Json, *, named: bool) -> bytes:
    name = b"event: %b\n" % event["type"].encode() if named else b""
    return b"%bdata: %b\n\n" % (name, encode(event))
