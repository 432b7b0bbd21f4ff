"""An embedding as an entry's value.

That is one byte for the width of its numbers, the model's name, a zero byte, and the vector,
little-endian. The width is 4 unless the upstream sent numbers that float32 can't hold.
"""

import re
from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from askonce.encoders.base import Vector

# How E5 and Nomic mark a document.
_DOCUMENT_PREFIX = re.compile(r"(?:passage|search_document): ")


def is_query(texts: list[str], purposes: Iterable[object] = ()) -> bool:
    """Whether there is one text, and neither it nor a stated purpose marks it as no query."""
    return (
        len(texts) == 1
        and not _DOCUMENT_PREFIX.match(texts[0])
        and all("query" in str(purpose).lower() for purpose in purposes if purpose)
    )


def packed(embedding: msgspec.Raw, model: str = "") -> bytes:
    """The value for a JSON list of numbers, or a string of float32 in base64."""
    given = msgspec.json.decode(embedding, type=bytes | list[float])
    if isinstance(given, bytes):
        vector: Any = np.frombuffer(given, "<f4")
    else:
        wide = np.array(given, "<f8")
        vector = narrow if np.array_equal(narrow := wide.astype("<f4"), wide) else wide
    if not (vector.size and np.isfinite(vector).all()) or "\0" in model:
        raise ValueError("not a vector")
    return b"%c%b\0%b" % (vector.itemsize, model.encode(), vector.tobytes())


def model_of(value: bytes) -> str:
    return value[1 : value.index(0)].decode()


def vector_of(value: bytes) -> Vector:
    return np.frombuffer(value, f"<f{value[0]}", offset=value.index(0) + 1)


def spelt_out(value: bytes) -> object:
    return vector_of(value).tolist()


def with_vector(value: bytes, vector: Vector) -> bytes:
    """An entry's value for the same model, with other numbers."""
    return value[: value.index(0) + 1] + vector.astype(f"<f{value[0]}").tobytes()
