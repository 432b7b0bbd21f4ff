"""The gateway as a bare ASGI app."""

from contextlib import suppress

from askonce.cache import Cache
from askonce.gateway import routes
from askonce.gateway.answering import Answering
from askonce.gateway.asgi import (
    JSON,
    App,
    Disconnected,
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
from askonce.gateway.batches import Batch
from askonce.gateway.config import Config
from askonce.gateway.errors import error_reply
from askonce.gateway.planning import BatchPlan, Incoming, Plan, Planner
from askonce.gateway.protocols.base import Uncacheable
from askonce.gateway.ready import ReadyReplies
from askonce.gateway.upstream import Upstream
from askonce.kinds import Cause

HEALTH_PATH = "/health"


class Gateway:
    """Make it inside the event loop that will run it."""

    def __init__(self, config: Config, cache: Cache) -> None:
        # Serves /askonce/ and /metrics, which never go upstream.
        self.mounted: App | None = None
        self._config = config
        self._cache = cache
        self._upstream = Upstream()
        self._planner = Planner(cache, config)
        self._ready = ReadyReplies(cache)
        self._answering = Answering(cache, self._upstream, self._ready)

    async def close(self) -> None:
        await self._upstream.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            endpoint = routes.endpoint(scope["path"]) if scope["method"] == "POST" else None
            if endpoint is None:
                return await self._other(scope, receive, send)
            body = await read_body(scope, receive)
            key = self._ready.key(scope, body)
            if key and (ready := self._ready.find(key)):
                await send({"type": "http.response.start", "status": 200, "headers": ready.headers})
                return await send({"type": "http.response.body", "body": ready.body})
            incoming = Incoming(self._url(scope), scope["headers"], body)
            await unless(disconnection(receive), self._cached(endpoint, incoming, key, send))
        except Refused as refusal:
            anthropic = routes.is_anthropic(scope["path"], scope["headers"])
            await respond(send, *error_reply(refusal, anthropic))
        except Disconnected:
            pass

    async def _cached(
        self, endpoint: str, incoming: Incoming, key: bytes | None, send: Send
    ) -> None:
        size = len(incoming.body)
        plan: Plan | BatchPlan | None
        if endpoint == routes.EMBEDDINGS:
            plan = await sized(size, self._planner.batch, incoming)
        else:
            plan = await sized(size, self._planner.answer, routes.PROTOCOLS[endpoint], incoming)
        with suppress(Uncacheable):
            if isinstance(plan, Plan):
                return await self._answering.answer(plan, key, send)
            if isinstance(plan, BatchPlan):
                return await respond(send, *await Batch(self._cache, self._upstream, plan).reply())
            self._cache.engine.count_bypass()
        return await self._upstream.relay("POST", incoming, incoming.body, send, Cause.BYPASSED)

    async def _other(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == HEALTH_PATH:
            await respond(send, 200, [JSON], b'{"status":"ok"}')
        elif scope["path"].lstrip("/").partition("/")[0] not in ("askonce", "metrics"):
            await self._upstream.relay_unread(self._url(scope), scope, receive, send)
        elif self.mounted:
            await self.mounted(scope, receive, send)
        else:
            raise Refused(404, "Nothing is served at this path.")

    def _url(self, scope: Scope) -> str:
        query = b"?" + scope["query_string"] if scope["query_string"] else b""
        target = (scope["raw_path"] + query).decode("latin-1")
        return routes.upstream_url(self._config.upstream, target, scope["headers"])
