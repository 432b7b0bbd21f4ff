"""The least that a Python gateway does for a miss: pass the request on, and the reply back."""

import os
from functools import cache

import aiohttp

_FORWARDED = (b"authorization", b"content-type")


@cache
def _session():
    return aiohttp.ClientSession(os.environ["UPSTREAM"], connector=aiohttp.TCPConnector(limit=0))


async def app(scope, receive, send):
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message["body"], message["more_body"]
    headers = {k.decode(): v.decode() for k, v in scope["headers"] if k in _FORWARDED}
    async with _session().post(scope["path"], data=body, headers=headers) as reply:
        kind = [(b"content-type", reply.content_type.encode())]
        await send({"type": "http.response.start", "status": reply.status, "headers": kind})
        async for chunk in reply.content.iter_any():
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body", "body": b""})
