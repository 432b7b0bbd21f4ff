"""The journal, the tally and the leases."""

from collections.abc import Mapping, Sequence

from askonce.stores.base import MINUTES_KEPT, RECORDS_KEPT, Topic
from askonce.stores.breaker import Pace
from askonce.stores.redis.client import Client
from askonce.stores.redis.log import shared_key

_SEQUENCES = 2**20

_ADD = """#!lua flags=allow-oom
for i = 2, #ARGV, 2 do
  redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1])
  redis.call('HINCRBY', KEYS[2], ARGV[i], ARGV[i + 1])
end
redis.call('EXPIRE', KEYS[2], ARGV[1])"""

_TAKE = """#!lua flags=allow-oom
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1"""

_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('UNLINK', KEYS[1]) end"


class RedisJournal:
    """A stream for each topic. Its ids follow the server's clock, so they rise after eviction."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._keys = {topic: shared_key(client, topic.value) for topic in Topic}

    def append(self, topic: Topic, records: Sequence[bytes]) -> None:
        key, kept = self._keys[topic], RECORDS_KEPT[topic]
        commands = [("XADD", key, "MAXLEN", "~", kept, "*", "", record) for record in records]
        self._client.pipeline(key, commands, Pace.BACKGROUND)

    def read(self, topic: Topic, after: int, limit: int) -> list[tuple[int, bytes]]:
        key, first = self._keys[topic], "{}-{}".format(*divmod(after + 1, _SEQUENCES))
        found = self._client.call(key, ("XRANGE", key, first, "+", "COUNT", limit), Pace.BACKGROUND)
        return [(_number(name), fields[1]) for name, fields in found or ()]

    def erase(self, topic: Topic) -> None:
        key = self._keys[topic]
        self._client.call(key, ("XTRIM", key, "MAXLEN", 0), Pace.ESSENTIAL)


def _number(stream_id: bytes) -> int:
    milliseconds, sequence = map(int, stream_id.split(b"-"))
    return milliseconds * _SEQUENCES + sequence


class RedisTally:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._totals = shared_key(client, "counts")

    def add(self, minute: int, counts: Mapping[str, int]) -> None:
        pairs = [part for pair in counts.items() for part in pair]
        keys = (self._totals, self._minute(minute))
        command = ("EVAL", _ADD, len(keys), *keys, MINUTES_KEPT * 60, *pairs)
        self._client.call(self._totals, command, Pace.BACKGROUND)

    def totals(self) -> dict[str, int]:
        return _counts(self._client.call(self._totals, ("HGETALL", self._totals)))

    def by_minute(self, first: int, last: int) -> dict[int, dict[str, int]]:
        minutes = range(max(first, last - MINUTES_KEPT), last + 1)
        commands = [("HGETALL", self._minute(minute)) for minute in minutes]
        found = self._client.pipeline(self._totals, commands)
        return {minute: _counts(flat) for minute, flat in zip(minutes, found, strict=True) if flat}

    def _minute(self, minute: int) -> bytes:
        return b"%b:%d" % (self._totals, minute)


def _counts(flat: list[bytes]) -> dict[str, int]:
    return dict(zip(map(bytes.decode, flat[::2]), map(int, flat[1::2]), strict=True))


class RedisLeases:
    def __init__(self, client: Client) -> None:
        self._client = client

    def take(self, key: bytes, holder: bytes, seconds: float) -> bool:
        name, milliseconds = self._name(key), max(1, round(seconds * 1000))
        return bool(self._client.call(name, ("EVAL", _TAKE, 1, name, holder, milliseconds)))

    def release(self, key: bytes, holder: bytes) -> None:
        name = self._name(key)
        self._client.call(name, ("EVAL", _RELEASE, 1, name, holder), Pace.BACKGROUND)

    def _name(self, key: bytes) -> bytes:
        return self._client.prefix + b"l:" + key.hex().encode()
