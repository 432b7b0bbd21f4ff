"""Keeps what a client may refer to later by a reply's id: its own input, and what it was served.

A transcript is a few records that bear the tombstones of its request and of the entry that served
it. It is written in the background, and its own process can read it meanwhile. All transcripts
together keep to a share of the store: the journal lists them, and the oldest go first.
"""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import msgspec
from cachetools import TTLCache

from askonce.engine.coherence import LiveEntries, LogFollower, View
from askonce.engine.excerpting import Excerpter
from askonce.engine.request import Request
from askonce.errors import StoreError
from askonce.result import Result
from askonce.runtime.worker import Worker
from askonce.stores import excerpts
from askonce.stores.base import (
    RECORD,
    Bounded,
    Entry,
    Position,
    Store,
    Topic,
    key_tombstone,
    tag_tombstone,
)

_SHARE_OF_THE_STORE = 8  # an eighth
_TRIMMINGS_IN_A_BUDGET = 16
_MEMORY_BYTES = 64 * 2**20
_SECONDS_IN_MEMORY = 3_600.0
_REST_SECONDS = 1.0
_MOST_TRIES = 60
_SECONDS_TO_WRITE = 30.0
_BATCH = 256
_RECORD_OVERHEAD = 1_000  # its tombstones, and its rows in the store's indexes and log

# A row of the journal: the keys of a transcript's records, and their bytes in all.
_decode_row = msgspec.msgpack.Decoder(tuple[list[bytes], int]).decode


@dataclass(eq=False, slots=True)
class Transcript:
    """Named values that live and die together. Only `notes` may change once it is saved."""

    values: dict[bytes, bytes]
    expires: float
    began: Position
    tombstones: set[str]
    source: tuple[bytes, float | None] | None  # the key and time of the entry that served it
    notes: dict[bytes, bytes] = field(default_factory=dict)
    is_queued: bool = False
    is_written: bool = False
    was_lost: bool = False  # it left the store after it was written
    failures: int = 0

    def size(self) -> int:
        overhead = _RECORD_OVERHEAD * (len(self.values) + len(self.notes))
        return sum(map(len, self.values.values())) + overhead


