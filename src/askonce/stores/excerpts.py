"""Journal records drawn from users' text, which an invalidation erases as it does entries.

An excerpt is hidden as soon as one of its tombstones is recorded, and deleted by `Store.purge`.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress

import msgspec

from askonce.stores.base import EVERYTHING, EXCERPT_TOPICS, RECORDS_KEPT, Position, Store, Topic

_PAGE = 500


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
    if excerpts and (living := list(compress(excerpts, store.alive(excerpts)))):
        store.journal.append(topic, [msgspec.msgpack.encode(excerpt) for excerpt in living])
        if not all(store.alive(living)):  # another process may have purged in between
            delete_invalidated(store, [topic])


def read(store: Store, topic: Topic) -> list[tuple[int, bytes]]:
    """The number and data of the topic's newest living excerpts, oldest first."""
    living = [each for page in pages(store, topic) for each in _living(store, page).items()]
    return [(number, excerpt.data) for number, excerpt in living[-RECORDS_KEPT[topic] :]]


def delete_invalidated(store: Store, topics: Sequence[Topic] = EXCERPT_TOPICS) -> None:
    """Delete every record of these topics that is not a living excerpt."""
    for topic in topics:
        dead: list[int] = []
        for page in pages(store, topic):
            dead += page.keys() - _living(store, page).keys()
        if dead:
            store.journal.delete(topic, dead)


def pages(store: Store, topic: Topic, after: int = 0) -> Iterator[dict[int, bytes]]:
    """The topic's records by their numbers, a page at a time."""
    while page := store.journal.read(topic, after, _PAGE):
        yield dict(page)
        if len(page) < _PAGE:
            return
        after = page[-1][0]


def decoded(page: dict[int, bytes]) -> dict[int, Excerpt]:
    """The page's excerpts, living or not. Records of another format are left out."""
    excerpts: dict[int, Excerpt] = {}
    for number, record in page.items():
        with suppress(msgspec.DecodeError):
            excerpts[number] = _decode(record)
    return excerpts


def _living(store: Store, page: dict[int, bytes]) -> dict[int, Excerpt]:
    excerpts = decoded(page)
    return dict(compress(excerpts.items(), store.alive(list(excerpts.values()))))
