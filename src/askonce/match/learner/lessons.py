"""What one process tells all others, and its own next run, about an answer it has judged.

These records are part of the storage format. They hold hashes and vectors, never a question.
"""

from enum import IntEnum

import msgspec
from msgspec import Struct

VERSION = 1  # rises when the fields, rows, features or sketches change


class Route(IntEnum):
    """The grounds for an inexact hit. Each is audited, and can be closed, by itself."""

    NORMALIZED = 0
    EXPLAINED = 1
    EVIDENCE = 2


class Joining(Struct, array_like=True, frozen=True):
    """The question's place among the groups."""

    group: int
    row: bytes  # compressed, as the lexical half is mostly zeros
    deep: bytes
    words: tuple[int, ...]
    sketch: bytes  # an answer for the group to keep, or empty
    absorbs: tuple[int, ...]  # groups found to have the same answer as this one
    bridges: tuple[int, ...]  # groups that may have: this answer agrees with them too


class Trial(Struct, array_like=True, frozen=True):
    """Whether the group that ranked first had the right answer."""

    group: int
    right: bool
    features: bytes  # empty if the group could not have served this scope
    stands_for: int  # requests: an audit also speaks for the hits before it; 0 for a user's report
    clear: bool  # whether no other group came close
    covered: bool
    unmet: tuple[int, ...]


class Check(Struct, array_like=True, frozen=True):
    """The verdict on an answer that a route would have served."""

    route: Route
    right: bool | None  # None when the judge was unsure
    served: int | None  # the hits it speaks for; None if it was withheld and no audit


class Lesson(Struct, array_like=True, frozen=True):
    space: int  # a hash of the version, encoder, mode and normalizer behind it
    pool: bytes
    scope: bytes
    wording: bytes  # empty if no entry was written
    joining: Joining | None = None
    trial: Trial | None = None
    check: Check | None = None


pack = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Lesson).decode


def unpack(record: bytes, space: int) -> Lesson | None:
    """None for a lesson that another version or encoder wrote."""
    try:
        lesson = _decode(record)
    except msgspec.DecodeError:
        return None
    return lesson if lesson.space == space else None
