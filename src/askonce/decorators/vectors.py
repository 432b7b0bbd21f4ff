"""Vectors as compact bytes, and back to the very numbers and containers that they came in."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec.structs import replace

from askonce import values
from askonce.encoders.base import Vector
from askonce.errors import UnsupportedValueError

Container: TypeAlias = Literal["list", "tuple", "array"]
_Form: TypeAlias = Literal["list", "tuple", "array", "scalars", "value"]


class _Stored(msgspec.Struct, array_like=True, gc=False):
    """A vector and the containers that it came in. Part of the storage format."""

    batch: Container  # what held the vector and its fellows
    form: _Form
    dtype: str
    shape: tuple[int, ...]
    data: memoryview

    def vector(self) -> Any:
        if self.form == "value":
            return values.decode(bytes(self.data))
        array = np.frombuffer(self.data, self.dtype)
        if self.form == "array":
            return array.reshape(self.shape).copy()
        if self.form == "scalars":
            return list(array)
        return array.tolist() if self.form == "list" else tuple(array.tolist())


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Stored).decode


class Packed(NamedTuple):
    """A vector as bytes, and whether it is fit to store."""

    data: bytes
    sound: bool  # None, NaN, zeros and no numbers at all are how embedders report a failure


def container_of(value: object) -> Container:
    if isinstance(value, np.ndarray) and value.ndim:
        return "array"
    if isinstance(value, list | tuple):
        return "list" if isinstance(value, list) else "tuple"
    raise UnsupportedValueError(
        f"an embedding function gave a {type(value).__name__}: it must return vectors as lists, "
        "tuples or NumPy arrays of numbers, in the order of its inputs"
    )


def pack(vector: Any, batch: Container = "list") -> Packed:
    form: _Form = "value" if vector is None else container_of(vector)
    array = np.asarray([] if vector is None else vector)
    if array.dtype.kind not in "fiub":
        raise UnsupportedValueError("an embedding function gave a vector that is not numbers")
    sound = bool(np.isfinite(array).all() and array.any())
    types = set(map(type, vector)) if form in ("list", "tuple") else None
    if types == {float}:
        array = _narrowed(array)
    elif types == {array.dtype.type} and form == "list":
        form = "scalars"
    elif form != "array":  # whole numbers among floats, say, which an array would not keep
        data = memoryview(values.encode(vector))
        return Packed(_encode(_Stored(batch, "value", "", (), data)), sound)
    data = memoryview(array.tobytes())
    return Packed(_encode(_Stored(batch, form, array.dtype.str, array.shape, data)), sound)


def _narrowed(array: Any) -> Any:
    """The array in float32 if that loses nothing, as with most embedders."""
    with np.errstate(over="ignore"):
        narrow = array.astype("<f4")
    return narrow if np.array_equal(narrow, array) else array


def unpack(data: bytes) -> Any:
    return _decode(data).vector()


def unpack_batch(items: Sequence[bytes]) -> Any:
    stored = [_decode(data) for data in items]
    vectors = [item.vector() for item in stored]
    if not stored or stored[0].batch == "list":
        return vectors
    return np.stack(vectors) if stored[0].batch == "array" else tuple(vectors)


def as_vector(data: bytes) -> Vector:
    """The numbers to blend. There are none in a matrix, or in whole numbers, which may be bits."""
    array = np.asarray(unpack(data))
    is_plain = array.ndim == 1 and array.dtype.kind == "f"
    return array if is_plain else np.empty(0, np.float32)


def with_vector(data: bytes, vector: Vector) -> bytes:
    """A packed vector in the same form, with other numbers."""
    stored = _decode(data)
    if stored.form == "value":
        return pack(vector.tolist(), stored.batch).data
    return _encode(replace(stored, data=memoryview(vector.astype(stored.dtype).tobytes())))
