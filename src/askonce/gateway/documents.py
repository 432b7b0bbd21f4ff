"""Encodes and decodes JSON bodies, and changes one field of them."""

from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = dict[str, Any]

encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
decode_object = msgspec.json.Decoder(Json).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def with_field(body: bytes, name: str, value: object) -> bytes:
    """The body with one field set. The other fields keep their very bytes."""
    return encode({**_decode_fields(body), name: value})
