"""Journal records drawn from users' text, which an invalidation erases as it does entries.

An excerpt is hidden as soon as one of its tombstones is recorded, and deleted by `Store.purge`.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import compress

import msgspec
from msgspec.structs import replace

from askonce.errors import StoreError
from askonce.stores.base import (
    EVERYTHING,
    EXCERPT_TOPICS,
    LEARNED_TOPICS,
    RECORDS_KEPT,
    Position,
    Store,
    Topic,
)

_PAGE = 500
# The tombstones of a scope, and of the tags of an end user and a namespace or a decorator's scope.
_OWNERS = ("s:", "t:user:", "t:scope:")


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


def names_an_owner(tombstone: str) -> bool:
    """Whether it erases somebody, and so what was learned from them too."""
    return tombstone.startswith(_OWNERS)


def add(store: Store, topic: Topic, excerpts: Sequence[Excerpt]) -> None:
    """Append the excerpts that have not been invalidated."""
    if excerpts and (kept := list(compress(excerpts, store.alive(excerpts)))):
        store.journal.append(topic, [msgspec.msgpack.encode(excerpt) for excerpt in kept])
        if not all(store.alive(kept)):  # another process may have purged in between
            delete_invalidated(store, [topic])


def read(store: Store, topic: Topic) -> list[tuple[int, bytes]]:
    """The number and data of the topic's newest living excerpts, oldest first."""
    found = [each for page in pages(store, topic) for each in living(store, topic, page).items()]
    return [(number, excerpt.data) for number, excerpt in found[-RECORDS_KEPT[topic] :]]


def delete_invalidated(store: Store, topics: Sequence[Topic] = EXCERPT_TOPICS) -> None:
    """Delete every record of these topics that is not a living excerpt."""
    for topic in topics:
        dead: list[int] = []
        for page in pages(store, topic):
            dead += page.keys() - living(store, topic, page).keys()
        store.journal.delete(topic, dead)  # even none, which finishes one that was cut short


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


def living(store: Store, topic: Topic, page: dict[int, bytes]) -> dict[int, Excerpt]:
    """The page's excerpts that have not been invalidated.

    A training event of an earlier epoch counts as made at the start of this one.
    """
    excerpts = decoded(page)
    alive = store.alive(list(excerpts.values()))
    if topic in LEARNED_TOPICS and not all(alive):
        start = Position(store.head().position.epoch, 0)
        if any(each.epoch != start.epoch for each in excerpts.values()):
            moved = [
                each if each.epoch == start.epoch else replace(each, position=start)
                for each in excerpts.values()
            ]
            alive = store.alive(moved)
            if store.head().position.epoch != start.epoch:
                raise StoreError("the store began a new epoch while it was read")
    return dict(compress(excerpts.items(), alive))
