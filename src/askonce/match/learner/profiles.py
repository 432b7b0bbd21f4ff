"""A question as the learner sees it: vectors and hashed words, and no text.

A row has two halves of equal weight. One is the encoder's fingerprint, which knows that "fee" is
like "charge". The other is lexical: words, their parts and pairs of words, hashed to signed places.
It tells apart what the fingerprint blurs, and knows the words of a trade that the encoder does not.
Neither half depends on the traffic so far, so a row never goes out of date.
"""

import math
from array import array
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias
from zlib import crc32

import numkong
import numpy as np
from numpy.typing import NDArray

from askonce.encoders.base import Vector
from askonce.errors import EncoderError
from askonce.lang.frames import frame
from askonce.lang.reading import Reading
from askonce.match.question import Question

Rows: TypeAlias = NDArray[np.int8]

SCALE = 176  # what 1.0 becomes in a row; no part of a half exceeds 0.71
TO_COSINE = SCALE**-2
_PLACES = 512
_HALF = math.sqrt(0.5)
_SMALL_WORD, _WORD_PARTS, _WORD_PAIR, _TOKEN_PAIR = 0.4, 0.7, 0.4, 0.25  # a content word weighs 1
_LETTERS_IN_A_PART = 4
_REMEMBERED_WORDS = 8192
_NO_SUMS = array("f", [0.0] * _PLACES)


class Profile(NamedTuple):
    """A question, ready to be compared with the groups."""

    row: Rows
    words: dict[int, str]  # the content words by their hashes
    frame: dict[int, str]  # likewise: who does what, in which tense, and what is asked
    reading: Reading

    @property
    def kept(self) -> tuple[bytes, tuple[int, ...], tuple[int, ...]]:
        """What a member keeps of it: the row, and the hashes of the words and the frame."""
        return self.row.tobytes(), tuple(self.words), tuple(self.frame)


def profile_of(question: Question) -> Profile:
    reading = question.reading
    hashes = list(map(word_hash, reading.words))
    halves = _fold(question.fingerprint), _lexical(reading.tokens, reading.words, hashes)
    row = np.concatenate([quantize(half, _HALF) for half in halves])
    return Profile(row, hashed(reading.words), hashed_frame(reading), reading)


def vector_of(question: Question, hurried: bool) -> bytes:
    """The question's vector, packed. Empty if there is no time to make it, or the encoder fails."""
    if hurried and not question.has_vector:
        return b""
    try:
        return quantize(_fold(question.vector)).tobytes()
    except EncoderError:
        return b""


def hashed_frame(reading: Reading) -> dict[int, str]:
    """The features by their hashes, which are negative for those that only `Coverage` weighs."""
    features = frame(reading).items()
    return {word_hash(name) if topical else ~word_hash(name): name for name, topical in features}


def hashed(keys: Iterable[str]) -> dict[int, str]:
    """Words or features by their hashes, which are all that a group keeps of them."""
    return {word_hash(key): key for key in keys}


def quantize(vector: Vector, length: float = 1.0) -> Rows:
    """The vector's direction at this length. numkong rounds and clips in one step."""
    scale = SCALE * length / (math.sqrt(vector.dot(vector)) or 1.0)
    return np.asarray(numkong.astype(vector * scale, "int8"))


def stack(packed: Sequence[bytes]) -> Rows:
    """Packed rows or vectors as a table."""
    return np.frombuffer(b"".join(packed), np.int8).reshape(len(packed), -1)


def products(some: Rows, rows: Rows) -> NDArray[np.float64]:
    """Of each of `some` with all of `rows`. Times `TO_COSINE`, they are cosines."""
    return np.asarray(numkong.cdist(some, rows, "dot"))


@lru_cache(_REMEMBERED_WORDS)
def word_hash(word: str) -> int:
    """The judge's terms are the low bits of this very hash."""
    return crc32(word.encode(errors="replace"))


def _fold(vector: Vector) -> Vector:
    """Adds a wide vector up to a bounded width, which keeps cosines about as they were."""
    if len(vector) <= _PLACES:
        return vector
    folded: Vector = np.pad(vector, (0, -len(vector) % _PLACES)).reshape(-1, _PLACES).sum(0)
    return folded


def _lexical(tokens: tuple[str, ...], words: tuple[str, ...], word_hashes: list[int]) -> Vector:
    token_hashes = list(map(word_hash, tokens))
    weights = dict.fromkeys(token_hashes, _SMALL_WORD)
    for hashes, weight in (token_hashes, _TOKEN_PAIR), (word_hashes, _WORD_PAIR):
        for first, second in pairwise(hashes):
            weights[(first * 1_000_003 + second) >> 7] = weight
    for word in words:
        weights |= _word_and_parts(word)
    sums = _NO_SUMS[:]
    for name, weight in weights.items():
        # Half of the hashes count against their twins, so that collisions cancel out.
        sums[name % _PLACES] += -weight if name & _PLACES else weight
    return np.asarray(sums)


@lru_cache(_REMEMBERED_WORDS)
def _word_and_parts(word: str) -> dict[int, float]:
    if word.isascii():
        marked, size = f"<{word}>", _LETTERS_IN_A_PART
        parts = [marked[start : start + size] for start in range(len(marked) - size + 1)]
    else:
        parts = list(word)
    weight = _WORD_PARTS / math.sqrt(len(parts) or 1)
    return {word_hash("#" + part): weight for part in parts} | {word_hash(word): 1.0}
