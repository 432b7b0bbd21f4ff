"""The dated report: traffic, money and wrong hits, by day and namespace."""

import csv
import io
import re
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from typing import Annotated

from msgspec import Meta, Struct

from askonce.engine import Engine
from askonce.estimate import Estimate, WrongRate
from askonce.gateway.config import Config
from askonce.stats import FAILED_AUDITS, Stats
from askonce.stores.base import DAYS_KEPT, Daily
from askonce.telemetry.prices import savings

MOST_DAYS = DAYS_KEPT[Daily.USAGE]
_EPOCH = date(1970, 1, 1)
# What a spreadsheet would run as a formula, or turn into a number or a date.
_NOT_READ_AS_TEXT = re.compile(r"[\s'=+\-@＝＋－＠.\d]|(?i:true|false)$")


class Days(Struct, forbid_unknown_fields=True):
    days: Annotated[int, Meta(ge=1, le=MOST_DAYS, description="Up to and with today.")] = 90


class Figures(Struct):
    """The traffic of one namespace on one day in UTC, or of them all."""

    day: str
    namespace: str
    requests: int
    hits: int
    shadow_requests: Annotated[int, Meta(description="Of `requests`. They never hit.")]
    shadow_hits: Annotated[int, Meta(description="Those that would have.")]
    tokens_saved: int
    money_saved: Annotated[float | None, Meta(description="Null if no prices are set.")]
    by_judge: Annotated[WrongRate, Meta(description="The audits that failed, of all audits.")]
    by_review: WrongRate


class Report(Struct):
    """The newest day comes first."""

    rows: list[Figures]
    total: Figures
    currency: str


def dated(engine: Engine, config: Config, period: Days) -> Report:
    counts: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    total: Counter[str] = Counter()
    for kind in (Daily.USAGE, Daily.REVIEW):
        for day, named in engine.counts_by_day(kind, period.days).items():
            for label, count in named.items():
                namespace, _, name = label.rpartition("\n")
                counts[-day, namespace][name] += count
                total[name] += count
    rows = [
        _figures(config, str(_EPOCH - timedelta(back)), namespace, counts[back, namespace])
        for back, namespace in sorted(counts)
    ]
    return Report(rows, _figures(config, "", "", total), config.currency)


def csv_name(period: Days) -> str:
    today = datetime.now(UTC).date()
    return f"askonce-report-{today - timedelta(period.days - 1)}-to-{today}.csv"


def as_csv(report: Report) -> bytes:
    """With a byte order mark, without which Excel misreads Chinese."""
    plain = [name for name in Figures.__struct_fields__ if not name.startswith("by_")]
    parts = "verdicts", "wrong", "share", "low", "high", "standing", "more"
    text = io.StringIO()
    table = csv.writer(text, quoting=csv.QUOTE_MINIMAL)
    rated = [f"{who}_{part}" for who in ("judge", "review") for part in parts]
    table.writerow([*plain, "currency", *rated])
    for row in report.rows:
        cells = {name: getattr(row, name) for name in plain} | {"namespace": _text(row.namespace)}
        rates = [getattr(rate, part) for rate in (row.by_judge, row.by_review) for part in parts]
        numbers = (round(cell, 6) if isinstance(cell, float) else cell for cell in rates)
        table.writerow([*cells.values(), report.currency, *numbers])
    return text.getvalue().encode("utf-8-sig")


def _text(cell: str) -> str:
    return "'" + cell if _NOT_READ_AS_TEXT.match(cell) else cell


def _figures(config: Config, day: str, namespace: str, counts: Counter[str]) -> Figures:
    stats = Stats.from_counts(counts, Estimate(), config.max_error, store_ok=True)
    saved = savings(stats, config.prices)
    money = round(sum(each.money or 0.0 for each in saved), 6) if config.prices else None
    # An audit that began before midnight may have failed after it.
    audits = max(stats.by_cause.get("audit", 0), counts[FAILED_AUDITS])
    return Figures(
        day, namespace, stats.requests, stats.hits, stats.shadow.requests, stats.shadow.hits,
        sum(each.input_tokens + each.output_tokens for each in saved), money,
        WrongRate.of_counts(audits, counts[FAILED_AUDITS], config.max_error), stats.by_review,
    )  # fmt: skip
