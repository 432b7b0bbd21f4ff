"""What the cache asks of a store. Every method is thread-safe and fails with `StoreError`.

Invalidation works by order, never by clocks. A store numbers its changes. A computation notes the
latest number when it begins, and its entry carries that as its *start sequence*. Invalidating a
tag, a scope, an entry or everything records a *tombstone* under a new number. It kills every such
entry with a smaller start sequence, whether the entry is written before or after.

A store that may have lost a tombstone starts a new *epoch*, which kills every entry.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import IntEnum, StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

import msgspec

EVERYTHING = "*"
RECORD = "record"  # the kind of an entry that holds no result: see `engine/records.py`
COUNTER_SECONDS = 30e-6
# Servers want a finite lifetime.
LONGEST_LIFE = 100 * 365 * 86_400


def tag_tombstone(tag: str) -> str:
    return "t:" + tag


def scope_tombstone(scope: bytes) -> str:
    return "s:" + scope.hex()


def key_tombstone(key: bytes) -> str:
    """The tombstone for an entry's key, alias or wording."""
    return "k:" + key.hex()


def answer_tombstone(scope: bytes, answer: bytes) -> str:
    """The tombstone for the entries of a scope that say the same."""
    return "a:" + (scope + answer).hex()


def source_tombstone(realm: bytes, source: str) -> str:
    """The tombstone for what one FAQ has loaded into any version of a scope."""
    return f"f:{realm.hex()}:{source}"


def named_keys(tombstones: Sequence[str]) -> list[bytes]:
    """The keys and aliases that these tombstones name, whose entries are found without a scan."""
    return [bytes.fromhex(tombstone[2:]) for tombstone in tombstones if tombstone.startswith("k:")]


def user_tag(secret: str, user: str) -> str:
    """The tag of an end user's entries. It is a hash, as a user's id may be personal data."""
    named = msgspec.msgpack.encode([secret, user.encode(errors="surrogatepass")])
    return "user:" + hashlib.sha256(named).hexdigest()[:32]


class Position(NamedTuple):
    """A place in a store's history. Numbers of different epochs can't be compared."""

    epoch: int
    number: int


class StoreHead(NamedTuple):
    """What a request must know of the store before it begins."""

    position: Position
    salt: bytes  # random and kept by the store; it keys every hash


class Erasable(Protocol):
    """What a tombstone can kill: an entry, or an excerpt in the journal."""

    @property
    def epoch(self) -> int: ...

    @property
    def start_sequence(self) -> int: ...

    def tombstones(self) -> list[str]: ...


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """One cached result. Keys, aliases, scopes and pools are keyed hashes of 16 bytes."""

    key: bytes  # of the scope and the text as typed
    scope: bytes
    value: bytes
    created: float
    expires: float
    epoch: int  # with `start_sequence`, the position at which the computation began
    start_sequence: int
    revision: int  # tells two values of one key apart, and which process wrote each
    kind: str = "answer"
    question: str = ""  # empty where the text is not kept
    alias: bytes | None = None  # of the scope and the normal form; None when exact only
    pool: bytes = b""
    tags: tuple[str, ...] = ()
    space: str = ""  # which encoder made `vector`
    vector: bytes = b""
    seconds: float = 0.0  # what the origin call cost, and so what each hit saves
    model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    realm: bytes = b""  # the scope without its version, if it has one
    wording: bytes = b""  # of the question alone, to invalidate it in every scope
    faq_row: bytes = b""  # set on a curated entry; all the wordings of one answer share it
    grounds: bytes = b""  # what of its request's passages and ignored text it rests on
    answer: bytes = b""  # a digest of what an answer says; empty before release 0.3.0
    source: str = ""  # the name of the FAQ that it was loaded from
    corrected: bool = False  # an operator has rewritten it since it was computed or loaded
    dies_with: tuple[str, ...] = ()  # more tombstones: those of what a record quotes
    grace: float = 0.0  # seconds for which it is kept after it expires, for `stale-if-error`

    @property
    def kept_until(self) -> float:
        return self.expires + self.grace

    def tombstones(self) -> list[str]:
        """The names of the tombstones that would kill it."""
        names = self.key, self.alias, self.wording, self.faq_row
        keys = [key_tombstone(name) for name in names if name]
        if self.answer:
            keys.append(answer_tombstone(self.scope, self.answer))
        if self.source:
            keys.append(source_tombstone(self.realm or self.scope, self.source))
        return [
            EVERYTHING,
            scope_tombstone(self.realm or self.scope),
            *keys,
            *map(tag_tombstone, self.tags),
            *self.dies_with,
        ]

    def size(self) -> int:
        """Roughly the bytes that the entry takes up."""
        text = len(self.question) + sum(map(len, self.tags + self.dies_with))
        return 400 + len(self.value) + len(self.vector) + 2 * text

    def written(self) -> "Written":
        indexed = self.alias is not None
        return Written(
            self.key, self.scope, self.revision, self.expires, indexed, self.space, self.vector
        )


