"""Counts how the calls to each upstream end, for the metrics and the dashboard's health."""

import asyncio
from collections.abc import Callable
from typing import Self

from askonce.kinds import Call
from askonce.stats import UPSTREAM

_SLOW_SECONDS = 30.0
# A client that leaves sooner has only changed its mind.
_ABANDONED_AFTER = 5.0
# A client can choose a host, as by naming a region, and each takes rows of the tally for good.
_MOST_HOSTS = 50


def outcome_of(status: int) -> Call:
    if status == 429:
        return Call.RATE_LIMITED
    return Call.TIMEOUT if status in (408, 504) else Call.ERROR if status >= 500 else Call.OK


class CallCounter:
    """Adds one to `upstream.OUTCOME.HOST:PORT` for each call."""

    def __init__(self, count: Callable[[str], None]) -> None:
        self._count = count
        self._hosts: set[str] = set()

    def watch(self, host: str) -> "WatchedCall":
        if len(self._hosts) < _MOST_HOSTS:
            self._hosts.add(host)
        name = host if host in self._hosts else "other"
        return WatchedCall(lambda outcome: self._count(f"{UPSTREAM}{outcome}.{name}"))


class WatchedCall:
    """One call, as a context manager. Its owner says how it has gone so far."""

    def __init__(self, count: Callable[[Call], None]) -> None:
        self._count = count
        self._outcome: Call | None = None
        self._loop = asyncio.get_running_loop()

    def __enter__(self) -> Self:
        self._began = self._loop.time()
        self._timer = self._loop.call_later(_SLOW_SECONDS, self._count, Call.SLOW)
        return self

    def went(self, outcome: Call) -> None:
        self._timer.cancel()
        self._outcome = outcome

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        if self._outcome:
            self._count(self._outcome)
        elif self._loop.time() - self._began >= _ABANDONED_AFTER:
            self._count(Call.ABANDONED)
