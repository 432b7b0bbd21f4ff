"""An index in Milvus: one collection for each length of vector, partitioned by scope."""

import re
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pymilvus import DataType, MilvusClient, MilvusException

from askonce.encoders.base import Vector
from askonce.errors import SettingError, StoreError
from askonce.indexes.base import Neighbours, Point, by_scope, unpack
from askonce.runtime.breaker import Breaker, Pace
from askonce.runtime.forks import renew_in_child
from askonce.stores.urls import ServerUrl

T = TypeVar("T")

_PORT = 19530
_WRITE_SECONDS = 10.0  # a first write creates and loads a collection
_POINTS_IN_A_CALL = 256


class MilvusIndex:
    """An `Index` in Milvus. Reads may lag writes: strict consistency would make searches wait."""

    shared = True

    def __init__(self, url: str) -> None:
        parsed = ServerUrl(url, ["tls", "token"])
        addresses = parsed.addresses(_PORT)
        if parsed.scheme != "milvus" or len(addresses) != 1:
            raise SettingError("a Milvus URL is milvus://[USER:PASSWORD@]HOST[:PORT][/DATABASE]")
        host, port = addresses[0]
        scheme = "https" if parsed.flag("tls", False) else "http"
        self._access = {
            "uri": f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}",
            "user": parsed.username,
            "password": parsed.password,
            "token": parsed.options.get("token", ""),
            "db_name": parsed.path,
        }
        # Names take letters, digits and underscores. Escaping keeps different prefixes apart.
        self._prefix = "v_" + re.sub(r"[\W_]", lambda mark: f"_{ord(mark[0]):x}", parsed.prefix)
        self._timeout = parsed.timeout
        self._breaker = Breaker()
        self.renew()
        renew_in_child(self, MilvusIndex.renew)

    def renew(self) -> None:
        self._connecting = threading.Lock()
        self._client: Any = None
        self._known: frozenset[str] = frozenset()

    def holds(self, scope: bytes) -> bool:
        def look(client: Any, timeout: float) -> bool:
            return any(
                client.query(name, _within(scope), ["id"], limit=1, timeout=timeout)
                for name in self._list(client, timeout)
            )

        return self._call(look, Pace.REQUEST)

    def search(self, scope: bytes, vector: Vector, count: int) -> Neighbours:
        name = f"{self._prefix}{len(vector)}"

        def look(client: Any, timeout: float) -> Neighbours:
            if name not in self._known and name not in self._list(client, timeout):
                return []
            [hits] = client.search(name, [vector.tolist()], _within(scope), count, timeout=timeout)
            # With the cosine metric, what Milvus calls the distance is the similarity.
            return [(bytes.fromhex(hit["id"])[len(scope) :], hit["distance"]) for hit in hits]

        return self._call(look, Pace.REQUEST) if count > 0 and vector.any() else []

    def add(self, points: Sequence[Point]) -> None:
        widths: dict[int, list[Point]] = {}
        for group in by_scope(points).values():
            widths.setdefault(len(group[0].vector), []).extend(group)
        for width, group in widths.items():
            for at in range(0, len(group), _POINTS_IN_A_CALL):
                self._upsert(width, group[at : at + _POINTS_IN_A_CALL])

    def _upsert(self, width: int, points: list[Point]) -> None:
        name = f"{self._prefix}{width}"
        rows = [
            {
                "id": (point.scope + point.key).hex(),
                "scope": point.scope.hex(),
                "expires": min(point.expires, sys.float_info.max),
                "vector": unpack(point.vector).tolist(),
            }
            for point in points
        ]

        def write(client: Any, timeout: float) -> None:
            if name not in self._known and name not in self._list(client, timeout):
                self._create(client, name, width, timeout)
            client.upsert(name, rows, timeout=timeout)

        self._call(write, Pace.BACKGROUND)

    def remove(self, scope: bytes, keys: Sequence[bytes]) -> None:
        if keys:
            self._delete(f"id in {[(scope + key).hex() for key in keys]}", Pace.REQUEST)

    def expire(self, now: float) -> None:
        self._delete(f"expires <= {now:.6f}", Pace.BACKGROUND)

    def clear(self) -> None:
        self._delete('id != ""', Pace.ESSENTIAL)

    def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def _delete(self, condition: str, pace: Pace) -> None:
        def delete(client: Any, timeout: float) -> None:
            for name in self._list(client, timeout):
                client.delete(name, filter=condition, timeout=timeout)

        self._call(delete, pace)

    def _list(self, client: Any, timeout: float) -> frozenset[str]:
        """Our collections. One that is new to us may still have to be loaded."""
        names = client.list_collections(timeout=timeout)
        ours = frozenset(name for name in names if re.fullmatch(rf"{self._prefix}\d+", name))
        for name in ours - self._known:
            client.load_collection(name, timeout=_WRITE_SECONDS)
        self._known = ours
        return ours

    def _create(self, client: Any, name: str, width: int, timeout: float) -> None:
        schema = client.create_schema()
        schema.add_field("id", DataType.VARCHAR, max_length=64, is_primary=True)
        schema.add_field("scope", DataType.VARCHAR, max_length=32, is_partition_key=True)
        schema.add_field("expires", DataType.DOUBLE)
        schema.add_field("vector", DataType.FLOAT_VECTOR, dim=width)
        indexes = client.prepare_index_params()
        indexes.add_index("vector", index_type="AUTOINDEX", metric_type="COSINE")
        try:
            client.create_collection(
                name,
                schema=schema,
                index_params=indexes,
                consistency_level="Bounded",
                timeout=timeout,
            )
        except MilvusException:
            # Another node may have been quicker.
            if name not in self._list(client, timeout):
                raise

    def _call(self, work: Callable[[Any, float], T], pace: Pace) -> T:
        seconds = self._timeout if pace is Pace.REQUEST else max(self._timeout, _WRITE_SECONDS)
        try:
            return self._breaker.call(
                "Milvus", lambda: work(self._connect(), seconds), pace, seconds
            )
        except StoreError:
            self._known = frozenset()
            raise

    def _connect(self) -> Any:
        if self._client is None:
            if not self._connecting.acquire(timeout=self._timeout):
                raise TimeoutError("still connecting")
            try:
                self._client = self._client or MilvusClient(
                    **self._access, dedicated=True, timeout=max(self._timeout, 1.0)
                )
            finally:
                self._connecting.release()
        return self._client


def _within(scope: bytes) -> str:
    return f'scope == "{scope.hex()}"'
