"""Values as bytes, and back: data only, never code.

A value is MessagePack, with extension types for what MessagePack would flatten. A class is stored
by name and looked up only among modules that are already imported. It must be a kind of record
(dataclass, pydantic model, named tuple, msgspec struct or enum), and is filled in field by field,
so stored bytes can neither import a module nor name a function to call.
"""

import dataclasses
import datetime
import hashlib
import io
import sys
import weakref
from collections import Counter, OrderedDict, deque
from collections.abc import Callable
from decimal import Decimal
from enum import Enum, IntEnum
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
from msgspec.msgpack import Ext

from askonce.errors import UnsupportedValueError

MAX_NESTING = 100
IMMUTABLE = frozenset({str, bytes, int, float, bool, type(None)})
_NATIVE = IMMUTABLE - {int}
_TEXT = frozenset({str})


class _Code(IntEnum):
    """Part of the storage format: add to these, never renumber them."""

    BUILT_IN = 1
    RECORD = 2
    ARRAY = 3
    NUMPY_SCALAR = 4
    PICTURE = 5  # only in keys


def _pairs(mapping: dict[Any, Any]) -> list[list[Any]]:
    return [[key, item] for key, item in mapping.items()]


def _split_moment(moment: datetime.datetime) -> list[Any]:
    return [moment.isoformat(), getattr(moment.tzinfo, "key", None)]


def _join_moment(parts: list[Any]) -> datetime.datetime:
    moment = datetime.datetime.fromisoformat(parts[0])
    return moment.astimezone(ZoneInfo(parts[1])) if parts[1] else moment


_Convert = Callable[[Any], Any]
# By stored name: the type, how to turn it into plain data, and how to turn that back.
_BUILT_INS: dict[str, tuple[type, _Convert, _Convert]] = {
    "tuple": (tuple, list, tuple),
    "set": (set, list, set),
    "frozenset": (frozenset, list, frozenset),
    "deque": (deque, lambda d: [list(d), d.maxlen], lambda parts: deque(*parts)),
    "dict": (dict, _pairs, dict),
    "ordered": (OrderedDict, _pairs, OrderedDict),
    "counter": (Counter, dict, Counter),
    "bytearray": (bytearray, bytes, bytearray),
    "int": (int, hex, lambda digits: int(digits, 16)),
    "complex": (complex, repr, complex),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "path": (type(Path()), str, Path),
    "datetime": (datetime.datetime, _split_moment, _join_moment),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "timedelta": (
        datetime.timedelta,
        lambda span: [span.days, span.seconds, span.microseconds],
        lambda parts: datetime.timedelta(*parts),
    ),
}
_NAMES = {kind: name for name, (kind, _, _) in _BUILT_INS.items()}
# Finds classes that no module attribute leads to, such as those defined inside a function.
_classes_seen: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_pack = msgspec.msgpack.Encoder().encode
_pack_sorted = msgspec.msgpack.Encoder(order="deterministic").encode


def encode(value: object, *, canonical: bool = False) -> bytes:
    """A value as bytes.

    With `canonical`, for keys, the order within dicts and sets makes no difference.
    """
    try:
        return (_pack_sorted if canonical else _pack)(_flatten(value, canonical, 0))
    except UnicodeEncodeError:
        raise UnsupportedValueError("the text is not valid Unicode") from None


def abridged(text: str, longest: int) -> str:
    """The text, or its start and its end if it is too long to keep."""
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]} … {text[-half:]}"


