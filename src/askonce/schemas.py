"""Checks a value against the structure that a JSON Schema gives it.

The schema comes from a client, so a full validator won't do: it would run the client's regular
expressions and fetch its references.
"""

from collections.abc import Iterator
from typing import Any

_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "null": (type(None),),
}
# References and alternatives can multiply the work without end.
_MOST_STEPS = 200_000


def conforms(value: object, schema: object) -> bool:
    """Checks types, required properties and enums. A schema that can't be read admits anything."""
    if not schema:
        return True
    try:
        return _conforms(value, schema, schema, iter(range(_MOST_STEPS)))
    except (AttributeError, LookupError, RecursionError, StopIteration, TypeError):
        return True


def _conforms(value: Any, schema: Any, root: Any, steps: Iterator[int]) -> bool:
    next(steps)
    if not isinstance(schema, dict):
        return True
    if reference := schema.get("$ref"):
        schema = root
        for name in reference.split("/")[1:]:
            schema = schema[name]
    if not _has_type(value, schema) or value not in schema.get("enum", [value]):
        return False
    for option in schema.get("anyOf") or schema.get("oneOf") or [None]:
        if _conforms(value, option, root, steps):
            break
    else:
        return False
    for item, expected in _members(value, schema):
        if not _conforms(item, expected, root, steps):
            return False
    return not isinstance(value, dict) or value.keys() >= set(schema.get("required", ()))


def _has_type(value: object, schema: dict[str, Any]) -> bool:
    names = schema.get("type") or list(_TYPES)
    names = [names] if isinstance(names, str) else names
    # OpenAPI's schemas say `nullable`, and Google writes their types in capitals.
    is_null = value is None and bool(schema.get("nullable"))
    return is_null or any(type(value) in _TYPES[name.lower()] for name in names)


def _members(value: object, schema: dict[str, Any]) -> list[tuple[object, object]]:
    if isinstance(value, dict):
        return [(item, schema.get("properties", {}).get(name)) for name, item in value.items()]
    return [(item, schema.get("items")) for item in value] if isinstance(value, list) else []
