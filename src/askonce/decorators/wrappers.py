"""The function that a decorator gives back: of the same kind as the one that it was given."""

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator
from contextlib import aclosing
from functools import partial, update_wrapper
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, overload

from askonce.decorators.layer import Args, Call, Keywords, Layer
from askonce.decorators.streams import StreamLayer
from askonce.errors import SettingError
from askonce.result import Result
from askonce.runtime.steps import Steps, arun, run

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
Found_co = TypeVar("Found_co", covariant=True)
Done_co = TypeVar("Done_co", covariant=True)
A = TypeVar("A", bound=Awaitable[Any] | AsyncIterable[Any])


class Cached(Protocol[P, R_co, Found_co, Done_co]):
    """A decorated function. If it is async, so are its three methods."""

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def result(self, *args: P.args, **kwargs: P.kwargs) -> Found_co:
        """The same call, giving a `Result`. For a stream, its value is the whole text."""

    def fresh(self, *args: P.args, **kwargs: P.kwargs) -> R_co:
        """Run the function whatever is cached, and replace the entry."""

    def invalidate(self, *args: P.args, **kwargs: P.kwargs) -> Done_co:
        """Retire whatever would serve this call."""

    @overload
    def __get__(self, owner: None, kind: type, /) -> Self: ...

    @overload
    def __get__(
        self: "Cached[Concatenate[Any, Q], R_co, Found_co, Done_co]",
        owner: object,
        kind: type | None = None,
        /,
    ) -> "Cached[Q, R_co, Found_co, Done_co]": ...


class Decorator(Protocol):
    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, A], /
    ) -> Cached[P, A, Awaitable[Result], Awaitable[None]]: ...

    @overload
    def __call__(self, function: Callable[P, R], /) -> Cached[P, R, Result, None]: ...


class _Bound(partial[Any]):
    """Binds `result`, `fresh` and `invalidate` too. As a partial, it looks async if it is."""

    def __getattr__(self, name: str) -> Any:
        if name in ("result", "fresh", "invalidate"):
            return partial(getattr(self.func, name), *self.args)
        if name in ("__name__", "__qualname__", "__annotations__"):
            return getattr(self.func, name)
        raise AttributeError(name)


class _Method(staticmethod):  # type: ignore[type-arg]
    """The base class lends the function's name and call, and keeps pydantic from seeing a field."""

    def __get__(self, owner: object, kind: type | None = None) -> Any:
        if owner is None:
            return self.__func__
        bound = _Bound(self.__func__, owner)
        bound.__doc__ = self.__doc__
        return bound

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)


def streams(function: Callable[..., Any]) -> bool:
    tests = (inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    return any(test(f) for test in tests for f in (function, type(function).__call__))


def wrap(layer: Layer) -> Any:
    if streams(layer.function) and not isinstance(layer, StreamLayer):
        raise SettingError(f"{layer.label} is a generator: only answers() caches those")
    wrapper: Any = update_wrapper(_caller(layer, fresh=False), layer.function, updated=())
    wrapper.fresh = _caller(layer, fresh=True)
    wrapper.result = _driven(layer, layer.serve)
    wrapper.invalidate = _driven(layer, layer.invalidate)
    wrapper.layer = layer
    return _Method(wrapper) if layer.parameters.owner else wrapper


def is_async(layer: Layer) -> bool:
    return layer.is_like(inspect.iscoroutinefunction) or layer.is_like(inspect.isasyncgenfunction)


def _driven(layer: Layer, steps: Callable[[Call], Steps[Any]]) -> Callable[..., Any]:
    drive: Callable[[Steps[Any]], Any] = arun if is_async(layer) else run
    return lambda *args, **kwargs: drive(steps(layer.bind(args, kwargs)))


def _caller(layer: Layer, fresh: bool) -> Callable[..., Any]:
    hit_or_call: Callable[[Args, Keywords], Any] = layer.bind if fresh else layer.hit_or_call

    def call(*args: Any, **kwargs: Any) -> Any:
        found = hit_or_call(args, kwargs)
        return (found if type(found) is Result else run(layer.serve(found, fresh))).value

    async def acall(*args: Any, **kwargs: Any) -> Any:
        found = hit_or_call(args, kwargs)
        return (found if type(found) is Result else await arun(layer.serve(found, fresh))).value

    if isinstance(layer, StreamLayer):
        return _streamer(layer, fresh)
    return acall if is_async(layer) else call


def _streamer(layer: StreamLayer, fresh: bool) -> Callable[..., Any]:
    def stream(*args: Any, **kwargs: Any) -> Generator[Any, None, None]:
        yield from layer.stream(layer.bind(args, kwargs), fresh)

    async def astream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        async with aclosing(layer.astream(layer.bind(args, kwargs), fresh)) as chunks:
            async for chunk in chunks:
                yield chunk

    return astream if is_async(layer) else stream
