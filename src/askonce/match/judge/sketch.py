"""What the judge keeps of an answer: hashes and a coarse vector, about 1 KB at most."""

import math
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache

import msgspec
import numpy as np

from askonce.encoders.base import Vector

_WIDEST = 768


class Verdict(Enum):
    AGREE = "agree"
    DISAGREE = "disagree"
    UNSURE = "unsure"


class Wording(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A text as 16-bit hashes. Of a long one, only those below `cut` are kept."""

    core: bytes  # a digest of all the terms in order
    terms: bytes  # in order, with a zero after each sentence
    cut: int
    lead: int  # how it opens: one of `reading.Lead`
    negated: bytes
    figures: bytes
    references: bytes  # links, identifiers and the short fields of structured values
    names: bytes
    code: bytes


class Sketch(msgspec.Struct, frozen=True, array_like=True, gc=False):
    digest: bytes  # equal for identical answers
    vector: bytes = b""  # int8
    documents: bytes = b""  # 32-bit hashes, in rank order
    wording: Wording | None = None
    text: str = ""  # only for a custom judge

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @staticmethod
    def unpack(packed: bytes) -> "Sketch":
        return _decoder.decode(packed)


_decoder = msgspec.msgpack.Decoder(Sketch)


def packed_hashes(hashes: Iterable[int]) -> bytes:
    return np.fromiter(hashes, "<u2").tobytes()


def unpacked_hashes(packed: bytes) -> list[int]:
    hashes: list[int] = np.frombuffer(packed, "<u2").tolist()
    return hashes


def packed_vector(vector: Vector) -> bytes:
    """Empty if it has no direction. A wide one is folded with fixed signs, which keeps cosines."""
    if len(vector) > _WIDEST:
        signed = vector * np.random.RandomState(0).choice((-1, 1), len(vector))
        vector = np.bincount(np.arange(len(vector)) % _WIDEST, signed).astype(np.float32)
    peak = float(np.abs(vector).max(initial=0))
    if not 0 < peak < math.inf:
        return b""
    return bytes(np.rint(vector / peak * 127).astype(np.int8).tobytes())


def cosine(one: Sketch, other: Sketch) -> float | None:
    """None unless both have a vector of the same model."""
    if not one.vector or len(one.vector) != len(other.vector):
        return None
    return float(_unit(one.vector).dot(_unit(other.vector)))


@lru_cache(4096)
def _unit(packed: bytes) -> Vector:
    vector = np.frombuffer(packed, np.int8).astype(np.float32)
    vector /= math.sqrt(vector.dot(vector))
    return vector
