"""`askonce stats`."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from askonce.cli.opening import ConfigOption, StoreOption, opened
from askonce.errors import StoreError
from askonce.gateway.config import Config, load_config

if TYPE_CHECKING:
    from askonce.stats import Stats


def stats(
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show what a store has served and saved, over all the processes that use it."""
    settings = load_config(config, store=store)
    totals = _totals(settings, semantic=False)
    if totals.by_cause.get("audit"):  # verdicts are among the lessons, which need the model
        totals = _totals(settings, semantic=True)
    if not totals.store_ok:
        raise StoreError("the store did not give its counts")
    if as_json:
        typer.echo(json.dumps(totals.as_dict(), indent=2))
        return
    for label, text in _lines(totals):
        if text:
            typer.echo(f"{label:<15}{text}")


def _totals(settings: Config, *, semantic: bool) -> "Stats":
    with opened(settings, semantic=semantic) as cache:
        cache.engine.ping()  # raises, with the reason, if the store is away
        cache.flush()  # reads what has been learned
        return cache.stats()


def _lines(totals: "Stats") -> Iterator[tuple[str, str]]:
    yield "Requests", f"{totals.requests:,}"
    yield "Hits", f"{totals.hits:,} ({totals.hit_rate:.1%})  {_counts(totals.by_tier)}"
    yield "Misses", f"{totals.misses:,}  {_counts(totals.by_cause)}".rstrip()
    yield "Wrong hits", f"{_wrong(totals)}; the budget is {totals.max_error:.2%}"
    if totals.unaudited:
        yield "Not audited", f"{totals.unaudited:,} inexact hits on curated answers"
    yield "Stored", f"{totals.stored:,}"
    yield "Not stored", _counts(totals.skipped)
    yield "Errors", _counts(totals.errors)
    yield "Seconds saved", f"{totals.seconds_saved:,.1f}"
    yield "Input tokens", _counts(totals.input_tokens_saved, " saved")
    yield "Output tokens", _counts(totals.output_tokens_saved, " saved")


def _counts(counts: Mapping[str, int], suffix: str = "") -> str:
    """A model's name comes from a client, and must not reach the terminal as control codes."""
    return ", ".join(f"{repr(name)[1:-1]} {n:,}{suffix}".strip() for name, n in counts.items())


def _wrong(totals: "Stats") -> str:
    wrong = totals.wrong
    if wrong.share is None:
        return "unmeasured"
    interval = f"95% interval {wrong.low:.2%} to {wrong.high:.2%}, {wrong.audits:,} audits"
    return f"{wrong.share:.2%} of inexact hits ({interval})"
