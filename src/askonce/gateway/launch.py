"""Takes the port, and runs the gateway in this process or in several."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from askonce.errors import AskonceError, SettingError
from askonce.gateway.config import Config


def launch(config: Config, announce: Callable[[str], None]) -> None:
    """`announce` is given the gateway's URL when the port opens."""
    with _bound(config.host, config.port) as listener:
        host = f"[{config.host}]" if ":" in config.host else config.host

        def open_port() -> None:
            listener.listen()
            announce(f"http://{host}:{listener.getsockname()[1]}")

        if config.workers == 1:
            _work(config, listener, open_port)
        else:
            _supervise(config, listener, open_port)


def _bound(host: str, port: int) -> socket.socket:
    """Binding shows a busy port at once. Connections are refused until `listen`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise SettingError(f"can't listen on host {host}, port {port}: {error.strerror}") from None
    return listener


def _work(config: Config, listener: socket.socket, when_ready: Callable[[], None]) -> None:
    from askonce.gateway.server import work  # a supervisor needs none of this

    work(config, listener, when_ready)


def _supervise(config: Config, listener: socket.socket, open_port: Callable[[], None]) -> None:
    """A worker that dies is replaced. One that can't start ends the gateway."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    workers: dict[Connection, BaseProcess] = {}

    def start(count: int, when_ready: Callable[[], None] = lambda: None) -> None:
        started = dict(_spawn(config, listener) for _ in range(count))
        workers.update(started)
        for line in started:
            _await_readiness(line)
        when_ready()
        for line in started:
            line.send(None)

    try:
        with suppress(KeyboardInterrupt):
            start(config.workers, open_port)
            while True:
                ended = wait(list(workers))
                for line in [line for line in workers if line in ended]:
                    workers.pop(line).join()
                    print("askonce: a worker ended, and is being replaced", file=sys.stderr)
                    start(1)
    finally:
        listener.close()
        for line in workers:
            line.close()
        for process in workers.values():
            process.terminate()
        for process in workers.values():
            process.join()


def _spawn(config: Config, listener: socket.socket) -> tuple[Connection, BaseProcess]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_be_worker, args=(config, listener, theirs))
    process.start()
    theirs.close()
    return ours, process


def _await_readiness(line: Connection) -> None:
    try:
        error = line.recv()
    except EOFError:
        error = AskonceError("a worker ended while it was starting")
    if error:
        raise error


def _be_worker(config: Config, listener: socket.socket, line: Connection) -> None:
    def end_with_supervisor() -> None:
        line.poll(None)
        os.kill(os.getpid(), signal.SIGTERM)

    def report() -> None:
        line.send(None)
        line.recv()
        threading.Thread(target=end_with_supervisor, daemon=True).start()

    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        try:
            _work(config, listener, report)
        except (AskonceError, OSError) as error:
            line.send(error)
