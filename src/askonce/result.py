"""What a lookup returns."""

from collections.abc import Callable
from typing import Any

import msgspec

from askonce.kinds import Cause, Kind, Tier

_LONGEST_ANSWER = 20_000


class Pair(msgspec.Struct, frozen=True, gc=False):
    """An inexact hit: enough to show it to a person, and to mark it wrong later."""

    asked: str
    matched: str
    confidence: float
    at: float
    kind: Kind
    key: bytes  # of the entry that was served
    scope: bytes
    pool: bytes


class FailedAudit(msgspec.Struct, frozen=True):
    """A would-be hit whose cached answer disagreed with the origin's fresh one."""

    pair: Pair
    cached: str
    fresh: str
    shadow: bool = False  # shadow mode compared them

    @classmethod
    def of(cls, pair: Pair, cached: object, fresh: object, shadow: bool = False) -> "FailedAudit":
        """From the parts of both answers that the judge compared."""
        return cls(pair, str(cached)[:_LONGEST_ANSWER], str(fresh)[:_LONGEST_ANSWER], shadow)


class Result(msgspec.Struct, frozen=True):
    """A hit or a miss. It is true for a hit, whatever the value."""

    hit: bool
    value: Any = None
    tier: Tier | None = None
    reason: str = ""
    cause: Cause | None = None  # why it missed
    matched_question: str | None = None  # on a miss, the question that came closest
    confidence: float | None = None
    entry_id: str | None = None  # on a miss, set if the new value was cached
    created_at: float | None = None
    expires_at: float | None = None
    tags: tuple[str, ...] = ()
    pair: Pair | None = None
    _clock: Callable[[], float] | None = None
    blended: bool = False  # the value is an estimated vector, or a batch that holds one
    verified: bool = False  # the verifier picked it
    curated: bool = False  # an operator loaded, approved or corrected the value

    @property
    def age(self) -> float | None:
        """Seconds since the value was computed."""
        if self._clock is None or self.created_at is None:
            return None
        return max(0.0, self._clock() - self.created_at)

    def __bool__(self) -> bool:
        return self.hit

    def __repr__(self) -> str:
        outcome = f"tier='{self.tier}'" if self.hit else f"cause='{self.cause}'"
        return f"Result(hit={self.hit}, value={self.value!r}, {outcome}, reason={self.reason!r})"
