"""The epoch and the tombstones, kept so that losing any item errs towards a miss.

One item, the root, holds the epoch and the latest number. Tombstones are spread by hash over a
fixed set of buckets that all exist from the start of an epoch, so a missing bucket has been
evicted. It comes back with a *floor* at the present number, which kills every older entry. A
missing root starts a new epoch. A full bucket turns its oldest tombstone into its floor.

Every request needs the root, and most need their scope's bucket. Where that would overload one
item, a process reuses what it read for `reuse_seconds`, and an invalidation waits as long before
it returns. So the next request of any process still heeds it.
"""

import hashlib
import secrets
import time
from collections.abc import Iterable, Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from askonce.runtime.breaker import Pace
from askonce.stores.base import EVERYTHING, Erasable
from askonce.stores.keyvalue.table import Table, TableItem

_BUCKETS = 64
# So that a bucket stays within 4 KB, DynamoDB's unit of reading.
TOMBSTONES_IN_A_BUCKET = 250
_ROOT = "root"


class Root(msgspec.Struct, frozen=True, array_like=True):
    """The item that holds the epoch and the latest number."""

    epoch: int
    salt: bytes
    number: int = 0
    floor: int = 0


class _Bucket(msgspec.Struct, frozen=True, array_like=True):
    floor: int = 0
    numbers: dict[int, int] = {}  # by the tombstone's hash

    def kills(self, tombstone: int, start_sequence: int) -> bool:
        return self.numbers.get(tombstone, 0) > start_sequence or self.floor > start_sequence


class TombstoneLedger:
    """Records tombstones, and tells which entries they have killed."""

    def __init__(self, table: Table, reuse_seconds: float) -> None:
        self._table = table
        self._reuse_seconds = reuse_seconds
        self._salt = secrets.token_bytes(16)  # offered to a server that has none
        # The root, the buckets read since, and until when they may be reused.
        self._recent: tuple[Root, dict[str, _Bucket], float] | None = None

    def root(self, pace: Pace) -> Root:
        return self._read(pace)[0]

    def _read(self, pace: Pace) -> tuple[Root, dict[str, _Bucket]]:
        recent, began = self._recent, time.monotonic()
        if recent is None or began >= recent[2]:
            recent = self._recent = self._present_root(pace), {}, began + self._reuse_seconds
        return recent[:2]

    def _present_root(self, pace: Pace) -> Root:
        root = self._table.update(_ROOT, Root, lambda root: root or self._begin(), pace)
        self._salt = root.salt
        return root

    def record(self, tombstones: Sequence[str]) -> None:
        def advance(root: Root | None) -> Root:
            root = root or self._begin()
            number = root.number + 1
            return replace(
                root, number=number, floor=number if EVERYTHING in tombstones else root.floor
            )

        root = self._table.update(_ROOT, Root, advance, Pace.ESSENTIAL)
        buckets: dict[str, list[int]] = {}
        for tombstone in _hashes(tombstones):
            buckets.setdefault(_name(root.epoch, tombstone), []).append(tombstone)
        for name, its in buckets.items():
            self._table.update(name, _Bucket, partial(self._with, its, root.number), Pace.ESSENTIAL)
        time.sleep(self._reuse_seconds)

    def alive(self, entries: Sequence[Erasable], pace: Pace) -> list[bool]:
        if not entries:
            return []
        root, buckets = self._read(pace)
        # Nothing has been invalidated since an entry that is as new as the root began.
        doubts = [
            _hashes(e.tombstones()) if e.start_sequence < root.number else [] for e in entries
        ]
        names = list(
            {_name(root.epoch, tombstone) for tombstones in doubts for tombstone in tombstones}
            - {*buckets}
        )
        buckets |= {
            name: bucket or self._table.update(name, _Bucket, self._restored, pace)
            for name, bucket in zip(names, self._table.load(names, _Bucket, pace), strict=True)
        }
        return [
            entry.epoch == root.epoch
            and entry.start_sequence >= root.floor
            and not any(
                buckets[_name(root.epoch, tombstone)].kills(tombstone, entry.start_sequence)
                for tombstone in tombstones
            )
            for entry, tombstones in zip(entries, doubts, strict=True)
        ]

    def _begin(self) -> Root:
        root, empty = Root(secrets.randbits(62), self._salt), msgspec.msgpack.encode(_Bucket())
        buckets = [TableItem(_name(root.epoch, number), empty) for number in range(_BUCKETS)]
        self._table.write(buckets, Pace.BACKGROUND)
        return root

    def _restored(self, bucket: _Bucket | None) -> _Bucket:
        return bucket or _Bucket(floor=self._present_root(Pace.REQUEST).number)

    def _with(self, tombstones: list[int], number: int, bucket: _Bucket | None) -> _Bucket:
        bucket = self._restored(bucket)
        numbers = bucket.numbers | {m: max(number, bucket.numbers.get(m, 0)) for m in tombstones}
        newest = sorted(numbers.items(), key=lambda pair: -pair[1])
        dropped = [number for _, number in newest[TOMBSTONES_IN_A_BUCKET:]]
        return _Bucket(max([bucket.floor, *dropped]), dict(newest[:TOMBSTONES_IN_A_BUCKET]))


def _hashes(tombstones: Iterable[str]) -> list[int]:
    return [
        int.from_bytes(hashlib.blake2b(tombstone.encode(), digest_size=8).digest())
        for tombstone in tombstones
        if tombstone != EVERYTHING
    ]


def _name(epoch: int, tombstone: int) -> str:
    return f"m:{epoch:x}:{tombstone % _BUCKETS}"
