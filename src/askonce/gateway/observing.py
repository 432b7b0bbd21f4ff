"""A log line and a span for each request. Without either, the gateway runs unwrapped."""

import logging
import time
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

from askonce.gateway.asgi import App, Receive, Scope, Send
from askonce.gateway.config import Config
from askonce.gateway.headers import ENTRY
from askonce.gateway.protocols.table import endpoint_at
from askonce.kinds import Tier
from askonce.runtime.tracing import active_tracer

if TYPE_CHECKING:
    from opentelemetry.trace import Tracer

logger = logging.getLogger("askonce.requests")

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")


def observed(app: App, config: Config) -> App:
    logger.setLevel(logging.INFO)  # these lines have their own setting
    tracer = active_tracer()
    return Observed(app, tracer, config.log_requests) if tracer or config.log_requests else app


class Observed:
    """Wraps an ASGI app to log and trace its requests.

    A path or a query may hold a key, so a request is named only by its protocol.
    """

    def __init__(self, app: App, tracer: "Tracer | None", logs: bool) -> None:
        self._app = app
        self._tracer = tracer
        self._logs = logs

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(("/askonce", "/metrics", "/health")):
            return await self._app(scope, receive, send)
        endpoint = endpoint_at(scope["path"])
        facts: dict[str, Any] = {
            "method": scope["method"] if scope["method"] in _METHODS else "_OTHER",
            "route": endpoint.name if endpoint else "other",
        }

        async def noting(message: MutableMapping[str, Any]) -> None:
            if message["type"] == "http.response.start":
                facts.update(outcome_of(message))
            await send(message)

        began = time.perf_counter()
        try:
            if self._tracer is None:
                return await self._app(scope, receive, noting)
            return await self._spanned(self._tracer, facts, scope, receive, noting)
        finally:
            if self._logs:
                facts["milliseconds"] = round((time.perf_counter() - began) * 1e3, 3)
                logger.info("request", extra={"fields": facts})

    async def _spanned(
        self, tracer: "Tracer", facts: dict[str, Any], scope: Scope, receive: Receive, send: Send
    ) -> None:
        from opentelemetry import propagate, trace  # there is a tracer, so it is installed

        headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]}
        with tracer.start_as_current_span(
            f"{facts['method']} {facts['route']}",
            propagate.extract(headers),
            trace.SpanKind.SERVER,
            {"http.request.method": facts["method"], "http.route": facts["route"]},
            record_exception=False,  # its message may quote a question
            set_status_on_exception=False,
        ) as span:
            if (context := span.get_span_context()).is_valid:
                facts["trace"] = trace.format_trace_id(context.trace_id)
            await self._app(scope, receive, send)
            if status := facts.get("status"):  # none if the client left first
                span.set_attribute("http.response.status_code", status)
                if status >= 500:
                    span.set_status(trace.StatusCode.ERROR)


def outcome_of(start: MutableMapping[str, Any]) -> dict[str, Any]:
    """Read the log fields from a reply's headers. Ours come last, and so hide the upstream's."""
    headers, outcome = dict(start["headers"]), {"status": start["status"]}
    cache, *parameters = headers.get(b"cache-status", b"").decode("latin-1").split("; ")
    if cache != "askonce":
        return outcome
    told = dict(parameter.partition("=")[::2] for parameter in parameters)
    if "hit" in told:
        # In place of "semantic", the header may say what decided: the verifier, or a blend.
        detail = told.get("detail")
        outcome |= {"hit": True, "tier": detail if detail in tuple(Tier) else Tier.SEMANTIC}
    elif "collapsed" in told and start["status"] == 200:
        outcome |= {"hit": True, "tier": Tier.EXACT}
    else:
        outcome |= {"hit": False, "cause": told.get("detail")}
    if ENTRY in headers:
        outcome["entry"] = headers[ENTRY].decode("latin-1")
    return outcome
