"""The judge."""

from collections.abc import Sequence
from hashlib import blake2b

from askonce.encoders.managed import ManagedEncoder
from askonce.kinds import Kind
from askonce.match.decision import Gist
from askonce.match.judging.sketch import Sketch, Verdict


class Judge:
    def __init__(self, encoder: ManagedEncoder, custom: object = None) -> None:
        self._encoder = encoder

    def sketch(self, kind: Kind, gist: Gist) -> Sketch | None:
        data = repr(gist).encode() if isinstance(gist, str | tuple) else gist.tobytes()
        return Sketch(blake2b(data, digest_size=16).digest()) if len(gist) else None

    def compare(self, new: Sketch, known: Sequence[Sketch]) -> Verdict:
        return Verdict.AGREE if new in known else Verdict.DISAGREE

    def closeness(self, one: Sketch, other: Sketch) -> float:
        return float(one == other)
