"""One Redis server: a pool of connections behind a breaker.

hiredis speaks the protocol over plain sockets; client.py says why. A timeout bounds each silence,
not a whole exchange, so a large value takes as long as it needs while a frozen server is given up
on quickly.
"""

import socket
import ssl
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import hiredis

from askonce.errors import StoreError
from askonce.runtime.breaker import Breaker, Pace, in_background, result_within
from askonce.runtime.forks import renew_in_child
from askonce.stores.urls import Address

Command = tuple[str | bytes | int | float, ...]

_CONNECT_SECONDS = 2.0
_IDLE_KEPT = 64
_CHUNK = 65_536
_pack: Callable[[Any], bytes] = hiredis.pack_command


class ErrorReply(StoreError):
    """An error reply."""

    def __init__(self, message: str) -> None:
        # The reply to an unknown command quotes its arguments.
        self.reply = message.partition(", with args")[0]
        self.code = message.partition(" ")[0]
        super().__init__(f"Redis answered: {self.reply}")


class Access(NamedTuple):
    """How to connect and log in."""

    timeout: float
    tls: ssl.SSLContext | None
    greeting: Sequence[Command]  # sent on each new connection


class _Connection:
    def __init__(self, address: Address, access: Access) -> None:
        self._seconds = max(_CONNECT_SECONDS, access.timeout)
        self._reader = hiredis.Reader(replyError=ErrorReply, notEnoughData=...)
        self._socket = socket.create_connection(address, self._seconds)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if access.tls:
                self._socket = access.tls.wrap_socket(self._socket, server_hostname=address[0])
            for reply in self.exchange(access.greeting, self._seconds):
                if isinstance(reply, ErrorReply):
                    raise reply
        except BaseException:
            self.close()
            raise

    def exchange(self, commands: Sequence[Command], seconds: float) -> list[Any]:
        sock, reader = self._socket, self._reader
        if seconds != self._seconds:
            sock.settimeout(seconds)
            self._seconds = seconds
        data = b"".join(map(_pack, commands))
        for start in range(0, len(data), _CHUNK):
            sock.sendall(data[start : start + _CHUNK])
        replies = []
        for _ in commands:
            while (reply := reader.gets()) is ...:
                if not (chunk := sock.recv(_CHUNK)):
                    raise ConnectionResetError("it closed the connection")
                reader.feed(chunk)
            replies.append(reply)
        return replies

    def close(self) -> None:
        self._socket.close()


class Node:
    """Runs commands on one server."""

    def __init__(self, address: Address, access: Access) -> None:
        self.address = address
        self.breaker = Breaker()
        self._access = access
        self._idle: deque[_Connection] = deque()
        renew_in_child(self, Node.renew)

    def run(self, commands: Sequence[Command], pace: Pace, blocks: float = 0.0) -> list[Any]:
        """Run commands in one round trip. A refused command has an `ErrorReply` for its reply."""
        seconds = pace.seconds(self._access.timeout) + blocks
        self.breaker.admit(pace, seconds)
        try:
            replies = self._run(commands, seconds)
        except (OSError, ErrorReply, hiredis.ProtocolError) as error:
            self.renew()
            host, port = self.address
            raise self.breaker.failed(f"can't use Redis at {host}:{port}: {error}") from None
        self.breaker.succeeded()
        return replies

    def _run(self, commands: Sequence[Command], seconds: float) -> list[Any]:
        try:
            return self._exchange(self._idle.pop(), commands, seconds)
        except IndexError:
            pass
        except (ConnectionError, ssl.SSLEOFError):
            # Servers and proxies close idle connections, which is no outage.
            self.renew()
        return self._exchange(self._connect(seconds), commands, seconds)

    def _exchange(
        self, connection: _Connection, commands: Sequence[Command], seconds: float
    ) -> list[Any]:
        try:
            replies = connection.exchange(commands, seconds)
        except BaseException:
            connection.close()
            raise
        self._keep(connection)
        return replies

    def _connect(self, seconds: float) -> _Connection:
        connecting = in_background(lambda: _Connection(self.address, self._access))
        try:
            return result_within(connecting, seconds)
        except TimeoutError:
            connecting.add_done_callback(self._keep_late)
            raise

    def _keep_late(self, connecting: Future[_Connection]) -> None:
        if connecting.exception() is None:
            self._keep(connecting.result())

    def _keep(self, connection: _Connection) -> None:
        if len(self._idle) < _IDLE_KEPT:
            self._idle.append(connection)
        else:
            connection.close()

    def renew(self) -> None:
        """Close the idle connections."""
        try:
            while True:
                self._idle.pop().close()
        except IndexError:
            pass
