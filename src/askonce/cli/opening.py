"""How the commands that work on a store open it: with the gateway's settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from askonce.errors import SettingError
from askonce.gateway.config import Config, open_cache, store_url

if TYPE_CHECKING:
    from askonce.cache import Cache

StoreOption = Annotated[
    str | None, typer.Option("--store", help="A store's URL. The gateway's by default.")
]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="The gateway's TOML file of settings.")
]
_SQLITE = "sqlite:///"


def opened(config: Config, *, create: bool = False, semantic: bool = False) -> "Cache":
    """Opens the cache that the settings name. Without `semantic`, no model is loaded."""
    url = store_url(config)
    if url == "memory://":
        raise SettingError("memory:// belongs to one process, so no command can reach it")
    if url.startswith(_SQLITE):
        path = Path(url.removeprefix(_SQLITE)).expanduser()
        if not create and not path.is_file():
            raise SettingError(f"there is no store at {path.absolute()}")
        if path.is_file():  # opening a store with a smaller limit than its own would shrink it
            limit = max(config.max_bytes, path.stat().st_size)
            config = msgspec.structs.replace(config, max_bytes=limit)
    semantic &= config.semantic
    return open_cache(msgspec.structs.replace(config, semantic=semantic, refresh_ahead=False))


def scope_from(text: str) -> object:
    """A JSON object or list is that value. Anything else is text."""
    if not text.startswith(("{", "[")):
        return text
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise SettingError(f"--scope starts like JSON but is not: {error}") from None
