"""Turns saved tokens into money, at the user's own prices."""

import math
from collections.abc import Mapping

import msgspec

from askonce.errors import SettingError
from askonce.stats import ShadowStats, Stats


class Price(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a million tokens of one model cost."""

    input: float
    output: float = 0.0

    def __post_init__(self) -> None:
        if not all(0 <= price < math.inf for price in (self.input, self.output)):
            raise SettingError("a price must be a number from 0 up")


class Saving(msgspec.Struct, frozen=True):
    """What hits saved on one model. `money` is null for a model without a price."""

    model: str
    input_tokens: int
    output_tokens: int
    money: float | None


def savings(stats: Stats | ShadowStats, prices: Mapping[str, Price]) -> list[Saving]:
    """The model with the most tokens comes first."""
    found = []
    for model in stats.input_tokens_saved | stats.output_tokens_saved:
        read = stats.input_tokens_saved.get(model, 0)
        written = stats.output_tokens_saved.get(model, 0)
        price = prices.get(model)
        money = None if price is None else (read * price.input + written * price.output) / 1e6
        found.append(Saving(model, read, written, money))
    return sorted(found, key=lambda saving: -saving.input_tokens - saving.output_tokens)
