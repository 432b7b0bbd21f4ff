"""A small file beside the database that every process maps: what can't wait for a transaction."""

import mmap
import os
import struct
import time
from pathlib import Path

from askonce.errors import SettingError

_NUMBERS = 16  # bytes
_LEASE = struct.Struct("16s16sd")  # key, holder, end
_PLACES = 1_024


class Signals:
    def __init__(self, path: Path) -> None:
        size = _NUMBERS + _PLACES * _LEASE.size
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            with os.fdopen(descriptor, "r+b") as file:
                if os.fstat(descriptor).st_size < size:
                    file.truncate(size)
                mapped = memoryview(mmap.mmap(descriptor, size))
        except OSError as error:
            raise SettingError(f"the store's file {path} can't be opened: {error}") from None
        self.numbers = mapped[:_NUMBERS].cast("q")
        self.leases = MappedLeases(mapped[_NUMBERS:])


class MappedLeases:
    """Each key has one place in a table, with no lock.

    Two processes that take a lease within a microsecond, or two keys that want one place, both go
    ahead. That costs an origin call, where a write transaction would delay every miss.
    """

    def __init__(self, table: memoryview) -> None:
        self._table = table

    def take(self, key: bytes, holder: bytes, seconds: float) -> bool:
        place, now = self._place(key), time.time()
        wanted = _LEASE.pack(key, holder, now + seconds)
        held = bytes(place)
        if _LEASE.unpack(held)[2] > now and held[:32] != wanted[:32]:
            return held[:16] != wanted[:16]
        # No call lies between the test and the write, so no other thread of ours can.
        if place == held:
            place[:] = wanted
            return True
        return self.take(key, holder, seconds)

    def release(self, key: bytes, holder: bytes) -> None:
        place, ended = self._place(key), _LEASE.pack(key, holder, 0.0)
        if place[:32] == ended[:32]:
            place[:] = ended

    def _place(self, key: bytes) -> memoryview:
        start = int.from_bytes(key) % _PLACES * _LEASE.size
        return self._table[start : start + _LEASE.size]
