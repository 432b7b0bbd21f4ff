"""Limits on one client connection that uvicorn lacks: the size of the headers, and stalls."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_MAX_HEADER_BYTES = 256 * 2**10
_CHECKS_PER_TIMEOUT = 6
# Fewer bytes than this in a whole timeout count as a stall, so a trickle can't hold a connection.
_MIN_PROGRESS_BYTES = 1_024
_TIMED_OUT = b"HTTP/1.1 408 Request Timeout\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


class LimitedProtocol(HttpToolsProtocol):
    """Drops a client that keeps the gateway waiting for `client_timeout` seconds.

    A periodic check finds such clients, so that a request sets no timer of its own.
    """

    def __init__(self, *args: Any, client_timeout: float, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._interval = client_timeout / _CHECKS_PER_TIMEOUT
        self._header_bytes = 0
        self._received = 0  # since the last progress
        self._checked: tuple[int, int] | None = None  # the request, and the reply's unsent bytes
        self._stalled_checks = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._interval, self._check)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._received += len(data)
        if self.cycle is not None and self.cycle.scope is self.scope:  # the headers are complete
            self._header_bytes = 0
            return
        self._header_bytes += len(data)
        if self._header_bytes > _MAX_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response(f"askonce: The headers are over {_MAX_HEADER_BYTES >> 10} KB.")

    def _check(self) -> None:
        state = id(self.cycle), self.transport.get_write_buffer_size()
        progressed = state != self._checked or self._received >= _MIN_PROGRESS_BYTES
        self._checked = state
        if progressed or not self._waits_for_client():
            self._stalled_checks = self._received = 0
        else:
            self._stalled_checks += 1
        if self._stalled_checks < _CHECKS_PER_TIMEOUT:
            self._timer = self.loop.call_later(self._interval, self._check)
        elif self.transport.get_write_buffer_size():
            self.transport.abort()  # `close` would wait for the client to read
        else:
            if self.cycle is not None and not self.cycle.response_started:
                self.transport.write(_TIMED_OUT)
            self.transport.close()

    def _waits_for_client(self) -> bool:
        if self.transport.get_write_buffer_size():
            return True
        if self.cycle is None or self.cycle.response_complete:
            return self.timeout_keep_alive_task is None  # uvicorn times idle connections itself
        held_back = self.flow.read_paused or self.cycle.waiting_for_100_continue
        return self.cycle.more_body and not held_back
