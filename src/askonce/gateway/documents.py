"""JSON bodies: reading them within limits, and changing one field of them."""

import hashlib
from typing import Any, TypeAlias

import msgspec

from askonce.gateway.asgi import Refused

Json: TypeAlias = dict[str, Any]

DEEPEST = 200
# Parsing can't be interrupted, and each value takes far more memory than its text.
MOST_VALUES = 2_000_000

encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
decode_object = msgspec.json.Decoder(Json).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def parse_request(body: bytes) -> Json:
    brackets = body.count(b"{") + body.count(b"[")
    if len(body) > MOST_VALUES and brackets + body.count(b",") > MOST_VALUES:
        raise Refused(413, f"The request body has over {MOST_VALUES:,} commas and brackets.")
    try:
        document: Json = decode_object(body)
        if brackets <= DEEPEST or not _too_deep(document):
            return document
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refused(400, f"The request body is not a valid JSON object: {error}") from None
    except RecursionError:
        pass
    raise Refused(400, f"The request body is nested more than {DEEPEST} deep.")


def _too_deep(document: Json) -> bool:
    level: list[Any] = [document]
    for _ in range(DEEPEST):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
    return bool(level)


def with_field(body: bytes, name: str, value: object) -> bytes:
    """The body with one field set. The other fields keep their very bytes."""
    return encode({**_decode_fields(body), name: value})


def digest(*parts: object) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(parts)).digest()
