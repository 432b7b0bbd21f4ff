"""A provider on 127.0.0.1 that speaks every protocol.

As a process: `python -m tests.support.upstream [--port N] [--delay S] [--pace S]` prints its base
URL. `GET <base>/count` gives the number of calls so far. It calls the first tool that it is given.
"""

import argparse
import asyncio
import json
import re
import threading
from collections import deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support import native_replies, replies
from tests.support.replies import Say

PROTOCOLS = replies.PROTOCOLS | native_replies.PROTOCOLS
BATCHES = {"embeddings": replies.embeddings} | native_replies.BATCHES


@dataclass
class Call:
    method: str
    path: str  # as sent, with the query
    headers: dict  # names in lower case
    body: bytes
    hung_up: bool = False  # the caller left before the reply's end

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def question(self):
        if "contents" in self.json:
            return self.json["contents"][-1]["parts"][-1].get("text", "")
        turns = self.json.get("messages") or self.json["input"]
        content = turns if isinstance(turns, str) else turns[-1].get("content", "")
        return content if isinstance(content, str) else content[-1].get("text", "")


@dataclass
class Raw:
    """A reply, byte for byte. A list is sent as a stream, one network write an item."""

    body: bytes | list[bytes] = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    drop: bool = False  # end a stream by dropping the connection


class MockUpstream:
    """Set `answer` to a function of the `Call`, or add to `script` for the next calls.

    Either gives a string, a `Say` or a `Raw`. While `gate` is cleared, plain replies wait, and
    streams wait after their first two frames.
    """

    def __init__(self, answer=None, *, port=0, delay=0.0, pace=0.0):
        self.answer = answer or (lambda call: f"This is answer number {len(self.calls)}.")
        self.script = deque()
        self.calls = []
        self.delay = delay  # seconds before a reply
        self.pace = pace  # seconds between frames
        self.gate = threading.Event()
        self.gate.set()
        self._port = port
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        self.gate.set()
        self._run(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _start(self):
        server = web.Server(self._handle, handler_cancellation=True, auto_decompress=False)
        self._runner = web.ServerRunner(server, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=2048).start()
        self.root = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.url = self.root + "/v1"

    async def _handle(self, request):
        if request.path == "/v1/count":
            return web.json_response(len(self.calls))
        headers = {name.lower(): value for name, value in request.headers.items()}
        call = Call(request.method, request.raw_path, headers, await request.content.read())
        self.calls.append(call)
        reply = self._reply(call, endpoint_of(request.path))
        try:
            await asyncio.sleep(self.delay)
            return await self._send(request, reply)
        except (asyncio.CancelledError, ConnectionError):
            call.hung_up = True
            raise asyncio.CancelledError from None

    def _reply(self, call, endpoint):
        say = self.script.popleft() if self.script else None
        if isinstance(say, Raw):
            return say
        if endpoint in BATCHES:
            return _plain(BATCHES[endpoint](call.json))
        if endpoint not in PROTOCOLS or call.method != "POST":
            return _plain({"object": "list", "data": [], "path": call.path})
        say = say or self.answer(call)
        if isinstance(say, Raw):
            return say
        whole, streamed = PROTOCOLS[endpoint]
        request = call.json
        reply = whole(request, Say(say) if isinstance(say, str) else say, len(self.calls))
        streams = request.get("stream", "/api/" in call.path or "stream" in endpoint)
        return Raw(streamed(request, reply)) if streams else _plain(reply)

    async def _send(self, request, reply):
        if isinstance(reply.body, bytes):
            await self._pass_gate()
            headers = {"content-type": "application/json", **reply.headers}
            return web.Response(body=reply.body, status=reply.status, headers=headers)
        kind = "application/x-ndjson" if "/api/" in request.path else "text/event-stream"
        headers = {"content-type": kind, **reply.headers}
        response = web.StreamResponse(status=reply.status, headers=headers)
        await response.prepare(request)
        for number, part in enumerate(reply.body):
            if number == 2:
                await self._pass_gate()
            await response.write(part)
            await asyncio.sleep(self.pace)
        if reply.drop:
            request.transport.close()
        return response

    async def _pass_gate(self):
        while not self.gate.is_set():
            await asyncio.sleep(0.02)


def endpoint_of(path):
    return re.split("[/:]", path)[-1]


def tool_call(call):
    """What a model does first with a question and tools in Chat Completions. Otherwise None."""
    tools = call.json.get("tools") if endpoint_of(call.path) == "completions" else None
    if not tools or call.json["messages"][-1]["role"] != "user":
        return None
    function = tools[0]["function"]
    arguments = dict.fromkeys(function.get("parameters", {}).get("properties", ()), call.question)
    return Say(tool=function["name"], arguments=json.dumps(arguments))


def _plain(document):
    return Raw(json.dumps(document).encode())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--delay", type=float, default=0.0, help="seconds before a reply")
    parser.add_argument("--pace", type=float, default=0.0, help="seconds between frames")
    with MockUpstream(**vars(parser.parse_args())) as upstream:
        numbered = upstream.answer
        upstream.answer = lambda call: tool_call(call) or numbered(call)
        print(upstream.url, flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
