"""`askonce stats`."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from askonce.cli.opening import ConfigOption, StoreOption, opened
from askonce.diagnosis.advice import Advice, lines
from askonce.errors import StoreError
from askonce.estimate import WrongRate
from askonce.gateway.config import Config, load_config

if TYPE_CHECKING:
    from askonce.gateway.admin.report import Report
    from askonce.stats import ShadowStats, Stats


def stats(
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    days: Annotated[
        int | None, typer.Option(min=1, max=100, help="The report's days: 7, or 90 in a file.")
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print only the report, as CSV.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show what a store has served and saved, over all the processes that use it."""
    from askonce.gateway.admin import report

    settings = load_config(config, store=store)
    days = days or (90 if as_csv or as_json else 7)
    totals, advice, dated = _totals(settings, days, semantic=False)
    if as_csv:
        typer.echo(report.as_csv(dated), nl=False)
        return
    if totals.by_cause.get("audit"):  # verdicts are in training events, which need the model
        totals, advice, dated = _totals(settings, days, semantic=True)
    if not totals.store_ok:
        raise StoreError("the store did not give its counts")
    if as_json:
        more = {"money": _money(totals, settings), "advice": advice, "report": dated}
        typer.echo(json.dumps(totals.as_dict() | msgspec.to_builtins(more), indent=2))
        return
    for label, text in _lines(totals, settings):
        if text:
            typer.echo(f"{label:<15}{text}")
    if dated.rows:
        typer.echo("\n".join(["", f"By day (UTC), the last {days}:", *_table(dated)]))
    if advice:
        typer.echo("\n".join(["", "Hits lost lately on questions asked before:", *lines(advice)]))


def _totals(
    settings: Config, days: int, *, semantic: bool
) -> tuple["Stats", list[Advice], "Report"]:
    from askonce.gateway.admin.report import Days, dated
    from askonce.gateway.diagnosing import current_advice

    with opened(settings, semantic=semantic) as cache:
        cache.engine.ping()  # raises, with the reason, if the store is away
        cache.flush()  # reads what has been learned
        advice = current_advice(cache.engine, settings)
        return cache.stats(), advice, dated(cache.engine, settings, Days(days))


def _lines(totals: "Stats", settings: Config) -> Iterator[tuple[str, str]]:
    yield "Requests", f"{totals.requests:,}"
    basis = " of the requests not in shadow mode" if totals.shadow.requests else ""
    yield "Hits", f"{totals.hits:,} ({totals.hit_rate:.1%}{basis})  {_counts(totals.by_tier)}"
    yield "Misses", f"{totals.misses:,}  {_counts(totals.by_cause)}".rstrip()
    yield "Wrong hits", f"The budget is {totals.max_error:.2%} of inexact hits"
    yield "  By the judge", _wrong(totals.by_judge)
    yield "  By review", _wrong(totals.by_review)
    yield "  Feedback", _counts(totals.feedback)
    if totals.unaudited:
        yield "Not audited", f"{totals.unaudited:,} inexact hits on curated answers"
    yield "Stored", f"{totals.stored:,} {'entry' if totals.stored == 1 else 'entries'}"
    yield "Not stored", _counts(totals.skipped)
    yield "Errors", _counts(totals.errors)
    yield "Money saved", _amount(_money(totals, settings), settings.currency) or "no prices are set"
    yield "Seconds saved", f"{totals.seconds_saved:,.1f}"
    yield "Input tokens", _counts(totals.input_tokens_saved, " saved")
    yield "Output tokens", _counts(totals.output_tokens_saved, " saved")
    if (spent := totals.verifier).calls:
        tokens = sum(spent.input_tokens.values()) + sum(spent.output_tokens.values())
        yield "Verifier", f"{spent.calls:,} calls, {spent.hits:,} hits"
        yield (
            "  Its cost",
            f"{tokens:,} tokens, {spent.seconds:,.1f} seconds, taken off the savings",
        )
    if totals.shadow.requests:
        yield from _shadow_lines(totals.shadow, settings)


def _shadow_lines(shadow: "ShadowStats", settings: Config) -> Iterator[tuple[str, str]]:
    share = shadow.hits / shadow.requests
    yield "Shadow mode", f"{shadow.hits:,} of {shadow.requests:,} would have hit ({share:.1%})"
    tokens = sum(shadow.input_tokens_saved.values()) + sum(shadow.output_tokens_saved.values())
    yield "  Would save", f"{tokens:,} tokens, {shadow.seconds_saved:,.1f} seconds"
    yield "  Worth", _amount(_money(shadow, settings), settings.currency)
    for label, judged, note in [
        ("  Rewordings", shadow.inexact, "got another answer than the cached one"),
        ("  Repeats", shadow.exact, "did, which is how much the upstream itself varies"),
    ]:
        yield label, f"{judged.differed:,} of {judged.compared:,} {note}"
    yield "  Verdict", _wrong(shadow.wrong)


def _counts(counts: Mapping[str, int], suffix: str = "") -> str:
    """The counts on one line. Names may come from clients, so control codes are escaped."""
    return ", ".join(f"{repr(name)[1:-1]} {n:,}{suffix}".strip() for name, n in counts.items())


def _wrong(rate: WrongRate) -> str:
    if rate.share is None:
        return f"unmeasured; {rate.verdict()}"
    interval = f"95% interval {rate.low:.2%} to {rate.high:.2%}, {rate.verdicts:,} verdicts"
    return f"{rate.share:.2%} ({interval}); {rate.verdict()}"


def _money(totals: "Stats | ShadowStats", settings: Config) -> float | None:
    from askonce.telemetry.prices import savings

    if not settings.prices:
        return None
    return sum(each.money or 0.0 for each in savings(totals, settings.prices))


def _amount(money: float | None, currency: str) -> str:
    return "" if money is None else f"{money:,.{2 if abs(money) >= 1 else 4}f} {currency}"


def _table(report: "Report") -> Iterator[str]:
    def brief(rate: WrongRate) -> str:
        more = f", {rate.more:,} more" if rate.more else ""
        return f"{rate.wrong:,}/{rate.verdicts:,} {rate.standing}{more}" if rate.verdicts else "-"

    rows = [["Day", "Namespace", "Requests", "Hits", "Money", "Wrong by judge", "By review"]]
    for row in [*report.rows, report.total]:
        names = row.day or "Total", repr(row.namespace)[1:-1] or "-"
        counts = f"{row.requests:,}", f"{row.hits:,}"
        money = _amount(row.money_saved, report.currency) or "-"
        rows.append([*names, *counts, money, brief(row.by_judge), brief(row.by_review)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for cells in rows:
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()