def as_text(value: object) -> str:
    """The value as a person or a judge would read it."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    try:
        return msgspec.json.encode(value, enc_hook=_readable).decode()
    except (TypeError, ValueError):  # keys that JSON can't have
        return repr(value)


def _readable(value: Any) -> object:
    if _is_pydantic(type(value)):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _flatten(value: Any, canonical: bool, depth: int) -> Any:
    kind = type(value)
    if kind in _NATIVE or (kind is int and -(2**63) <= value < 2**64):
        return value
    if depth >= MAX_NESTING:
        raise UnsupportedValueError(f"the value is nested more than {MAX_NESTING} deep")
    depth += 1
    if kind is list:
        return [x if type(x) in _NATIVE else _flatten(x, canonical, depth) for x in value]
    if kind is dict and _TEXT.issuperset(map(type, value)):
        if _NATIVE.issuperset(map(type, value.values())):
            return value
        return {
            key: x if type(x) in _NATIVE else _flatten(x, canonical, depth)
            for key, x in value.items()
        }
    pack = _pack_sorted if canonical else _pack
    if name := _NAMES.get(kind):
        plain = _flatten(_BUILT_INS[name][1](value), canonical, depth - 1)
        if canonical and kind in (set, frozenset, dict):
            plain.sort(key=pack)
        return Ext(_Code.BUILT_IN.value, pack([name, plain]))
    numpy = sys.modules.get("numpy")
    if numpy and (kind is numpy.ndarray or isinstance(value, numpy.generic)):
        return _flatten_array(value, _Code.ARRAY if kind is numpy.ndarray else _Code.NUMPY_SCALAR)
    if isinstance(value, str) and not isinstance(value, Enum) and not getattr(value, "__dict__", 0):
        return str.__str__(value)  # a subclass that holds only its text, as LangChain gives
    if canonical and is_picture(value):
        return Ext(_Code.PICTURE.value, picture_digest(value))
    state = _flatten(_record_state(value), canonical, depth - 1)
    name = f"{kind.__module__}:{kind.__qualname__}"
    _classes_seen[name] = kind
    return Ext(_Code.RECORD.value, pack([name, state]))


def is_picture(value: object) -> bool:
    """Whether it is one of Pillow's images."""
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def picture_digest(picture: Any) -> bytes:
    """Names a picture by what it shows, in all its frames. The current frame stays current."""
    hasher, current = hashlib.sha256(), picture.tell()
    try:
        for frame in range(getattr(picture, "n_frames", 1)):
            picture.seek(frame)
            pixels = picture.tobytes()
            notes = [repr(picture.info.get("transparency")), picture.getexif().tobytes()]
            hasher.update(_pack([current, picture.mode, picture.size, picture.getpalette(), notes]))
            hasher.update(pixels)
        picture.seek(current)
    except (OSError, ValueError, EOFError) as error:
        raise UnsupportedValueError(f"the picture can't be read: {error}") from None
    return hasher.digest()


def _flatten_array(value: Any, code: _Code) -> Ext:
    import numpy as np

    if value.dtype.hasobject:
        raise UnsupportedValueError("a NumPy array of Python objects is not data")
    buffer = io.BytesIO()
    np.save(buffer, value, allow_pickle=False)
    return Ext(code.value, buffer.getvalue())


def _is_pydantic(kind: type) -> bool:
    return hasattr(kind, "__pydantic_fields_set__") and hasattr(kind, "model_construct")


def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")


def _field_names(kind: type) -> tuple[str, ...] | None:
    if issubclass(kind, msgspec.Struct):
        return kind.__struct_fields__
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return None


def _record_state(value: Any) -> object:
    kind = type(value)
    if isinstance(value, Enum):
        return value.value
    if _is_named_tuple(kind):
        return list(value)
    if _is_pydantic(kind):
        fields = {name: x for name, x in vars(value).items() if name in kind.model_fields}
        private = getattr(value, "__pydantic_private__", None)
        return [fields, sorted(value.model_fields_set), value.model_extra, private]
    if (names := _field_names(kind)) is not None:
        return {name: getattr(value, name) for name in names} | getattr(value, "__dict__", {})
    raise UnsupportedValueError(
        f"a {kind.__name__} is not data: use JSON-like values, bytes, dataclasses, "
        "pydantic models or NumPy arrays"
    )


def _find_class(name: str) -> type:
    module, _, path = name.partition(":")
    found: object = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    found = _classes_seen.get(name, found)
    if not isinstance(found, type):
        raise UnsupportedValueError(f"the stored value is a {name}, which is not imported")
    return found


def _rebuild_record(kind: Any, state: Any) -> object:
    if issubclass(kind, Enum):
        return kind(state)
    if _is_named_tuple(kind) and len(state) == len(kind._fields):
        return tuple.__new__(kind, state)
    if _is_pydantic(kind) and state[0].keys() == kind.model_fields.keys():
        fields, given, extra, private = state
        model = object.__new__(kind)
        model.__setstate__(
            {
                "__dict__": fields,
                "__pydantic_fields_set__": set(given),
                "__pydantic_extra__": extra,
                "__pydantic_private__": private,
            }
        )
        return model
    if (names := _field_names(kind)) is not None and state.keys() >= set(names):
        if issubclass(kind, msgspec.Struct):
            return kind(**state)
        record = object.__new__(kind)
        for field, item in state.items():
            object.__setattr__(record, field, item)
        return record
    raise UnsupportedValueError(f"the stored value does not fit today's {kind.__name__}")


def _rebuild(code: int, data: memoryview) -> object:
    if code in (_Code.ARRAY, _Code.NUMPY_SCALAR):
        import numpy as np

        array = np.load(io.BytesIO(data), allow_pickle=False)
        return array if code == _Code.ARRAY else array[()]
    name, plain = decode(data)
    if code == _Code.BUILT_IN:
        return _BUILT_INS[name][2](plain)
    return _rebuild_record(_find_class(name), plain)


decode: Callable[[bytes | memoryview], Any] = msgspec.msgpack.Decoder(ext_hook=_rebuild).decode
