"""Where warming puts its entries: in the very scope in which their readers will look."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

from askonce.base import BaseCache
from askonce.decorators.layer import Call, Layer, StorageTerms
from askonce.decorators.wrappers import is_async
from askonce.engine import Fulfil, Request, computing
from askonce.errors import SettingError
from askonce.files.calls import ApiCall
from askonce.kinds import Kind


class Target(Protocol):
    """A place to warm: a library scope, a decorated function or the gateway."""

    @property
    def is_async(self) -> bool:
        """Whether asking the origin takes an event loop."""

    def for_call(self, call: ApiCall) -> "Target | None":
        """The target that a logged request names, with its own prompt and turns, if it can."""

    def request(self, question: str) -> Request: ...

    def prepare(self, question: str, answer: object) -> tuple[object, StorageTerms]:
        """The value to store for a given answer, and on what terms."""

    def fulfil(self, question: str) -> Fulfil | None:
        """How to ask the origin, if there is one."""


class ScopeTarget:
    """Where `get` and `get_or_compute` look."""

    def __init__(
        self, cache: BaseCache, scope: object, pool: object, compute: Callable[[str], object] | None
    ) -> None:
        self.is_async = inspect.iscoroutinefunction(compute)
        self._cache, self._scope, self._pool, self._compute = cache, scope, pool, compute

    def for_call(self, call: ApiCall) -> None:
        return None

    def request(self, question: str) -> Request:
        return self._cache.request(question, self._scope, pool=self._pool)

    def prepare(self, question: str, answer: object) -> tuple[object, StorageTerms]:
        return answer, StorageTerms(True)

    def fulfil(self, question: str) -> Fulfil | None:
        return computing(partial(self._compute, question)) if self._compute else None


class FunctionTarget:
    """A decorated function or bound method, or a `partial` of one with its other arguments."""

    def __init__(self, function: Any) -> None:
        self._args: tuple[Any, ...] = ()
        self._kwargs: dict[str, Any] = {}
        while isinstance(function, partial):
            self._args = (*function.args, *self._args)
            self._kwargs = function.keywords | self._kwargs
            function = function.func
        if inspect.ismethod(function):
            self._args = (function.__self__, *self._args)
        layer = getattr(inspect.unwrap(function, stop=_is_decorated), "layer", None)
        if not isinstance(layer, Layer) or layer.kind not in (Kind.ANSWER, Kind.RETRIEVAL):
            raise SettingError("only a function decorated with answers() or retrieval() is warmed")
        self.layer = layer
        self.is_async = is_async(layer)

    def _call(self, question: str) -> Call:
        layer = self.layer
        asked = layer.parameters.asking(self._args, self._kwargs, layer.subject or "", question)
        try:
            return layer.bind(*asked)
        except TypeError as error:
            raise SettingError(f"{layer.label} can't be called with just that: {error}") from None

    def for_call(self, call: ApiCall) -> None:
        return None

    def request(self, question: str) -> Request:
        return self.layer.request(self._call(question))

    def prepare(self, question: str, answer: object) -> tuple[object, StorageTerms]:
        return answer, self.layer.verdict(answer)

    def fulfil(self, question: str) -> Fulfil:
        return partial(self.layer.fulfil, self._call(question))


def target_for(
    cache: BaseCache,
    into: object,
    compute: Callable[[str], object] | None,
    scope: object,
    pool: object,
) -> Target:
    if into is None:
        return ScopeTarget(cache, scope, pool, compute)
    if not (compute is None and scope is None and pool is None):
        raise SettingError("with into=, the function itself gives the scope and the answers")
    target = FunctionTarget(into)
    if target.layer.cache is not cache:
        raise SettingError(f"{target.layer.label} is decorated by another cache")
    return target


def _is_decorated(function: object) -> bool:
    return isinstance(getattr(function, "layer", None), Layer)
