"""What a lookup that finds nothing hands on: to the verifier, the single flight and the writer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from askonce.admission.policy import Admission
from askonce.engine.candidates import ScopeCandidates
from askonce.engine.coherence import View
from askonce.engine.keys import ScopeKeys
from askonce.engine.request import Request
from askonce.kinds import Cause
from askonce.match.blend import Blend
from askonce.match.decision import Ask, Decision
from askonce.result import Result
from askonce.stores.base import Entry


class Location(NamedTuple):
    """Where a request's entry belongs, and how the store stood when the request began."""

    view: View
    scope_keys: ScopeKeys
    key: bytes


@dataclass(slots=True)
class LookupMiss:
    """Why a lookup found nothing, with what it takes to store the origin's answer."""

    request: Request
    cause: Cause = Cause.NEW
    why: str = "Nothing like it is cached in this scope."
    excluded: bool = False  # it may not even be looked up
    admission: Admission | None = None  # None for a request that bypasses the cache
    location: Location | None = None  # None while the store is away
    ask: Ask | None = None  # None for a request that matches only exactly
    decision: Decision | None = None
    closest: Entry | None = None  # that of the decision's candidate
    passed_curated: bool = False  # a curated entry matched, but could not be served
    sources: Sequence[Entry] = ()  # those of the decision's blend
    candidates: ScopeCandidates | None = None  # those that the semantic tier turned down
    in_faq: "LookupMiss | None" = None  # the same request's miss in its `faq_scope`

    @property
    def blend(self) -> Blend | None:
        notes = self.decision and self.decision.notes
        return notes if isinstance(notes, Blend) else None

    def because(self, cause: Cause, why: str) -> None:
        self.cause, self.why = cause, why

    def result(self, value: object = None, entry: Entry | None = None) -> Result:
        """The miss as the caller sees it. `entry` is the one that was made of the value."""
        result = Result(False, value, None, self.why, self.cause)
        if self.decision and self.closest:
            confidence = self.decision.confidence
            result = replace(result, matched_question=self.closest.question, confidence=confidence)
        return describing(result, entry)


def describing(result: Result, entry: Entry | None) -> Result:
    """Add an entry's id, times and tags to a result."""
    if entry is None:
        return result
    times = {"created_at": entry.created, "expires_at": entry.expires}
    return replace(result, entry_id=entry.key.hex(), tags=entry.tags, **times)
