"""Entries and their aliases: one key each, spread over all masters, expiring in Redis."""

from binascii import hexlify
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import msgspec

from askonce.runtime.breaker import Pace
from askonce.stores.base import LONGEST_LIFE, Entry
from askonce.stores.redis.client import RedisClient
from askonce.stores.redis.node import Command

# A value begins with its revision, so that deleting it spares a newer value of the same key.
_DELETE = """if redis.call('GETRANGE', KEYS[1], 0, 7) == ARGV[1] then
  redis.call('UNLINK', KEYS[1])
end"""
_REVISION_BYTES = 8
_CLOCK_TOLERANCE = 0.01
_DELETIONS_QUEUED = 10_000
_decode = msgspec.msgpack.Decoder(Entry).decode


class RedisEntries:
    """Reads, writes and deletes entries. It knows no tombstones, so what it reads may be dead."""

    def __init__(self, client: RedisClient, clock: Callable[[], float]) -> None:
        self._client = client
        self._clock = clock
        self._entry_prefix = client.prefix + b"e:"
        self._alias_prefix = client.prefix + b"a:"
        self._deletions: deque[tuple[bytes, Command]] = deque(maxlen=_DELETIONS_QUEUED)

    def read(self, keys: Sequence[bytes], pace: Pace) -> list[Entry | None]:
        return self._read([self._entry_prefix + hexlify(key) for key in keys], pace)

    def find(self, aliases: Sequence[bytes], pace: Pace) -> list[Entry | None]:
        names = [self._alias_prefix + hexlify(alias) for alias in aliases]
        keys = self._client.spread([(name, ("GET", name)) for name in names], pace)
        entries = iter(self.read([key for key in keys if key], pace))
        found = [next(entries) if key else None for key in keys]
        return [
            entry if entry and entry.alias == alias else None
            for entry, alias in zip(found, aliases, strict=True)
        ]

    def pages(self) -> Iterator[list[Entry]]:
        seen: set[bytes] = set()
        for names in self._client.scan(self._entry_prefix + b"?" * 32):
            unseen = list(set(names) - seen)
            seen.update(unseen)
            yield [entry for entry in self._read(unseen, Pace.BACKGROUND) if entry]

    def write(self, entries: Sequence[Entry], *, tell_replaced: bool) -> list[Entry]:
        """Returns, if asked to, the entries that were replaced by another value."""
        commands: list[tuple[bytes, Command]] = []
        aliases: list[tuple[bytes, Command]] = []
        now, option = self._clock(), ("GET",) if tell_replaced else ()
        for entry in entries:
            life = max(1, int(min(max(entry.kept_until - now, 0), LONGEST_LIFE) * 1000))
            name = self._entry_prefix + hexlify(entry.key)
            value = _revision(entry) + msgspec.msgpack.encode(entry)
            command: Command = ("SET", name, value, "PX", life, *option)
            commands.append((name, command if entry.expires else ("UNLINK", name)))
            if entry.alias is not None:
                name = self._alias_prefix + hexlify(entry.alias)
                aliases.append((name, ("SET", name, entry.key, "PX", life)))
        replies = self._client.spread(commands + aliases, Pace.BACKGROUND)
        pairs = zip(entries, replies, strict=False) if tell_replaced else ()
        found = ((new, _decoded(old)) for new, old in pairs if new.expires)
        return [old for new, old in found if old and old.value != new.value]

    def delete(self, entries: Sequence[Entry]) -> None:
        self._client.spread(list(map(self._deletion, entries)), Pace.BACKGROUND)

    def delete_later(self, entry: Entry) -> None:
        """Queue a deletion for `delete_queued`, which runs off the request's path."""
        self._deletions.append(self._deletion(entry))

    def delete_queued(self) -> None:
        commands = []
        with suppress(IndexError):
            while True:
                commands.append(self._deletions.popleft())
        self._client.spread(commands, Pace.BACKGROUND)

    def _deletion(self, entry: Entry) -> tuple[bytes, Command]:
        name = self._entry_prefix + hexlify(entry.key)
        return name, ("EVAL", _DELETE, 1, name, _revision(entry))

    def _read(self, names: list[bytes], pace: Pace) -> list[Entry | None]:
        if len(names) == 1:
            [name] = names
            return [
                self._entry(*self._client.pipeline(name, (("GET", name), ("PTTL", name)), pace))
            ]
        commands = [(name, (verb, name)) for name in names for verb in ("GET", "PTTL")]
        replies = self._client.spread(commands, pace)
        return list(map(self._entry, replies[::2], replies[1::2]))

    def _entry(self, data: bytes | None, milliseconds_left: int) -> Entry | None:
        if (entry := _decoded(data)) is None:
            return None
        # Redis counts the life down, whatever the writer's clock and ours say.
        life = entry.kept_until - self._clock()
        skew = life - milliseconds_left / 1000
        if skew < _CLOCK_TOLERANCE or life > LONGEST_LIFE:
            return entry
        return msgspec.structs.replace(
            entry, created=entry.created - skew, expires=entry.expires - skew
        )


def _decoded(data: bytes | None) -> Entry | None:
    try:
        return _decode(memoryview(data)[_REVISION_BYTES:]) if data else None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _revision(entry: Entry) -> bytes:
    return entry.revision.to_bytes(_REVISION_BYTES, "big")
