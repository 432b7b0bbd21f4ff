"""The hits that users have marked wrong, and the questions that they invalidated or set apart.

A wrong hit's record holds hashes of both questions, as typed and in normal form, so it outlasts a
change of encoder or synonyms. It applies to the whole pool, and so to later versions of a scope
too. An invalidated question's record holds a hash of its scope and normal form, and a position.
That of a wording taken out of its topic holds a hash of its pool and its entries' `wording`.
"""

import struct
import threading
from collections.abc import Sequence
from hashlib import blake2b

import msgspec
from cachetools import FIFOCache

from askonce.match.decision import Query
from askonce.match.question import Question
from askonce.stores.base import RECORDS_KEPT, Position, Topic

EVERY_SCOPE = b""
# Part of the storage format, and told apart by their sizes.
_RECORD = struct.Struct("<4Q")
_RETIREMENT = struct.Struct("<3Q")
_APART = struct.Struct("<Q")
_RETRACTED = b"-"  # before a wrong hit's record, to take it back
_MOST_HASHES = 5 * RECORDS_KEPT[Topic.CORRECTIONS]
_MOST_RETIRED = 100_000


class Corrections:
    """The corrections in force, and the journal records that make them."""

    def __init__(self) -> None:
        self.count = 0
        self._hashes: FIFOCache[int, int] = FIFOCache(_MOST_HASHES)  # how many records hold each
        self._retired: FIFOCache[int, Position] = FIFOCache(_MOST_RETIRED)
        self._apart: set[bytes] = set()
        self._lock = threading.Lock()

    @staticmethod
    def record(query: Query, served: Question) -> bytes:
        return _RECORD.pack(*_pair_hashes(query, served), *_question_hashes(query))

    @staticmethod
    def retraction(query: Query, served: Question) -> bytes:
        """The record that undoes `record(query, served)`."""
        return _RETRACTED + Corrections.record(query, served)

    @staticmethod
    def retirement(question: Question, scope: bytes, now: Position) -> bytes:
        """No entry begun so far may serve this question in this scope."""
        return _RETIREMENT.pack(_hash(scope, question.normal), *now)

    @staticmethod
    def parting(pool: bytes, wording: bytes) -> bytes:
        """This wording may match no other in this pool, in either direction."""
        return _APART.pack(_hash(pool, wording.hex()))

    def absorb(self, records: Sequence[bytes]) -> bool:
        """Whether any of them was new."""
        with self._lock:
            changes = [self._apply(record) for record in records if len(record) >= _RECORD.size]
            retirements = [_RETIREMENT.unpack(r) for r in records if len(r) == _RETIREMENT.size]
            for digest, *position in retirements:
                self._retired[digest] = Position(*position)
            partings = [record for record in records if len(record) == _APART.size]
            self._apart.update(partings)
            return any(changes) or bool(retirements or partings)

    def _apply(self, record: bytes) -> bool:
        """Add a wrong hit, or take one back. False if that was done already."""
        step = 1 if len(record) == _RECORD.size else -1
        hashes = _RECORD.unpack(record[-_RECORD.size :])
        identity = hash(hashes)
        if (identity in self._hashes) == (step > 0):
            return False
        self.count += step
        for digest in (identity, *hashes):
            if (holders := self._hashes.get(digest, 0) + step) > 0:
                self._hashes[digest] = holders
            else:
                self._hashes.pop(digest, None)
        return True

    def least_start_sequence(self, query: Query, epoch: int) -> int:
        """Entries begun before this point must not serve the question."""
        if not self._retired:
            return 0
        hashes = (_hash(scope, query.question.normal) for scope in (query.scope, EVERY_SCOPE))
        found = filter(None, map(self._retired.get, hashes))
        return max((position.number for position in found if position.epoch == epoch), default=0)

    def is_apart(self, pool: bytes, wording: bytes) -> bool:
        """Whether an operator has taken this wording out of its topic."""
        return bool(self._apart) and self.parting(pool, wording) in self._apart

    def has_pair(self, query: Query, cached: Question) -> bool:
        """Whether a hit between these two questions, in either direction, was marked wrong."""
        return bool(self._hashes and self._hashes.keys() & _pair_hashes(query, cached))

    def has_question(self, query: Query) -> bool:
        """Whether a hit for this question was marked wrong."""
        return bool(self._hashes and self._hashes.keys() & _question_hashes(query))


def _pair_hashes(query: Query, cached: Question) -> tuple[int, int]:
    asked = query.question
    texts, normals = sorted([asked.text, cached.text]), sorted([asked.normal, cached.normal])
    return _hash(query.pool, *texts), _hash(query.pool, *normals)


def _question_hashes(query: Query) -> tuple[int, int]:
    return _hash(query.pool, query.question.text), _hash(query.pool, query.question.normal)


def _hash(pool: bytes, *texts: str) -> int:
    return int.from_bytes(blake2b(msgspec.msgpack.encode([pool, *texts]), digest_size=8).digest())
