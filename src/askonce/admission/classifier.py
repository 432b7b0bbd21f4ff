"""Small linear classifiers of short texts, in any language.

A model has three stages, each a logistic regression for each label:

1. Hashed byte n-grams (Weinberger et al. 2009). It decides when there is no encoder.
2. The n-grams and the encoder's fingerprint. It clears most texts in microseconds.
3. Those and the transformer's vector. It decides the texts that stage 2 could not clear.

`scripts/train_admission.py` makes the weights from the examples in `scripts/admission/`.
"""

import re
import unicodedata
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from askonce.encoders.managed import ManagedEncoder
from askonce.errors import EncoderError

Labels: TypeAlias = frozenset[str]

WEIGHTS = Path(__file__).with_name("weights")

# In bytes of UTF-8, so a stem or a few short words in English, and one or two Chinese characters.
_GRAM_SIZES = (2, 3, 4, 6, 8)
_MASKS = np.array([[256**size - 1] for size in _GRAM_SIZES], np.uint64)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash
_SAME_DIGITS = bytes.maketrans(b"123456789", b"000000000")
_WORD_END = re.compile(r"[?.!,¿¡؟]*\s+|[。¿¡]")
_REMEMBERED_TEXTS = 4096
# While the transformer is too busy, a score of stage 2 above this says yes.
_STRONG_DOUBT = 0.7


def hashed_grams(text: str, bits: int) -> NDArray[np.int64]:
    """The bucket of each n-gram. Case, closing punctuation and the values of digits don't count."""
    plain = _WORD_END.sub(" ", unicodedata.normalize("NFKC", f"^ {text} ").lower())
    data = plain.encode(errors="replace").translate(_SAME_DIGITS)
    # The eight bytes from each position on, as one number.
    windows = np.ndarray(len(data), "<u8", data + bytes(7), strides=(1,))
    buckets: NDArray[np.uint64] = (windows & _MASKS) * _GOLDEN_RATIO >> np.uint64(64 - bits)
    return buckets.ravel().view(np.int64)


class _Weights(NamedTuple):
    """The weights. A score above zero says yes, or at stage 2, maybe."""

    labels: list[str]
    encoder: str  # the identity of the encoder that stages 2 and 3 were trained on
    grams: NDArray[np.float32]  # bucket, stage and label
    bias: NDArray[np.float32]  # stage, label
    fingerprint: NDArray[np.float32]  # stages 2 and 3, label, dimension
    vector: NDArray[np.float32]  # label, dimension


class Classifier:
    """Gives a text its labels. The weights are read on first use."""

    def __init__(self, name: str) -> None:
        self._name = name
        # By hash, so that no private text stays in memory.
        self._seen: dict[tuple[int, bool], Labels] = {}

    def labels(
        self, text: str, encoder: ManagedEncoder | None = None, ruled_out: Labels = frozenset()
    ) -> Labels:
        """The text's labels. It blocks for a pass of the transformer if the text is doubtful.

        `ruled_out` must depend on the text alone.
        """
        if encoder and not (encoder.ready and encoder.identity == self._model.encoder):
            encoder = None
        key = hash(text), encoder is None
        if (known := self._seen.get(key)) is not None:
            return known
        scores = self._gram_scores(text)
        if encoder is None:
            labels = self._named(scores[0]) - ruled_out
        else:
            scores[1:] += self._model.fingerprint @ encoder.fingerprint(text.lower())
            if labels := self._named(scores[1]) - ruled_out:
                try:
                    labels &= self._named(
                        scores[2] + self._model.vector @ encoder.encode([text])[0]
                    )
                except EncoderError:
                    return labels & self._named(scores[1] - _STRONG_DOUBT)  # not remembered
        if len(self._seen) >= _REMEMBERED_TEXTS:
            self._seen.clear()
        self._seen[key] = labels
        return labels

    def _gram_scores(self, text: str) -> NDArray[np.float32]:
        model = self._model
        buckets = hashed_grams(text, len(model.grams).bit_length() - 1)
        shares = np.full(len(buckets), len(buckets) ** -0.5, np.float32)
        sums: NDArray[np.float32] = shares @ model.grams.take(buckets, 0)
        return sums.reshape(model.bias.shape) + model.bias

    def _named(self, scores: NDArray[np.float32]) -> Labels:
        named = zip(self._model.labels, scores.tolist(), strict=True)
        return frozenset([label for label, score in named if score > 0])

    @cached_property
    def _model(self) -> _Weights:
        with np.load(WEIGHTS / f"{self._name}.npz") as file:
            return _Weights(
                file["labels"].tolist(),
                str(file["encoder"]),
                file["grams"] * file["gram_scales"],
                file["bias"],
                file["fingerprint"],
                file["vector"],
            )
