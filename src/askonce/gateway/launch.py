"""Binds the port, and runs the gateway in this process or in several supervised workers."""

import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from askonce.errors import AskonceError, SettingError
from askonce.gateway.config import Config
from askonce.telemetry.logs import log_as_json

logger = logging.getLogger("askonce.gateway")

# From SIGTERM to the end of a worker. Kubernetes kills a pod after 30 seconds by default.
SECONDS_TO_EXIT = 24.0
_FIRST_BACKOFF, _MAX_BACKOFF = 0.5, 30.0
_HEALTHY_SECONDS = 60.0  # a worker that lived this long resets the back-off


def launch(config: Config, announce: Callable[[str], None]) -> None:
    """Run the gateway until it is told to stop. `announce` gets its URL when the port opens."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _bind(config.host, config.port) as listener, suppress(KeyboardInterrupt):
        host = f"[{config.host}]" if ":" in config.host else config.host

        def open_port() -> None:
            listener.listen()
            announce(f"http://{host}:{listener.getsockname()[1]}")

        if config.workers == 1:
            _run_worker(config, listener, open_port)
        else:
            _supervise(config, listener, open_port)


def _bind(host: str, port: int) -> socket.socket:
    """Take the port early, so that a busy one shows at once. It opens only with `listen`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise SettingError(f"can't listen on host {host}, port {port}: {error.strerror}") from None
    return listener


def _run_worker(config: Config, listener: socket.socket, when_ready: Callable[[], None]) -> None:
    from askonce.gateway.server import run_worker  # a supervisor needs none of its imports

    run_worker(config, listener, when_ready)


class _WorkerProcess:
    """The supervisor's handle on a worker.

    The worker sends None through the pipe when it is ready, or the error that stopped it. It
    serves once it gets None back, and stops when the pipe closes.
    """

    def __init__(self, config: Config, listener: socket.socket, backoff: float = 0.0) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=_worker_main, args=(config, listener, theirs))
        self.process.start()
        theirs.close()
        self._started = time.monotonic()
        self._backoff = backoff

    def failure(self) -> Exception | None:
        """Wait for the worker's next message. None means that it is ready."""
        try:
            error: Exception | None = self.pipe.recv()
        except (EOFError, OSError):
            return AskonceError("a worker ended unexpectedly")
        return error

    def let_serve(self) -> None:
        with suppress(OSError):  # if it has just died, the next `failure` says so
            self.pipe.send(None)

    def next_backoff(self) -> float:
        """How long to wait before replacing this worker."""
        if time.monotonic() - self._started > _HEALTHY_SECONDS:
            return 0.0
        return min(2 * self._backoff or _FIRST_BACKOFF, _MAX_BACKOFF)


def _supervise(config: Config, listener: socket.socket, open_port: Callable[[], None]) -> None:
    """Start the workers and keep them running. Only a failure of the first start is fatal."""
    log_as_json(config.log_level)
    workers: list[_WorkerProcess] = []
    try:
        workers.extend(_WorkerProcess(config, listener) for _ in range(config.workers))
        for worker in workers:
            if error := worker.failure():
                raise error
        open_port()
        for worker in workers:
            worker.let_serve()
        _replace_dead_workers(workers, config, listener)
    finally:
        listener.close()
        _stop(workers)


def _replace_dead_workers(
    workers: list[_WorkerProcess], config: Config, listener: socket.socket
) -> None:
    planned: list[tuple[float, float]] = []  # when to start a replacement, and its back-off
    while True:
        timeout = max(0.0, min(planned)[0] - time.monotonic()) if planned else None
        readable = wait([worker.pipe for worker in workers], timeout)
        for worker in [worker for worker in workers if worker.pipe in readable]:
            if error := worker.failure():
                backoff = worker.next_backoff()
                logger.warning("A worker is replaced in %g s: %s", backoff, error)
                planned.append((time.monotonic() + backoff, backoff))
                _stop([worker])
                workers.remove(worker)
            else:
                worker.let_serve()
        while planned and (first := min(planned))[0] <= time.monotonic():
            planned.remove(first)
            workers.append(_WorkerProcess(config, listener, first[1]))


def _stop(workers: list[_WorkerProcess]) -> None:
    deadline = time.monotonic() + SECONDS_TO_EXIT + 0.5  # a worker keeps its own deadline first
    for worker in workers:
        worker.pipe.close()
        worker.process.terminate()
    for worker in workers:
        worker.process.join(max(0.0, deadline - time.monotonic()))
        worker.process.kill()


def _worker_main(config: Config, listener: socket.socket, pipe: Connection) -> None:
    def stop_with_supervisor() -> None:
        pipe.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)

    def report_ready() -> None:
        pipe.send(None)
        pipe.recv()
        threading.Thread(target=stop_with_supervisor, daemon=True).start()

    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        try:
            _run_worker(config, listener, report_ready)
        except (AskonceError, OSError) as error:
            pipe.send(error)
