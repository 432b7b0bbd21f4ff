"""A distant Redis, a memory cap, and redis-py's clients."""

import asyncio
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx2
import redis

from askonce import AsyncCache, Cache
from askonce.stores.redis.client import RedisClient
from benchmarks.speed.harness import Run, in_turns, status_bytes
from tests.fleet.fleet import new_question
from tests.servers.process import HOST
from tests.servers.redis import Cluster, Redis, Sentinel
from tests.servers.relay import Relay
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

_OPEN_MISSES = 400
_MISSES = 3_000
_UNDER_A_CAP = 2_000
_ROOM = 512 * 2**20  # beyond what the gateway holds when it has started


def distant(run: Run) -> None:
    """Leases and writes with Redis on loopback, and 20 ms away."""
    for seconds in (0.0, 0.02):
        with Redis(run.work) as server, Relay(server, seconds) as relay:
            name, url = f"{seconds * 1e3:.0f} ms away", f"redis://{relay.address}"
            alive = asyncio.run(_leases_alive(url, server))
            run.report(f"{name}: leases alive after 3 s, of {_OPEN_MISSES}", alive, "")
            server.client.flushall()
            began = time.monotonic()
            with Cache(url, semantic=False) as cache, ThreadPoolExecutor(64) as pool:
                questions = [new_question() for _ in range(_MISSES)]
                list(pool.map(cache.get_or_compute, questions, [str] * _MISSES))
            taken = time.monotonic() - began
            kept = len(server.client.keys("askonce:1:e:*"))
            run.report(f"{name}: misses written, by 64 threads", kept / taken, "a second")
            run.report(f"{name}: entries kept, of {_MISSES:,}", kept, "")


async def _leases_alive(url: str, server: Redis) -> int:
    at_the_origin = asyncio.Barrier(_OPEN_MISSES + 1)

    async def origin(question: str) -> str:
        await at_the_origin.wait()
        await asyncio.sleep(3.5)
        return question

    async with AsyncCache(url, semantic=False) as cache:
        asked = [cache.get_or_compute(new_question(), origin) for _ in range(_OPEN_MISSES)]
        answered = asyncio.gather(*asked)
        await at_the_origin.wait()
        await asyncio.sleep(3)
        alive = len(server.client.keys("askonce:1:l:*"))
        await answered
    return alive


def capped(run: Run) -> None:
    """New questions under a 200 KB system prompt, with the gateway's and Redis's memory capped."""
    system = {"role": "system", "content": "Goods stay ours until they are paid for. " * 5_000}
    for policy in ("noeviction", "allkeys-lru"):
        with ExitStack() as stack:
            config = ("maxmemory 3mb", f"maxmemory-policy {policy}")
            server = stack.enter_context(Redis(run.work, *config))
            upstream = stack.enter_context(MockUpstream())
            gateway = stack.enter_context(GatewayProcess(upstream.url, store=server.url))
            http = stack.enter_context(httpx2.Client(timeout=60, trust_env=False))
            pid = gateway.process.pid

            def fails(_: int, gateway=gateway, upstream=upstream, http=http) -> bool:
                upstream.calls.clear()  # or the mock would keep every body
                messages = [system, {"role": "user", "content": new_question()}]
                url = gateway.url + "/v1/chat/completions"
                return not http.post(url, json={"model": "m", "messages": messages}).is_success

            upstream.answer = lambda call: "Open the Cards tab and tap Activate. " * 30
            with ThreadPoolExecutor(8) as pool:
                failed = sum(pool.map(fails, range(200)))  # so that the model and threads exist
                cap = status_bytes(pid, "VmData") + _ROOM
                resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
                failed += sum(pool.map(fails, range(200, _UNDER_A_CAP)))
            run.report(f"{policy}: failed requests, of {_UNDER_A_CAP:,}", failed, "")
            run.report(f"{policy}: peak memory", status_bytes(pid, "VmHWM") / 2**20, "MB")
            run.report(f"{policy}: exit code", gateway.stop(), "")


def redis_clients(run: Run) -> None:
    """A hit's round trip through askonce's Redis client, and through redis-py's."""
    with Redis(run.work) as server:
        _round_trips(run, "one server", server.url, redis.Redis(HOST, server.port))
    with Sentinel(run.work) as group:
        sentinel = redis.Sentinel([(HOST, group.sentinel.port)])
        _round_trips(run, "Sentinel", group.url, sentinel.master_for("cache"))
    with Cluster(run.work) as cluster:
        _round_trips(run, "cluster", cluster.url, redis.RedisCluster(HOST, cluster.nodes[0].port))


def _round_trips(run: Run, name: str, url: str, theirs: redis.Redis) -> None:
    theirs.set(b"key", bytes(1_400))
    with closing(RedisClient(url)) as ours:
        calls = {
            "askonce": lambda: ours.pipeline(b"key", [("GET", b"key"), ("PTTL", b"key")]),
            "redis-py": lambda: theirs.pipeline(transaction=False).get("key").pttl("key").execute(),
        }
        for client, taken in in_turns(calls, 2_000).items():
            beside = None if client == "askonce" else f"{name}: askonce"
            run.report(f"{name}: {client}", taken * 1e6, "µs", beside)
