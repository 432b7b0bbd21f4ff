"""OpenAI's embeddings.

An entry's value is one byte for the width of its numbers, the model's name, a zero byte, and the
vector, little-endian. The width is 4 unless the upstream sent numbers that float32 can't hold.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from askonce.encoders.base import Vector
from askonce.gateway.documents import Json, encode
from askonce.gateway.protocols.base import Uncacheable, require_none_of, without

MOST_INPUTS = 2_048

# How providers' fields, and the prefixes of E5 and Nomic, say what a text is embedded for.
_PURPOSE_FIELDS = ("input_type", "task", "task_type")
_DOCUMENT_PREFIX = re.compile(r"(?:passage|search_document): ")


class Inputs(NamedTuple):
    """An embedding request, taken apart."""

    items: list[Any]
    texts: list[str]  # tokens are spelt out
    as_base64: bool
    keyed: Json


class Vectors(NamedTuple):
    """An embedding reply, as entries' values."""

    values: list[bytes]
    usage: Json


class _EmbeddingItem(msgspec.Struct, forbid_unknown_fields=True):
    """Further fields, such as a sparse vector, would be lost in an entry."""

    embedding: msgspec.Raw
    index: int = 0  # servers built on protobuf leave out a zero
    object: str = ""


class _EmbeddingList(msgspec.Struct):
    data: list[_EmbeddingItem]
    model: str = ""
    usage: Json | None = None


def read(request: Json) -> Inputs:
    require_none_of(request, "late_chunking", "output_dtype")  # Jina's and Voyage's
    given, encoding = request["input"], request.get("encoding_format")
    items = [given] if isinstance(given, str) or _is_tokens(given) else given
    if type(items) is not list or not 0 < len(items) <= MOST_INPUTS:
        raise Uncacheable
    as_text = all(isinstance(item, str) and item for item in items)
    if not (as_text or all(map(_is_tokens, items))) or encoding not in (None, "float", "base64"):
        raise Uncacheable
    texts = items if as_text else [str(tokens) for tokens in items]
    keyed = {"text": as_text, "fields": without(request, "input", "user", "encoding_format")}
    return Inputs(items, texts, encoding == "base64", keyed)


def is_query(inputs: Inputs) -> bool:
    """Whether the request is for one text, and nothing marks that as other than a query."""
    purposes = filter(None, map(inputs.keyed["fields"].get, _PURPOSE_FIELDS))
    return (
        inputs.keyed["text"]
        and len(inputs.texts) == 1
        and not _DOCUMENT_PREFIX.match(inputs.texts[0])
        and all("query" in str(purpose).lower() for purpose in purposes)
    )


def _is_tokens(item: object) -> bool:
    return type(item) is list and set(map(type, item)) == {int}


def vectors_in(body: bytes, count: int) -> Vectors:
    """Reads a reply's vectors, in the order of the inputs."""
    reply = msgspec.json.decode(body, type=_EmbeddingList)
    items = sorted(reply.data, key=lambda item: item.index)
    if [item.index for item in items] != list(range(count)) or "\0" in reply.model:
        raise ValueError("the reply does not fit the request")
    return Vectors([_packed(item.embedding, reply.model) for item in items], reply.usage or {})


def _packed(embedding: msgspec.Raw, model: str) -> bytes:
    given = msgspec.json.decode(embedding, type=bytes | list[float])
    if isinstance(given, bytes):
        vector: Any = np.frombuffer(given, "<f4")
    else:
        wide = np.array(given, "<f8")
        vector = narrow if np.array_equal(narrow := wide.astype("<f4"), wide) else wide
    if not (vector.size and np.isfinite(vector).all()):
        raise ValueError("not a vector")
    return b"%c%b\0%b" % (vector.itemsize, model.encode(), vector.tobytes())


def render(values: Sequence[bytes], as_base64: bool, usage: Json) -> bytes:
    parts = [b'{"object":"list","data":[']
    for index, value in enumerate(values):
        opening = b'%b{"object":"embedding","index":%d,"embedding":' % (b"," * bool(index), index)
        parts += opening, _embedding(value, as_base64), b"}"
    model = values[0][1 : values[0].index(0)].decode()
    counts = {"prompt_tokens": 0, "total_tokens": 0} | usage
    return b"".join([*parts, b'],"model":%b,"usage":%b}' % (encode(model), encode(counts))])


def vector_of(value: bytes) -> Vector:
    return np.frombuffer(value, f"<f{value[0]}", offset=value.index(0) + 1)


def with_vector(value: bytes, vector: Vector) -> bytes:
    """An entry's value for the same model, with other numbers."""
    return value[: value.index(0) + 1] + vector.astype(f"<f{value[0]}").tobytes()


def _embedding(value: bytes, as_base64: bool) -> bytes:
    vector = vector_of(value)
    return encode(vector.astype("<f4", copy=False).data if as_base64 else vector.tolist())
