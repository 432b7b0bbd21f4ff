"""Sketches each kind of answer, and has sketches compared: locally, or by the user's own judge."""

import inspect
import logging
from collections.abc import Callable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import cast

import numpy as np

from askonce.encoders.managed import ManagedEncoder
from askonce.endpoint import EndpointError
from askonce.errors import EncoderError, SettingError
from askonce.match.decision import Comparable
from askonce.match.judge.comparison import Comparison
from askonce.match.judge.likeness import Answers, Statistics
from askonce.match.judge.model import ModelJudge
from askonce.match.judge.parts import take_apart
from askonce.match.judge.reading import excerpt, is_no_answer, sketch_of
from askonce.match.judge.sketch import Sketch, Verdict

_log = logging.getLogger("askonce.judge")

# These bound time and memory.
_LONGEST_READ = 100_000  # characters; a longer answer agrees only with itself
_LONGEST_QUOTED = 16_000
_MOST_DOCUMENTS = 200
_REMEMBERED = 128


class Judge:
    """Says whether answers agree. `custom` decides in place of the local comparison of texts."""

    def __init__(self, encoder: ManagedEncoder, custom: object = None) -> None:
        if custom is not None and (not callable(custom) or inspect.iscoroutinefunction(custom)):
            raise SettingError(
                "judge must be a ModelJudge, or a plain function of two answers that returns "
                f"True, False or None, not {type(custom).__name__}"
            )
        self._encoder = encoder
        self._custom = cast(Callable[[str, str], object] | None, custom)
        self._of_text = lru_cache(_REMEMBERED)(self._read)
        self._ask_custom = lru_cache(_REMEMBERED)(self._call_custom)
        self._failing = False

    def sketch(self, comparable: Comparable, question: str = "") -> Sketch | None:
        """Reduce an answer. None for what is evidence of nothing, such as a refusal."""
        if isinstance(comparable, tuple):
            return _of_documents(comparable)
        if not isinstance(comparable, str):  # a vector
            return None
        if len(comparable) > _LONGEST_READ:
            return Sketch(text_digest(comparable))
        return self._of_text(comparable, question)

    def weigh(self, new: Sketch, groups: Sequence[Answers], statistics: Statistics) -> Comparison:
        """Set an answer against rival groups."""
        return Comparison(new, groups, statistics, self._by_custom if self._custom else None)

    def compare(
        self, new: Sketch, known: Sequence[Sketch], statistics: Statistics | None = None
    ) -> Verdict:
        """How an answer stands to some answers that have no rivals."""
        return (
            self.weigh(new, [Answers(tuple(known))], statistics or Statistics()).finding(0).verdict
        )

    def _read(self, text: str, question: str) -> Sketch | None:
        parts, data = take_apart(text), text.encode(errors="replace")
        if is_no_answer(parts):
            return None
        quoted = data.decode() if self._custom is not None and len(text) <= _LONGEST_QUOTED else ""
        meaning = self._meaning(" ".join(excerpt(parts.sentences)).lower())
        return sketch_of(parts, question, text_digest(text), meaning, quoted)

    def _meaning(self, prose: str) -> bytes:
        """The fingerprint in int8. A transformer pass adds little here, at many times the cost."""
        try:
            if not self._encoder.has_fingerprint:
                return b""
            vector = self._encoder.fingerprint(prose)
        except EncoderError:
            return b""
        return bytes(np.rint(vector * 127 / (np.abs(vector).max() or 1)).astype(np.int8).tobytes())

    def _by_custom(self, new: Sketch, known: Sketch, unrelated: bool) -> Verdict:
        if not new.text or not known.text:
            return Verdict.UNSURE
        if unrelated and isinstance(self._custom, ModelJudge):
            return Verdict.DISAGREE  # not worth a call
        try:
            verdict = self._ask_custom(new.text, known.text)
        except Exception as error:
            if not self._failing:  # only its kind: the message may quote an answer
                why = error if isinstance(error, EndpointError) else type(error).__name__
                _log.warning("the judge raised %s; verdicts are unsure", why)
            self._failing = True
            return Verdict.UNSURE
        self._failing = False
        return verdict

    def _call_custom(self, one: str, other: str) -> Verdict:
        same = self._custom(one, other) if self._custom else None
        if same is None:
            return Verdict.UNSURE
        if not isinstance(same, bool | np.bool_):  # "no" is true
            raise TypeError("a judge returns True, False or None")
        return Verdict.AGREE if same else Verdict.DISAGREE


def text_digest(answer: str) -> bytes:
    """The `digest` of the answer's sketch."""
    return _digest(answer.encode(errors="replace"))


def _digest(data: bytes, size: int = 16) -> bytes:
    return blake2b(data, digest_size=size).digest()


def _of_documents(ids: tuple[str, ...]) -> Sketch | None:
    hashes = b"".join(_digest(name.encode(errors="replace"), 4) for name in dict.fromkeys(ids))
    return Sketch(_digest(hashes), documents=hashes[: 4 * _MOST_DOCUMENTS]) if ids else None
