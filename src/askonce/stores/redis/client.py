"""Sends commands to the masters that own their keys. Everything fails with `StoreError`.

Why not redis-py's clients? As measured with redis-py 8.2:

- A hit's round trip on loopback takes twice as long, and three times in a cluster
  (the benchmarks' `redis_clients`). Its pool alone has three quarters of that extra cost.
- Its Sentinel client stays with a deposed master for as long as that one answers, so it would
  record invalidations where no other node looks.
- With a frozen cluster, a call takes several timeouts, and its cluster client can't be created
  while the cluster is away. Here a store always opens, and a call takes one timeout at most.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from askonce.errors import StoreError
from askonce.runtime.breaker import Pace
from askonce.stores.redis.node import Command, ErrorReply, Node
from askonce.stores.redis.topology import Topology
from askonce.stores.urls import TLS_OPTIONS, ServerUrl

_MOST_REDIRECTS = 3
_SCAN_PAGE = 500


class RedisClient:
    """A client for any Redis set-up. Making one does no I/O. Keys should begin with `prefix`."""

    def __init__(self, url: str, options: Collection[str] = ()) -> None:
        """`options` names further options of the URL, which the caller reads from `self.url`."""
        sentinel = ("sentinel_username", "sentinel_password")
        self.url = ServerUrl(url, [*TLS_OPTIONS, *sentinel, *options])
        self.prefix = self.url.prefix.encode()
        self.topology = Topology(self.url)

    def call(
        self, key: bytes, command: Command, pace: Pace = Pace.REQUEST, blocks: float = 0.0
    ) -> Any:
        """Run one command. `blocks` is for how long it may itself keep the server silent."""
        return self._run(self.topology.owner(key, pace), [command], pace, blocks)[0]

    def pipeline(
        self, key: bytes, commands: Sequence[Command], pace: Pace = Pace.REQUEST
    ) -> list[Any]:
        """Commands on one slot, in one round trip."""
        return self._run(self.topology.owner(key, pace), commands, pace)

    def spread(
        self, commands: Sequence[tuple[bytes, Command]], pace: Pace = Pace.REQUEST
    ) -> list[Any]:
        """Commands on any keys, in one round trip for each master. Replies keep their order."""
        places: dict[Node, list[int]] = {}
        for place, (key, _) in enumerate(commands):
            places.setdefault(self.topology.owner(key, pace), []).append(place)
        replies: dict[int, Any] = {}
        for node, its in places.items():
            answers = self._run(node, [commands[place][1] for place in its], pace)
            replies.update(zip(its, answers, strict=True))
        return [replies[place] for place in range(len(commands))]

    def scan(self, pattern: bytes) -> Iterator[list[bytes]]:
        """Pages of the matching keys of all masters. A key may come twice."""
        for node in self.topology.masters(Pace.BACKGROUND):
            cursor = None
            while cursor != b"0":
                command = ("SCAN", cursor or 0, "MATCH", pattern, "COUNT", _SCAN_PAGE)
                [(cursor, keys)] = self._run(node, [command], Pace.BACKGROUND)
                if keys:
                    yield keys

    def close(self) -> None:
        self.topology.close()

    def _run(
        self,
        node: Node,
        commands: Sequence[Command],
        pace: Pace,
        blocks: float = 0.0,
        redirects: int = 0,
    ) -> list[Any]:
        try:
            replies = node.run(commands, pace, blocks)
        except StoreError:
            self.topology.doubt()
            raise
        if ErrorReply not in map(type, replies):
            return replies
        moved: dict[tuple[Node, bool], list[int]] = {}
        for place, reply in enumerate(replies):
            if isinstance(reply, ErrorReply):
                target = self._target(node, reply, redirects)
                moved.setdefault((target, reply.code == "ASK"), []).append(place)
        for (target, asking), places in moved.items():
            # A slot that is being moved takes only commands that are announced one by one.
            lead: list[Command] = [("ASKING",)] if asking else []
            again = [command for place in places for command in (*lead, commands[place])]
            answers = self._run(target, again, pace, blocks, redirects + 1)
            for place, answer in zip(places, answers[len(lead) :: len(lead) + 1], strict=True):
                replies[place] = answer
        return replies

    def _target(self, node: Node, refusal: ErrorReply, redirects: int) -> Node:
        """Where a redirection points. Any other refusal is raised."""
        self.topology.doubt()
        if refusal.code == "READONLY":
            node.renew()  # its name may lead to the new master by now
        if refusal.code not in ("MOVED", "ASK") or redirects == _MOST_REDIRECTS:
            raise refusal
        host, _, port = refusal.reply.split()[2].rpartition(":")
        return self.topology.node((host or node.address[0], int(port)))
