"""Carries over what a store of release 0.1.0 had learned.

Its training events describe answers in a way that today's judge can't use. But each names the entry
that it came from, so the learner can go through those entries again, in their order.
"""

import os
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import msgspec

from askonce import values
from askonce.engine.coherence import LogFollower
from askonce.errors import UnsupportedValueError
from askonce.kinds import Kind
from askonce.replies import read_reply, text_of
from askonce.stores.base import Entry, Store, Topic

_EVENTS_IN_A_STEP = 200
_LEASE_SECONDS = 10.0


class _OldEvent(msgspec.Struct, array_like=True):
    """The first fields of a training event of 0.1.0."""

    space: int
    pool: bytes
    scope: bytes
    wording: bytes


_decode = msgspec.msgpack.Decoder(_OldEvent).decode


class Migration:
    """Replaces old training events, a few at a time. A lease leaves that to one process."""

    def __init__(self, store: Store, follower: LogFollower) -> None:
        self._store = store
        self._follower = follower
        self._holder = os.urandom(16)
        self._done = self._last = 0  # the old events have the numbers in between
        self._next_try = 0.0

    def note(self, numbers: Collection[int]) -> None:
        """These records of the journal are not in today's format."""
        if numbers:
            if self._done >= self._last:
                self._done = min(numbers) - 1
            self._last = max(numbers)

    def step(self, learn: Callable[[list[Entry]], object]) -> bool:
        """Have the answers behind some old events learned, and delete those. False if it rested."""
        if self._done >= self._last or time.monotonic() < self._next_try:
            return False
        store, keys = self._store, self._follower.current_view().keys
        lease = keys.record(b"migration"), self._holder, _LEASE_SECONDS
        if store.leases and not store.leases.take(*lease):
            self._next_try = time.monotonic() + _LEASE_SECONDS
            return False
        page, old = store.journal.read(Topic.TRAINING_EVENTS, self._done, _EVENTS_IN_A_STEP), {}
        for number, record in page:
            with suppress(msgspec.DecodeError):
                old[number] = _decode(record)
        if old:
            aliases = {keys.alias(event.scope, event.wording): None for event in old.values()}
            learn([entry for entry in store.find(list(aliases)) if entry and self._teaches(entry)])
            store.journal.delete(Topic.TRAINING_EVENTS, list(old))
        self._done = page[-1][0] if page else self._last
        return True

    def _teaches(self, entry: Entry) -> bool:
        try:
            values.decode(entry.value)
        except UnsupportedValueError:  # its class belongs to another program
            return False
        return entry.kind == Kind.ANSWER and entry.expires > self._follower.now()


def answer_text(value: Any) -> str:
    """What a stored answer says. The gateway stores JSON in bytes, and LangChain a list."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        value = msgspec.json.decode(value) if isinstance(value, bytes) else value
    is_list = isinstance(value, list) and all(map(read_reply, value))
    return "\n".join(map(text_of, value if is_list else [value]))
