"""A TCP relay that puts a server at a distance."""

import asyncio
import threading
from contextlib import suppress

from tests.servers.process import HOST


class Relay:
    """A round trip through `address` takes `seconds` more, however much is under way."""

    def __init__(self, server, seconds):
        self._port, self._delay = server.port, seconds / 2
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        listener = await asyncio.start_server(self._connect, HOST, 0)
        self.address = f"{HOST}:{listener.sockets[0].getsockname()[1]}"
        self._ready.set()
        await self._stop.wait()
        listener.close()

    async def _connect(self, from_client, to_client):
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection(HOST, self._port)
            await asyncio.gather(
                self._forward(from_client, to_server), self._forward(from_server, to_client)
            )

    async def _forward(self, reader, writer):
        try:
            while data := await reader.read(2**20):
                self._loop.call_later(self._delay, writer.write, data)
            await asyncio.sleep(self._delay)
        finally:
            writer.close()
