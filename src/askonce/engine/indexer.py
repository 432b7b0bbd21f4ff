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
from typing import Any

import msgspec
from msgspec.structs import replace

from askonce.engine.coherence import LiveEntries
from askonce.engine.counters import Counters
from askonce.errors import EncoderError, SettingError
from askonce.indexes import open_index
from askonce.indexes.base import Index, Point, pack
from askonce.indexes.local import LocalIndex
from askonce.kinds import Cause
from askonce.lang.reading import warm_up
from askonce.match.decision import Query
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


@lru_cache(4096)
def _partition(space: str, scope: bytes) -> bytes:
    return hashlib.sha256(scope + space.encode()).digest()[:16]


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
    """Finds the entries nearest to a question, and feeds the index in the background."""

    def __init__(
        self,
        store: Store,
        index: Index,
        entries: LiveEntries,
        reader: Reader,
        matcher: Matcher,
        counters: Counters,
        clock: Callable[[], float],
    ) -> None:
        self.index = index
        self.starved = False  # entries are waiting for the encoder
        self._store = store
        self._entries = entries
        self._counters = counters
        self._log = None if index.shared else store.log
        self._reader = reader
        self._matcher = matcher
        self._clock = clock
        self._position: Position | None = None
        self._loading = True
        self._next_sweep = 0.0
        self.worker: Worker[list[Written]] = Worker(
            "index", self._work, counters.failed, capacity=50_000, batch=50_000, every=5.0
        )

    @property
    def space(self) -> str:
        """Names the kind of vector in use, so that those of another kind are never compared."""
        named = f"{self._matcher.space}\n{self._reader.normalizer.identity}"
        return _partition(named, b"").hex()[:16]

    def is_empty(self, scope: bytes) -> bool:
        """Whether this process knows, without I/O, that the scope has nothing to match."""
        if self._log is None or self._loading or self.starved or not self._reader.encoder.ready:
            return False
        pending = self._entries.newest_pending(scope)
        return not (pending or self.index.holds(_partition(self.space, scope)))

    def obstacle(self, query: Query) -> tuple[Cause, str] | None:
        """Why a semantic search could find nothing, if that is known without encoding."""
        encoder, pending = self._reader.encoder, self._entries.newest_pending(query.scope)
        if not encoder.ready:
            encoder.start()
            if pending or self.starved or self.index.shared:
                state = "could not be loaded" if encoder.failed else "is still loading"
                return Cause.ENCODER_UNAVAILABLE, f"The encoder {state}."
        elif pending or self.index.holds(_partition(self.space, query.scope)):
            if encoder.fits(query.question.text):
                return None
            return Cause.EXACT_ONLY, "The text is longer than the encoder reads."
        return Cause.NEW, "Nothing like it is cached in this scope."

    def nearest(
        self, query: Query, count: int, floor: float, but: bytes
    ) -> list[tuple[Entry, float]]:
        """The scope's closest live entries, pending ones too, each with its cosine."""
        vector, partition = (
            self._matcher.locate(query.question),
            _partition(self.space, query.scope),
        )
        pending = self._entries.newest_pending(query.scope)
        scores = dict(self.index.search(partition, vector, count + 1))
        for entry in pending:
            if entry.key not in scores and self._reader.encoder.fits(entry.question):
                located = self._matcher.locate(self._reader.question(entry.question))
                scores[entry.key] = float(located @ vector)
        keys = [key for key, score in scores.items() if score >= floor and key != but]
        keys = sorted(keys, key=scores.__getitem__, reverse=True)[:count]
        found = self._entries.get(keys)
        if gone := [key for key, entry in zip(keys, found, strict=True) if entry is None]:
            self.index.remove(partition, gone)
        return [(entry, scores[entry.key]) for entry in found if entry]

    def with_vectors(self, entries: list[Entry]) -> list[Entry]:
        """Add vectors to new entries. If the encoder is not there, they are encoded later."""
        texts = [entry.question for entry in entries if entry.alias is not None]
        if not (texts and self._reader.encoder.ready):
            return entries
        try:
            vectors, space = dict(zip(texts, self._vectors_for(texts), strict=True)), self.space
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
        if self._reader.encoder.wait() and self.starved:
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
        worth_it = _CHANGES_BETWEEN_SNAPSHOTS if batches else _CHANGES_WORTH_AN_IDLE_SNAPSHOT
        self._save(worth_it, may_pause=False)

    def _follow(self, log: ChangeLog) -> None:
        if self._position is None:
            self._position = self._load()
        while not self.worker.stopping:
            changes = log.read(self._position) if self._position else None
            if changes is None:
                self._loading, self._position = True, None
                position = self._store.head().position
                self._reload(log)
                self._position = None if self.worker.stopping else position
                continue
            self._apply([change for _, change in changes.changes])
            self._position = changes.position
            if not changes.more:
                self._loading = False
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
                    self.index.remove(_partition(self.space, change.scope), [change.key])
        self._add(change for change in latest.values() if isinstance(change, Written))

    def _add(self, written: Iterable[Written]) -> set[bytes]:
        """Index the live entries, and return their keys."""
        now, keys = self._clock(), set[bytes]()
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
            keys.update(item.key for item in batch)
        return keys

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
        self.index = loaded[0]
        return position

    def _save(self, least_changes: int, *, may_pause: bool) -> None:
        index, folder, position = self.index, self._folder(), self._position
        if isinstance(index, LocalIndex) and index.unsaved >= least_changes and folder and position:
            index.save(folder, msgspec.json.encode([self.space, position]), may_pause=may_pause)

    def close(self) -> None:
        """Call once the worker has ended."""
        self._save(_CHANGES_WORTH_A_LAST_SNAPSHOT, may_pause=True)
        self.index.close()
