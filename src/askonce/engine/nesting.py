"""Keeps a result that used one scope's data from being cached under a wider scope.

A computation that makes a scoped lookup, such as a search of the current user's documents, gives an
answer that belongs to that scope. It is stored only if its own key holds the scope too, or if the
scope is written in its source code, and so is the same for every caller.
"""

import dataclasses
import inspect
import logging
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from types import CodeType, FunctionType
from typing import Any

from askonce import values
from askonce.engine.request import current_lineage

logger = logging.getLogger("askonce")

_CONSTANT_SCOPE = re.compile(r"""\bscope=(?:(["'])([^"'\n]*)\1|([A-Z][A-Z0-9_]*))\s*[,)]""")


def is_nested() -> bool:
    """Whether the caller is part of a computation whose result may be cached."""
    return current_lineage.get() is not None


def depend_on(scope: object) -> None:
    """Tell the computations in progress that they use data of this scope."""
    lineage = current_lineage.get()
    while lineage is not None:
        if lineage.storable and (lacking := {*_parts(scope)} - {*_parts(lineage.keyed_by)}):
            function = _plain(lineage.function)
            if not lacking <= _written_scopes(function):
                lineage.storable = False
                _warn(getattr(function, "__qualname__", "A function"))
        lineage = lineage.parent


def _parts(scope: Any) -> Iterator[str]:
    """The single values in a scope, as text, so that the id 7 is found in "7"."""
    if isinstance(scope, Mapping):
        scope = list(scope.values())
    elif dataclasses.is_dataclass(scope):
        scope = [getattr(scope, field.name) for field in dataclasses.fields(scope)]
    elif hasattr(scope, "model_fields_set"):
        scope = [item for _, item in scope]
    if isinstance(scope, list | tuple | set | frozenset):
        for item in scope:
            yield from _parts(item)
    else:
        yield values.as_text(scope).strip('"')


def _plain(function: Any) -> Any:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__func__", function)


def _written_scopes(function: object) -> set[str]:
    """The constants given as `scope=` in a function, and in those of its module that it calls."""
    if not isinstance(function, FunctionType):
        return set()
    names, codes, found = function.__globals__, [function.__code__], set()
    for code in codes:
        for _, text, constant in _CONSTANT_SCOPE.findall(_source(code)):
            found |= {*_parts(names.get(constant, ()) if constant else text)}
        read = [names.get(name) for name in code.co_names]
        inner = [x.__code__ for x in read if type(x) is FunctionType and x.__globals__ is names]
        codes += [each for each in inner if each not in codes]
    return found


@lru_cache(256)
def _source(code: CodeType) -> str:
    try:
        return inspect.getsource(code)
    except OSError:
        return ""


@lru_cache(256)
def _warn(name: str) -> None:
    logger.warning(
        "%s uses a cached result whose scope it lacks, so its own result is not cached. "
        "Add that scope to its scope=",
        name,
    )
