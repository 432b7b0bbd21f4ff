"""The hits that users have marked wrong.

A record holds hashes of both questions, as typed and in normal form, so it outlasts a change of
encoder or synonyms. It applies to the whole pool, and so to later versions of a scope too.
"""

import threading
from collections.abc import Sequence
from hashlib import blake2b

import msgspec

from askonce.match.decision import Ask
from askonce.match.question import Question, wording_id

_MOST_MARKS = 80_000  # four to a record


class Correction(msgspec.Struct, array_like=True, frozen=True):
    pool: bytes
    scope: bytes
    wording: bytes  # of the entry that was served
    pairs: tuple[int, int]
    questions: tuple[int, int]


_decode = msgspec.msgpack.Decoder(Correction).decode


class Corrections:
    def __init__(self) -> None:
        self.count = 0
        self._marks: dict[int, None] = {}
        self._lock = threading.Lock()

    @staticmethod
    def record(ask: Ask, served: Question) -> bytes:
        marks = _pair_marks(ask, served), _question_marks(ask)
        correction = Correction(ask.pool, ask.scope, wording_id(served.normal), *marks)
        return msgspec.msgpack.encode(correction)

    def absorb(self, records: Sequence[bytes]) -> list[Correction]:
        """The corrections that were not known before."""
        new = []
        with self._lock:
            for record in records:
                try:
                    correction = _decode(record)
                except msgspec.DecodeError:
                    continue
                marks = correction.pairs + correction.questions
                if not all(mark in self._marks for mark in marks):
                    self._marks.update(dict.fromkeys(marks))
                    new.append(correction)
            self.count += len(new)
            if len(self._marks) > _MOST_MARKS:
                self._marks = dict.fromkeys(list(self._marks)[-_MOST_MARKS:])
        return new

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
