"""`askonce serve`."""

import inspect
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from askonce.gateway.config import described, load_config


def serve(config: Path | None = None, **flags: Any) -> None:
    """Run the gateway. Each option can also be an ASKONCE_* variable, or a key of the file."""
    from askonce.gateway.admin.access import dashboard_link, with_token
    from askonce.gateway.launch import launch

    given = load_config(config, **flags)
    settings = with_token(given)

    def announce(url: str) -> None:
        link = dashboard_link(url, None if given.admin_token else settings.admin_token)
        typer.echo(f"askonce is listening on {url}\nDashboard: {link}")

    launch(settings, announce)


def _option(name: str, kind: Any, description: str) -> inspect.Parameter:
    """Makes a setting's flag.

    Values stay text here, so that flags, variables and the file are checked alike.
    """
    taken: Any = str
    if kind in (bool, Path):
        taken = kind
    elif get_origin(kind) is tuple:
        taken = list[str]
    metavar = {bool: " ", Path: "FILE", int: "N", float: "N", float | None: "N"}.get(kind, "TEXT")
    annotation = Annotated[taken | None, typer.Option(help=description, metavar=metavar)]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


_OPTIONS = [_option("config", Path, "A TOML file of settings.")]
_OPTIONS += [_option(*setting) for setting in described()]
serve.__signature__ = inspect.Signature(_OPTIONS)  # type: ignore[attr-defined]
serve.__annotations__ = {option.name: option.annotation for option in _OPTIONS}
