"""Carries over what a store of release 0.1.0 had learned.

Its training events describe answers in a way that today's judge can't use. But each names the entry
that it came from, so the learner can go through those entries again, in their order.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from askonce.engine.keys import Keys
from askonce.kinds import Kind
from askonce.replies import text_of
from askonce.stores.base import Entry, Store, Topic

_LEASE_SECONDS = 30.0


class _OldEvent(msgspec.Struct, array_like=True):
    """The first fields of a training event of 0.1.0."""

    space: int
    pool: bytes
    scope: bytes
    wording: bytes


_decode = msgspec.msgpack.Decoder(_OldEvent).decode


class Migration:
    """Replaces old training events. Of several processes that start together, one does it."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._holder = os.urandom(16)

    def replace(
        self, page: dict[int, bytes], keys: Keys, learn: Callable[[list[Entry]], object]
    ) -> None:
        """Have the live answers behind a page's old events learned, then delete those events."""
        store, old = self._store, {}
        for number, record in page.items():
            with suppress(msgspec.DecodeError):
                old[number] = _decode(record)
        lease = keys.record(b"migration"), self._holder, _LEASE_SECONDS
        if not old or (store.leases and not store.leases.take(*lease)):
            return
        aliases = {keys.alias(event.scope, event.wording): None for event in old.values()}
        found = filter(None, store.find(list(aliases)))
        learn([e for e in found if e.kind == Kind.ANSWER and e.expires > self._clock()])
        store.journal.delete(Topic.TRAINING_EVENTS, list(old))


def answer_text(value: Any) -> str:
    """What a stored answer says. The gateway stores its replies as JSON in bytes."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        value = msgspec.json.decode(value) if isinstance(value, bytes) else value
    return text_of(value)
