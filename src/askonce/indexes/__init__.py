"""Vector indexes. Each process keeps its own unless `Cache(index=...)` names a server."""

from askonce.errors import SettingError
from askonce.indexes.base import Index, Point

__all__ = ["Index", "Point", "open_index"]


def open_index(url: str) -> Index:
    raise SettingError("index must begin with redis://, rediss:// or milvus://")
