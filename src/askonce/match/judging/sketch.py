"""What the judge keeps of an answer."""

from dataclasses import dataclass
from enum import Enum


class Verdict(Enum):
    AGREE = "agree"
    DISAGREE = "disagree"
    UNSURE = "unsure"


@dataclass(frozen=True, slots=True)
class Sketch:
    digest: bytes

    def pack(self) -> bytes:
        return self.digest

    @classmethod
    def unpack(cls, packed: bytes) -> "Sketch":
        return cls(packed)
