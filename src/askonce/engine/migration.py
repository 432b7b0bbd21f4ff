"""Carries over what releases 0.1.0 and 0.2.0 had learned.

Their training events describe questions in a way that today's learner can't use. But each names the
entry that it came from, so the learner can go through those entries again, in their order. The old
events have a topic of their own, which a process of 0.2.0 may still be using.
"""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import msgspec

from askonce import values
from askonce.engine.coherence import LogFollower
from askonce.errors import UnsupportedValueError
from askonce.kinds import Kind
from askonce.match.learner.events import Audit
from askonce.replies import read_reply, text_of
from askonce.stores import excerpts
from askonce.stores.base import Entry, Store, Topic
from askonce.stores.excerpts import Excerpt

_EVENTS_IN_A_STEP = 200
_LEASE_SECONDS = 10.0
_OUTDATED_AFTER = 5000  # new events with no old one in between; the old ones are then erased
# Among the new events, an empty one with this name and a number says how far the work has got.
_DONE = "migrated:"


class _EventOf01(msgspec.Struct, array_like=True):
    """The first fields of a training event of 0.1.0."""

    space: int
    pool: bytes
    scope: bytes
    wording: bytes


class _EventOf02(msgspec.Struct, array_like=True):
    """The first fields of a training event of 0.2.0."""

    space: int
    writer: int
    pool: bytes
    scope: bytes
    wording: bytes
    joining: msgspec.Raw
    example: msgspec.Raw
    challenge: msgspec.Raw
    audit: Audit | None


class Migration:
    """Learns from old training events, a few at a time. A lease leaves that to one process."""

    def __init__(self, store: Store, follower: LogFollower) -> None:
        self._store = store
        self._follower = follower
        self._holder = os.urandom(16)
        self._done = 0  # the number of the last old event that was learned from
        self._new_events = 0  # since that one
        self._next_try = 0.0
        self._has_plain_events = False  # of 0.1.0, which did not encrypt them

    def note(self, events: Iterable[Excerpt]) -> None:
        """Follow the new events, which show the progress of every process."""
        for event in events:
            self._new_events += 1
            if not event.data and event.names and event.names[0].startswith(_DONE):
                self._done = max(self._done, int(event.names[0].removeprefix(_DONE)))
                self._new_events = 0

    def step(self, learn: Callable[[list[Entry], list[tuple[bytes, Audit]]], object]) -> bool:
        """Pass on the entries behind some old events, and their audits by pool. False if idle."""
        if time.monotonic() < self._next_try:
            return False
        store, view = self._store, self._follower.current_view()
        self._next_try = time.monotonic() + _LEASE_SECONDS
        page = dict(store.journal.read(Topic.OLD_TRAINING_EVENTS, self._done, _EVENTS_IN_A_STEP))
        if not page:
            self._finish()
            return False
        lease = view.keys.record(b"migration"), self._holder, _LEASE_SECONDS
        if store.leases and not store.leases.take(*lease):
            return False
        events = list(self._decoded(page))
        aliases = {view.keys.alias(event.scope, event.wording): None for event in events}
        entries = [entry for entry in store.find(list(aliases)) if entry and self._teaches(entry)]
        learn(entries, [(e.pool, e.audit) for e in events if isinstance(e, _EventOf02) and e.audit])
        self._done, self._next_try = max(page), 0.0
        progress = Excerpt(view.position, [f"{_DONE}{self._done}"], b"")
        excerpts.add(store, Topic.TRAINING_EVENTS, [progress])
        return True

    def _finish(self) -> None:
        if self._has_plain_events or (self._done and self._new_events > _OUTDATED_AFTER):
            self._store.journal.erase(Topic.OLD_TRAINING_EVENTS)
        elif self._done:
            return  # a process of 0.2.0 may write more
        self._next_try = math.inf

    def _decoded(self, page: dict[int, bytes]) -> Iterator[_EventOf01 | _EventOf02]:
        keys = self._follower.current_view().keys
        living = excerpts.living(self._store, Topic.OLD_TRAINING_EVENTS, page)
        for number, record in page.items():
            with suppress(msgspec.DecodeError):
                if number in living:
                    data = keys.decrypt(living[number].data) or b""
                    yield msgspec.msgpack.decode(data, type=_EventOf02)
                else:
                    yield msgspec.msgpack.decode(record, type=_EventOf01)
                    self._has_plain_events = True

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
