"""Finds the texts that a function reads from outside its own code, and notices when they change.

They are the global texts of the function and of the application's functions that it calls, and all
text under a name such as `prompt`, in a dict, a module or an object too.
"""

import dis
import re
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from itertools import pairwise
from operator import getitem
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from askonce import values

_PROMPT_NAME = re.compile(r"prompt|template|instruction|persona(?!l)|system|chain$", re.IGNORECASE)
# Where frameworks keep the text inside a prompt's object, beside clients and ids.
_PROMPT_FIELDS = ("messages", "content", "text", "first", "middle", "last", "bound")
_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<frozen")
_ASSIGNMENTS = ("STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR")
_ADDING_METHODS = ("append", "extend", "insert", "add")
_SHORTEST_INLINE_PROMPT = 30
_DEEPEST = 12
_MOST_OBJECTS = 2_000


class _Names(NamedTuple):
    """The names in a function's code."""

    read: list[str]  # globals
    state: set[str]  # variables, attributes and keys that it assigns or adds to
    members: list[str]  # attributes, and texts that may be keys


class _Cell(NamedTuple):
    """Lets a captured variable be read like a dict's item."""

    cell: CellType

    def __getitem__(self, _: object) -> Any:
        return self.cell.cell_contents


class Prompts:
    """The texts that one function reads, as they were when this was made."""

    def __init__(self, function: object) -> None:
        self.texts: list[str] = []  # less the function's own constants, which `Identity` has
        self.instructions: list[str] = []  # those that are named like a prompt
        self._holders: list[Any] = []
        self._keys: list[object] = []
        self._values: list[object] = []
        self._seen: set[tuple[int, bool]] = set()
        self._function(function, own=True)
        self.may_change = bool(self._holders)

    def have_changed(self) -> bool:
        try:
            return [*map(getitem, self._holders, self._keys)] != self._values
        except (LookupError, ValueError):  # it is gone, or has become an array
            return True

    def _function(self, function: Any, *, own: bool = False) -> None:
        while isinstance(function, partial | MethodType):
            function = function.func if isinstance(function, partial) else function.__func__
        if type(function) is not FunctionType or not self._is_new(function):
            return
        self._function(vars(function).get("__wrapped__"))
        code, module = function.__code__, function.__globals__
        if _is_library(code, module, own):
            return
        names = _names_in(code)
        for name in (name for name in names.read if name in module and name not in names.state):
            is_constant = own and name.isupper() and type(module[name]) in values.IMMUTABLE
            with suppress(Exception):  # a proxy for the current request may refuse any look
                self._read(module, name, names.members, is_global=True, is_own=is_constant)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if name not in names.state:
                with suppress(Exception):
                    self._read(_Cell(cell), name, names.members, is_own=own)
        if not own:
            inline = (text for text in names.members if len(text) >= _SHORTEST_INLINE_PROMPT)
            self.texts += [text for text in inline if text != function.__doc__]

    def _read(
        self,
        holder: Any,
        key: object,
        members: Collection[str],
        depth: int = 0,
        *,
        is_prompt: bool = False,
        is_global: bool = False,
        is_own: bool = False,
    ) -> None:
        """Look into a variable or an item: all of a prompt, and else what the code names."""
        value = holder[key]
        is_prompt |= isinstance(key, str) and _PROMPT_NAME.search(key) is not None
        is_text, watched = isinstance(value, str) and (is_prompt or is_global), len(self._values)
        if is_text:
            self.texts += [] if is_own else [value]
            self.instructions += [value] if is_prompt else []
        elif isinstance(value, FunctionType | partial | MethodType):
            self._function(value)
        elif depth < _DEEPEST and type(value) not in values.IMMUTABLE:
            in_module = isinstance(value, ModuleType)
            is_prompt &= not in_module
            inner, keys = _parts(value, members, is_prompt)
            for each in keys if keys and self._is_new(value, is_prompt) else ():
                self._read(
                    inner, each, members, depth + 1, is_prompt=is_prompt, is_global=in_module
                )
        # What leads to a text may be replaced too.
        if is_text or (is_own and is_global) or len(self._values) > watched:
            self._holders.append(holder)
            self._keys.append(key)
            self._values.append(value)

    def _is_new(self, value: object, is_prompt: bool = False) -> bool:
        known = len(self._seen)
        if known < _MOST_OBJECTS:
            self._seen.add((id(value), is_prompt))
        return len(self._seen) > known


def _parts(value: Any, members: Collection[str], is_prompt: bool) -> tuple[Any, list[Any]]:
    """What holds a value's parts, and the keys of those to look into."""
    if type(value) in (list, tuple):
        return value, [*range(len(value))[:_MOST_OBJECTS]] if is_prompt else []
    if type(value) is dict:
        inner, keys = value, [*value][:_MOST_OBJECTS] if is_prompt else members
    elif isinstance(value, ModuleType):
        inner = vars(value)
        keys = () if str(inner.get("__file__", "<frozen")).startswith(_LIBRARIES) else members
    else:
        inner = getattr(value, "__dict__", None) or {}
        keys = [*_PROMPT_FIELDS, *filter(_PROMPT_NAME.search, inner)] if is_prompt else members
    return inner, [key for key in keys if key in inner]


def _is_library(code: CodeType, module: dict[str, Any], own: bool) -> bool:
    """Whether the code is not the application's. The decorated function itself always is."""
    is_ours = str(module.get("__name__")).startswith("askonce.")
    return is_ours or (not own and code.co_filename.startswith(_LIBRARIES))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions defined in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@lru_cache(1024)
def _names_in(code: CodeType) -> _Names:
    steps = [step for part in nested_code(code) for step in dis.get_instructions(part)]
    state = {s.argval for s in steps if s.opname in _ASSIGNMENTS}
    for step, following in pairwise(steps):
        changes = following.opname == "STORE_SUBSCR" or following.argval in _ADDING_METHODS
        if changes and isinstance(step.argval, str):
            state.add(step.argval)
    read = {s.argval for s in steps if s.opname == "LOAD_GLOBAL"}
    kinds = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST")
    members = {s.argval for s in steps if s.opname in kinds and isinstance(s.argval, str)}
    return _Names(sorted(read), state, sorted(members - state))