class Transcripts:
    """Makes, saves and reads transcripts. Only `get` and `remove` block or raise `StoreError`."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        entries: LiveEntries,
        excerpter: Excerpter,
        max_bytes: int,
        failed: Callable[[Exception], object],
    ) -> None:
        self.when_removed: Callable[[], object] = lambda: None
        self.worker: Worker[Transcript] = Worker(
            "transcribe", self._write, failed,
            capacity=_MEMORY_BYTES, batch=_BATCH, rest=_REST_SECONDS, enough=_BATCH,
        )  # fmt: skip
        self._store = store
        self._follower = follower
        self._entries = entries
        self._excerpter = excerpter
        self._max_bytes = max_bytes
        self._budget = max_bytes // _SHARE_OF_THE_STORE
        self._untrimmed = self._budget
        self._failed_at = -float("inf")
        self._lock = threading.Lock()
        self._unsaved: TTLCache[bytes, Transcript] = TTLCache(
            _MEMORY_BYTES,
            _SECONDS_IN_MEMORY,
            getsizeof=lambda each: each.size() // len(each.values),
        )

    def takes(self, size: int) -> bool:
        """Whether a transcript of this size can be expected to reach the store."""
        is_stuck = self.worker.crowded or time.monotonic() - self._failed_at < 5 * _REST_SECONDS
        return size <= min(self._budget, _MEMORY_BYTES) // 4 and not is_stuck

    def position(self) -> Position | None:
        """The `began` for `make`, to be read before the lookup."""
        view = self._follower.view  # without a log, only the lookup brings it up to date
        return view.position if view and self._store.log else None

    def edition(self) -> object:
        """It changes with each invalidation, which may have killed any transcript."""
        view = self._view()
        return view.position.epoch, view.last_tombstone

    def make(
        self,
        values: dict[bytes, bytes],
        ttl: float,
        began: Position | None,
        request: Request,
        result: Result,
    ) -> Transcript:
        view = self._view()
        began = began if began and began.epoch == view.position.epoch else view.position
        tombstones = set(self._excerpter.tombstones(request, result, view.keys))
        source = (bytes.fromhex(result.entry_id), result.created_at) if result.entry_id else None
        return Transcript(values, self._follower.now() + ttl, began, tombstones, source)

    def hold(self, transcript: Transcript) -> None:
        """Let this process read a transcript from its memory, for an hour at most."""
        if transcript.size() <= _MEMORY_BYTES:
            with self._lock:
                self._unsaved.update(
                    dict.fromkeys([*transcript.values, *transcript.notes], transcript)
                )

    def save(self, transcript: Transcript, *, urgent: bool) -> None:
        """Have its notes written, and its values if the store lacks them."""
        if not transcript.is_queued:
            self.hold(transcript)
            transcript.is_queued = True
            if not self.worker.offer(transcript, transcript.size(), urgent=urgent):
                transcript.is_queued = False
        elif urgent:
            self.worker.hurry()

    def get(self, *names: bytes) -> list[bytes | None]:
        view = self._follower.current_view()
        with self._lock:
            held = [self._unsaved.get(name) for name in names]
        found = []
        stored = self._entries.get([*map(view.keys.record, names)])
        for name, transcript, entry in zip(names, held, stored, strict=True):
            if transcript:
                own = self._records(transcript, transcript.values | transcript.notes, view)[name]
                entry = own if all(self._store.alive([own])) else entry
            found.append(entry.value if entry else None)
        return found

    def remove(self, name: bytes, unless: Callable[[], bool] = bool) -> None:
        """Remove one value. It is put back if `unless` then holds: see `_write_missing`."""
        with self._lock:
            is_held = self._unsaved.pop(name, None) is not None
        if is_held:
            self.worker.drain(_SECONDS_TO_WRITE)
        [record] = self._entries.get([self._follower.current_view().keys.record(name)])
        if record:
            self._remove([record.key])
            if unless():
                self._store.put([record])
            self.when_removed()

    def keyed(self, name: bytes) -> bytes:
        """A hash that only those who can read the store could work out."""
        return self._view().keys.record(name)

    def _view(self) -> View:
        if self._follower.view is None:
            raise StoreError("the store has not been reached")
        return self._follower.view

    def _records(
        self, transcript: Transcript, values: dict[bytes, bytes], view: View
    ) -> dict[bytes, Entry]:
        self._join_source(transcript)
        now, dies_with = self._follower.now(), tuple(transcript.tombstones)
        return {
            name: _record(
                view.keys.record(name), value, now, transcript.expires, transcript.began, dies_with
            )
            for name, value in values.items()
        }

    def _join_source(self, transcript: Transcript) -> None:
        """Give a transcript the tombstones of its entry, which a `Result` does not all tell."""
        if (source := transcript.source) and (entry := self._entries.get([source[0]])[0]):
            # A fresh answer invalidates the alias, which should not end any conversation.
            transcript.tombstones |= {*entry.tombstones()[1:]} - {key_tombstone(entry.alias or b"")}
            # We may have been behind the log. What did not kill the entry came before the hit.
            if (entry.created, entry.epoch) == (source[1], transcript.began.epoch):
                transcript.began = max(
                    transcript.began, Position(entry.epoch, entry.start_sequence)
                )
        transcript.source = None

    def _write(self, transcripts: list[Transcript]) -> None:
        for transcript in transcripts:
            transcript.is_queued = False
        try:
            self._write_missing(transcripts)
        except StoreError:
            self._failed_at = time.monotonic()
            for transcript in transcripts:
                transcript.failures += 1
                if transcript.failures < _MOST_TRIES:
                    self.save(transcript, urgent=False)
            raise
        with self._lock:
            for each in transcripts:
                each.is_written = True
                for name in () if each.is_queued else (*each.values, *each.notes):
                    if self._unsaved.get(name) is each:
                        del self._unsaved[name]
        if self._untrimmed * _TRIMMINGS_IN_A_BUDGET >= self._budget:
            self._trim()

    def _write_missing(self, transcripts: list[Transcript]) -> None:
        view, store = self._follower.current_view(), self._store
        # The notes go first. Whoever removes values reads the notes again afterwards, so either
        # they see our change or we see theirs.
        if old := [each for each in transcripts if each.is_written]:
            store.put([e for each in old for e in self._records(each, each.notes, view).values()])
            firsts = self._entries.get([view.keys.record(next(iter(each.values))) for each in old])
            for each, first in zip(old, firsts, strict=True):
                each.is_written, each.was_lost = bool(first), each.was_lost or not first
        if new := [each for each in transcripts if not each.is_written]:
            made = [[*self._records(each, each.values | each.notes, view).values()] for each in new]
            store.put([record for records in made for record in records])
            rows = [
                ([e.key for e in its], each.size()) for its, each in zip(made, new, strict=True)
            ]
            store.journal.append(Topic.KEPT, [msgspec.msgpack.encode(row) for row in rows])
            self._untrimmed += sum(each.size() for each in new)

    def _trim(self) -> None:
        """Remove the oldest transcripts of all processes, until the rest keep to the budget."""
        store = self._store
        capacity = store.capacity() if isinstance(store, Bounded) else None
        self._budget = min(self._max_bytes, capacity or self._max_bytes) // _SHARE_OF_THE_STORE
        self._untrimmed = 0
        pages = excerpts.pages(store, Topic.KEPT)
        excess = sum(_decode_row(row)[1] for page in pages for row in page.values()) - self._budget
        removed = []
        for page in excerpts.pages(store, Topic.KEPT):
            keys: list[bytes] = []
            for number, row in page.items():
                if excess > 0:
                    its_keys, size = _decode_row(row)
                    keys += its_keys
                    excess -= size
                    removed.append(number)
            if not keys:
                break
            self._remove(keys)
        if removed:
            store.journal.delete(Topic.KEPT, removed)

    def _remove(self, keys: Sequence[bytes]) -> None:
        position = self._store.head().position
        self._store.put([_record(key, b"", 0.0, 0.0, position, ()) for key in keys])


def _record(
    key: bytes,
    value: bytes,
    now: float,
    expires: float,
    began: Position,
    dies_with: tuple[str, ...],
) -> Entry:
    tag = tag_tombstone("")
    tags = tuple(name.removeprefix(tag) for name in dies_with if name.startswith(tag))
    others = tuple(name for name in dies_with if not name.startswith(tag))
    place = *began, secrets.randbits(63)
    return Entry(key, key, value, now, expires, *place, RECORD, tags=tags, dies_with=others)
