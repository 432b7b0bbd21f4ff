"""The OpenAPI document of the admin API."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from askonce.gateway.admin.operations import Failure, Operation

_REFERENCE = "#/components/schemas/{name}"
_FAILURES = {
    "400": "The input is not valid.",
    "401": "The admin token is missing or wrong.",
    "404": "There is no such entry.",
    "413": "The body is too large.",
    "503": "The store does not answer, or too many calls are waiting.",
}


def document(operations: Sequence[Operation]) -> dict[str, Any]:
    kinds: list[type] = [Failure, *(operation.takes for operation in operations)]
    kinds += [operation.gives for operation in operations if operation.gives]
    _, schemas = msgspec.json.schema_components(kinds, ref_template=_REFERENCE)
    paths = {op.path: {op.method.lower(): _described(op, schemas)} for op in operations}
    queries = {operation.takes.__name__ for operation in operations if operation.method == "GET"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "askonce admin API", "version": version("askonce")},
        "security": [{"adminToken": []}],
        "paths": paths,
        "components": {
            "schemas": {name: schema for name, schema in schemas.items() if name not in queries},
            "securitySchemes": {"adminToken": {"type": "http", "scheme": "bearer"}},
        },
    }


def _described(operation: Operation, schemas: Mapping[str, Any]) -> dict[str, Any]:
    responses: dict[str, Any] = {"204": {"description": "Done."}}
    if operation.gives:
        responses = {"200": {"description": "The result.", "content": _content(operation.gives)}}
    for status, meaning in _FAILURES.items():
        responses[status] = {"description": meaning, "content": _content(Failure)}
    described: dict[str, Any] = {"operationId": operation.name, "summary": operation.summary}
    if operation.method == "GET":
        query = schemas[operation.takes.__name__]
        described["parameters"] = [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    else:
        described["requestBody"] = {"required": True, "content": _content(operation.takes)}
    return described | {"responses": responses}


def _content(kind: type) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(name=kind.__name__)}}}
