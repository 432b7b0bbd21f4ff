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
from askonce.stores.keyvalue.table import Item, Table

_BUCKETS = 64
# So that a bucket stays within 4 KB, DynamoDB's unit of reading.
MARKS_IN_A_BUCKET = 250
_ROOT = "root"


class Root(msgspec.Struct, frozen=True, array_like=True):
    epoch: int
    salt: bytes
    number: int = 0
    floor: int = 0


class _Bucket(msgspec.Struct, frozen=True, array_like=True):
    floor: int = 0
    numbers: dict[int, int] = {}  # by the mark's hash

    def kills(self, mark: int, stamp: int) -> bool:
        return self.numbers.get(mark, 0) > stamp or self.floor > stamp


class Ledger:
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

    def record(self, marks: Sequence[str]) -> None:
        def advance(root: Root | None) -> Root:
            root = root or self._begin()
            number = root.number + 1
            return replace(root, number=number, floor=number if EVERYTHING in marks else root.floor)

        root = self._table.update(_ROOT, Root, advance, Pace.ESSENTIAL)
        buckets: dict[str, list[int]] = {}
        for mark in _hashes(marks):
            buckets.setdefault(_name(root.epoch, mark), []).append(mark)
        for name, its in buckets.items():
            self._table.update(name, _Bucket, partial(self._with, its, root.number), Pace.ESSENTIAL)
        time.sleep(self._reuse_seconds)

    def alive(self, entries: Sequence[Erasable], pace: Pace) -> list[bool]:
        if not entries:
            return []
        root, buckets = self._read(pace)
        # Nothing has been invalidated since an entry that is as new as the root began.
        doubts = [_hashes(e.marks()) if e.stamp < root.number else [] for e in entries]
        names = list({_name(root.epoch, mark) for marks in doubts for mark in marks} - {*buckets})
        buckets |= {
            name: bucket or self._table.update(name, _Bucket, self._restored, pace)
            for name, bucket in zip(names, self._table.load(names, _Bucket, pace), strict=True)
        }
        return [
            entry.epoch == root.epoch
            and entry.stamp >= root.floor
            and not any(buckets[_name(root.epoch, mark)].kills(mark, entry.stamp) for mark in marks)
            for entry, marks in zip(entries, doubts, strict=True)
        ]

    def _begin(self) -> Root:
        root, empty = Root(secrets.randbits(62), self._salt), msgspec.msgpack.encode(_Bucket())
        buckets = [Item(_name(root.epoch, number), empty) for number in range(_BUCKETS)]
        self._table.write(buckets, Pace.BACKGROUND)
        return root

    def _restored(self, bucket: _Bucket | None) -> _Bucket:
        return bucket or _Bucket(floor=self._present_root(Pace.REQUEST).number)

    def _with(self, marks: list[int], number: int, bucket: _Bucket | None) -> _Bucket:
        bucket = self._restored(bucket)
        numbers = bucket.numbers | {m: max(number, bucket.numbers.get(m, 0)) for m in marks}
        newest = sorted(numbers.items(), key=lambda pair: -pair[1])
        dropped = [number for _, number in newest[MARKS_IN_A_BUCKET:]]
        return _Bucket(max([bucket.floor, *dropped]), dict(newest[:MARKS_IN_A_BUCKET]))


def _hashes(marks: Iterable[str]) -> list[int]:
    return [
        int.from_bytes(hashlib.blake2b(mark.encode(), digest_size=8).digest())
        for mark in marks
        if mark != EVERYTHING
    ]


def _name(epoch: int, mark: int) -> str:
    return f"m:{epoch:x}:{mark % _BUCKETS}"
