"""Binds a call to its function's signature."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from inspect import Parameter
from typing import Any

from askonce import values
from askonce.errors import SettingError, UnsupportedValueError

_BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_NONE_GIVEN = ()
_SHORT = 200
_LONGEST_CONSTANT = 1_000  # thousands of them are remembered

# What a question's parameter is called, the surest name first.
_QUESTION_NAMES = [
    re.compile(rf"(?!system)(?:\w+_)?(?:{words})", re.IGNORECASE)
    for words in ("question", "query|q", "message|msg|input|utterance", "prompt|text")
]
# The name of a parameter that says whose data a call is about.
_ASKER_NAME = re.compile(
    r"(?:\w+_)?(?:user(?:name)?|uid|customer|tenant|account|owner|member|employee|patient|session"
    r"|org(?:ani[sz]ation)?|workspace|role|group)s?(?:_?(?:id|name)s?)?",
    re.IGNORECASE,
)
_FILTER_NAME = re.compile(r"\w*(?:filters?|where|settings|kwargs)", re.IGNORECASE)


class Parameters:
    """A decorated function's signature, prepared for binding calls quickly."""

    def __init__(self, function: Callable[..., Any], label: str) -> None:
        self._label = label
        self._signature = inspect.signature(function)
        parameters = self._signature.parameters.values()
        self.names = [p.name for p in parameters]
        self.owner = self.names[0] if self.names[:1] in (["self"], ["cls"]) else None
        self._positional = [p.name for p in parameters if p.kind in _BY_POSITION]
        self._keywords = {p.name for p in parameters if p.kind in _BY_NAME}
        self._rest = next((p.name for p in parameters if p.kind is p.VAR_KEYWORD), None)
        self._defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
        self._defaults |= {p.name: _NONE_GIVEN for p in parameters if p.kind is p.VAR_POSITIONAL}
        self._defaults |= {self._rest: {}} if self._rest else {}

    def subject(self, name: str | None, *, by_name: bool) -> str:
        """The parameter that holds the question or the inputs, unless `name` says which."""
        usable = [n for n in self.names if n in self._positional or n in self._keywords]
        usable = [n for n in usable if n != self.owner]
        if name is None and usable:
            return self._named_like_a_question(usable) if by_name else usable[0]
        if name is None or name not in usable:
            wanted = "for the question" if name is None else f"called {name!r}"
            raise SettingError(f"{self._label} has no parameter {wanted}")
        return name

    def _named_like_a_question(self, names: list[str]) -> str:
        if "question" in names:
            return "question"
        # A later parameter with a default is a setting, such as `prompt=TEMPLATE`.
        names = [names[0], *(name for name in names[1:] if name not in self._defaults)]
        likely = [name for kind in _QUESTION_NAMES for name in names if kind.fullmatch(name)]
        return [*likely, *(name for name in names if not _ASKER_NAME.fullmatch(name)), *names][0]

    def given(self, bound: dict[str, Any]) -> dict[str, Any]:
        """The arguments that differ from their defaults, with those of `**keywords` among them."""
        given = {n: x for n, x in bound.items() if x is not self._defaults.get(n, Parameter.empty)}
        rest: dict[str, Any] = given.pop(self._rest or "", {})
        return given | rest

    def check_known(self, names: Collection[str]) -> None:
        for name in names:
            if name not in self.names and not self._rest:
                raise SettingError(f"{self._label} has no parameter {name!r} to ignore")

    def others_start(self, subject: str | None) -> int | None:
        """Where the other arguments start. None unless they come last, with constant defaults."""
        leading = [name for name in (self.owner, subject) if name]
        defaults = [x for name, x in self._defaults.items() if name != self._rest]
        is_steady = all(type(x) in values.IMMUTABLE or x is _NONE_GIVEN for x in defaults)
        return len(leading) if is_steady and self._positional[: len(leading)] == leading else None

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Every parameter's value. The usual call is bound here, ten times as fast as `inspect`."""
        given = dict(zip(self._positional, args, strict=False), **kwargs)
        bound = self._defaults | given
        if (
            len(given) == len(args) + len(kwargs)
            and len(bound) == len(self.names)
            and kwargs.keys() <= self._keywords
        ):
            return bound
        return self._defaults | self._signature.bind(*args, **kwargs).arguments

    def drop(self, bound: dict[str, Any], names: Collection[str]) -> None:
        for name in names:
            bound.pop(name, None)
        if self._rest in bound:
            bound[self._rest] = {k: x for k, x in bound[self._rest].items() if k not in names}

    def replaced(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], name: str, value: object
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        if name not in self._positional[: len(args)]:
            return args, kwargs | {name: value}
        place = self._positional.index(name)
        return (*args[:place], value, *args[place + 1 :]), kwargs

    def asking(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], name: str, question: str
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments of a call, with the missing question filled in."""
        if name in self._positional[len(args) : len(args) + 1]:
            return (*args, question), kwargs
        return self.replaced(args, kwargs, name, question)

    def blame(self, bound: dict[str, Any]) -> None:
        """Raise for the first argument that can't be keyed."""
        for name, value in bound.items():
            try:
                values.encode(value, canonical=True)
            except UnsupportedValueError as error:
                raise UnsupportedValueError(
                    f"the argument {name!r} of {self._label} can't be part of a cache key "
                    f"({error}). If it has no effect on the result, list it in ignore="
                ) from None


def askers_in(value: Any, is_filter: bool = False) -> Iterator[object]:
    """The arguments that say whose data is wanted, and such conditions of a search's filter."""
    fields = dict(value) if hasattr(value, "model_fields_set") else value
    if isinstance(fields, Mapping):
        if is_filter and _ASKER_NAME.fullmatch(str(fields.get("key"))):
            yield [item for name, item in fields.items() if name in ("value", "match") and item]
        for name, item in fields.items():
            if _ASKER_NAME.fullmatch(str(name)):
                yield item
            elif is_filter or _FILTER_NAME.fullmatch(str(name)):
                yield from askers_in(item, True)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from askers_in(item, is_filter)


def is_small_constant(value: object) -> bool:
    """Whether every equal value of its type is the same value, as -0.0 and 0.0 are not."""
    if type(value) is str or type(value) is bytes:
        return len(value) <= _LONGEST_CONSTANT
    return type(value) in values.IMMUTABLE and not (type(value) is float and value == 0)


def texts_in(value: Any) -> Iterator[str]:
    """All text in a data value. A named field is also given with its name, as in `pin: 1234`."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        for name, item in value.items():
            if isinstance(item, str | int) and len(text := str(item)) <= _SHORT:
                yield f"{str(name).replace('_', ' ')}: {text}"
            yield from texts_in(item)
    elif isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from texts_in(item)
    elif dataclasses.is_dataclass(value):
        yield from texts_in({f.name: getattr(value, f.name) for f in dataclasses.fields(value)})
    elif hasattr(value, "model_fields_set"):
        yield from texts_in(dict(value))
    elif not (
        type(value) in values.IMMUTABLE or hasattr(value, "dtype") or values.is_picture(value)
    ):
        yield values.as_text(value)
