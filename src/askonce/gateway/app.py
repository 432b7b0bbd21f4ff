"""The gateway as a bare ASGI app: it sends each request its way."""

from collections.abc import MutableMapping
from contextlib import suppress
from functools import partial
from typing import Any

from askonce.cache import Cache
from askonce.gateway import response_ids
from askonce.gateway.activity import ActivityLog
from askonce.gateway.answering import Answering
from askonce.gateway.api.app import ROOT, ApiApp
from askonce.gateway.api.service import Service
from askonce.gateway.asgi import (
    JSON,
    App,
    Disconnected,
    Headers,
    Receive,
    Refused,
    Scope,
    Send,
    disconnection,
    read_body,
    respond,
    sized,
    unless,
)
from askonce.gateway.batches import BatchRequest
from askonce.gateway.config import Config, store_url
from askonce.gateway.cors import CorsHeaders
from askonce.gateway.planning import BatchPlan, Bypass, Incoming, Plan, Planner, model_of
from askonce.gateway.protocols.base import Uncacheable
from askonce.gateway.protocols.table import endpoint_at, provider_at
from askonce.gateway.ready import ReadyReplies
from askonce.gateway.response_ids import Expansion, HeldError
from askonce.gateway.response_records import PREVIOUS
from askonce.gateway.retries import Retries
from askonce.gateway.revocation import Revocations
from askonce.gateway.tickets import Tickets
from askonce.gateway.upstream import Upstream
from askonce.kinds import Cause

HEALTH_PATH = "/health"
# Left out where we may change a request's body, or read its reply.
_ABOUT_THE_BYTES = (b"content-length", b"accept-encoding")


