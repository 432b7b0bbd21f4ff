"""What a key-value server must offer, and the guard that every call to it goes through."""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

import msgspec

from askonce.errors import StoreError
from askonce.runtime.breaker import Breaker, Pace
from askonce.runtime.forks import renew_in_child
from askonce.stores.urls import ServerUrl

T = TypeVar("T")
Document = TypeVar("Document")

_MOST_ATTEMPTS = 50
_LONGEST_BACKOFF = 0.02


class TableItem(NamedTuple):
    key: str
    value: bytes
    seconds: float | None = None  # the server may drop it after these


class Driver(Protocol):
    """One kind of server's client.

    Reads are consistent. Calls may block and raise anything. The constructor does no I/O.
    """

    name: str
    largest_value: int
    most_reads: int  # in one call
    most_writes: int

    def read(self, keys: Sequence[str]) -> dict[str, bytes]: ...

    def write(self, items: Sequence[TableItem]) -> None: ...

    def swap(self, item: TableItem, expected: bytes | None) -> bool:
        """Write only if the key holds `expected`, or is absent when that is None."""

    def delete(self, keys: Sequence[str]) -> None: ...

    def keys(self, prefix: str) -> Iterator[list[str]]:
        """Pages of the keys that have this prefix."""

    def close(self) -> None: ...


class Table:
    """A driver with a key prefix, a timeout and a breaker. Everything fails with `StoreError`."""

    def __init__(self, url: ServerUrl, connect: Callable[[], Driver]) -> None:
        self._prefix = url.prefix
        self._timeout = url.timeout
        self._connect = connect
        self._breaker = Breaker()
        self.renew()
        renew_in_child(self, Table.renew)

    def renew(self) -> None:
        self._driver = self._connect()

    def read(self, keys: Sequence[str], pace: Pace) -> list[bytes | None]:
        names = [self._prefix + key for key in keys]
        found: dict[str, bytes] = {}
        for page in _pages(list(dict.fromkeys(names)), self._driver.most_reads):
            found |= self._call(partial(self._driver.read, page), pace)
        return [found.get(name) for name in names]

    def load(self, keys: Sequence[str], kind: type[Document], pace: Pace) -> list[Document | None]:
        """Read and decode documents. One that does not decode counts as absent."""
        return [_decode(data, kind) for data in self.read(keys, pace)]

    def write(self, items: Sequence[TableItem], pace: Pace) -> None:
        """Write items. If some are too large, write the others and then raise."""
        driver = self._driver
        named = {
            key: TableItem(self._prefix + key, value, seconds) for key, value, seconds in items
        }
        fitting = [item for item in named.values() if len(item.value) <= driver.largest_value]
        for page in _pages(fitting, driver.most_writes):
            self._call(partial(driver.write, page), pace)
        if len(fitting) < len(named):
            # An older value must not stand in for the one that was meant to replace it.
            too_large = [k for k, item in named.items() if len(item.value) > driver.largest_value]
            self.delete(too_large, pace)
            raise StoreError(f"{driver.name} holds no entry above {driver.largest_value:,} bytes")

    def add(self, item: TableItem, pace: Pace, expected: bytes | None = None) -> bool:
        named = item._replace(key=self._prefix + item.key)
        return self._call(partial(self._driver.swap, named, expected), pace)

    def update(
        self,
        key: str,
        kind: type[Document],
        change: Callable[[Document | None], Document],
        pace: Pace,
        seconds: float | None = None,
    ) -> Document:
        """Change a document atomically. `change` may be called several times."""
        for _ in range(_MOST_ATTEMPTS):
            [old] = self.read([key], pace)
            document = change(_decode(old, kind))
            new = msgspec.msgpack.encode(document)
            if new == old or self.add(TableItem(key, new, seconds), pace, old):
                return document
            time.sleep(random.uniform(0, _LONGEST_BACKOFF))
        raise StoreError(f"too many processes are changing one item of {self._driver.name}")

    def delete(self, keys: Sequence[str], pace: Pace) -> None:
        names = [self._prefix + key for key in dict.fromkeys(keys)]
        for page in _pages(names, self._driver.most_writes):
            self._call(partial(self._driver.delete, page), pace)

    def keys(self, start: str) -> Iterator[list[str]]:
        pages = self._driver.keys(self._prefix + start)
        while (page := self._call(lambda: next(pages, None), Pace.BACKGROUND)) is not None:
            yield [name.removeprefix(self._prefix) for name in page]

    def close(self) -> None:
        self._driver.close()

    def _call(self, work: Callable[[], T], pace: Pace) -> T:
        return self._breaker.call(self._driver.name, work, pace, pace.seconds(self._timeout))


def _pages(items: list[T], size: int) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _decode(data: bytes | None, kind: type[Document]) -> Document | None:
    try:
        return None if data is None else msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
