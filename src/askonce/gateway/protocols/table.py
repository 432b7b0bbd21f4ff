"""The table of protocols: which endpoint and provider a request belongs to."""

import re
from functools import lru_cache
from urllib.parse import urlsplit

from askonce.errors import SettingError
from askonce.gateway.asgi import Headers
from askonce.gateway.documents import Json
from askonce.gateway.protocols import gemini, ollama
from askonce.gateway.protocols.base import Protocol
from askonce.gateway.protocols.chat import Chat
from askonce.gateway.protocols.embeddings import Embeddings
from askonce.gateway.protocols.endpoint import Endpoint, Provider
from askonce.gateway.protocols.messages import Messages
from askonce.gateway.protocols.openai import OPENAI
from askonce.gateway.protocols.rerank import Rerank
from askonce.gateway.protocols.responses import Responses

ENDPOINTS: tuple[Endpoint, ...] = (
    Chat(),
    Responses(),
    Messages(),
    Embeddings(),
    *gemini.ENDPOINTS,
    *ollama.ENDPOINTS,
    Rerank(),
)
PROTOCOLS = tuple(each for each in ENDPOINTS if isinstance(each, Protocol))
PROVIDERS = tuple(dict.fromkeys(each.provider for each in ENDPOINTS))
_IMPERSONAL_HOST = re.compile("|".join(filter(None, (p.impersonal_hosts for p in PROVIDERS))))


@lru_cache(256)
def endpoint_at(path: str) -> Endpoint | None:
    """None for a path that is never cached."""
    return next((each for each in ENDPOINTS if each.path.fullmatch(path)), None)


def provider_at(path: str, headers: Headers) -> Provider:
    if endpoint := endpoint_at(path):
        return endpoint.provider
    return next((each for each in PROVIDERS if each.claims(path, headers)), OPENAI)


def protocol_ending(target: str) -> Protocol:
    """The protocol that a path ends in, whatever route's prefix it has."""
    path = target.partition("?")[0]
    for slash in re.finditer("/", path):
        if isinstance(endpoint := endpoint_at(path[slash.start() :]), Protocol):
            return endpoint
    raise SettingError(f"{path} is not a path that answers questions")


def protocol_of(reply: Json) -> Protocol:
    """The protocol of a stored reply. Raises `ValueError` if it is no answer."""
    for protocol in PROTOCOLS:
        if protocol.reply_field in reply:
            return protocol
    raise ValueError("not an answer")


@lru_cache(64)
def is_impersonal(url: str) -> bool:
    """Whether the upstream is known to give all end users the same answers."""
    return bool(_IMPERSONAL_HOST.fullmatch(urlsplit(url).hostname or ""))