def bearers_among(entries: Iterable[Entry], tombstones: Iterable[str]) -> list[Entry]:
    """The entries, other than records, that one of these tombstones would kill."""
    named = set(tombstones)
    return [e for e in entries if e.kind != RECORD and not named.isdisjoint(e.tombstones())]


class Written(msgspec.Struct, frozen=True, array_like=True, gc=False, tag=0):
    """An entry was stored: as much of it as other processes need."""

    key: bytes
    scope: bytes
    revision: int
    expires: float
    indexed: bool
    space: str
    vector: bytes


class Removed(msgspec.Struct, frozen=True, array_like=True, gc=False, tag=1):
    """An entry left the store. Only a hint, which lets indexes shrink early."""

    key: bytes
    scope: bytes


class Tombstone(msgspec.Struct, frozen=True, array_like=True, gc=False, tag=2):
    """An invalidation: of everything, or of what has this tag, scope or key."""

    name: str


Change = Written | Removed | Tombstone


class Changes(NamedTuple):
    """One page of the log."""

    changes: list[tuple[int, Change]]  # each with its number, in order
    position: Position  # where to read on from
    more: bool  # whether the log already held more than this


class ChangeLog(Protocol):
    """Lets each process keep copies of entries, and an index, current."""

    @property
    def staleness(self) -> float:
        """For how many seconds after the start of a complete `read` local copies may be served."""

    def invalidation_counter(self) -> int:
        """A number that changes when another process invalidates or replaces an entry.

        Hits read it, so it must take about a microsecond. They reuse it for `COUNTER_SECONDS`,
        which a writer waits out. A store that can't tell always gives 0.
        """

    def read(self, after: Position) -> Changes | None:
        """The next changes, without waiting. None after a new epoch or a trimmed log."""

    def wait(self, after: Position, seconds: float) -> None:
        """Return when there may be changes after this position, or when the time is up."""

    def written(self) -> Iterator[Written]:
        """Every live entry that has an alias, to rebuild an index from."""


class Topic(StrEnum):
    """The lists that a journal keeps."""

    TRAINING_EVENTS = "training"  # what the learner drew from each answer
    OLD_TRAINING_EVENTS = "lessons"  # those of releases 0.1.0 and 0.2.0
    CORRECTIONS = "corrections"  # pairs that a user marked wrong
    HITS = "hits"  # recent semantic hits, for people to look at
    REQUESTS = "requests"  # recent requests and their outcomes
    AUDITS = "audits"  # failed audits, with both answers
    DIAGNOSES = "diagnoses"  # samples of misses, to tell why they missed
    SAMPLES = "samples"  # a random sample of inexact hits, for people to review
    VERDICTS = "verdicts"  # which of those they have reviewed
    PURGES = "purges"  # invalidations whose text may still be in the store
    KEPT = "kept"  # the keys and sizes of the entries that hold conversations, oldest first


# A journal keeps at least about this many of a topic's newest records, and not many more.
RECORDS_KEPT = {
    Topic.TRAINING_EVENTS: 50_000,
    Topic.OLD_TRAINING_EVENTS: 50_000,
    Topic.CORRECTIONS: 1_000_000,
    Topic.HITS: 200,
    Topic.REQUESTS: 500,
    Topic.AUDITS: 200,
    Topic.DIAGNOSES: 500,
    Topic.SAMPLES: 2_000,
    Topic.VERDICTS: 4_000,
    Topic.PURGES: 10_000,
    Topic.KEPT: 100_000,
}
# These are drawn from users' text, so they are written and read through `excerpts.py`.
EXCERPT_TOPICS = [t for t in Topic if t not in (Topic.CORRECTIONS, Topic.PURGES, Topic.KEPT)]
# A new epoch retires answers, but what was learned from them still holds.
LEARNED_TOPICS = [topic for topic in Topic if topic.name.endswith("TRAINING_EVENTS")]


