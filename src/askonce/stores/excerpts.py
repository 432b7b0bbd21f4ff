"""Journal records that quote users' text, and that an invalidation erases as it does entries.

An excerpt is hidden as soon as one of its tombstones is recorded, and deleted by `Store.purge`.
"""

from collections.abc import Sequence
from itertools import compress

import msgspec

from askonce.stores.base import EVERYTHING, EXCERPT_TOPICS, RECORDS_KEPT, Position, Store, Topic


class Excerpt(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A journal record, with the tombstones that erase it."""

    position: Position  # of the store, when the request that it quotes began
    names: Sequence[str]  # of the tombstones that erase it
    data: bytes

    @property
    def epoch(self) -> int:
        return self.position.epoch

    @property
    def start_sequence(self) -> int:
        return self.position.number

    def tombstones(self) -> list[str]:
        return [EVERYTHING, *self.names]


_decode = msgspec.msgpack.Decoder(Excerpt).decode


def add(store: Store, topic: Topic, excerpts: Sequence[Excerpt]) -> None:
    """Append the excerpts that have not been invalidated."""
    if living := list(compress(excerpts, store.alive(excerpts))):
        store.journal.append(topic, [msgspec.msgpack.encode(excerpt) for excerpt in living])
        if not all(store.alive(living)):  # another process may have purged in between
            delete_invalidated(store)


def read(store: Store, topic: Topic) -> list[tuple[int, bytes]]:
    """The number and data of the topic's newest living excerpts, oldest first."""
    living = _living(store, _records(store, topic)[-RECORDS_KEPT[topic] :])
    return [(number, excerpt.data) for number, excerpt in living.items()]


def delete_invalidated(store: Store) -> None:
    """Delete every record of the excerpts' topics that is not a living excerpt."""
    for topic in EXCERPT_TOPICS:
        records = _records(store, topic)
        living = _living(store, records)
        if dead := [number for number, _ in records if number not in living]:
            store.journal.delete(topic, dead)


def _records(store: Store, topic: Topic) -> list[tuple[int, bytes]]:
    # A journal may keep somewhat more than it has to.
    return store.journal.read(topic, 0, 20 * RECORDS_KEPT[topic])


def _living(store: Store, records: list[tuple[int, bytes]]) -> dict[int, Excerpt]:
    excerpts: dict[int, Excerpt] = {}
    for number, record in records:
        try:
            excerpts[number] = _decode(record)
        except msgspec.DecodeError:
            continue
    alive = store.alive(list(excerpts.values()))
    return dict(compress(excerpts.items(), alive))
