"""The leases that this process holds, kept alive while their computations run."""

import os
import time

from askonce.stores.base import Leases

_LEASE_SECONDS = 2.0
# Others stop waiting for a holder that is alive but stuck.
LONGEST_WAIT = 120.0


class HeldLeases:
    def __init__(self, leases: Leases) -> None:
        self._leases = leases
        self._holder = os.urandom(16)
        self._held: dict[bytes, float] = {}
        self._finished: set[bytes] = set()

    def take(self, key: bytes) -> bool:
        self._finished.discard(key)
        taken = self._leases.take(key, self._holder, _LEASE_SECONDS)
        if taken:
            self._held[key] = time.monotonic()
        return taken

    def let_go(self, key: bytes) -> None:
        """Does no I/O; `release` follows in the background."""
        if self._held.pop(key, None) is not None:
            self._finished.add(key)

    def release(self) -> None:
        for key in list(self._finished):
            self._finished.discard(key)
            if key not in self._held:
                self._leases.release(key, self._holder)

    def renew(self) -> None:
        now = time.monotonic()
        for key, taken in list(self._held.items()):
            if now - taken > LONGEST_WAIT:
                self.let_go(key)
            elif now - taken > _LEASE_SECONDS / 8 and key in self._held:
                self._leases.take(key, self._holder, _LEASE_SECONDS)