class Journal(Protocol):
    """Bounded lists of opaque records that all processes read in the same order."""

    def append(self, topic: Topic, records: Sequence[bytes]) -> None: ...

    def read(self, topic: Topic, after: int, limit: int) -> list[tuple[int, bytes]]:
        """The oldest records whose number is above `after`. Numbers start above 0 and rise."""

    def erase(self, topic: Topic) -> None:
        """Drop the topic's records. Later ones still get higher numbers."""

    def delete(self, topic: Topic, numbers: Sequence[int]) -> None:
        """Drop some records of any topic but the corrections. It may rewrite all the others."""


MINUTES_KEPT = 24 * 60


class Daily(IntEnum):
    """The sets of counters that are kept by day. The numbers are part of the storage format."""

    USAGE = 1  # for each namespace
    REVIEW = 2  # people's verdicts, for each namespace
    ENTRIES = 3  # for each entry that was hit


DAYS_KEPT = {Daily.USAGE: 100, Daily.REVIEW: 100, Daily.ENTRIES: 7}


class Tally(Protocol):
    """Counters summed over all processes: in all, for the last `MINUTES_KEPT`, and by day."""

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        """Add to the totals and to one minute, counted from the Unix epoch."""

    def totals(self) -> dict[str, int]: ...

    def by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        """The minutes in this closed range that have counts."""

    def add_daily(self, kind: Daily, day: int, counts: Mapping[str, int]) -> None:
        """Add to one day, counted from the Unix epoch. It is kept for `DAYS_KEPT`."""

    def by_day(self, kind: Daily, first: int, last: int) -> dict[int, dict[str, int]]:
        """The days in this closed range that have counts."""


class Leases(Protocol):
    """Lets one process compute a key while others wait. Only ever an optimisation."""

    def take(self, key: bytes, holder: bytes, seconds: float) -> bool:
        """Take a free or lapsed lease, or extend the holder's own."""

    def renew(self, keys: Sequence[bytes], holder: bytes, seconds: float) -> None:
        """Make the holder's leases end in `seconds`, all in one batch. Zero frees them."""


class LocalLeases(ABC):
    """Leases that can spare most misses a change of thread and a second reading of the store."""

    @abstractmethod
    def take_unused(self, key: bytes, holder: bytes, seconds: float) -> bool:
        """Take the lease if nobody holds it or has just held it. It never waits."""


class Bounded(ABC):
    """A store whose size is limited by its server, and not by `max_bytes`."""

    @abstractmethod
    def capacity(self) -> int | None:
        """The limit in bytes, if it has one."""


class Store(Protocol):
    """Keeps entries. Opening one does not need its server to be up."""

    @property
    def log(self) -> ChangeLog | None:
        """The change log. Without one, the cache keeps no local copies and no local index."""

    @property
    def leases(self) -> Leases | None: ...

    @property
    def journal(self) -> Journal: ...

    @property
    def tally(self) -> Tally: ...

    @property
    def snapshots(self) -> Path | None:
        """A private folder in which to keep index snapshots, if the store has one."""

    def head(self) -> StoreHead:
        """The present position. `get` and `find` heed every tombstone up to it from now on."""

    def get(self, keys: Sequence[bytes]) -> list[Entry | None]:
        """Each key's entry, unless a tombstone has killed it. The cache checks expiry itself."""

    def find(self, aliases: Sequence[bytes]) -> list[Entry | None]:
        """Like `get`, for the newest entry written under each alias."""

    def put(self, entries: Sequence[Entry]) -> None:
        """Store entries, except those of another epoch or already killed by a tombstone.

        One whose `expires` is 0 only removes what its key held, and need not be kept itself.
        """

    def invalidate(self, tombstones: Sequence[str]) -> None:
        """Record tombstones durably, without a scan, or raise."""

    def alive(self, items: Sequence[Erasable]) -> list[bool]:
        """For each item, whether it is of this epoch and no tombstone so far has killed it."""

    def purge(self) -> None:
        """Remove the text of all that was invalidated, or raise. It may read the whole store."""

    def scan(self) -> Iterator[Entry]:
        """Every entry that no tombstone has killed, in no set order."""

    def bearers(self, tombstones: Sequence[str]) -> list[Entry]:
        """What `bearers_among` finds in `scan`. It may take a scan."""

    def close(self) -> None: ...
