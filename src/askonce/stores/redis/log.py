"""The epoch, the tombstones and the change log, which share one slot and one script.

Whether an entry is alive depends on these keys alone, so the masters that hold only entries may
lose writes or go back in time. The script starts a new epoch, which kills every entry, whenever an
invalidation may have been lost: the server's replication id has changed (it does at each restart
and promotion), or the tombstones, the corrections or their counts are gone (eviction, FLUSHALL).
Each reply brings the tombstones that this process has not seen, so entries are checked against a
local copy and a hit takes one round trip.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, NamedTuple

import msgspec

from askonce.errors import StoreError
from askonce.runtime.breaker import Pace
from askonce.runtime.forks import renew_in_child
from askonce.stores.base import Change, Changes, Entry, Erasable, Position, Tombstone
from askonce.stores.redis.client import RedisClient
from askonce.stores.tombstones import RecentTombstones

TOMBSTONES_KEPT = 100_000
CHANGES_KEPT = 20_000
_PAGE = 1_000
# Redis ends a blocking read at its next tick, ten times a second.
_TICK = 0.1
_SCRIPT = files(__package__).joinpath("log.lua").read_bytes()
_decode_change = msgspec.msgpack.Decoder(Change).decode


def shared_key(client: RedisClient, name: str) -> bytes:
    """A key in the epoch's slot. When that slot loses writes, the new epoch tells its readers."""
    return b"%b{%b}:%b" % (client.prefix, client.prefix, name.encode())


def revision_tombstone(entry: Entry) -> str:
    """The tombstone for this one value of the entry's key."""
    return f"r:{entry.key.hex()}:{entry.revision:x}"


class LogState(NamedTuple):
    """The epoch and the tombstones, as far as this process has read them."""

    epoch: int
    number: int  # every tombstone up to it is in `tombstones`
    tombstones: RecentTombstones
    as_of: float  # when the last complete reply was asked for

    def alive(self, entry: Erasable) -> bool:
        if entry.epoch != self.epoch:
            return False
        tombstones = self.tombstones
        if entry.start_sequence >= tombstones.latest:
            return True
        own = [revision_tombstone(entry)] if isinstance(entry, Entry) else []
        return not tombstones.kill(entry.tombstones() + own, entry.start_sequence)


class RedisLog:
    """Runs log.lua, and keeps the local copy of the tombstones."""

    def __init__(self, client: RedisClient, staleness: float) -> None:
        self.salt = secrets.token_bytes(16)  # offered to a store that has none
        self._client = client
        self._staleness = staleness
        self._keys = [shared_key(client, name) for name in ("head", "marks", "log", "corrections")]
        self._retired: deque[int] = deque(maxlen=100)
        self.renew()
        renew_in_child(self, RedisLog.renew)

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._known = LogState(0, 0, RecentTombstones(), -float("inf"))

    def recent(self, pace: Pace) -> LogState:
        """The state, no older than the staleness. While a log follower runs, it costs no I/O."""
        known = self._known
        return known if time.monotonic() - known.as_of < self._staleness else self.present(pace)

    def present(self, pace: Pace) -> LogState:
        return self._exchange(pace)[0]

    def append(self, changes: Sequence[Change], pace: Pace) -> LogState:
        for start in range(0, len(changes), _PAGE):
            self._exchange(pace, changes[start : start + _PAGE])
        return self._known

    def read(self, after: Position) -> Changes | None:
        known, last, records = self._exchange(Pace.BACKGROUND, read_after=after.number)
        if known.epoch != after.epoch or after.number > last:
            return None
        try:
            changes = [(int(name[:-2]), _decode_change(fields[1])) for name, fields in records]
        except msgspec.DecodeError:
            return None
        if after.number < last and (not changes or changes[0][0] != after.number + 1):
            return None
        number = after.number + len(changes)
        return Changes(changes, Position(after.epoch, number), number < last)

    def wait(self, after: Position, seconds: float) -> None:
        # A short staleness needs reads that come more often than it runs out.
        seconds, log = min(seconds, self._staleness / 4), self._keys[2]
        block = max(1, round(seconds * 1000))
        command = ("XREAD", "COUNT", 1, "BLOCK", block, "STREAMS", log, f"{after.number}-0")
        self._client.call(log, command, Pace.BACKGROUND, blocks=seconds + _TICK)

    def _exchange(
        self, pace: Pace, changes: Sequence[Change] = (), read_after: int | str = ""
    ) -> tuple[LogState, int, list[Any]]:
        """Run the script until all tombstones are read. Also gives the last number and records."""
        pairs = [part for change in changes for part in _pair(change)]
        retired = 0
        while True:
            asked, began = self._known, time.monotonic()
            command = (
                "EVAL", _SCRIPT, len(self._keys), *self._keys,
                secrets.randbits(62) + 1, self.salt, retired, asked.epoch, asked.number,
                read_after, _PAGE, TOMBSTONES_KEPT, CHANGES_KEPT, *pairs,
            )  # fmt: skip
            reply = self._client.call(self._keys[0], command, pace)
            epoch = int(reply[0])
            salt, last, floor, unseen, records = reply[1:]
            with self._lock:
                if epoch in self._retired:
                    # A late reply, or a deposed master, which must not revive its epoch.
                    retired = epoch
                    continue
                known = self._learn(epoch, last, floor, unseen, began)
                self.salt = salt
            if known.number >= last:
                return known, last, records
            pairs = []

    def _learn(
        self, epoch: int, last: int, floor: int, unseen: list[bytes], began: float
    ) -> LogState:
        known = self._known
        if epoch != known.epoch:
            self._retired.append(known.epoch)
            known = LogState(epoch, 0, RecentTombstones(limit=TOMBSTONES_KEPT), -float("inf"))
        tombstones, number = known.tombstones, known.number
        if floor > tombstones.floor:
            tombstones.floor, tombstones.latest = floor, max(floor, tombstones.latest)
        for tombstone, score in zip(unseen[::2], map(float, unseen[1::2]), strict=True):
            if score > number:
                number = int(score)
                tombstones.add(tombstone.decode(), number)
        if len(unseen) < 2 * _PAGE:
            self._known = LogState(epoch, max(number, last), tombstones, max(began, known.as_of))
        else:
            self._known = LogState(epoch, number, tombstones, known.as_of)
        return self._known


def _pair(change: Change) -> tuple[bytes, bytes]:
    tombstone = change.name if isinstance(change, Tombstone) else ""
    try:
        return msgspec.msgpack.encode(change), tombstone.encode()
    except UnicodeEncodeError:
        raise StoreError("a tag must be valid Unicode") from None
