"""A TCP relay that puts a server at a distance."""

import asyncio
import sys
from contextlib import suppress
from pathlib import Path

from tests.servers.process import HOST, Server, free_port


class Relay(Server):
    """A round trip through `address` takes `seconds` more, however much is under way."""

    def __init__(self, server, seconds):
        port = free_port()
        command = [sys.executable, "-m", __name__, port, server.port, seconds]
        super().__init__(server.folder, port, command, {"PYTHONPATH": Path(__file__).parents[2]})


async def _forward(reader, writer, delay):
    try:
        while data := await reader.read(2**20):
            asyncio.get_running_loop().call_later(delay, writer.write, data)
        await asyncio.sleep(delay)
    finally:
        writer.close()


async def _serve(port, target, seconds):
    async def connect(from_client, to_client):
        with suppress(OSError):
            from_server, to_server = await asyncio.open_connection(HOST, target)
            ways = (from_client, to_server), (from_server, to_client)
            await asyncio.gather(*(_forward(*way, seconds / 2) for way in ways))

    await (await asyncio.start_server(connect, HOST, port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
