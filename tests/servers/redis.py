"""Redis and Valkey: one server, a cluster, or a master and its replica under Sentinel."""

from contextlib import ExitStack

import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

from tests.servers.process import HOST, Server, eventually, free_port, program

_SLOTS = 16384


class Redis(Server):
    """`client` is a plain redis-py client, to look and meddle with."""

    def __init__(self, folder, *config, name="redis-server", port=None, flags=()):
        port = port or free_port()
        super().__init__(folder, port, [program(name), "server.conf", *flags])
        lines = [f"bind {HOST}", f"port {port}", *config]
        if not flags:
            lines = ['save ""', "repl-diskless-sync-delay 0", *lines]
        (self.folder / "server.conf").write_text("\n".join(lines) + "\n")
        self.url = f"redis://{self.address}"
        self.client = redis.Redis(HOST, port, protocol=2, retry=Retry(NoBackoff(), 1))

    def ask(self, *command):
        return self.client.execute_command(*command)

    def is_master(self):
        return self.client.info("replication")["role"] == "master"

    def is_in_step(self):
        return self.client.info("replication").get("master_link_status") == "up"


class _Group(ExitStack):
    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self


class Cluster(_Group):
    """Three masters, each with a replica if asked."""

    def __init__(self, folder, *, replicas=False, node_timeout=15_000, name="redis-server"):
        super().__init__()
        self._buses = [free_port() for _ in range(6 if replicas else 3)]
        common = ["cluster-enabled yes", f"cluster-node-timeout {node_timeout}"]
        common += ["cluster-replica-validity-factor 0"]
        self.nodes = [Redis(folder, *common, f"cluster-port {b}", name=name) for b in self._buses]
        self.masters, self.replicas = self.nodes[:3], self.nodes[3:]
        self.url = "redis+cluster://" + ",".join(node.address for node in self.nodes)

    def _start(self):
        for number, node in enumerate(self.nodes):
            self.enter_context(node).ask("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.masters):
            first, beyond = number * _SLOTS // 3, (number + 1) * _SLOTS // 3
            node.ask("CLUSTER", "ADDSLOTSRANGE", first, beyond - 1)
        for number, node in enumerate(self.nodes):
            for other, bus in zip(self.nodes[:number], self._buses, strict=False):
                node.ask("CLUSTER", "MEET", HOST, other.port, bus)
        self.wait_until_whole()
        for master, replica in zip(self.masters, self.replicas, strict=False):
            replica.ask("CLUSTER", "REPLICATE", master.ask("CLUSTER", "MYID"))
        eventually(lambda: all(replica.is_in_step() for replica in self.replicas))
        eventually(lambda: all(map(self._knows_the_replicas, self.nodes)))

    def _knows_the_replicas(self, node):
        return node.ask("CLUSTER", "NODES").count(b"slave") == len(self.replicas)

    def wait_until_whole(self, without=None):
        def whole(node):
            return b"cluster_state:ok" in node.ask("CLUSTER", "INFO")

        nodes = [node for node in self.nodes if node is not without]
        eventually(lambda: all(map(whole, nodes)), ignoring=redis.RedisError)

    def shard_of(self, key):
        """The place in `masters` and `replicas` of the pair that holds the key."""
        slot = key_slot(key.encode())
        return next(number for number in range(3) if slot < (number + 1) * _SLOTS // 3)


class Sentinel(_Group):
    def __init__(self, folder, down_after=15_000):
        super().__init__()
        self.master = Redis(folder)
        self.replica = Redis(folder, f"replicaof {HOST} {self.master.port}")
        self.sentinel = Redis(
            folder,
            f"sentinel monitor cache {HOST} {self.master.port} 1",
            f"sentinel down-after-milliseconds cache {down_after}",
            flags=["--sentinel"],
        )
        self.url = f"redis+sentinel://{self.sentinel.address}/cache"

    def _start(self):
        self.enter_context(self.master)
        eventually(self.enter_context(self.replica).is_in_step)
        self.enter_context(self.sentinel)
