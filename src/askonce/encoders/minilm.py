"""The built-in model, in int8 on onnxruntime."""

import math
import mmap
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from sentencepiece import SentencePieceProcessor

from askonce.encoders import files
from askonce.encoders.base import Vector
from askonce.encoders.native import native_call
from askonce.encoders.runtime import onnxruntime

# The model was trained on 128 tokens, two of which mark the start and the end.
_MOST_TOKENS = 126
_MOST_CHARACTERS = 4096
# An ASCII character is one token at most, and one more may open the text.
_SURELY_FITS = _MOST_TOKENS - 1
_REMEMBERED_WORDS = 2**14
_LONGEST_WORD = 24


class MiniLM:
    """Encodes each text in a pass of its own, on the caller's thread.

    Activations are quantized over a whole pass, so in a batch a text's vector would depend on its
    companions. With no thread pool nothing spins, and the model survives a fork.
    """

    has_fingerprint = True

    def __init__(self, folder: Path) -> None:
        self.identity = (folder / files.IDENTITY).read_text()
        self._pieces = SentencePieceProcessor(model_proto=(folder / files.PIECES).read_bytes())
        self._start, self._end = self._pieces.piece_to_id(["<s>", "</s>"])
        self._word_tokens = lru_cache(_REMEMBERED_WORDS)(self._cut)
        words = np.load(folder / files.WORDS, mmap_mode="r")
        self._words, self._word_pages = np.asarray(words), words.base
        self._terms = np.asarray(np.load(folder / files.TERMS, mmap_mode="r"))
        self._scales, self._weights = np.load(folder / files.FACTORS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(
            folder / files.GRAPH, options, providers=["CPUExecutionProvider"]
        )

    def fits(self, text: str) -> bool:
        if len(text) <= _SURELY_FITS and text.isascii():
            return True
        return len(text) <= _MOST_CHARACTERS and len(self._tokens(text)) <= _MOST_TOKENS

    def fingerprint(self, text: str) -> Vector:
        """The sum of the vectors of the distinct words, the rare ones counting most."""
        tokens = list(set(self._tokens(text))) or [self._start]
        return _unit(self._weights.take(tokens).dot(self._terms.take(tokens, 0)))

    def encode(self, texts: Sequence[str]) -> Vector:
        vectors = np.empty((len(texts), self._words.shape[1]), np.float32)
        for row, text in enumerate(texts):
            tokens = [self._start, *self._tokens(text)[:_MOST_TOKENS], self._end]
            words = self._words[tokens] * self._scales[tokens, None]
            with native_call:
                vectors[row] = _unit(self._session.run(None, {"words": words[None]})[0][0])
        if hasattr(mmap, "MADV_DONTNEED"):
            # The kernel maps far more than the rows read; kept, that would add up to all 96 MB.
            self._word_pages.madvise(mmap.MADV_DONTNEED)
        return vectors

    def _tokens(self, text: str) -> list[int]:
        """Tokenize word by word, with a cache of common words: no token spans a space."""
        text = text[:_MOST_CHARACTERS]
        words = text.split(" ")
        if not text.isascii() or max(map(len, words)) > _LONGEST_WORD:
            return self._cut(text)
        return list(chain.from_iterable(map(self._word_tokens, words)))

    def _cut(self, text: str) -> list[int]:
        with native_call:
            tokens: list[int] = self._pieces.encode(text.encode(errors="replace"))
        return tokens


def _unit(vector: Vector) -> Vector:
    vector /= math.sqrt(vector.dot(vector)) or 1.0
    return vector
