"""A question with everything derived from it, each part computed on first use."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b

from askonce.encoders.base import Vector
from askonce.encoders.managed import ManagedEncoder
from askonce.lang.normalize import Normalizer
from askonce.lang.reading import Reading, read

_REMEMBERED_QUESTIONS = 4096


def wording_id(normal: str) -> bytes:
    """Names a normal form without holding its text."""
    return blake2b(normal.encode(), digest_size=16).digest()


class Question:
    """A question's text and normal form, with its reading and vectors made on first use.

    `fingerprint` and `vector` raise `EncoderError` rather than keep a request waiting.
    """

    __slots__ = ("_fingerprint", "_reading", "_vector", "encoder", "normal", "text", "wording")

    def __init__(self, text: str, normal: str, encoder: ManagedEncoder) -> None:
        self.text = text
        self.normal = normal
        self.wording = wording_id(normal)
        self.encoder = encoder
        self._reading: Reading | None = None
        self._fingerprint: Vector | None = None
        self._vector: Vector | None = None

    @property
    def reading(self) -> Reading:
        if self._reading is None:
            self._reading = read(self.text, self.normal)
        return self._reading

    @property
    def fingerprint(self) -> Vector:
        if self._fingerprint is None:
            cheap = self.encoder.has_fingerprint
            self._fingerprint = self.encoder.fingerprint(self.normal) if cheap else self.vector
        return self._fingerprint

    @property
    def has_vector(self) -> bool:
        return self._vector is not None

    @property
    def vector(self) -> Vector:
        if self._vector is None:
            self._vector = self.encoder.encode([self.text])[0]
        return self._vector


class Reader:
    """Makes questions, and remembers recent ones so that no part is computed twice."""

    def __init__(self, normalizer: Normalizer, encoder: ManagedEncoder) -> None:
        self.normalizer = normalizer
        self.encoder = encoder
        self.question = lru_cache(_REMEMBERED_QUESTIONS)(
            lambda text: Question(text, normalizer(text), encoder)
        )

    def encode_ahead(self, questions: Sequence[Question]) -> None:
        """Fill in `vector` in one batch, waiting for the encoder. For background work."""
        lacking = [question for question in questions if question._vector is None]
        if lacking:
            vectors = self.encoder.encode([question.text for question in lacking], patient=True)
            for question, vector in zip(lacking, vectors, strict=True):
                question._vector = vector
