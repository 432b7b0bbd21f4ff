"""Finds the master of each key: a single server, a cluster's, or the one Sentinel names."""

import math
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from askonce.errors import SettingError, StoreError
from askonce.runtime.breaker import Breaker, Pace, in_background, result_within
from askonce.runtime.forks import renew_in_child
from askonce.stores.redis.node import Access, Command, ErrorReply, Node
from askonce.stores.urls import Address, ServerUrl

_SCHEMES = [base + mode for base in ("redis", "rediss") for mode in ("", "+cluster", "+sentinel")]
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_AFTER_TROUBLE = 0.1


class Topology:
    """Knows which master owns which slot.

    Callers wait only for the first discovery. It is repeated in the background twice a second,
    since a deposed master may go on answering as if nothing had happened.
    """

    def __init__(self, url: ServerUrl) -> None:
        if url.scheme not in _SCHEMES:
            raise SettingError(f"the schemes for Redis are {', '.join(_SCHEMES)}")
        base, _, self._mode = url.scheme.partition("+")
        self._service, database = _read_path(url.path, self._mode)
        tls = url.tls(base == "rediss")
        greeting = _login(url.username, url.password) + ([("SELECT", database)] if database else [])
        self._access = Access(url.timeout, tls, greeting)
        self._nodes: dict[Address, Node] = {}
        if self._mode == "sentinel":
            user, password = (
                url.options.get(f"sentinel_{n}", "") for n in ("username", "password")
            )
            access = Access(url.timeout, tls, _login(user, password))
            self._seeds = [Node(address, access) for address in url.addresses(26379)]
        else:
            self._seeds = [self.node(address) for address in url.addresses(6379)]
        if not self._mode and len(self._seeds) > 1:
            raise SettingError(f"several hosts need {base}+cluster:// or {base}+sentinel://")
        self._owners: list[Node | None] = []  # by slot, or one for all
        self._breaker = Breaker()
        self.renew()
        renew_in_child(self, Topology.renew)

    def renew(self) -> None:
        self._lock = threading.Lock()
        self._looking: Future[None] | None = None
        self._due = 0.0

    def node(self, address: Address) -> Node:
        return self._nodes.get(address) or self._nodes.setdefault(
            address, Node(address, self._access)
        )

    def owner(self, key: bytes, pace: Pace) -> Node:
        owners = self._known(pace)
        node = owners[key_slot(key) if len(owners) > 1 else 0]
        if node is None:
            raise StoreError("no master of the Redis cluster serves this key's slot")
        return node

    def masters(self, pace: Pace) -> list[Node]:
        return [node for node in dict.fromkeys(self._known(pace)) if node]

    def doubt(self) -> None:
        """Look again soon, as a master failed or sent us elsewhere."""
        self._due = min(self._due, time.monotonic() + _SECONDS_AFTER_TROUBLE)

    def confirm(self) -> None:
        """Ask Sentinel now. A cluster's deposed master redirects by itself."""
        if self._mode == "sentinel":
            with suppress(StoreError, TimeoutError):
                seconds = Pace.ESSENTIAL.seconds(self._access.timeout)
                result_within(in_background(self._look), seconds)

    def close(self) -> None:
        for node in [*self._seeds, *self._nodes.values()]:
            node.renew()

    def _known(self, pace: Pace) -> list[Node | None]:
        if not self._owners:
            seconds = pace.seconds(self._access.timeout)
            self._breaker.admit(pace, seconds)
            try:
                result_within(self._start_looking(), seconds)
            except TimeoutError:
                host, port = self._seeds[0].address
                raise self._breaker.failed(f"can't use Redis at {host}:{port}: timed out") from None
            except StoreError as error:
                raise self._breaker.failed(str(error)) from None
        elif time.monotonic() > self._due:
            self._start_looking()
        return self._owners

    def _start_looking(self) -> Future[None]:
        with self._lock:
            self._due = time.monotonic() + _SECONDS_BETWEEN_LOOKS
            if self._looking is None or self._looking.done():
                self._looking = in_background(self._look)
            return self._looking

    def _look(self) -> None:
        ask: Callable[[Node], list[Node | None]] = self._ask_server
        informants = self._seeds
        if self._mode == "sentinel":
            ask = self._ask_sentinel
        elif self._owners:
            # Not always the same one, which may be cut off from the others.
            informants = [node for node in {*self._owners, *self._seeds} if node]
            random.shuffle(informants)
        errors = []
        for node in sorted(informants, key=lambda node: not node.breaker.closed):
            try:
                self._owners = ask(node)
            except StoreError as error:
                errors.append(error)
            else:
                return
        raise errors[0]

    def _ask_sentinel(self, sentinel: Node) -> list[Node | None]:
        question = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._service)
        [reply] = sentinel.run([question], Pace.ESSENTIAL)
        if isinstance(reply, ErrorReply):
            raise reply
        if reply is None:
            raise StoreError(f"Sentinel knows no master named {self._service!r}")
        return [self.node((reply[0].decode(), int(reply[1])))]

    def _ask_server(self, node: Node) -> list[Node | None]:
        [reply] = node.run([("CLUSTER", "SLOTS")], Pace.ESSENTIAL)
        if isinstance(reply, ErrorReply):
            if self._mode or len(self._owners) > 1 or reply.code not in ("ERR", "NOPERM"):
                raise reply
            self._due = math.inf
            return [node]
        if not reply:
            raise StoreError("the Redis cluster has no slots assigned")
        owners: list[Node | None] = [None] * REDIS_CLUSTER_HASH_SLOTS
        for first, last, (host, port, *_), *_ in reply:
            master = self.node((host.decode() if host else node.address[0], port))
            owners[first : last + 1] = [master] * (last + 1 - first)
        return owners


def _login(username: str, password: str) -> list[Command]:
    if username:
        return [("AUTH", username, password)]
    return [("AUTH", password)] if password else []


def _read_path(path: str, mode: str) -> tuple[str, int]:
    service = ""
    if mode == "sentinel":
        service, _, path = path.partition("/")
        if not service:
            raise SettingError("write Sentinel as redis+sentinel://HOST:PORT,HOST:PORT/MASTER_NAME")
    if path and not (path.isascii() and path.isdigit() and len(path) < 10):
        raise SettingError("the path of a Redis URL is a database number, as in redis://HOST/0")
    if mode == "cluster" and int(path or 0):
        raise SettingError("a Redis cluster has only database 0")
    return service, int(path or 0)
