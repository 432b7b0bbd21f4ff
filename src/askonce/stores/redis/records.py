"""The Redis store's journal, tally and leases."""

from collections.abc import Mapping, Sequence
from importlib.resources import files

from askonce.runtime.breaker import Pace
from askonce.stores.base import DAYS_KEPT, MINUTES_KEPT, RECORDS_KEPT, Daily, Topic
from askonce.stores.redis.client import RedisClient
from askonce.stores.redis.log import shared_key
from askonce.stores.redis.node import Command

_SEQUENCES = 2**20
_DELETIONS_IN_A_STEP = 500
_JOURNAL = files(__package__).joinpath("journal.lua").read_bytes()

_ADD = """#!lua flags=allow-oom
for i = 2, #ARGV, 2 do
  for _, key in ipairs(KEYS) do redis.call('HINCRBY', key, ARGV[i], ARGV[i + 1]) end
end
redis.call('EXPIRE', KEYS[#KEYS], ARGV[1])"""

_LEASE = """#!lua flags=allow-oom
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
return redis.call('PEXPIRE', KEYS[1], ARGV[2])"""


class RedisJournal:
    """A `Journal` in streams. Their ids follow the server's clock, so they rise after eviction."""

    def __init__(self, client: RedisClient) -> None:
        self._client = client
        self._keys = {topic: shared_key(client, topic.value) for topic in Topic}

    def append(self, topic: Topic, records: Sequence[bytes]) -> None:
        if topic is Topic.TRAINING_EVENTS:  # the one topic large enough for a full server to refuse
            key, kept = self._keys[topic], RECORDS_KEPT[topic]
            commands = [("XADD", key, "MAXLEN", "~", kept, "*", "", record) for record in records]
            self._client.pipeline(key, commands, Pace.BACKGROUND)
        else:
            pace = Pace.ESSENTIAL if topic is Topic.CORRECTIONS else Pace.BACKGROUND
            self._change("append", topic, records, pace)

    def read(self, topic: Topic, after: int, limit: int) -> list[tuple[int, bytes]]:
        key, first = self._keys[topic], _stream_id(after + 1)
        found = self._client.call(key, ("XRANGE", key, first, "+", "COUNT", limit), Pace.BACKGROUND)
        return [(_number(name), fields[1]) for name, fields in found or ()]

    def erase(self, topic: Topic) -> None:
        self._change("erase", topic, (), Pace.ESSENTIAL)

    def delete(self, topic: Topic, numbers: Sequence[int]) -> None:
        for start in range(0, len(numbers), _DELETIONS_IN_A_STEP):
            some = numbers[start : start + _DELETIONS_IN_A_STEP]
            self._change("delete", topic, list(map(_stream_id, some)), Pace.ESSENTIAL)
        while self._change("compact", topic, (), Pace.ESSENTIAL):
            pass

    def _change(self, action: str, topic: Topic, items: Sequence[bytes], pace: Pace) -> object:
        keys = (self._keys[topic], shared_key(self._client, "head"), self._keys[topic] + b":copy")
        command = ("EVAL", _JOURNAL, 3, *keys, action, topic.value, RECORDS_KEPT[topic], *items)
        return self._client.call(keys[0], command, pace)


def _stream_id(number: int) -> bytes:
    return b"%d-%d" % divmod(number, _SEQUENCES)


def _number(stream_id: bytes) -> int:
    milliseconds, sequence = map(int, stream_id.split(b"-"))
    return milliseconds * _SEQUENCES + sequence


class RedisTally:
    """A `Tally` with a hash for the totals, and one for each minute and day."""

    def __init__(self, client: RedisClient) -> None:
        self._client = client
        self._totals = shared_key(client, "counts")

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        self._add([self._totals, self._minute(minute)], MINUTES_KEPT * 60, counts)

    def add_daily(self, kind: Daily, day: int, counts: Mapping[str, int]) -> None:
        self._add([self._day(kind, day)], DAYS_KEPT[kind] * 86_400, counts)

    def _add(self, keys: list[bytes], seconds: int, counts: Mapping[str, int]) -> None:
        """Add to these hashes, the last of which expires in `seconds`."""
        pairs = [part for pair in counts.items() for part in pair]
        command = ("EVAL", _ADD, len(keys), *keys, seconds, *pairs)
        self._client.call(self._totals, command, Pace.BACKGROUND)

    def totals(self) -> dict[str, int]:
        return _counts(self._client.call(self._totals, ("HGETALL", self._totals)))

    def by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        minutes = range(max(first, last - MINUTES_KEPT), last + 1)
        return self._read({minute: self._minute(minute) for minute in minutes}, Pace.REQUEST)

    def by_day(self, kind: Daily, first: int, last: int) -> dict[int, dict[str, int]]:
        keys = {day: self._day(kind, day) for day in range(first, last + 1)}
        return self._read(keys, Pace.BACKGROUND)

    def _read(self, keys: dict[int, bytes], pace: Pace) -> dict[int, dict[str, int]]:
        commands = [("HGETALL", key) for key in keys.values()]
        found = self._client.pipeline(self._totals, commands, pace)
        return {when: _counts(flat) for when, flat in zip(keys, found, strict=True) if flat}

    def _day(self, kind: Daily, day: int) -> bytes:
        return b"%b:d%d:%d" % (self._totals, kind, day)

    def _minute(self, minute: int) -> bytes:
        return b"%b:%d" % (self._totals, minute)


def _counts(flat: list[bytes]) -> dict[str, int]:
    return dict(zip(map(bytes.decode, flat[::2]), map(int, flat[1::2]), strict=True))


class RedisLeases:
    """`Leases` as keys that expire."""

    def __init__(self, client: RedisClient) -> None:
        self._client = client

    def take(self, key: bytes, holder: bytes, seconds: float) -> bool:
        return bool(self._client.call(*self._command(key, holder, seconds)))

    def renew(self, keys: Sequence[bytes], holder: bytes, seconds: float) -> None:
        self._client.spread([self._command(key, holder, seconds) for key in keys], Pace.BACKGROUND)

    def _command(self, key: bytes, holder: bytes, seconds: float) -> tuple[bytes, Command]:
        name = self._client.prefix + b"l:" + key.hex().encode()
        return name, ("EVAL", _LEASE, 1, name, holder, round(seconds * 1000))
