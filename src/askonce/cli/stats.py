"""`askonce stats`."""

import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from askonce.cli.opening import ConfigOption, StoreOption, opened
from askonce.diagnosis.advice import Advice, lines
from askonce.errors import StoreError
from askonce.gateway.config import Config, load_config

if TYPE_CHECKING:
    from askonce.stats import ShadowStats, Stats


def stats(
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure as JSON.")] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show what a store has served and saved, over all the processes that use it."""
    settings = load_config(config, store=store)
    totals, advice = _totals(settings, semantic=False)
    if totals.by_cause.get("audit"):  # verdicts are in training events, which need the model
        totals, advice = _totals(settings, semantic=True)
    if not totals.store_ok:
        raise StoreError("the store did not give its counts")
    if as_json:
        typer.echo(json.dumps(totals.as_dict() | {"advice": msgspec.to_builtins(advice)}, indent=2))
        return
    for label, text in _lines(totals):
        if text:
            typer.echo(f"{label:<15}{text}")
    if advice:
        typer.echo("\n".join(["", "Hits lost lately on questions asked before:", *lines(advice)]))


def _totals(settings: Config, *, semantic: bool) -> tuple["Stats", list[Advice]]:
    from askonce.gateway.diagnosing import current_advice

    with opened(settings, semantic=semantic) as cache:
        cache.engine.ping()  # raises, with the reason, if the store is away
        cache.flush()  # reads what has been learned
        return cache.stats(), current_advice(cache.engine, settings)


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
    if (spent := totals.verifier).calls:
        tokens = sum(spent.input_tokens.values()) + sum(spent.output_tokens.values())
        yield "Verifier", f"{spent.calls:,} calls, {spent.hits:,} hits"
        yield (
            "  Its cost",
            f"{tokens:,} tokens, {spent.seconds:,.1f} seconds, taken off the savings",
        )
    if totals.shadow.requests:
        yield from _shadow_lines(totals.shadow)


def _shadow_lines(shadow: "ShadowStats") -> Iterator[tuple[str, str]]:
    share = shadow.hits / shadow.requests
    yield "Shadow mode", f"{shadow.hits:,} of {shadow.requests:,} would have hit ({share:.1%})"
    tokens = sum(shadow.input_tokens_saved.values()) + sum(shadow.output_tokens_saved.values())
    yield "  Would save", f"{tokens:,} tokens, {shadow.seconds_saved:,.1f} seconds"
    for label, judged, note in [
        ("  Rewordings", shadow.inexact, "got another answer than the cached one"),
        ("  Repeats", shadow.exact, "did, which is how much the upstream itself varies"),
    ]:
        yield label, f"{judged.differed:,} of {judged.compared:,} {note}"


def _counts(counts: Mapping[str, int], suffix: str = "") -> str:
    """The counts on one line. Names may come from clients, so control codes are escaped."""
    return ", ".join(f"{repr(name)[1:-1]} {n:,}{suffix}".strip() for name, n in counts.items())


def _wrong(totals: "Stats") -> str:
    wrong = totals.wrong
    if wrong.share is None:
        return "unmeasured"
    interval = f"95% interval {wrong.low:.2%} to {wrong.high:.2%}, {wrong.audits:,} audits"
    return f"{wrong.share:.2%} of inexact hits ({interval})"
