"""Which protocol a path speaks, and where it goes."""

import re
from functools import lru_cache
from urllib.parse import unquote

from askonce.gateway.asgi import Headers, Refused
from askonce.gateway.protocols.base import Protocol
from askonce.gateway.protocols.chat import Chat
from askonce.gateway.protocols.messages import Messages
from askonce.gateway.protocols.responses import Responses

_OPENAI = "https://api.openai.com/v1"
_ANTHROPIC = "https://api.anthropic.com/v1"

EMBEDDINGS = "embeddings"
PROTOCOLS: dict[str, Protocol] = {
    "chat/completions": Chat(),
    "responses": Responses(),
    "messages": Messages(),
}
_CACHED = re.compile(
    r"(?:/v1|/openai(?:/v1|/deployments/[^/]+)?|/anthropic/v1)?"
    r"/(chat/completions|responses|messages|embeddings)"
)
# Some servers decode a path twice, take a backslash for a slash, or drop ";parameters".
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;]|$)")


@lru_cache(64)
def endpoint(path: str) -> str | None:
    """`EMBEDDINGS`, a key of `PROTOCOLS`, or None for a path that is never cached."""
    found = _CACHED.fullmatch(path)
    return found[1] if found else None


def is_anthropic(path: str, headers: Headers) -> bool:
    if known := endpoint(path):
        return known == "messages"
    return path.startswith("/v1/messages/") or b"anthropic-version" in dict(headers)


def upstream_url(upstream: str | None, target: str, headers: Headers) -> str:
    """`target` is the path and query as they were sent."""
    path = target.partition("?")[0]
    if not path.startswith("/") or _DOT_SEGMENT.search(unquote(unquote(path))):
        raise Refused(400, "The path must start with a slash and have no dot segments.")
    if upstream is None and not path.startswith("/v1/"):
        raise Refused(404, "Paths outside /v1/ need the setting upstream.")
    base = (upstream or (_ANTHROPIC if is_anthropic(path, headers) else _OPENAI)).rstrip("/")
    if path.startswith("/v1/"):
        return base + target.removeprefix("/v1")
    # Azure's clients send the part of the base that follows the host.
    for shared in ("/openai/v1", "/openai", "/anthropic/v1"):
        if base.endswith(shared) and path.startswith(shared + "/"):
            return base + target.removeprefix(shared)
    return base + target
