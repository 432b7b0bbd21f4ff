"""Which function is this? Two that may give different results must never get the same name.

A function is its place, its code, the constants and prompts that it reads, and what it captures.
Captured values that can't change count by content, so they mean the same in every process.
Anything else (a client, a list, a variable that the function assigns) may come to hold one
tenant's data whatever it holds now. It gets a random name for as long as it lives, which keeps
the function's entries to this process.
"""

import dis
import hashlib
import secrets
import weakref
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from askonce import values
from askonce.decorators.prompts import Prompts, nested_code
from askonce.errors import UnsupportedValueError


class Subject:
    """A decorated function, with what the user has said about it."""

    def __init__(self, function: Callable[..., Any], name: str | None, scope: object) -> None:
        self.function = function
        self.name = name
        self.scope = scope


class _Alias:
    def __init__(self, target: object) -> None:
        self.name = secrets.token_bytes(16)
        # Either way, the alias is never found under an id that another object has taken over.
        try:
            weakref.finalize(target, _forget, id(target), self)
        except TypeError:
            self._target = target


_aliases: weakref.WeakValueDictionary[int, _Alias] = weakref.WeakValueDictionary()


def _forget(address: int, _: _Alias) -> None:
    _aliases.pop(address, None)


class Identity:
    """A digest of a function's place, code, constants and captured values.

    The function's own `cache` is left out of them, as it can't change a result.
    """

    def __init__(self, subject: Subject, cache: object) -> None:
        self.texts: list[str] = []  # the function's own strings, which may hold its prompt
        self.local_because: list[str] = []  # the types of the objects that got random names
        self._held: list[_Alias] = []
        self._seen = {id(cache): 0}
        function: Any = subject.function
        if isinstance(function, MethodType):  # its object is for `scope` to describe
            function = function.__func__
        elif is_callable_object(function) and not isinstance(function, type):
            function = (type(function), getattr(function, "__wrapped__", None))
        description = self._describe(function)
        self.prompts = Prompts(subject.function)
        self.may_change = self.prompts.may_change and subject.name is None
        if self.prompts.texts:
            description = [description, self.prompts.texts]
        if subject.name is not None:
            description, self.local_because, self._held = subject.name, [], []
        self.digest = hashlib.sha256(values.encode(description, canonical=True)).digest()[:16]

    def _describe(self, value: Any) -> object:
        if isinstance(value, str):
            self.texts.append(value)
        if type(value) is tuple:
            return ["tuple", *map(self._describe, value)]
        if _is_constant(value):
            return value
        if isinstance(value, ModuleType):
            return ["module", value.__name__]
        if isinstance(value, type) and "<locals>" not in value.__qualname__:
            return ["class", class_name(value)]
        if isinstance(value, BuiltinFunctionType):
            return ["built-in", value.__qualname__, self._describe(value.__self__)]
        if isinstance(value, MethodType):
            return ["method", self._describe((value.__func__, value.__self__))]
        if isinstance(value, partial):
            keywords = tuple(sorted(value.keywords.items()))
            return ["partial", self._describe((value.func, value.args, keywords))]
        if id(value) in self._seen:
            return ["again", self._seen[id(value)]]
        self._seen[id(value)] = len(self._seen)
        if isinstance(value, Subject):
            return ["cached", self._describe((value.name or value.function, value.scope))]
        if isinstance(value, FunctionType):
            return self._function(value)
        return self._local(value)

    def _function(self, function: FunctionType) -> object:
        code, names = function.__code__, function.__globals__
        steps = [step for part in nested_code(code) for step in dis.get_instructions(part)]
        assigned = {s.argval for s in steps if s.opname in ("STORE_DEREF", "STORE_GLOBAL")}
        read = {s.argval for s in steps if s.opname == "LOAD_GLOBAL"} - assigned
        constants = {
            name: self._describe(names[name])
            for name in sorted(read & names.keys())
            if name.isupper() and _is_constant(names[name])
        }
        captured = [
            self._local(cell) if name in assigned else self._cell(cell)
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
        ]
        # The decorated function's defaults are keyed with each call, but not those of its helpers.
        given = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        is_helper = self._seen[id(function)] > 1 or hasattr(function, "__wrapped__")
        defaults = self._describe(given) if is_helper else None
        self.texts.append(code.co_name.replace("_", " "))
        body = [self._code(part) for part in nested_code(code)]
        return [_place(names), code.co_qualname, body, constants, captured, defaults]

    def _code(self, code: CodeType) -> object:
        literals = [self._describe(x) if _is_constant(x) else _literal(x) for x in code.co_consts]
        return [code.co_code, code.co_names, literals]

    def _cell(self, cell: CellType) -> object:
        try:
            contents = cell.cell_contents
        except ValueError:  # not assigned yet
            return self._local(cell)
        return self._describe(contents)

    def _local(self, value: object) -> object:
        alias = _aliases.get(id(value)) or _aliases.setdefault(id(value), _Alias(value))
        self._held.append(alias)
        self.local_because.append(type(value).__name__)
        return ["object", alias.name]


def is_callable_object(function: object) -> bool:
    return not isinstance(function, FunctionType | MethodType | BuiltinFunctionType | partial)


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _is_constant(value: object) -> bool:
    if type(value) in values.IMMUTABLE:
        return True
    if type(value).__hash__ is object.__hash__:
        return False
    try:
        hash(value)
        values.encode(value)
    except (TypeError, UnsupportedValueError):
        return False
    return True


def _literal(value: object) -> str:
    return "code" if isinstance(value, CodeType) else repr(value)


def _place(names: dict[str, Any]) -> str:
    """The module or file that a function is defined in.

    A script is the same file whether it is run or imported. A notebook has only its folder.
    """
    if names.get("__package__") and (spec := names.get("__spec__")):
        return str(spec.name)
    return str(Path(names.get("__file__") or "").resolve())
