"""Keeps the vector index in step with the store.

A local index follows the store's log at its own pace, starting from a snapshot or, failing that,
from the entries themselves. A shared index is fed by each entry's writer. An entry that has no
vector, or one from another encoder, is encoded again here, so spaces never mix and no entry is
lost to a change of encoder.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from askonce.engine.counters import Counters
from askonce.engine.search import VectorSearch
from askonce.errors import EncoderError, SettingError
from askonce.indexes import open_index
from askonce.indexes.base import Index, Point, pack
from askonce.indexes.local import LocalIndex
from askonce.lang.reading import warm_up
from askonce.match.matcher import Matcher
from askonce.match.question import Reader
from askonce.runtime.worker import Stopped, Worker
from askonce.settings import Settings
from askonce.stores.base import (
    EVERYTHING,
    Change,
    ChangeLog,
    Changes,
    Entry,
    Position,
    Removed,
    Store,
    Written,
)

_BATCH = 1024
_SECONDS_BETWEEN_SWEEPS = 60.0
# A busy process puts a snapshot off, but not until the log has moved past the last one.
_CHANGES_BETWEEN_SNAPSHOTS = 60_000
_CHANGES_WORTH_AN_IDLE_SNAPSHOT = 20_000
_CHANGES_WORTH_A_LAST_SNAPSHOT = 5_000


_warm_up_once = lru_cache(1)(warm_up)  # a replay flushes after every miss


def choose_index(settings: Settings, store: Store) -> Index | None:
    """Open the index that the settings name. None means that there is no semantic tier."""
    given: Any = settings.index
    if not settings.semantic:
        return None
    if given is None:
        return None if store.log is None else LocalIndex()
    index: Index = open_index(given) if isinstance(given, str) else given
    if not hasattr(index, "shared"):
        raise SettingError(f"index must be a URL or an Index, not {type(given).__name__}")
    if store.log is None and not index.shared:
        raise SettingError("this store has no change log, so it needs a server-side index")
    return index


class Indexer:
    """Feeds the index in the background."""

    def __init__(
        self,
        store: Store,
        search: VectorSearch,
        reader: Reader,
        matcher: Matcher,
        counters: Counters,
        clock: Callable[[], float],
    ) -> None:
        self._search = search
        self._store = store
        self._counters = counters
        self._log = None if search.index.shared else store.log
        self._reader = reader
        self._matcher = matcher
        self._clock = clock
        self._position: Position | None = None
        self._next_sweep = 0.0
        self.worker: Worker[list[Written]] = Worker(
            "index", self._work, counters.failed, capacity=50_000, batch=50_000, every=5.0
        )

    @property
    def index(self) -> Index:
        return self._search.index

    def with_vectors(self, entries: list[Entry]) -> list[Entry]:
        """Add vectors to new entries. If the encoder is not there, they are encoded later."""
        texts = [entry.question for entry in entries if entry.alias is not None]
        if not (texts and self._reader.encoder.ready):
            return entries
        try:
            vectors = dict(zip(texts, self._vectors_for(texts), strict=True))
            space = self._search.space
        except EncoderError as error:
            self._counters.failed(error)
            return entries
        return [
            replace(entry, space=space, vector=vectors[entry.question]) if entry.alias else entry
            for entry in entries
        ]

    def load_model(self) -> None:
        """Wait for the encoder and the dictionaries."""
        self._reader.encoder.start()
        _warm_up_once()
        if self._reader.encoder.wait() and self._search.starved:
            self.wake()

    def restarted(self, new_epoch: bool) -> None:
        self.wake()

    def changed(self, changes: Changes) -> None:
        if changes.changes:
            self.wake()

    def wake(self) -> None:
        if self._log is not None:
            self.worker.offer([])

    def wrote(self, entries: Sequence[Entry]) -> None:
        """Index new entries. It waits a little, so that a bulk load can't outrun the index."""
        if self.index.shared:
            self.worker.offer([entry.written() for entry in entries], len(entries))
        if self._reader.encoder.ready and not (self._log and self._search.loading):
            self.worker.drain(0.5)

    def _work(self, batches: list[list[Written]]) -> None:
        if self._log is None:
            self._add(written for batch in batches for written in batch)
        elif batches or (self._search.starved and self._reader.encoder.ready):
            self._follow(self._log)
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SECONDS_BETWEEN_SWEEPS
            self.index.expire(self._clock())
        worth_it = _CHANGES_BETWEEN_SNAPSHOTS if batches else _CHANGES_WORTH_AN_IDLE_SNAPSHOT
        self._save(worth_it, may_pause=False)

    def _follow(self, log: ChangeLog) -> None:
        if self._position is None:
            self._position = self._load()
        while not self.worker.stopping:
            changes = log.read(self._position) if self._position else None
            if changes is None:
                self._search.loading, self._position = True, None
                position = self._store.head().position
                self._reload(log)
                self._position = None if self.worker.stopping else position
                continue
            self._apply([change for _, change in changes.changes])
            self._position = changes.position
            if not changes.more:
                self._search.loading = False
                return

    def _reload(self, log: ChangeLog) -> None:
        """Make the index hold the store's entries. A local one keeps what its graphs have."""
        if not isinstance(self.index, LocalIndex):
            self.index.clear()
        keys = self._add(log.written())
        if isinstance(self.index, LocalIndex) and not self.worker.stopping:
            self.index.retain(keys)

    def _apply(self, changes: list[Change]) -> None:
        latest: dict[bytes, Written | Removed] = {}
        for change in changes:
            if isinstance(change, Written | Removed):
                latest[change.key] = change
            elif change.name == EVERYTHING:
                latest.clear()
                self.index.clear()
        if self._reader.encoder.ready:
            for change in latest.values():
                if isinstance(change, Removed):
                    self.index.remove(self._search.partition(change.scope), [change.key])
        self._add(change for change in latest.values() if isinstance(change, Written))

    def _add(self, written: Iterable[Written]) -> set[bytes]:
        """Index the live entries, and return their keys."""
        now, keys = self._clock(), set[bytes]()
        live = (item for item in written if item.indexed and item.expires > now)
        while not self.worker.stopping and (batch := list(islice(live, _BATCH))):
            space, partition = self._wait_for_space(), self._search.partition
            vectors = self._encode([item.key for item in batch if item.space != space])
            self.index.add(
                [
                    Point(partition(item.scope), item.key, vector, item.expires)
                    for item in batch
                    if (vector := item.vector if item.space == space else vectors.get(item.key))
                ]
            )
            keys.update(item.key for item in batch)
        return keys

    def _wait_for_space(self) -> str:
        encoder = self._reader.encoder
        self._search.starved = not encoder.ready
        while not encoder.wait(0.2):
            if self.worker.stopping:
                raise Stopped
            if encoder.failed:
                raise EncoderError("there is no encoder, so the semantic tier is off for now")
        self._search.starved = False
        return self._search.space

    def _encode(self, keys: list[bytes]) -> dict[bytes, bytes]:
        entries = [entry for entry in self._store.get(keys) if entry] if keys else []
        vectors = self._vectors_for([entry.question for entry in entries])
        return {entry.key: vector for entry, vector in zip(entries, vectors, strict=True)}

    def _vectors_for(self, texts: Sequence[str]) -> list[bytes]:
        """Packed vectors. Empty for a text that the encoder would not read to its end."""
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
        self._search.index = loaded[0]
        return position

    def _save(self, least_changes: int, *, may_pause: bool) -> None:
        index, folder, position = self.index, self._folder(), self._position
        if isinstance(index, LocalIndex) and index.unsaved >= least_changes and folder and position:
            index.save(
                folder, msgspec.json.encode([self._search.space, position]), may_pause=may_pause
            )

    def close(self) -> None:
        """Call once the worker has ended."""
        self._save(_CHANGES_WORTH_A_LAST_SNAPSHOT, may_pause=True)
        self.index.close()
