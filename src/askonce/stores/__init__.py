"""Where entries live. Each back end is imported only when its URL is opened."""

import importlib
import time
from collections.abc import Callable
from typing import Any

from askonce.errors import SettingError
from askonce.settings import DEFAULT_MAX_BYTES, Settings
from askonce.stores.base import Store

# By the scheme's part before any "+": the module, which is named as its extra, and the class.
_SERVERS = {
    "redis": ("redis", "RedisStore"),
    "rediss": ("redis", "RedisStore"),
    "memcached": ("memcached", "MemcachedStore"),
    "dynamodb": ("dynamodb", "DynamoDBStore"),
}


def choose_store(settings: Settings) -> Store:
    """The store that the settings name, by a URL or as an object."""
    given: Any = settings.store
    if isinstance(given, str):
        return open_store(given, max_bytes=int(settings.max_bytes), clock=settings.clock)
    if not hasattr(given, "head"):
        raise SettingError(f"store must be a URL such as 'sqlite:///cache.db', not {given!r}")
    store: Store = given
    return store


def open_store(
    url: str, *, max_bytes: int = DEFAULT_MAX_BYTES, clock: Callable[[], float] = time.time
) -> Store:
    """Open the store that a URL names. `max_bytes` applies to memory and SQLite only."""
    scheme, separator, rest = url.partition("://")
    if url == "memory://":
        from askonce.stores.memory import MemoryStore

        return MemoryStore(max_bytes, clock)
    if scheme == "sqlite" and separator:
        from askonce.stores.sqlite import SQLiteStore

        if not rest.startswith("/") or rest in ("/", "/:memory:"):
            raise SettingError(
                "write a SQLite store as sqlite:///relative.db or sqlite:////absolute.db"
            )
        return SQLiteStore(rest[1:], max_bytes, clock)
    if not separator or scheme.partition("+")[0] not in _SERVERS:
        # The rest of the URL may hold a password.
        found = f"not {scheme}://" if separator else "and this one has no scheme"
        raise SettingError(
            "a store is memory://, sqlite:///FILE, redis://, rediss://, memcached:// or "
            f"dynamodb://, {found}"
        )
    extra, name = _SERVERS[scheme.partition("+")[0]]
    try:
        module = importlib.import_module(f"askonce.stores.{extra}")
    except ModuleNotFoundError as error:
        raise SettingError(f"{scheme}:// needs askonce's extra '{extra}': {error}") from None
    store: Store = getattr(module, name)(url, clock)
    return store
