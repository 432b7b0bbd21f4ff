"""Makes an API's OpenAPI document from its table of operations."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, Protocol

import msgspec

_REFERENCE = "#/components/schemas/{name}"


class Operation(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def summary(self) -> str: ...
    @property
    def takes(self) -> type: ...
    @property
    def gives(self) -> type | None: ...


def document(
    title: str,
    bearer: str,
    operations: Sequence[Operation],
    failure: type,
    failures: Mapping[str, str],
) -> dict[str, Any]:
    """`bearer` names the security scheme. `failures` gives the meaning of each error's status."""
    errors = {
        status: {"description": meaning, "content": _content(failure)}
        for status, meaning in failures.items()
    }
    kinds: list[type] = [failure, *(operation.takes for operation in operations)]
    kinds += [op.gives for op in operations if op.gives and issubclass(op.gives, msgspec.Struct)]
    _, schemas = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    paths = {op.path: {op.method.lower(): _described(op, schemas, errors)} for op in operations}
    queries = {operation.takes.__name__ for operation in operations if operation.method == "GET"}
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("askonce")},
        "security": [{bearer: []}],
        "paths": paths,
        "components": {
            "schemas": {name: schema for name, schema in schemas.items() if name not in queries},
            "securitySchemes": {bearer: {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(
    operation: Operation, schemas: Mapping[str, Any], errors: dict[str, Any]
) -> dict[str, Any]:
    responses: dict[str, Any] = {"204": {"description": "Done."}}
    if operation.gives and not issubclass(operation.gives, msgspec.Struct):
        # It is not sent as JSON, so it states its own status.
        responses = {vars(operation.gives)["STATUS"]: {"description": operation.gives.__doc__}}
    elif operation.gives:
        responses = {"200": {"description": "The result.", "content": _content(operation.gives)}}
    described: dict[str, Any] = {"operationId": operation.name, "summary": operation.summary}
    if operation.method == "GET":
        query = schemas[operation.takes.__name__]
        described["parameters"] = [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    else:
        described["requestBody"] = {"required": True, "content": _content(operation.takes)}
    return described | {"responses": responses | errors}


def _content(kind: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}