class Gateway:
    """The gateway's ASGI app. Make it inside the event loop that will run it."""

    def __init__(self, config: Config, cache: Cache) -> None:
        # Serves /askonce/ and /metrics, which never go upstream.
        self.mounted: App | None = None
        self._cache = cache
        self._planner = Planner(cache, config)
        self._router = router = self._planner.router
        self._revocations = Revocations(cache, router.ignored_headers)
        self._cors = CorsHeaders(cache)
        self._retries = Retries(cache)
        alone = config.workers == 1 and store_url(config).startswith(("memory:", "sqlite:"))
        self._ids = response_ids.ResponseIds(cache, router.ignored_headers, alone=alone)
        self._upstream = Upstream(
            self._revocations.refuse, cache.engine.count, config.upstream_timeout
        )
        self._activity = ActivityLog(cache.engine)
        self._ready = ReadyReplies(cache, self._activity.add_repeat)
        tickets = Tickets(cache.engine)
        self._answering = Answering(cache, self._upstream, self._ids, tickets)
        self._service = Service(config, cache, tickets, self._ready, self._activity)
        self._api = ApiApp(config, self._service, self._ready)

    async def close(self) -> None:
        self._service.close()
        await self._upstream.close()
        self._activity.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = self._router.split(scope["path"])[1] if self._router.prefixes else scope["path"]
        try:
            if scope["method"] != "POST" or endpoint_at(path) is None:
                if scope["path"].startswith(ROOT):
                    return await self._api(scope, receive, send)
                return await self._other(path, scope, receive, send)
            body = await read_body(scope, receive)
            key = self._ready.key(scope, body)
            if key and (ready := self._ready.find(key)):
                return await ready.send(send)
            await unless(disconnection(receive), self._post(path, scope, body, key, send))
        except Refused as refusal:
            await respond(send, *provider_at(path, scope["headers"]).refusing(refusal))
        except Disconnected:
            pass

    async def _post(
        self, path: str, scope: Scope, body: bytes, key: bytes | None, send: Send
    ) -> None:
        """Serves a request whose body has been read. `key` names it among the ready replies."""
        headers: Headers = scope["headers"]
        target = _target(scope)
        if not response_ids.may_hold_ids(path, body):
            return await self._plan(path, target, headers, Expansion(body, body), key, send)
        bodies, held = await self._ids.expand(body, headers), HeldError(send)
        headers = [pair for pair in headers if pair[0] not in _ABOUT_THE_BYTES]
        await self._plan(path, target, headers, bodies, key if bodies.read is body else None, held)
        if held.messages and (
            mended := await self._ids.without_lost_items(bodies.sent, headers, held.body())
        ):
            return await self._plan(path, target, headers, Expansion(mended, mended), None, send)
        return await held.release()

    async def _plan(
        self,
        path: str,
        target: str,
        headers: Headers,
        bodies: Expansion,
        key: bytes | None,
        send: Send,
    ) -> None:
        body = bodies.read
        try:
            plan = await sized(len(body), self._planner.plan, target, headers, body)
        except Refused:
            if not (route := self._router.find(target, "")).settings.shadow:
                raise
            incoming = Incoming(self._router.url(route, target, headers), headers, bodies.sent)
            return await self._upstream.relay("POST", incoming, bodies.sent, send, Cause.BYPASSED)
        if bodies.previous:
            plan = _sending(plan, bodies)
        exchange = self._activity.begin(plan, send)
        try:
            return await self._planned(path, plan, body, key, exchange.send)
        except Refused as refusal:
            exchange.status = refusal.status
            raise
        finally:
            self._activity.end(exchange)

    async def _planned(
        self, path: str, plan: Plan | BatchPlan | Bypass, body: bytes, key: bytes | None, send: Send
    ) -> None:
        """Serves a request through the cache, or passes it through if it can't be cached."""
        incoming, cause = plan.envelope.incoming, Cause.BYPASSED
        if isinstance(plan, Bypass):
            cause = plan.cause
            if endpoint_at(path):
                shadow = bool(plan.envelope.route.settings.shadow)
                self._cache.engine.count_bypass(cause, shadow, plan.envelope.owner_tags)
        else:
            with suppress(Uncacheable):
                return await self._cached(plan, body, key, send)
        plan.envelope.options.require_upstream()
        return await self._upstream.relay("POST", incoming, incoming.body, send, cause)

    async def _cached(
        self, plan: Plan | BatchPlan, body: bytes, key: bytes | None, send: Send
    ) -> None:
        """Serves a cacheable request, once its key and its browser's origin are checked."""
        incoming, edition = plan.envelope.incoming, self._cache.engine.records.edition()
        cors: Headers | None = []
        if origin := dict(incoming.headers).get(b"origin"):
            cors = await self._cors.recall(incoming.url, origin)
            send = self._cors.sending(send, incoming.url, origin)
        if is_refused := await self._revocations.is_refused(incoming):
            send = self._accepting(send, incoming)
        for request in [plan.request] if isinstance(plan, Plan) else plan.requests.values():
            request.must_miss = is_refused or cors is None
        keep = None
        if isinstance(plan, BatchPlan):
            first, *others = plan.requests.values()
            if key and not others and first.max_age is None:
                keep = partial(self._ready.keep, key, edition, first, cors or [])
            return await BatchRequest(self._cache, self._upstream, plan).serve(keep, send)
        if plan.is_sampled and plan.envelope.users:
            if await self._retries.is_retry(plan):
                plan.request.max_age = 0.0
        elif key and plan.request.max_age is None:
            keep = partial(self._ready.keep, key, edition, plan.request, cors or [])
        return await self._answering.answer(plan, body, keep, send)

    def _accepting(self, send: Send, incoming: Incoming) -> Send:
        """Wraps `send`, so that a refused key gets its hits back when its call succeeds."""

        async def noting(message: MutableMapping[str, Any]) -> None:
            if message.get("status") == 200:
                await self._revocations.accept(incoming)
            await send(message)

        return noting

    async def _other(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        """Serves a request that is not a POST to a cached endpoint."""
        if scope["path"] == HEALTH_PATH:
            await respond(send, 200, [JSON], b'{"status":"ok"}')
        elif scope["path"].lstrip("/").partition("/")[0] not in ("askonce", "metrics"):
            await self._uncached(path, scope, receive, send)
        elif self.mounted:
            await self.mounted(scope, receive, send)
        else:
            raise Refused(404, "Nothing is served at this path.")

    async def _uncached(self, path: str, scope: Scope, receive: Receive, send: Send) -> None:
        """Passes a request through, unless it concerns a Responses id of ours."""
        target, headers, method = _target(scope), scope["headers"], scope["method"]
        route = self._router.find(target, model_of({}, path, headers))
        url = self._router.url(route, target, headers)
        if method != "OPTIONS" and (resource := response_ids.RESOURCE.fullmatch(path)):
            if await self._revocations.is_refused(Incoming(url, headers, b"")):
                raise Refused(401, "The upstream has refused this key.")
            if (origin := dict(headers).get(b"origin")) and await self._cors.recall(url, origin):
                send = self._cors.sending(send, url, origin)
            query = target.partition("?")[2]
            check = partial(self._check_credential, Incoming(url, headers, b""))
            return await respond(
                send, *await self._ids.serve(method, resource, query, headers, check)
            )
        if method == "DELETE":
            await self._ids.note_deletion(path, headers)
        # The body may name a model that has its own route, or one of our ids.
        is_json = method == "POST" and b"json" in dict(headers).get(b"content-type", b"")
        may_be_read = is_json and (self._router.reads_models or response_ids.may_hold_ids(path))
        if may_be_read and dict(headers).get(b"content-length") != b"0":
            body = await read_body(scope, receive)
            return await unless(disconnection(receive), self._post(path, scope, body, None, send))
        return await self._upstream.relay_unread(url, scope, receive, send)

    async def _check_credential(self, incoming: Incoming) -> None:
        """Asks the upstream for an id of ours. It looks for that only if it takes the key."""

        async def note(message: MutableMapping[str, Any]) -> None:
            if (status := message.get("status", 200)) not in (200, 400, 404):
                raise Refused(
                    401 if status in (401, 403) else 502, "The upstream did not take this token."
                )

        await self._upstream.relay("GET", incoming, None, note, Cause.BYPASSED)


def _sending(plan: Plan | BatchPlan | Bypass, bodies: Expansion) -> Plan | BatchPlan | Bypass:
    """The plan of a request whose earlier turns were written out for the lookup alone."""
    envelope = plan.envelope._replace(incoming=plan.envelope.incoming._replace(body=bodies.sent))
    if not isinstance(plan, Plan):
        return plan._replace(envelope=envelope)
    plan.envelope, plan.reply_options.echo[PREVIOUS] = envelope, bodies.previous
    return plan


def _target(scope: Scope) -> str:
    """The path and query as they were sent."""
    query = b"?" + scope["query_string"] if scope["query_string"] else b""
    return str((scope["raw_path"] + query).decode("latin-1"))
