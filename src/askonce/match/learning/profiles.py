"""A question as the learner sees it: vectors and hashed words, and no text.

A row has two halves of equal weight. One is the encoder's fingerprint, which knows that "fee" is
like "charge". The other is lexical: words, their parts and pairs of words, hashed to signed places.
It tells apart what the fingerprint blurs, and knows the words of a trade that the encoder does not.
Neither half depends on the traffic so far, so a row never goes out of date.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, TypeAlias
from zlib import crc32

import numkong
import numpy as np
from numpy.typing import NDArray

from askonce.encoders.base import Vector
from askonce.match.question import Question
from askonce.text.reading import Reading

Rows: TypeAlias = NDArray[np.int8]

_SCALE = 176  # what 1.0 becomes in a row; no part of a half exceeds 0.71
_PLACES = 512
_HALF = math.sqrt(0.5)
_SMALL_WORD, _WORD_PARTS, _WORD_PAIR, _TOKEN_PAIR = 0.4, 0.7, 0.4, 0.25  # a content word weighs 1
_LETTERS_IN_A_PART = 4
_REMEMBERED_WORDS = 8192


class Profile(NamedTuple):
    row: Rows
    words: dict[int, str]  # the content words by their hashes


def profile_of(question: Question) -> Profile:
    reading = question.reading
    halves = _fold(question.fingerprint), _lexical(reading)
    row = np.concatenate([half * (_HALF / _length(half)) for half in halves])
    return Profile(quantize(row), {_hash(word): word for word in reading.words})


def deep_row(question: Question) -> Rows:
    """The transformer's vector. Empty where the fingerprint already is that vector."""
    if not question.encoder.has_fingerprint:
        return np.empty(0, np.int8)
    vector = _fold(question.vector)
    return quantize(vector / _length(vector))


def quantize(vector: Vector) -> Rows:
    rounded: Vector = np.rint(vector * _SCALE)
    return np.minimum(np.maximum(rounded, -127), 127).astype(np.int8)


def cosines(row: Rows, rows: Rows) -> Vector:
    """Of one row, or each of several, with all of `rows`."""
    products = numkong.cdist(
        row.reshape(-1, row.shape[-1]), rows, metric="dot", out_dtype="float32"
    )
    scaled: Vector = np.asarray(products).reshape(*row.shape[:-1], -1) * _SCALE**-2
    return scaled


def _hash(word: str) -> int:
    return crc32(word.encode(errors="replace"))


def _length(vector: Vector) -> float:
    return math.sqrt(vector.dot(vector)) or 1.0


def _fold(vector: Vector) -> Vector:
    """Adds a wide vector up to a bounded width, which keeps cosines about as they were."""
    if len(vector) <= _PLACES:
        return vector
    folded: Vector = np.pad(vector, (0, -len(vector) % _PLACES)).reshape(-1, _PLACES).sum(0)
    return folded


def _lexical(reading: Reading) -> Vector:
    tokens = [_hash(token) for token in reading.tokens]
    words = [_hash(word) for word in reading.words]
    weights = dict.fromkeys(tokens, _SMALL_WORD)
    weights.update(dict.fromkeys(_pairs(tokens), _TOKEN_PAIR))
    weights.update(dict.fromkeys(_pairs(words), _WORD_PAIR))
    for word in reading.words:
        weights.update(_word_and_parts(word))
    hashes = np.fromiter(weights, np.int64, len(weights))
    # Half of the places count against their twins, so that collisions cancel out.
    sums = np.bincount(hashes % (2 * _PLACES), list(weights.values()), 2 * _PLACES)
    return (sums[:_PLACES] - sums[_PLACES:]).astype(np.float32)


def _pairs(hashes: list[int]) -> list[int]:
    return [(first * 1_000_003 + second) >> 7 for first, second in pairwise(hashes)]


@lru_cache(_REMEMBERED_WORDS)
def _word_and_parts(word: str) -> tuple[tuple[int, float], ...]:
    if word.isascii():
        marked, size = f"<{word}>", _LETTERS_IN_A_PART
        parts = [marked[start : start + size] for start in range(len(marked) - size + 1)]
    else:
        parts = list(word)
    weight = _WORD_PARTS / math.sqrt(len(parts) or 1)
    return (*[(_hash("#" + part), weight) for part in parts], (_hash(word), 1.0))
