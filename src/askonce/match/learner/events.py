"""Training events: what one process tells all others, and its next run, of an answer it judged.

They hold hashes and vectors, never a question. Events of another `VERSION` are skipped, and what
they taught is learned again.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Struct

from askonce.match.context.sightings import Sighting, Verdict
from askonce.match.gate import Route
from askonce.match.judge import Sketch

VERSION = 6  # rises when the fields, rows, features or sketches change


class Member(Struct, array_like=True, frozen=True, gc=False):
    """A question and its answer, as a group keeps them."""

    row: bytes  # see `profiles`
    words: tuple[int, ...]
    frame: tuple[int, ...]
    answer: Sketch
    curated: bool = False
    vector: bytes = b""  # the encoder's, if the pool was learning and there was time
    picked: bool = False  # a verifier put it in the group; it has no entry, and `answer` is empty


class Joining(Struct, array_like=True, frozen=True):
    """The question's place among the groups."""

    group: int
    member: Member
    merges: tuple[int, ...] = ()  # groups found to have the same answer as this one


class Example(Struct, array_like=True, frozen=True):
    """A labelled example: whether the group that ranked first had the right answer."""

    group: int
    right: bool | None  # None when the judge was unsure
    features: bytes
    stands_for: int  # requests: an audit also speaks for the hits before it
    covered: bool


class Challenge(Struct, array_like=True, frozen=True):
    """A question that belongs to this group got another answer, so its own may be outdated."""

    group: int
    contested: str  # the fact that changed, if the judge could tell


class Audit(Struct, array_like=True, frozen=True):
    """The verdict on an answer that a route would have served."""

    route: Route
    right: bool | None  # None when the judge was unsure
    served: int | None  # the hits it speaks for; None if the route was closed and served none


class TrainingEvent(Struct, array_like=True):
    """All that was learned from one answer."""

    pool: bytes
    scope: bytes = b""
    wording: bytes = b""  # empty if no entry was written
    joining: Joining | None = None
    example: Example | None = None
    challenge: Challenge | None = None
    audit: Audit | None = None
    self_likeness: float | None = None  # to an earlier answer to (nearly) the same question
    ambiguous: bool | None = None  # whether it suits two groups about equally
    repeated: bool | None = None  # whether it agrees with the origin's last answer to this question
    sighting: Sighting | None = None  # for the group that it joins
    verdicts: tuple[Verdict, ...] = ()
    space: int = 0  # a hash of the version, encoder, mode and normalizer behind it
    writer: int = 0  # names the learner that made it, which has applied it already


pack = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(TrainingEvent).decode


def unpack(records: Iterable[bytes], space: int) -> Iterator[TrainingEvent]:
    """The events, less those that another version or encoder wrote."""
    for record in records:
        with suppress(msgspec.DecodeError):
            if (event := _decode(record)).space == space:
                yield event
