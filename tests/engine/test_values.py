import dataclasses
import datetime
import enum
import sys
from collections import Counter, OrderedDict
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askonce import Cache, UnsupportedValueError, values


class Colour(enum.StrEnum):
    RED = "red"


class Span(NamedTuple):
    start: int
    end: int


@dataclasses.dataclass(frozen=True, slots=True)
class Source:
    span: Span
    colour: Colour


class Reply(pydantic.BaseModel, extra="allow"):
    text: str = pydantic.Field(alias="Text")
    sources: list[Source] = []
    _note: str = "none"


class Wire(msgspec.Struct, frozen=True):
    size: int


plain = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary(),
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(st.text() | st.integers(), inner)
    ),
    max_leaves=10,
)


@settings(derandomize=True, deadline=None, database=None)
@given(plain)
def test_plain_data_comes_back_as_it_was(value):
    assert repr(values.decode(values.encode(value))) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        Reply(Text="hi", sources=[Source(Span(1, 2), Colour.RED)], other={(1, 2): {3}}),
        Wire(3),
        [Decimal("1.10"), UUID(int=5), 2**200, 1j, bytearray(b"x"), frozenset({1})],
        [OrderedDict(b=1, a=2), Counter("aab"), datetime.timedelta(1, 2, 3), datetime.date.min],
        datetime.datetime(2026, 5, 1, 12, tzinfo=ZoneInfo("Asia/Shanghai")),
        [np.arange(6, dtype=np.float16).reshape(2, 3).T, np.float64(0.1), np.array(["é"])],
    ],
    ids=range(6),
)
def test_records_and_arrays_come_back_as_what_they_were(value):
    assert repr(values.decode(values.encode(value))) == repr(value)


def test_a_class_defined_in_a_function_comes_back_without_running_its_code():
    built = []

    @dataclasses.dataclass
    class Local:
        size: int

        def __post_init__(self):
            built.append(self)

    assert values.decode(values.encode(Local(3))) == built[0]
    assert len(built) == 1


@pytest.mark.parametrize("name", ["subprocess:Popen", "os:system", "antigravity:Anything"])
def test_stored_bytes_can_name_no_code(name):
    data = msgspec.msgpack.encode(msgspec.msgpack.Ext(2, msgspec.msgpack.encode([name, ["true"]])))
    with pytest.raises(UnsupportedValueError):
        values.decode(data)
    assert "antigravity" not in sys.modules


def test_what_is_not_data_is_refused():
    loop = []
    loop.append(loop)
    for value in (loop, object(), print, np.array([object()]), "\ud800"):
        with pytest.raises(UnsupportedValueError):
            values.encode(value)


def test_an_entry_has_another_id_in_each_store_and_one_name_in_their_exports():
    with Cache(semantic=False) as one, Cache(semantic=False) as other:
        assert one.put("Where is it?", "Here.") != other.put("Where is it?", "Here.")
        assert next(one.engine.dump()).key == next(other.engine.dump()).key
