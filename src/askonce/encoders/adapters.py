"""Encoders made of the user's own function or model."""

import hashlib
import threading
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from askonce.encoders.base import Vector, unit_rows

_PROBES = ("How do I reset my password?", "如何申请退款？", "Convert 10 USD to EUR, then back.")


class CallableEncoder:
    """Wraps a function from a list of texts to one vector for each, in order.

    `name` stands for the model: change it when the vectors change. Without one, the function is
    known by what it returns for three fixed texts. Text over `max_bytes` of UTF-8 is taken to be
    more than the model reads, and is never matched by meaning.
    """

    has_fingerprint = False

    def __init__(
        self,
        function: Callable[[list[str]], ArrayLike],
        *,
        name: str | None = None,
        max_bytes: int = 384,
    ) -> None:
        self._function = function
        self._identity = name and f"named-{name}"
        self._max_bytes = max_bytes

    @property
    def identity(self) -> str:
        self._identity = self._identity or self._recognize()
        return self._identity

    def fits(self, text: str) -> bool:
        limit = self._max_bytes
        return len(text) <= limit and len(text.encode(errors="replace")) <= limit

    def fingerprint(self, text: str) -> Vector:
        vector: Vector = self.encode([text])[0]
        return vector

    def encode(self, texts: Sequence[str]) -> Vector:
        return unit_rows(self._function(list(texts)), len(texts))

    def _recognize(self) -> str:
        return f"probed-{self._signature(bits=128)}"

    def _signature(self, bits: int) -> str:
        """Which side of some fixed planes the probes' vectors lie on.

        A hash of the numbers would change with rounding noise. Here each bit flips with a chance
        of angle / pi: next to never for noise, and half the time for another model.
        """
        vectors = self.encode(_PROBES)
        stream = hashlib.shake_128(b"askonce").digest(bits * vectors.size)
        planes = np.frombuffer(stream, np.uint8).reshape(bits, -1) - 127.5
        return f"{vectors.shape[1]}-{np.packbits(planes @ vectors.ravel() > 0).tobytes().hex()}"


class SentenceTransformerEncoder(CallableEncoder):
    """Wraps a loaded `sentence_transformers.SentenceTransformer`."""

    def __init__(self, model: Any, *, name: str | None = None) -> None:
        super().__init__(self._embed, name=name)
        self._model = model
        # A tokenizer is unsafe to share between threads, and `fits` must not wait for a pass.
        self._tokenizer = deepcopy(model.tokenizer)
        self._encoding, self._counting = threading.Lock(), threading.Lock()

    def fits(self, text: str) -> bool:
        limit: int = self._model.max_seq_length
        if len(text) > 32 * limit:
            return False
        prompt = self._model.prompts.get(self._model.default_prompt_name) or ""
        with self._counting:
            tokens = self._tokenizer(prompt + text, truncation=False, verbose=False)["input_ids"]
        return len(tokens) <= limit

    def _embed(self, texts: list[str]) -> Any:
        with self._encoding:
            return self._model.encode(texts, show_progress_bar=False)
