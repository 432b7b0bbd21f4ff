"""Finds the application's OpenTelemetry tracer, without ever importing OpenTelemetry."""

import sys
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer, TracerProvider


def active_tracer() -> "Tracer | None":
    """The application's tracer, or None until it has set up a provider."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None:
        return None
    try:
        provider = trace.get_tracer_provider()
    except AttributeError:  # another thread is still importing it
        return None
    if isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider):
        return None
    return _tracer_of(provider)


@cache
def _tracer_of(provider: "TracerProvider") -> "Tracer":
    return provider.get_tracer("askonce")
