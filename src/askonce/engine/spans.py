"""Describes a lookup as an OpenTelemetry span."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

from askonce.engine.flights import Miss
from askonce.kinds import Kind, Tier
from askonce.result import Result
from askonce.runtime.broadcast import Subscription
from askonce.runtime.steps import Steps

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

Found = TypeVar("Found", bound=Result | Miss | Subscription | Sequence[Result | Miss | None])


def spanned(tracer: "Tracer", kind: Kind, lookup: Steps[Found]) -> Steps[Found]:
    # Not made current: that would record exceptions, whose messages may quote a question.
    span = tracer.start_span("askonce.lookup", attributes={"askonce.kind": kind.value})
    try:
        found = yield from lookup
        if span.is_recording():
            facts = _facts(found).items()
            span.set_attributes({f"askonce.{k}": v for k, v in facts if v is not None})
        return found
    finally:
        span.end()


def _facts(
    found: Result | Miss | Subscription | Sequence[Result | Miss | None],
) -> dict[str, str | float | None]:
    if isinstance(found, Subscription):
        return {"hit": True, "tier": Tier.EXACT.value}
    if isinstance(found, Sequence):
        return {"batch.size": len(found), "batch.hits": sum(type(x) is Result for x in found)}
    if isinstance(found, Miss) or not found.hit:
        return {"hit": False, "cause": str(found.cause)}
    return {
        "hit": True,
        "tier": str(found.tier),
        "confidence": None if found.confidence is None else float(found.confidence),
        "entry": found.entry_id,
        "age": found.age,
    }
