"""An index in Redis 8 vector sets.

Each scope has a vector set, and beside it, in the same cluster slot, a sorted set of expiries.
Filtering one large set instead would miss most neighbours of a small scope. A few more sorted sets,
the schedules, hold each scope's earliest expiry, so that a sweep visits only the scopes that are
due. Every key also expires by itself, in case no node is left to sweep.
"""

import time
from collections.abc import Sequence

from askonce.encoders.base import Vector
from askonce.indexes.base import Neighbours, Point, by_scope, unpack
from askonce.runtime.breaker import Pace
from askonce.stores.redis.client import RedisClient
from askonce.stores.redis.node import Command

_SCHEDULES = 16
_POINTS_IN_A_SCRIPT = 16  # Redis serves nobody else while a script runs
_SCRIPTS_IN_A_TRIP = 16
_GRACE = 3600  # seconds that a key outlives its last point, for clocks that disagree
_LONGEST_LIFE = 10**9

# ARGV: seconds to keep the keys, then a key, a vector and an expiry for each point.
_ADD = """
for i = 2, #ARGV, 3 do
  redis.call('VADD', KEYS[1], 'FP32', ARGV[i + 1], ARGV[i], 'EF', 100)
  redis.call('ZADD', KEYS[2], ARGV[i + 2], ARGV[i])
end
for _, key in ipairs(KEYS) do
  if redis.call('TTL', key) < tonumber(ARGV[1]) then redis.call('EXPIRE', key, ARGV[1]) end
end
"""
_REMOVE = """
for _, key in ipairs(ARGV) do
  redis.call('VREM', KEYS[1], key)
  redis.call('ZREM', KEYS[2], key)
end
"""
# ARGV: now, and the most points to drop. Gives the earliest expiry that is left.
_SWEEP = """
for _, key in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])) do
  redis.call('VREM', KEYS[1], key)
  redis.call('ZREM', KEYS[2], key)
end
return redis.call('ZRANGE', KEYS[2], 0, 0, 'WITHSCORES')[2]
"""

_Routed = tuple[bytes, Command]


class RedisIndex:
    """An `Index` in Redis, shared by all nodes."""

    shared = True

    def __init__(self, url: str) -> None:
        self._client = RedisClient(url)
        self._prefix = self._client.prefix + b"v:"

    def holds(self, scope: bytes) -> bool:
        name = self._set(scope)
        return bool(self._client.call(name, ("EXISTS", name)))

    def search(self, scope: bytes, vector: Vector, count: int) -> Neighbours:
        if count < 1 or not vector.any():
            return []
        name = self._set(scope)
        reply = self._client.call(
            name, ("VSIM", name, "FP32", _blob(vector), "WITHSCORES", "COUNT", count)
        )
        # Redis scores from 0, for opposite, to 1.
        return [(reply[at], 2 * float(reply[at + 1]) - 1) for at in range(0, len(reply), 2)]

    def add(self, points: Sequence[Point]) -> None:
        scripts, plans = [], []
        for scope, group in by_scope(points).items():
            expiries = [point.expires for point in group]
            life = int(min(max(max(expiries) - time.time(), 0), _LONGEST_LIFE)) + _GRACE
            for at in range(0, len(group), _POINTS_IN_A_SCRIPT):
                values: list[bytes | float] = [life]
                for point in group[at : at + _POINTS_IN_A_SCRIPT]:
                    values += (point.key, _blob(unpack(point.vector)), point.expires)
                scripts.append(self._script(_ADD, scope, *values))
            plans += self._plan_sweep(scope, min(expiries), life)
        # The schedules come second, so that a sweep running meanwhile can't drop the scope.
        self._send(scripts, _SCRIPTS_IN_A_TRIP)
        self._send(plans, 1024)

    def remove(self, scope: bytes, keys: Sequence[bytes]) -> None:
        for at in range(0, len(keys), _POINTS_IN_A_SCRIPT):
            self._client.call(*self._script(_REMOVE, scope, *keys[at : at + _POINTS_IN_A_SCRIPT]))

    def expire(self, now: float) -> None:
        for schedule in map(self._schedule, range(_SCHEDULES)):
            due = ("ZRANGEBYSCORE", schedule, "-inf", now, "LIMIT", 0, _SCRIPTS_IN_A_TRIP)
            while scopes := self._client.call(schedule, due, Pace.BACKGROUND):
                self._client.call(schedule, ("ZREM", schedule, *scopes), Pace.BACKGROUND)
                sweeps = [self._script(_SWEEP, scope, now, _POINTS_IN_A_SCRIPT) for scope in scopes]
                earliest = self._client.spread(sweeps, Pace.BACKGROUND)
                for scope, expires in zip(scopes, earliest, strict=True):
                    if expires is not None:
                        plan = self._plan_sweep(scope, float(expires), _GRACE)
                        self._client.spread(plan, Pace.BACKGROUND)

    def clear(self) -> None:
        for names in self._client.scan(self._prefix + b"*"):
            self._client.spread([(name, ("UNLINK", name)) for name in names], Pace.ESSENTIAL)

    def close(self) -> None:
        self._client.close()

    def _set(self, scope: bytes) -> bytes:
        return b"%s{%s}" % (self._prefix, scope.hex().encode())

    def _schedule(self, number: int) -> bytes:
        return b"%sdue:%d" % (self._prefix, number)

    def _script(self, script: str, scope: bytes, *values: bytes | float) -> _Routed:
        name = self._set(scope)
        return name, ("EVAL", script, 2, name, name + b":expiries", *values)

    def _plan_sweep(self, scope: bytes, expires: float, life: int) -> list[_Routed]:
        schedule = self._schedule(scope[-1] % _SCHEDULES)
        return [
            (schedule, ("ZADD", schedule, "LT", expires, scope)),
            (schedule, ("EXPIRE", schedule, life, "NX")),
            (schedule, ("EXPIRE", schedule, life, "GT")),
        ]

    def _send(self, commands: list[_Routed], at_once: int) -> None:
        for at in range(0, len(commands), at_once):
            self._client.spread(commands[at : at + at_once], Pace.BACKGROUND)


def _blob(vector: Vector) -> bytes:
    return vector.astype("<f4").tobytes()
