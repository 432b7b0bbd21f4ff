"""Stores the entries of an export, less those that the store knows to be out of date."""

from collections.abc import Iterable
from itertools import islice

from msgspec.structs import replace

from askonce.engine.answers import answer_of
from askonce.engine.coherence import LogFollower
from askonce.engine.keys import renamed
from askonce.engine.writing import Writer
from askonce.match.question import Reader
from askonce.stores.base import Entry, Position, Store

_BATCH = 256


def load(
    entries: Iterable[Entry], store: Store, follower: LogFollower, reader: Reader, writer: Writer
) -> tuple[int, int]:
    """Queue the entries. Counts them, and those that have been replaced or invalidated.

    An entry with an epoch came from this very store, so the tombstones since then apply to it.
    """
    keys = follower.current_view().keys

    def placed(entry: Entry) -> Entry:
        position = follower.current_view().position
        if entry.epoch:
            number = entry.start_sequence if entry.epoch == position.epoch else 0
            position = min(Position(position.epoch, number), position)
        alias = entry.alias
        if alias is not None:
            alias = keys.alias(entry.scope, reader.question(entry.question).wording)
        place = {"epoch": position.epoch, "start_sequence": position.number}
        return replace(entry, alias=alias, answer=answer_of(entry), **place)

    live = (renamed(entry, keys.seal) for entry in entries if entry.expires > follower.now())
    stored = outdated = 0
    while batch := [*map(placed, islice(live, _BATCH))]:
        found = zip(batch, store.get([e.key for e in batch]), store.alive(batch), strict=True)
        for entry, held, is_alive in found:
            is_replaced = held and held.created > entry.created and held.expires > follower.now()
            if is_replaced or not is_alive:
                outdated += 1
            else:
                writer.write_as_of(Position(entry.epoch, entry.start_sequence), entry)
                stored += 1
        writer.worker.drain()  # or the reader would forget questions before they are encoded
    return stored, outdated
