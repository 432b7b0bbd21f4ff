"""The state of each upstream, from the recent calls to it and from a test connection."""

import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Literal, TypeAlias, get_args
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from askonce.endpoint import proxy_for
from askonce.engine import Engine
from askonce.gateway.config import Config
from askonce.kinds import Call
from askonce.stats import upstream_calls

# The worst comes first. "degraded": a tenth of the calls fail. "unknown": there were none.
State: TypeAlias = Literal[
    "unreachable", "failing", "hanging", "rate_limited", "degraded", "ok", "unknown"
]

_RECENT_MINUTES = 3
_ENOUGH_CALLS = 5  # to speak for the present without those of earlier minutes
_DEGRADED_FROM = 0.1
_CONNECT_TIMEOUT = 2.5
_FAILURES: dict[State, tuple[Call, ...]] = {
    "failing": (Call.ERROR, Call.UNREACHABLE),
    "hanging": (Call.SLOW, Call.TIMEOUT, Call.ABANDONED),
    "rate_limited": (Call.RATE_LIMITED,),
}


class HostHealth(Struct):
    host: str
    state: State


class UpstreamHealth(Struct, omit_defaults=True):
    """The state of the worst upstream."""

    state: State
    upstreams: Annotated[list[HostHealth], Meta(description="If there are several.")] = []


def upstream_health(engine: Engine, config: Config) -> UpstreamHealth:
    urls = {url for url in (config.upstream, *(route.upstream for route in config.routes)) if url}
    with ThreadPoolExecutor(thread_name_prefix="askonce-health") as threads:
        states = dict(threads.map(_connect, urls))
    for host, calls in _recent_calls(engine).items():
        if states.get(host) != "unreachable":
            states[host] = _state(calls)
    worst: State = min(states.values(), key=get_args(State).index, default="unknown")
    hosts = [HostHealth(*each) for each in sorted(states.items())]
    return UpstreamHealth(worst, hosts if len(hosts) > 1 else [])


def _recent_calls(engine: Engine) -> dict[str, Counter[str]]:
    now, calls = int(engine.settings.clock() // 60), dict[str, Counter[str]]()
    if not engine.stats().store_ok:  # that call also sends this worker's counts
        return calls
    minutes = engine.counts_by_minute(now - _RECENT_MINUTES + 1, now)
    for minute in sorted(minutes, reverse=True):
        for host, counts in upstream_calls(minutes[minute]).items():
            if calls.setdefault(host, Counter()).total() < _ENOUGH_CALLS:
                calls[host].update(counts)
    return calls


def _state(calls: Counter[str]) -> State:
    failed = {state: sum(calls[call] for call in kinds) for state, kinds in _FAILURES.items()}
    if sum(failed.values()) > calls[Call.OK]:
        return max(failed, key=failed.__getitem__)
    return "degraded" if sum(failed.values()) >= _DEGRADED_FROM * calls.total() else "ok"


def _connect(url: str) -> tuple[str, State]:
    """Open a connection, and send nothing. Behind a proxy only real calls can tell."""
    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    try:
        if not proxy_for(parts.scheme, host):
            socket.create_connection((host, port), _CONNECT_TIMEOUT).close()
    except OSError:
        return f"{host}:{port}", "unreachable"
    return f"{host}:{port}", "unknown"
