"""The `askonce` command. Each module imports the heavy parts only when its command runs."""

import importlib
import io
import sys
from typing import Annotated

import typer

from askonce.errors import AskonceError, SettingError

# By command: its module and function.
_COMMANDS = {
    "serve": ("serve", "serve"),
    "explain": ("explain", "explain"),
    "replay": ("replay", "replay"),
    "tune": ("tune", "tune"),
    "warm": ("warm", "warm"),
    "invalidate": ("invalidate", "invalidate"),
    "topics": ("topics", "topics"),
    "stats": ("stats", "stats"),
    "export": ("transfer", "export_entries"),
    "import": ("transfer", "import_entries"),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"askonce {version('askonce')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show askonce's version.")
    ] = False,
) -> None:
    pass


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="A semantic cache for LLM and RAG systems.",
        no_args_is_help=True,
        add_completion=False,
        # A traceback's local variables would show questions and keys.
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    for name, (module, function) in _COMMANDS.items():
        app.command(name)(getattr(importlib.import_module(f"askonce.cli.{module}"), function))
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows can't hold every question
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="askonce")
    except (AskonceError, OSError) as error:
        print(f"askonce: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingError) else 1)
