"""Caches a tool's results by its arguments."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from askonce.base import BaseCache
from askonce.decorators.arguments import is_small_constant
from askonce.decorators.layer import (
    SCOPES_REMEMBERED,
    Args,
    Call,
    DecoratorOptions,
    Keywords,
    Layer,
)
from askonce.engine import Address
from askonce.kinds import Kind
from askonce.result import Result


class ToolLayer(Layer):
    """Caches a tool. Its name is the question, so the store sees its arguments only as a hash."""

    kind = Kind.TOOL

    def __init__(
        self, cache: BaseCache, function: Callable[..., Any], options: DecoratorOptions
    ) -> None:
        super().__init__(cache, function, options)
        # Given a bound, it would reorder a list at each hit.
        remembered = lru_cache(None, typed=True)(self._constant_address)
        depends_only_on_arguments = self._others_start == 0 and not callable(self.scope)
        self._known_address = remembered if depends_only_on_arguments else None

    def start_afresh(self) -> None:
        super().start_afresh()
        if self._known_address:
            self._known_address.cache_clear()

    def hit_or_call(self, args: Args, kwargs: Keywords) -> Result | Call:
        known, cache = self._known_address, self.cache
        try:
            address = known and (known(*args, **kwargs) if kwargs else known(*args))
        except TypeError:
            address = None
        is_outdated = self._prompts and self._prompts.have_changed()
        if known and address and (address[2] != cache._version or is_outdated):
            known.cache_clear()
        elif address:
            hit = cache.engine.peek(address)
            return self.bind(args, kwargs) if hit is None else hit
        return super().hit_or_call(args, kwargs)

    def _constant_address(self, /, *args: Any, **kwargs: Any) -> Address:
        """The address of a call whose arguments are all small constants.

        Any other raises `TypeError`, as an unhashable argument does in `lru_cache`.
        """
        if not all(map(is_small_constant, (*args, *kwargs.values()))):
            raise TypeError
        if (known := self._known_address) and known.cache_info().currsize >= SCOPES_REMEMBERED:
            known.cache_clear()
        return self.label, self.bind(args, kwargs).scope, self.cache._version
