"""A small file beside the database, for what can't wait for a transaction: counters and leases.

It is read and written with system calls, never mapped: touching a mapped file kills the process
(SIGBUS) if the disk is full or the file was truncated. Here a missing part reads as zeros and a
failed write is ignored, which only leaves other processes to learn of a change from the log.
"""

import ctypes
import os
import struct
import sys
import threading
import time
import weakref
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from askonce.stores.base import COUNTER_SECONDS, LocalLeases

_NUMBER = struct.Struct("q")
_INVALIDATION_OFFSET, _CHANGE_OFFSET, _LEASES_OFFSET = 0, 8, 16
_LEASE = struct.Struct("16s16sd")  # key, holder, end
_LEASE_SLOTS = 1_024

if sys.platform == "win32":
    _seeking = threading.Lock()

    def _read(descriptor: int, offset: int, size: int) -> bytes:
        with _seeking:
            os.lseek(descriptor, offset, os.SEEK_SET)
            return os.read(descriptor, size).ljust(size, b"\0")

    def _write(descriptor: int, offset: int, data: bytes) -> None:
        with _seeking:
            os.lseek(descriptor, offset, os.SEEK_SET)
            os.write(descriptor, data)

    def _lock(descriptor: int, offset: int, *, held: bool) -> bool:
        return True

else:
    import fcntl

    # `os.pread` gives up the interpreter's lock, and a hit could wait 5 ms to get it back.
    _libc = ctypes.PyDLL(None)
    _long = cache(ctypes.c_long)  # quicker than declaring the arguments' types

    def _read(descriptor: int, offset: int, size: int) -> bytes:
        buffer = (ctypes.c_char * size)()
        _libc.pread(descriptor, buffer, _long(size), _long(offset))
        return buffer.raw

    def _write(descriptor: int, offset: int, data: bytes) -> None:
        _libc.pwrite(descriptor, data, _long(len(data)), _long(offset))

    def _lock(descriptor: int, offset: int, *, held: bool) -> bool:
        """Lock or unlock a slot, without waiting. False if another process has it."""
        try:
            fcntl.lockf(
                descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN, 1, offset
            )
        except OSError as error:  # a file system may have no locks
            return not isinstance(error, BlockingIOError)
        return True


class Signals(LocalLeases):
    """The numbers of the last change and the last invalidation, and a table of leases.

    Each key has one slot for its lease. Two keys that want one slot both go ahead, as on Windows do
    two processes that take it at the same moment. That costs an origin call, where a write
    transaction would delay every miss.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = self._open()
        weakref.finalize(self, os.close, self._descriptor).atexit = False

    def _open(self) -> int:
        return os.open(self._path, os.O_RDWR | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)

    def reopen(self) -> None:
        """Switch to the file that now has the path, under the descriptor that threads are using."""
        new = self._open()
        os.dup2(new, self._descriptor, inheritable=False)
        os.close(new)

    def invalidation_counter(self) -> int:
        return self._number(_INVALIDATION_OFFSET)

    def last_change(self) -> int:
        return self._number(_CHANGE_OFFSET)

    def _number(self, offset: int) -> int:
        return int(_NUMBER.unpack(_read(self._descriptor, offset, _NUMBER.size))[0])

    def announce(self, number: int, *, invalidates: bool) -> None:
        """Tell other processes of a committed change. Their next hit heeds one that invalidates."""
        _write(self._descriptor, _CHANGE_OFFSET, _NUMBER.pack(number))
        if invalidates:
            _write(self._descriptor, _INVALIDATION_OFFSET, _NUMBER.pack(number))
            until = time.perf_counter() + COUNTER_SECONDS
            while time.perf_counter() <= until:  # the shortest sleep is longer
                pass

    def take(self, key: bytes, holder: bytes, seconds: float) -> bool:
        if not _lock(self._descriptor, _slot(key), held=True):
            return False
        try:
            return self._claim(key, holder, seconds)
        finally:
            _lock(self._descriptor, _slot(key), held=False)

    def _claim(self, key: bytes, holder: bytes, seconds: float) -> bool:
        offset, now = _slot(key), time.time()
        wanted = _LEASE.pack(key, holder, now + seconds if seconds else 0)
        held = _read(self._descriptor, offset, _LEASE.size)
        if _LEASE.unpack(held)[2] > now and held[:32] != wanted[:32]:
            return held[:16] != wanted[:16]
        _write(self._descriptor, offset, wanted)
        return True

    def take_unused(self, key: bytes, holder: bytes, seconds: float) -> bool:
        # A freed lease leaves its key in the slot.
        return _read(self._descriptor, _slot(key), len(key)) != key and self.take(
            key, holder, seconds
        )

    def renew(self, keys: Sequence[bytes], holder: bytes, seconds: float) -> None:
        for key in keys:
            self._claim(key, holder, seconds)


def _slot(key: bytes) -> int:
    return _LEASES_OFFSET + int.from_bytes(key) % _LEASE_SLOTS * _LEASE.size
