"""The limit for a Python gateway: an ASGI app that reads the body and sends a fixed reply."""

REPLY = b'{"choices":[{"message":{"role":"assistant","content":"' + b"x" * 300 + b'"}}]}'
HEADERS = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(REPLY))]


async def app(scope, receive, send):
    await receive()
    await send({"type": "http.response.start", "status": 200, "headers": HEADERS})
    await send({"type": "http.response.body", "body": REPLY})
