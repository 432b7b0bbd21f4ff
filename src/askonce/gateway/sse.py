"""Server-sent events. A *frame* is one event's bytes, with the blank line that ends it."""

import re

from askonce.gateway.documents import Json, encode

_FRAME_END = re.compile(rb"\n\r?\n|\r\r")


class Framer:
    def __init__(self) -> None:
        self.rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        searched = max(0, len(self.rest) - 2)
        self.rest += chunk
        ends = [found.end() for found in _FRAME_END.finditer(self.rest, searched)]
        frames = [bytes(self.rest[begin:end]) for begin, end in zip([0, *ends], ends, strict=False)]
        del self.rest[: ends[-1] if ends else 0]
        return frames


def data_of(frame: bytes) -> bytes:
    lines = [line[5:] for line in frame.splitlines() if line.startswith(b"data:")]
    return b"\n".join(lines).strip()


def frame_of(event: Json, *, named: bool) -> bytes:
    name = b"event: %b\n" % event["type"].encode() if named else b""
    return b"%bdata: %b\n\n" % (name, encode(event))
