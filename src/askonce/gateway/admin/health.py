"""The upstream's state, from the latest call to it and from a test connection."""

import socket
from operator import attrgetter
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from askonce.endpoint import proxy_for
from askonce.engine import Engine
from askonce.gateway.activity import RequestRecord
from askonce.gateway.admin.requests import newest
from askonce.gateway.config import Config
from askonce.stores.base import Topic

_RECENT_SECONDS = 60
_CONNECT_TIMEOUT = 2.5


class UpstreamHealth(Struct):
    """`failing`: the latest call of the last minute got a 5xx. `unknown`: there was none."""

    state: Literal["ok", "failing", "unreachable", "unknown"]


def upstream_health(engine: Engine, config: Config) -> UpstreamHealth:
    if config.upstream and not _accepts_connections(config.upstream):
        return UpstreamHealth("unreachable")
    since = engine.settings.clock() - _RECENT_SECONDS
    records = newest(engine, Topic.REQUESTS, RequestRecord)
    calls = (record for record in records if record.forwarded and record.at > since)
    if (latest := max(calls, key=attrgetter("at"), default=None)) is None:
        return UpstreamHealth("unknown")
    return UpstreamHealth("failing" if latest.status >= 500 else "ok")


def _accepts_connections(url: str) -> bool:
    """Open a connection, and send nothing. Behind a proxy only real calls can tell."""
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    try:
        if not proxy_for(parts.scheme, host):
            socket.create_connection((host, port), _CONNECT_TIMEOUT).close()
    except OSError:
        return False
    return True
