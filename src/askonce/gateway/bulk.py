"""Measures a JSON body without parsing it.

Parsing can't be interrupted, and nor can the garbage collector's walk over what was parsed. Both
hold up every other request, so a body is measured first, in short steps.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

DEEPEST = 200
MOST_VALUES = 2_000_000
# Up to these, parsing and reading a request pause a worker for well under a tenth of a second. They
# are above what the largest models read.
_CACHED_CONTAINERS, _CACHED_STRINGS, _CACHED_VALUES = 20_000, 100_000, 500_000
_CACHED_TEXT = 8 * 2**20

_STEP = 2**18
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'{[]},"'))
_TO_SIGNED = bytes.maketrans(b"{[]}", b"\x01\x01\xff\xff")


@dataclass(slots=True)
class Bulk:
    """How much there is in a body. Counting stops at the first limit that is passed."""

    depth: int = 0
    containers: int = 0
    quotes: int = 0
    values: int = 0  # commas and opening brackets, outside strings
    text: int = 0  # bytes, less long runs of base64, which cost next to nothing

    @property
    def is_too_much_to_cache(self) -> bool:
        return (
            self.containers > _CACHED_CONTAINERS
            or self.quotes > 2 * _CACHED_STRINGS
            or self.values > _CACHED_VALUES
            or self.text > _CACHED_TEXT
        )


def measure(body: bytes) -> Bulk:
    """A body that is plainly within all limits is not counted."""
    bulk, level, in_string = Bulk(), 0, 0
    if len(body) <= 2 * _CACHED_STRINGS and body.count(b"{") + body.count(b"[") <= DEEPEST:
        return bulk
    for piece in _pieces(body):
        if b" " in piece or b"\\u" in piece or not piece.isascii():
            bulk.text += len(piece)
        unescaped = piece.replace(b"\\\\", b"").replace(b'\\"', b"") if b"\\" in piece else piece
        stretches = unescaped.translate(None, _NOT_STRUCTURE).split(b'"')
        structure = b"".join(stretches[in_string::2])
        in_string = (in_string + len(stretches) - 1) % 2
        bulk.quotes += len(stretches) - 1
        steps = structure.translate(_TO_SIGNED, b",")
        bulk.depth = max(bulk.depth, max(accumulate(memoryview(steps).cast("b"), initial=level)))
        opened = steps.count(1)
        level += 2 * opened - len(steps)
        bulk.containers += opened
        bulk.values += opened + len(structure) - len(steps)
        if bulk.depth > DEEPEST or bulk.values > MOST_VALUES:
            break
    return bulk


def _pieces(body: bytes) -> Iterator[bytes]:
    """None ends inside an escape."""
    start = 0
    while piece := body[start : start + _STEP]:
        if (len(piece) - len(piece.rstrip(b"\\"))) % 2:
            piece = body[start : start + _STEP + 1]
        start += len(piece)
        yield piece
