"""`askonce replay`."""

import importlib.util
import json
import math
from pathlib import Path
from typing import Annotated

import typer

from askonce.cli.opening import ConfigOption
from askonce.errors import SettingError
from askonce.gateway.config import load_config
from askonce.settings import Settings, checked_ttl

Columns = Annotated[
    str, typer.Option(help="The columns of a file with no header, such as question,answer.")
]
Ttl = Annotated[
    float | None, typer.Option(help="Seconds that an entry lives. Needs a time column.")
]
Encoder = Annotated[
    str | None, typer.Option(envvar="ASKONCE_ENCODER", help="A folder that holds the model.")
]
Ignored = Annotated[list[str] | None, typer.Option(help="As for serve. It may be repeated.")]
Shared = Annotated[bool | None, typer.Option(help="As for serve.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def column_names(columns: str) -> list[str]:
    return [name.strip() for name in columns.split(",")] if columns else []


def replay(
    log: Annotated[
        Path, typer.Argument(metavar="LOG", help="A table, JSON, Parquet or a question a line.")
    ],
    max_error: Annotated[
        float | None,
        typer.Option(help="The share of inexact hits that may be wrong. Default: 0.01."),
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="Use this fixed cosine.")] = None,
    cost_per_call: Annotated[
        float | None, typer.Option(help="What a call to the origin costs you, in any currency.")
    ] = None,
    worst: Annotated[int, typer.Option(min=0, help="How many of the worst hits to show.")] = 5,
    report: Annotated[
        Path | None, typer.Option(help="Also try other settings, and write this HTML page.")
    ] = None,
    columns: Columns = "",
    ttl: Ttl = None,
    ignore_fields: Ignored = None,
    ignore_headers: Ignored = None,
    ignore_text: Ignored = None,
    share_between_users: Shared = None,
    encoder: Encoder = None,
    config: ConfigOption = None,
    as_json: AsJson = False,
) -> None:
    """Play a log of questions through an empty cache, and show what it would have saved."""
    from askonce.files.rows import UserFile
    from askonce.replay.log import read_log
    from askonce.replay.player import Player, Setting, settings_around
    from askonce.replay.progress import showing_progress
    from askonce.replay.scores import Score
    from askonce.replay.summary import Summary

    settings = load_config(
        config,
        max_error=max_error,
        threshold=threshold,
        ignore_fields=ignore_fields,
        ignore_headers=ignore_headers,
        ignore_text=ignore_text,
        share_between_users=share_between_users,
    )
    if max_error is None:  # or else the flag beats a threshold in the settings
        threshold = settings.threshold
    max_error = settings.max_error
    Settings(max_error=max_error, threshold=threshold)
    if cost_per_call is not None and not 0 <= cost_per_call < math.inf:
        raise SettingError(f"--cost-per-call must be 0 or more, not {cost_per_call}")
    timed = ttl is not None and checked_ttl(ttl) > 0
    read = read_log(UserFile(log), column_names(columns), timed=timed)
    queries = read.queries
    if report:
        _check_report(report, log)
    chosen = Setting("threshold", threshold) if threshold else Setting("max_error", max_error)
    others = settings_around(chosen)[1:] if report else []
    with showing_progress(len(queries) * (1 + len(others))) as advance:
        player = Player(settings, encoder, ttl, advance)
        summary = Summary(read, player.play(queries, chosen), chosen, cost_per_call, worst, ttl)
        scores = {setting: Score(player.play(queries, setting)) for setting in others}
    typer.echo(json.dumps(summary.as_dict(), indent=2) if as_json else summary)
    if report:
        from askonce.replay.report import page

        html = page(log.name, summary, scores | {chosen: summary.score})
        report.write_text(html, encoding="utf-8", errors="replace")
        typer.echo(f"Wrote {report}", err=True)


def _check_report(report: Path, log: Path) -> None:
    """Refuses a report that can't be written, before the replay takes its time."""
    if importlib.util.find_spec("matplotlib") is None:
        raise SettingError("--report needs matplotlib: pip install matplotlib")
    if report.is_dir() or not report.parent.is_dir():
        raise SettingError(f"--report must name a file in a folder that exists, not {report}")
    if report.exists() and report.samefile(log):
        raise SettingError("--report would overwrite the log; name another file")
