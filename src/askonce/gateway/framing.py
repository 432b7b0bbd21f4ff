"""The ways in which a streamed reply is cut into events."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import msgspec

from askonce.gateway import sse
from askonce.gateway.asgi import EVENT_STREAM, JSON
from askonce.gateway.documents import Json, encode


class Framing(NamedTuple):
    """One format of stream. A *frame* is one event's bytes, with what ends it."""

    content_type: tuple[bytes, bytes]
    sign: bytes  # in the content type of an upstream's stream
    endings: tuple[bytes, ...]  # of a frame
    data_in: Callable[[bytes], Iterator[bytes]]  # the JSON of each event in some frames
    frames_of: Callable[[Iterable[Json]], bytes]
    is_one_document: bool = False  # so it can be read only at its end


def _events(*, named: bool) -> Framing:
    def frames_of(events: Iterable[Json]) -> bytes:
        return b"".join(sse.frame_of(event, named=named) for event in events)

    return Framing(EVENT_STREAM, b"event-stream", sse.ENDINGS, sse.data_in, frames_of)


EVENTS, NAMED_EVENTS = _events(named=False), _events(named=True)
# One JSON object on each line.
LINES = Framing(
    (b"content-type", b"application/x-ndjson"),
    b"ndjson",
    (b"\n",),
    lambda frames: filter(bytes.strip, frames.splitlines()),
    lambda events: b"".join(encode(event) + b"\n" for event in events),
)
# One JSON array, which is passed on in whatever pieces it arrives.
ARRAY = Framing(
    JSON,
    b"json",
    (b"",),
    lambda whole: map(bytes, msgspec.json.decode(whole, type=list[msgspec.Raw])),
    lambda events: encode(list(events)),
    is_one_document=True,
)


class Framer:
    """Holds back the unfinished frame at the end of each chunk of a stream."""

    def __init__(self, framing: Framing) -> None:
        self.rest = bytearray()
        self._endings = framing.endings

    def feed(self, chunk: bytes) -> bytes:
        """The frames that are whole now."""
        if not self.rest and chunk.endswith(self._endings):
            return chunk
        searched = max(0, len(self.rest) - 2)
        self.rest += chunk
        frames = bytes(self.rest[: sse.last_end(self.rest, searched, self._endings)])
        del self.rest[: len(frames)]
        return frames
