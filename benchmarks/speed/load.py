"""An HTTP client light enough to saturate a bare server from one core."""

import asyncio
import itertools
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import httptools

KEY = "sk-benchmark"


def chat(messages: str | list[dict], **fields: object) -> bytes:
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return post("/v1/chat/completions", {"model": "gpt", "messages": messages, **fields})


def post(path: str, document: dict) -> bytes:
    body = json.dumps(document).encode()
    head = (
        f"POST {path} HTTP/1.1\r\nhost: 127.0.0.1\r\n"
        f"authorization: Bearer {KEY}\r\ncontent-type: application/json\r\n"
        f"content-length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


@dataclass
class Timings:
    whole: list[float] = field(default_factory=list)
    first_byte: list[float] = field(default_factory=list)  # of the body
    failed: int = 0
    seconds: float = 0.0

    @property
    def rate(self) -> float:
        return len(self.whole) / self.seconds


class _Connection(asyncio.Protocol):
    def __init__(
        self, requests: Iterator[bytes], timings: Timings, until: float, due: Iterator[float]
    ) -> None:
        self._requests, self._timings, self._until, self._due = requests, timings, until, due
        self._sent = None
        self._parser = httptools.HttpResponseParser(self)
        self.data_received = self._parser.feed_data
        self.done = asyncio.get_running_loop().create_future()

    def connection_made(self, transport):
        self._transport = transport
        self._send()

    def connection_lost(self, _):
        self._timings.failed += self._sent is not None
        self.done.set_result(None)

    def _send(self):
        request = next(self._requests, None) if time.perf_counter() < self._until else None
        self._sent = None
        if not request:
            self._transport.close()
        elif (early := next(self._due) - time.perf_counter()) > 0:
            self.done.get_loop().call_later(early, self._write, request)
        else:
            self._write(request)

    def _write(self, request):
        self._sent, self._begun = time.perf_counter(), False
        self._transport.write(request)

    def on_body(self, _):
        if not self._begun:
            self._begun = True
            self._timings.first_byte.append(time.perf_counter() - self._sent)

    def on_message_complete(self):
        self._timings.whole.append(time.perf_counter() - self._sent)
        self._timings.failed += self._parser.get_status_code() != 200
        self._send()


async def send(
    port: int,
    requests: Iterator[bytes],
    connections: int = 1,
    seconds: float = 120,
    rate: float | None = None,
) -> Timings:
    """Each connection sends its next request when its last is answered, and `rate` allows."""
    loop, timings, began = asyncio.get_running_loop(), Timings(), time.perf_counter()
    due = itertools.count(began, 1 / rate if rate else 0)
    opened = await asyncio.gather(
        *(
            loop.create_connection(
                lambda: _Connection(requests, timings, began + seconds, due), "127.0.0.1", port
            )
            for _ in range(connections)
        )
    )
    await asyncio.gather(*(connection.done for _, connection in opened))
    timings.seconds = time.perf_counter() - began
    if timings.failed:
        raise RuntimeError(f"{timings.failed} requests failed")
    return timings
