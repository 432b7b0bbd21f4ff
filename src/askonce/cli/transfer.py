"""`askonce export` and `askonce import`."""

from pathlib import Path
from typing import Annotated

import typer

from askonce.cli.opening import ConfigOption, StoreOption, opened
from askonce.gateway.config import load_config


def export_entries(
    file: Annotated[Path, typer.Argument(help="The JSON Lines file to write.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write a store's live entries to a file that only you can read."""
    with opened(load_config(config, store=store)) as cache:
        typer.echo(f"Exported {cache.export_entries(file):,} entries.")


def import_entries(
    file: Annotated[
        Path, typer.Argument(help="A file from askonce export.", exists=True, dir_okay=False)
    ],
    revive: Annotated[
        bool, typer.Option("--revive", help="Also load what was invalidated since the export.")
    ] = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Load exported entries into a store, with their scopes, tags and expiry."""
    settings = load_config(config, store=store)
    # Each process builds its own index from the store, but nobody else fills a server-side one.
    with opened(settings, create=True, semantic=settings.index is not None) as cache:
        cache.flush()
        done = cache.import_entries(file, revive=revive)
    typer.echo(
        f"Imported {done.stored:,} entries. {done.expired:,} had expired, "
        f"and {done.outdated:,} had been replaced or invalidated since."
    )
    if done.outdated and not revive:
        typer.echo("To load the invalidated ones too, add --revive.")
