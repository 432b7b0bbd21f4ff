"""One process of the gateway, from its socket to its last write."""

import asyncio
import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from askonce.cache import Cache
from askonce.gateway.admin.app import AdminApp
from askonce.gateway.app import Gateway
from askonce.gateway.config import Config, open_cache
from askonce.gateway.observing import observed
from askonce.lang.reading import warm_up
from askonce.telemetry.logs import log_as_json

_SECONDS_TO_FINISH = 20
_SECONDS_TO_CATCH_UP = 2
_LARGEST_HEAD = 256 * 2**10
_BACKLOG = 2_048
# Longer than clients and load balancers keep an idle connection, so that they close it first.
_IDLE_SECONDS = 75


def work(config: Config, listener: socket.socket, when_ready: Callable[[], None]) -> None:
    """`when_ready` is called once requests can be served, just before the first is taken."""
    log_as_json(config.log_level)
    _allow_many_connections()
    with open_cache(config) as cache:
        _get_ready(cache)
        gc.freeze()  # the collector need never walk the dictionaries again
        options = uvicorn.Config(
            "",
            http=_BoundedHead,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        )
        with asyncio.Runner(loop_factory=options.get_loop_factory()) as runner:
            runner.run(_serve(config, cache, options, listener, when_ready))


def _get_ready(cache: Cache) -> None:
    """The model is waited for. A large index goes on loading while requests are served."""
    catching_up = threading.Thread(target=cache.flush, name="askonce-start", daemon=True)
    catching_up.start()
    warm_up()
    if cache.engine.settings.semantic:
        cache.engine.encoder.wait()
    catching_up.join(_SECONDS_TO_CATCH_UP)


class _BoundedHead(HttpToolsProtocol):
    """httptools alone would gather a request's headers without end."""

    _head_bytes = 0

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is not None and self.cycle.scope is self.scope:  # the head is complete
            self._head_bytes = 0
            return
        self._head_bytes += len(data)
        if self._head_bytes > _LARGEST_HEAD and not self.transport.is_closing():
            self.send_400_response(f"askonce: The headers are over {_LARGEST_HEAD // 2**10} KB.")


async def _serve(
    config: Config,
    cache: Cache,
    options: uvicorn.Config,
    listener: socket.socket,
    when_ready: Callable[[], None],
) -> None:
    gateway = Gateway(config, cache)
    gateway.mounted = AdminApp(config, cache)
    options.app = observed(gateway, config)
    server = uvicorn.Server(options)
    # uvicorn raises its signal again when it is done, which would end us before the flush.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    try:
        when_ready()
        await server.serve([listener])
    finally:
        await gateway.close()


def _allow_many_connections() -> None:
    """Each open stream takes two files, and the usual soft limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
