"""The totals, the store's health and the traffic over time."""

import math
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct

from askonce.diagnosis.advice import Advice
from askonce.engine import Engine
from askonce.errors import StoreError
from askonce.estimate import Estimate
from askonce.gateway.config import Config, store_url
from askonce.stats import Stats
from askonce.stores.base import MINUTES_KEPT
from askonce.telemetry.prices import Saving, savings

_RECENT_MINUTES = 5
_MOST_STEPS = 72


class Health(Struct):
    """The state of the store and the encoder.

    `milliseconds` is the time of one read, and null while the store does not answer.
    """

    store: Annotated[str, Meta(description="The scheme of the store's URL.")]
    milliseconds: float | None
    encoder: Literal["ready", "loading", "failed", "off"]
    recent_errors: Annotated[dict[str, int], Meta(description="In the last five minutes.")]


class Overview(Struct):
    """The totals and savings.

    `money` sums the models that have a price, and is null if no prices are set.
    """

    stats: Stats
    savings: list[Saving]
    money: float | None
    shadowing: Annotated[bool, Meta(description="Whether any route is in shadow mode.")]
    only_shadow: Annotated[bool, Meta(description="Whether all are.")]
    shadow_money: Annotated[float | None, Meta(description="What shadow mode would have saved.")]
    currency: str
    health: Health


class RankedAdvice(Struct):
    """The most hits lost come first."""

    advice: list[Advice]


class Period(Struct, forbid_unknown_fields=True):
    minutes: Annotated[int, Meta(ge=1, le=MINUTES_KEPT, description="How far back to go.")] = 60


class Step(Struct):
    start: Annotated[int, Meta(description="Seconds since the Unix epoch.")]
    by_tier: dict[str, int]
    misses: int


class History(Struct):
    """The oldest step comes first. The last one is still filling."""

    step_seconds: int
    steps: list[Step]


def overview(engine: Engine, config: Config) -> Overview:
    stats = engine.stats()
    saved = savings(stats, config.prices)
    money, shadow_money = (
        sum(saving.money or 0.0 for saving in each) if config.prices else None
        for each in (saved, savings(stats.shadow, config.prices))
    )
    health = _health(engine, config, stats.store_ok)
    shadowing = config.shadow or any(route.shadow for route in config.routes)
    only = config.shadow and all(route.shadow is not False for route in config.routes)
    return Overview(stats, saved, money, shadowing, only, shadow_money, config.currency, health)


def _health(engine: Engine, config: Config, store_ok: bool) -> Health:
    health = Health(store_url(config).partition(":")[0], None, _encoder_state(engine), {})
    if not store_ok:
        return health
    now, began = _minute(engine), time.perf_counter()
    try:
        minutes = engine.counts_by_minute(now - _RECENT_MINUTES + 1, now)
    except StoreError:
        return health
    health.milliseconds = (time.perf_counter() - began) * 1e3
    health.recent_errors = _summed(minutes.values()).errors
    return health


def _encoder_state(engine: Engine) -> Literal["ready", "loading", "failed", "off"]:
    if not engine.settings.semantic:
        return "off"
    return "ready" if engine.encoder.ready else "failed" if engine.encoder.failed else "loading"


def history(engine: Engine, period: Period) -> History:
    width, now = math.ceil(period.minutes / _MOST_STEPS), _minute(engine)
    # Steps keep their bounds from one call to the next, so that the chart holds still.
    last = now - now % width
    first = last - (max(period.minutes // width, 1) - 1) * width
    minutes = engine.counts_by_minute(first, now)
    steps = []
    for start in range(first, last + 1, width):
        stats = _summed(minutes.get(minute, {}) for minute in range(start, start + width))
        steps.append(Step(start * 60, stats.by_tier, stats.misses))
    return History(width * 60, steps)


def _minute(engine: Engine) -> int:
    return int(engine.settings.clock() // 60)


def _summed(minutes: Iterable[Mapping[str, int]]) -> Stats:
    total: Counter[str] = Counter()
    for counts in minutes:
        total.update(counts)
    return Stats.from_counts(total, Estimate(), 0.0, store_ok=True)
