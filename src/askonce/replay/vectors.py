"""An encoder that remembers, so that many replays of one log encode it once."""

from collections.abc import Sequence

import numpy as np

from askonce.encoders.base import Vector
from askonce.encoders.managed import load_encoder
from askonce.errors import EncoderError


class RememberingEncoder:
    def __init__(self, spec: object = None) -> None:
        self._encoder = encoder = load_encoder(spec)
        if not encoder.wait():
            raise EncoderError("the encoder could not be loaded, so nothing can be measured")
        self.identity = encoder.identity
        self.has_fingerprint = encoder.has_fingerprint
        self._vectors: dict[str, Vector] = {}

    def fits(self, text: str) -> bool:
        return self._encoder.fits(text)

    def fingerprint(self, text: str) -> Vector:
        return self._encoder.fingerprint(text)

    def encode(self, texts: Sequence[str]) -> Vector:
        if new := [text for text in texts if text not in self._vectors]:
            self._vectors.update(zip(new, self._encoder.encode(new, patient=True), strict=True))
        return np.stack([self._vectors[text] for text in texts])
