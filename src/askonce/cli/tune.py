"""`askonce tune`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from askonce.cli.opening import ConfigOption
from askonce.cli.replay import AsJson, Columns, Encoder, Ttl, column_names
from askonce.errors import SettingError
from askonce.gateway.config import load_config
from askonce.settings import DEFAULT_MAX_ERROR, Settings, checked_ttl

_FEWEST_ROWS = 30


def tune(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A log with answers or labels, or labelled pairs."),
    ],
    max_error: Annotated[
        float, typer.Option(help="The share of inexact hits that you can accept as wrong.")
    ] = DEFAULT_MAX_ERROR,
    columns: Columns = "",
    ttl: Ttl = None,
    encoder: Encoder = None,
    config: ConfigOption = None,
    as_json: AsJson = False,
) -> None:
    """Recommend an error budget or a threshold, measured on rows that did not choose it."""
    from askonce.files.columns import RowNote
    from askonce.files.rows import UserFile, listed
    from askonce.replay import pairs, tuning
    from askonce.replay.log import read_log
    from askonce.replay.player import Player, Setting, settings_around
    from askonce.replay.progress import showing_progress
    from askonce.replay.summary import basis_of

    Settings(max_error=max_error)
    budget, order = Setting("max_error", max_error), column_names(columns)
    settings, content = load_config(config), UserFile(file)
    skipped: list[RowNote] = []
    if labelled := pairs.read_pairs(content, order):
        _require_rows(file, len(labelled))
        if len({pair.same for pair in labelled}) == 1:
            raise SettingError(
                f"{file}: tuning needs pairs that share an answer and pairs that don't"
            )
        held_out = tuning.held_out_of_pairs(labelled)
        with showing_progress(2 * len(labelled)) as advance:
            served = pairs.play_pairs(Player(settings, encoder, None, advance), labelled, budget)
    else:
        timed = ttl is not None and checked_ttl(ttl) > 0
        queries, skipped = read_log(content, order, timed=timed)
        _require_rows(file, len(queries))
        if basis_of(queries) is None:
            raise SettingError(
                f"{file}: tuning needs an answer or label column, to tell wrong hits"
            )
        held_out, tried = tuning.held_out_of_log(len(queries)), settings_around(budget)
        with showing_progress(len(tried) * len(queries)) as advance:
            player = Player(settings, encoder, ttl, advance)
            served = {setting: player.play(queries, setting) for setting in tried}
    advice = tuning.Recommendation(served, held_out, max_error)
    if as_json:
        notes = [note._asdict() for note in skipped]
        typer.echo(json.dumps(advice.as_dict() | {"skipped": notes}, indent=2))
    else:
        typer.echo("\n".join([str(advice), *listed(skipped, f"Skipped ({len(skipped):,} in all)")]))


def _require_rows(file: Path, rows: int) -> None:
    if rows < _FEWEST_ROWS:
        raise SettingError(f"{file} has {rows} rows; tuning needs at least {_FEWEST_ROWS}")
