"""The hits that users have marked wrong, and the questions that they have invalidated.

A wrong hit's record holds hashes of both questions, as typed and in normal form, so it outlasts a
change of encoder or synonyms. It applies to the whole pool, and so to later versions of a scope
too. An invalidated question's record holds a hash of its scope and normal form, and a position.
"""

import struct
import threading
from collections import OrderedDict
from collections.abc import Sequence
from hashlib import blake2b

import msgspec

from askonce.match.decision import Ask
from askonce.match.question import Question
from askonce.stores.base import RECORDS_KEPT, Position, Topic

EVERY_SCOPE = b""
# Part of the storage format, and told apart by their sizes.
_RECORD = struct.Struct("<4Q")
_RETIREMENT = struct.Struct("<3Q")
_RETRACTED = b"-"  # before a wrong hit's record, to take it back
_MOST_MARKS = 5 * RECORDS_KEPT[Topic.CORRECTIONS]
_MOST_RETIRED = 100_000


class Corrections:
    def __init__(self) -> None:
        self.count = 0
        self._marks: OrderedDict[int, int] = OrderedDict()  # how many records hold each
        self._retired: OrderedDict[int, Position] = OrderedDict()
        self._lock = threading.Lock()

    @staticmethod
    def record(ask: Ask, served: Question) -> bytes:
        return _RECORD.pack(*_pair_marks(ask, served), *_question_marks(ask))

    @staticmethod
    def retraction(ask: Ask, served: Question) -> bytes:
        """The record that undoes `record(ask, served)`."""
        return _RETRACTED + Corrections.record(ask, served)

    @staticmethod
    def retirement(question: Question, scope: bytes, now: Position) -> bytes:
        """No entry begun so far may serve this question in this scope."""
        return _RETIREMENT.pack(_mark(scope, question.normal), *now)

    def absorb(self, records: Sequence[bytes]) -> bool:
        """Whether any of them was new."""
        with self._lock:
            changes = [self._apply(record) for record in records if len(record) >= _RECORD.size]
            while len(self._marks) > _MOST_MARKS:
                self._marks.popitem(last=False)
            retirements = [_RETIREMENT.unpack(r) for r in records if len(r) == _RETIREMENT.size]
            for mark, *position in retirements:
                self._retired[mark] = Position(*position)
                self._retired.move_to_end(mark)
            while len(self._retired) > _MOST_RETIRED:
                self._retired.popitem(last=False)
            return any(changes) or bool(retirements)

    def _apply(self, record: bytes) -> bool:
        """Add a wrong hit, or take one back. False if that was done already."""
        step = 1 if len(record) == _RECORD.size else -1
        marks = _RECORD.unpack(record[-_RECORD.size :])
        identity = hash(marks)
        if (identity in self._marks) == (step > 0):
            return False
        self.count += step
        for mark in (identity, *marks):
            if (holders := self._marks.get(mark, 0) + step) > 0:
                self._marks[mark] = holders
            else:
                self._marks.pop(mark, None)
        return True

    def least_stamp(self, ask: Ask, epoch: int) -> int:
        """Entries begun before this point must not serve the question."""
        if not self._retired:
            return 0
        marks = (_mark(scope, ask.question.normal) for scope in (ask.scope, EVERY_SCOPE))
        found = filter(None, map(self._retired.get, marks))
        return max((position.number for position in found if position.epoch == epoch), default=0)

    def has_pair(self, ask: Ask, cached: Question) -> bool:
        """In either direction."""
        return bool(self._marks) and any(mark in self._marks for mark in _pair_marks(ask, cached))

    def has_question(self, ask: Ask) -> bool:
        return bool(self._marks) and any(mark in self._marks for mark in _question_marks(ask))


def _pair_marks(ask: Ask, cached: Question) -> tuple[int, int]:
    asked = ask.question
    return (
        _mark(ask.pool, *sorted([asked.text, cached.text])),
        _mark(ask.pool, *sorted([asked.normal, cached.normal])),
    )


def _question_marks(ask: Ask) -> tuple[int, int]:
    return _mark(ask.pool, ask.question.text), _mark(ask.pool, ask.question.normal)


def _mark(pool: bytes, *texts: str) -> int:
    return int.from_bytes(blake2b(msgspec.msgpack.encode([pool, *texts]), digest_size=8).digest())
