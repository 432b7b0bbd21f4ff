"""Vector indexes. Each process keeps its own, unless `Cache(index=...)` names a server."""

import importlib

from askonce.errors import SettingError
from askonce.indexes.base import Index, Point

__all__ = ["Index", "Point", "open_index"]

_REDIS = ("redis", "redis_vectors", "RedisIndex")
_SERVERS = {"redis": _REDIS, "rediss": _REDIS, "milvus": ("milvus", "milvus", "MilvusIndex")}


def open_index(url: str) -> Index:
    """Open the index that a URL names. A server that is away shows later, as `StoreError`."""
    scheme, separator, _ = url.partition("://")
    server = _SERVERS.get(scheme.partition("+")[0])
    if server is None or not separator:
        raise SettingError("an index URL begins with redis://, rediss:// or milvus://")
    extra, module_name, class_name = server
    try:
        module = importlib.import_module(f"askonce.indexes.{module_name}")
    except ModuleNotFoundError as error:
        raise SettingError(f"{scheme}:// needs askonce's extra '{extra}': {error}") from None
    index: Index = getattr(module, class_name)(url)
    return index
