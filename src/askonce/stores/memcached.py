"""A store on one memcached server."""

import math
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from ssl import SSLContext
from urllib.parse import unquote

from pymemcache.client.base import Client

from askonce.errors import SettingError, StoreError
from askonce.runtime.breaker import Pace
from askonce.stores.keyvalue import KeyValueStore
from askonce.stores.keyvalue.table import Table, TableItem
from askonce.stores.urls import TLS_OPTIONS, Address, ServerUrl

# memcached reads a longer time as a date.
_LONGEST_LIFE = 30 * 86_400


class MemcachedStore(KeyValueStore):
    """The store behind `memcached://`."""

    def __init__(self, url: str, clock: Callable[[], float] = time.time) -> None:
        parsed = ServerUrl(url, ["tls", *TLS_OPTIONS])
        addresses = parsed.addresses(11211)
        extras = parsed.username or parsed.password or parsed.path or len(addresses) > 1
        if parsed.scheme != "memcached" or extras:
            raise SettingError("write memcached as memcached://HOST:PORT: one server, no login")
        tls, seconds = (
            parsed.tls(parsed.flag("tls", False)),
            Pace.BACKGROUND.seconds(parsed.timeout),
        )
        super().__init__(Table(parsed, partial(_Memcached, addresses[0], tls, seconds)), clock)


class _Memcached:
    """A `Driver` on pymemcache."""

    largest_value = 2**20 - 512  # the server's default item size, less the key and its header
    most_reads = 500
    most_writes = 100

    def __init__(self, address: Address, tls: SSLContext | None, seconds: float) -> None:
        self.name = "memcached at {}:{}".format(*address)
        self._address = address
        self._tls = tls
        self._seconds = seconds
        self._idle: deque[Client] = deque()

    @contextmanager
    def _client(self) -> Iterator[Client]:
        """Lend a connection. Unlike pymemcache's pool, drop all idle ones if one is dead."""
        try:
            client = self._idle.pop()
        except IndexError:
            client = Client(
                self._address,
                connect_timeout=self._seconds,
                timeout=self._seconds,
                no_delay=True,
                default_noreply=False,
                tls_context=self._tls,
            )
        try:
            yield client
        except Exception:
            client.close()
            self.close()
            raise
        self._idle.append(client)

    def read(self, keys: Sequence[str]) -> dict[str, bytes]:
        with self._client() as client:
            return dict(client.get_many(keys))

    def write(self, items: Sequence[TableItem]) -> None:
        with self._client() as client:
            for item in items:
                client.set(item.key, item.value, _life(item))

    def swap(self, item: TableItem, expected: bytes | None) -> bool:
        with self._client() as client:
            if expected is None:
                return bool(client.add(item.key, item.value, _life(item)))
            value, token = client.gets(item.key)
            return value == expected and bool(client.cas(item.key, item.value, token, _life(item)))

    def delete(self, keys: Sequence[str]) -> None:
        with self._client() as client:
            client.delete_many(keys)

    def keys(self, prefix: str) -> Iterator[list[str]]:
        names = (name for name in self._dump() if name.startswith(prefix))
        while page := list(islice(names, self.most_reads)):
            yield page

    def _dump(self) -> Iterator[str]:
        """List all keys, on a socket of its own: pymemcache loses most of a long reply."""
        sock = socket.create_connection(self._address, self._seconds)
        if self._tls:
            sock = self._tls.wrap_socket(sock, server_hostname=self._address[0])
        with sock, sock.makefile("rb") as lines:
            # A walk of the hash table, unlike one of the LRU lists, misses no item that moves.
            deadline = time.monotonic() + self._seconds
            while True:
                sock.sendall(b"lru_crawler metadump hash\r\n")
                line = lines.readline()
                # The server has one crawler, which it also uses for its own upkeep.
                if not line.startswith(b"BUSY") or time.monotonic() > deadline:
                    break
                time.sleep(0.01)
            while line.startswith(b"key="):
                yield unquote(line.split()[0].removeprefix(b"key="))
                line = lines.readline()
        if line != b"END\r\n":
            raise StoreError(f"it would not list its keys: {line!r}")

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


def _life(item: TableItem) -> int:
    """An item's lifetime, plus the second by which memcached's coarse clock may be early."""
    return 0 if item.seconds is None else min(math.ceil(item.seconds) + 1, _LONGEST_LIFE)
