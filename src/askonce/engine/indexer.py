"""Keeps the vector index in step with the store.

A local index follows the store's log at its own pace, starting from a snapshot or, failing that,
from the entries themselves. A shared index is fed by each entry's writer. An entry that has no
vector, or one from another encoder, is encoded again here, so spaces never mix and no entry is
lost to a change of encoder.
"""

import hashlib
import time
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

import msgspec

from askonce.encoders.base import Vector
from askonce.engine.counters import Counters
from askonce.errors import EncoderError
from askonce.indexes.base import Index, Point, pack
from askonce.indexes.local import LocalIndex
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.runtime.worker import Stopped, Worker
from askonce.stores.base import (
    EVERYTHING,
    Change,
    ChangeLog,
    Entry,
    Position,
    Removed,
    Store,
    Written,
)

_BATCH = 1024
_SECONDS_BETWEEN_SWEEPS = 60.0
# Saving pauses searches, so a busy process puts it off, but not until the log has moved past it.
_CHANGES_BETWEEN_SNAPSHOTS = 60_000
_CHANGES_WORTH_AN_IDLE_SNAPSHOT = 20_000
_CHANGES_WORTH_A_LAST_SNAPSHOT = 5_000


@lru_cache(4096)
def _partition(space: str, scope: bytes) -> bytes:
    return hashlib.sha256(scope + space.encode()).digest()[:16]


class Indexer:
    def __init__(
        self,
        store: Store,
        index: Index,
        reader: Reader,
        matcher: Matcher,
        counters: Counters,
        clock: Callable[[], float],
    ) -> None:
        self.index = index
        self.starved = False  # entries are waiting for the encoder
        self._store = store
        self._log = None if index.shared else store.log
        self._reader = reader
        self._matcher = matcher
        self._clock = clock
        self._position: Position | None = None
        self._loading = True
        self._unsaved = 0
        self._next_sweep = 0.0
        self.worker: Worker[list[Written]] = Worker(
            "index", self._work, counters.failed, capacity=50_000, batch=50_000, every=5.0
        )

    @property
    def space(self) -> str:
        named = f"{self._matcher.space}\n{self._reader.normalizer.identity}"
        return _partition(named, b"").hex()[:16]

    def holds(self, scope: bytes) -> bool:
        return self.index.holds(_partition(self.space, scope))

    def search(self, scope: bytes, vector: Vector, count: int) -> list[tuple[bytes, float]]:
        return self.index.search(_partition(self.space, scope), vector, count)

    def remove(self, scope: bytes, keys: Sequence[bytes]) -> None:
        self.index.remove(_partition(self.space, scope), keys)

    def wake(self) -> None:
        if self._log is not None:
            self.worker.offer([])

    def wrote(self, entries: Sequence[Entry]) -> None:
        """Also waits a little, which keeps a bulk load from outrunning the index."""
        if self.index.shared:
            self.worker.offer([entry.written() for entry in entries], len(entries))
        if self._reader.encoder.ready and not (self._log and self._loading):
            self.worker.drain(0.5)

    def _work(self, batches: list[list[Written]]) -> None:
        if self._log is None:
            self._add(written for batch in batches for written in batch)
        elif batches or (self.starved and self._reader.encoder.ready):
            self._follow(self._log)
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SECONDS_BETWEEN_SWEEPS
            self.index.expire(self._clock())
        worth_it = not batches and self._unsaved >= _CHANGES_WORTH_AN_IDLE_SNAPSHOT
        if worth_it or self._unsaved >= _CHANGES_BETWEEN_SNAPSHOTS:
            self._save()

    def _follow(self, log: ChangeLog) -> None:
        if self._position is None:
            self._position = self._load()
        while not self.worker.stopping:
            changes = log.read(self._position) if self._position else None
            if changes is None:
                self._loading, self._position = True, None
                position = self._store.head().position
                self.index.clear()
                self._add(log.written())
                self._position = None if self.worker.stopping else position
                continue
            self._apply([change for _, change in changes.changes])
            self._position = changes.position
            if not changes.more:
                self._loading = False
                return

    def _apply(self, changes: list[Change]) -> None:
        latest: dict[bytes, Written | Removed] = {}
        for change in changes:
            if isinstance(change, Written | Removed):
                latest[change.key] = change
            elif change.mark == EVERYTHING:
                latest.clear()
                self.index.clear()
        if self._reader.encoder.ready:
            for change in latest.values():
                if isinstance(change, Removed):
                    self.remove(change.scope, [change.key])
        self._add(change for change in latest.values() if isinstance(change, Written))

    def _add(self, written: Iterable[Written]) -> None:
        now = self._clock()
        live = (item for item in written if item.indexed and item.expires > now)
        while not self.worker.stopping and (batch := list(islice(live, _BATCH))):
            space = self._wait_for_space()
            vectors = self._encode([item.key for item in batch if item.space != space])
            self.index.add(
                [
                    Point(_partition(space, item.scope), item.key, vector, item.expires)
                    for item in batch
                    if (vector := item.vector if item.space == space else vectors.get(item.key))
                ]
            )
            self._unsaved += len(batch)

    def _wait_for_space(self) -> str:
        encoder = self._reader.encoder
        self.starved = not encoder.ready
        while not encoder.wait(0.2):
            if self.worker.stopping:
                raise Stopped
            if encoder.failed:
                raise EncoderError("there is no encoder, so the semantic tier is off for now")
        self.starved = False
        return self.space

    def _encode(self, keys: list[bytes]) -> dict[bytes, bytes]:
        entries = [entry for entry in self._store.get(keys) if entry] if keys else []
        vectors = self.vectors_for([entry.question for entry in entries])
        return {entry.key: vector for entry, vector in zip(entries, vectors, strict=True)}

    def vectors_for(self, texts: Sequence[str]) -> list[bytes]:
        """Empty for a text that the encoder would not read to its end."""
        encoder = self._reader.encoder
        questions = {text: self._reader.question(text) for text in texts if encoder.fits(text)}
        if not encoder.has_fingerprint or self._matcher.threshold is not None:
            self._reader.encode_ahead(list(questions.values()))
        return [pack(self._matcher.locate(questions[t])) if t in questions else b"" for t in texts]

    def _folder(self) -> Path | None:
        return self._store.snapshots if isinstance(self.index, LocalIndex) else None

    def _load(self) -> Position | None:
        folder = self._folder()
        if folder is None or (loaded := LocalIndex.load(folder)) is None:
            return None
        space, position = msgspec.json.decode(loaded[1], type=tuple[str, Position])
        if space != self._wait_for_space():
            return None
        self.index = loaded[0]
        return position

    def _save(self) -> None:
        self._unsaved = 0
        if (folder := self._folder()) and self._position and isinstance(self.index, LocalIndex):
            self.index.save(folder, msgspec.json.encode([self.space, self._position]))

    def close(self) -> None:
        """Call once the worker has ended."""
        if self._unsaved >= _CHANGES_WORTH_A_LAST_SNAPSHOT:
            self._save()
        self.index.close()
