"""Sketches each kind of answer, and compares sketches."""

import inspect
import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from statistics import fmean
from typing import cast

import numpy as np

from askonce.encoders.base import Vector
from askonce.encoders.managed import ManagedEncoder
from askonce.errors import EncoderError, SettingError
from askonce.kinds import Kind
from askonce.match.decision import Gist
from askonce.match.judge.comparing import compare_texts, likeness
from askonce.match.judge.model import ModelJudge
from askonce.match.judge.parts import take_apart
from askonce.match.judge.reading import wording_of
from askonce.match.judge.sketch import Sketch, Verdict, cosine, packed_vector
from askonce.match.judge.stock import is_refusal

_log = logging.getLogger("askonce.judge")

_REMEMBERED = 4096
_LONGEST_READ = 100_000  # characters; a longer answer agrees only with itself
_LONGEST_QUOTED = 16_000
_PASSAGE = 2_000
_MOST_DOCUMENTS = 200
_TOP = 5
# The least closeness that agrees, and the least that leaves a doubt.
_DOCUMENT_BOUNDS = 0.9, 0.75
_VECTOR_BOUNDS = 0.975, 0.95
_NOT_WORTH_A_CALL = 0.3


class Judge:
    """`custom` decides in place of the local comparison of texts."""

    def __init__(self, encoder: ManagedEncoder, custom: object = None) -> None:
        if custom is not None and (not callable(custom) or inspect.iscoroutinefunction(custom)):
            raise SettingError(
                "judge must be a ModelJudge, or a plain function of two answers that returns "
                f"True, False or None, not {type(custom).__name__}"
            )
        self._encoder = encoder
        self._custom = cast(Callable[[str, str], object] | None, custom)
        self._sketches: dict[bytes, Sketch | None] = {}
        self._consult = lru_cache(_REMEMBERED // 16)(self._ask_custom)
        self._failing = False

    def sketch(self, kind: Kind, gist: Gist) -> Sketch | None:
        """None for what is evidence of nothing: a refusal, no text, no documents."""
        if isinstance(gist, tuple):
            return _of_documents(gist)
        if not isinstance(gist, str):
            return _of_vector(gist)
        digest = _digest(gist.encode(errors="replace"))
        try:
            return self._sketches[digest]
        except KeyError:
            if len(self._sketches) >= _REMEMBERED:
                self._sketches.clear()
            self._sketches[digest] = sketch = self._of_text(gist, digest)
            return sketch

    def compare(self, new: Sketch, known: Sequence[Sketch]) -> Verdict:
        """How an answer stands to some answers of one group."""
        if any(other.digest == new.digest for other in known):
            return Verdict.AGREE
        if not known:
            return Verdict.UNSURE
        if self._custom and new.wording:
            return self._compare_by_custom(new, known)
        if new.wording:
            return compare_texts(new, known)
        if not new.documents and not new.vector:
            return Verdict.UNSURE
        same, doubtful = _DOCUMENT_BOUNDS if new.documents else _VECTOR_BOUNDS
        mean = fmean(self.closeness(new, other) for other in known) + 1e-9
        if mean >= same:
            return Verdict.AGREE
        return Verdict.UNSURE if mean >= doubtful else Verdict.DISAGREE

    def closeness(self, one: Sketch, other: Sketch) -> float:
        """Up to 1. It ranks; for texts it says nothing of agreement."""
        if one.digest == other.digest:
            return 1.0
        if one.documents and other.documents:
            ours, theirs = (np.frombuffer(s.documents, "<u4").tolist() for s in (one, other))
            return (_overlap(ours, theirs) + _overlap(ours[:_TOP], theirs[:_TOP])) / 2
        meaning = cosine(one, other)
        return likeness(one, other) if meaning is None else meaning

    def _of_text(self, text: str, digest: bytes) -> Sketch | None:
        if len(text) > _LONGEST_READ:
            return Sketch(digest)
        parts = take_apart(text)
        if not parts.sentences or is_refusal(parts.sentences):
            return None
        quoted = self._custom is not None and len(text) <= _LONGEST_QUOTED
        return Sketch(
            digest,
            self._meaning(" ".join(parts.sentences).lower()),
            wording=wording_of(parts),
            text=text.encode(errors="replace").decode() if quoted else "",
        )

    def _meaning(self, prose: str) -> bytes:
        """The fingerprint alone: a transformer pass adds little here, at many times the cost."""
        try:
            if not self._encoder.has_fingerprint:
                return b""
            starts = range(0, len(prose), _PASSAGE)
            passages = [prose[start : start + _PASSAGE] for start in starts]
            vectors = [len(passage) * self._encoder.fingerprint(passage) for passage in passages]
        except EncoderError:
            return b""
        return packed_vector(np.sum(vectors, axis=0))

    def _compare_by_custom(self, new: Sketch, known: Sequence[Sketch]) -> Verdict:
        closest = max(known, key=lambda other: (bool(other.text), likeness(new, other)))
        if not new.text or not closest.text:
            return Verdict.UNSURE
        if isinstance(self._custom, ModelJudge) and likeness(new, closest) < _NOT_WORTH_A_CALL:
            return Verdict.DISAGREE
        try:
            verdict = self._consult(new.text, closest.text)
        except Exception as error:
            if not self._failing:  # only its kind: the message may quote an answer
                _log.warning("the judge raised %s; verdicts are unsure", type(error).__name__)
            self._failing = True
            return Verdict.UNSURE
        self._failing = False
        return verdict

    def _ask_custom(self, one: str, other: str) -> Verdict:
        same = self._custom(one, other) if self._custom else None
        if same is None:
            return Verdict.UNSURE
        if not isinstance(same, bool | np.bool_):  # "no" is true
            raise TypeError("a judge returns True, False or None")
        return Verdict.AGREE if same else Verdict.DISAGREE


def _digest(data: bytes, size: int = 16) -> bytes:
    return blake2b(data, digest_size=size).digest()


def _of_documents(ids: tuple[str, ...]) -> Sketch | None:
    hashes = b"".join(_digest(name.encode(errors="replace"), 4) for name in dict.fromkeys(ids))
    return Sketch(_digest(hashes), documents=hashes[: 4 * _MOST_DOCUMENTS]) if ids else None


def _of_vector(vector: Vector) -> Sketch | None:
    packed = packed_vector(vector.ravel())
    return Sketch(_digest(vector.tobytes()), packed) if packed else None


def _overlap(ours: list[int], theirs: list[int]) -> float:
    return len(set(ours) & set(theirs)) / max(len(ours), len(theirs))
