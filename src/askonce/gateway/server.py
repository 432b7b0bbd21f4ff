"""Runs one worker process of the gateway: start-up, serving and shutdown."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any, cast

import uvicorn

from askonce.cache import Cache
from askonce.gateway.admin.app import AdminApp
from askonce.gateway.app import Gateway
from askonce.gateway.asgi import upload_budget
from askonce.gateway.config import Config, open_cache
from askonce.gateway.connections import LimitedProtocol
from askonce.gateway.launch import SECONDS_TO_EXIT
from askonce.gateway.observing import observed
from askonce.lang.reading import warm_up
from askonce.telemetry.logs import log_as_json

logger = logging.getLogger("askonce.gateway")

_SECONDS_FOR_OPEN_REQUESTS = 20
_SECONDS_FOR_LEARNING = 3
_SECONDS_FOR_INDEX = 2
_SECONDS_FOR_MODEL = 30
_BACKLOG = 2_048
# Longer than clients and load balancers keep an idle connection, so that they close it first.
_IDLE_SECONDS = 75


def run_worker(config: Config, listener: socket.socket, when_ready: Callable[[], None]) -> None:
    """Serve until SIGTERM or SIGINT. `when_ready` is called just before the first request."""
    log_as_json(config.log_level)
    _raise_open_file_limit()
    upload_budget.limit = config.upload_bytes
    options = _uvicorn_options(config)
    # The cache closes first: closing the loop waits for threads that a locked store may hold up.
    runner = asyncio.Runner(loop_factory=options.get_loop_factory())
    with runner, open_cache(config) as cache:
        _warm_up(cache)
        gc.freeze()  # the collector need never walk the dictionaries again
        runner.run(_serve(config, cache, options, listener, when_ready))
        cache.engine.close(learn_for=_SECONDS_FOR_LEARNING)


def _uvicorn_options(config: Config) -> uvicorn.Config:
    return uvicorn.Config(
        "",
        http=cast(Any, partial(LimitedProtocol, client_timeout=config.client_timeout)),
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
        timeout_graceful_shutdown=_SECONDS_FOR_OPEN_REQUESTS,
    )


def _warm_up(cache: Cache) -> None:
    """Wait for a model that only has to be loaded. A download or a large index goes on behind."""
    loading = threading.Thread(target=cache.flush, name="askonce-start", daemon=True)
    loading.start()
    warm_up()
    if cache.engine.settings.semantic and cache.engine.encoder.installed:
        cache.engine.encoder.wait(_SECONDS_FOR_MODEL)
    # Or each of the first requests would compile the patterns for itself, all at once.
    cache.engine.admit(cache.request("Is it open on day 1?", "You are an assistant."))
    loading.join(_SECONDS_FOR_INDEX)


class _Server(uvicorn.Server):
    """Ends the process `SECONDS_TO_EXIT` after it is told to stop, whatever is still pending."""

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if not self.should_exit:
            deadline = threading.Timer(SECONDS_TO_EXIT, _exit_now)
            deadline.daemon = True
            deadline.start()
        super().handle_exit(sig, frame)


def _exit_now() -> None:
    logger.error("The shutdown ran out of time. Writes that were still pending are lost.")
    os._exit(1)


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
    server = _Server(options)
    # uvicorn raises its signal again when it is done, which would end us before the flush.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    try:
        when_ready()
        await server.serve([listener])
    finally:
        await gateway.close()


def _raise_open_file_limit() -> None:
    """Allow many connections: an open stream takes two files, and the usual limit is 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
