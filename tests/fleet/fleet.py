"""Two real gateways on a real cluster, with traffic and faults. The benchmarks use it too."""

import itertools
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import httpx2

from tests.servers.process import eventually
from tests.servers.redis import Cluster
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream

SHARED_KEY = "askonce:1:{askonce:1:}:head"
_TOKEN = "a-token-for-the-fleet"
_numbers = itertools.count(1)


class Reply(NamedTuple):
    began: float
    seconds: float
    status: int
    tier: str | None  # None for a miss
    edition: int  # of the documents that the answer was made from


def new_question():
    return f"What does error {next(_numbers)} mean?"


class Fleet:
    def __init__(self, cluster, upstream, gateways, http):
        self.cluster, self.upstream, self.gateways = cluster, upstream, gateways
        self.edition = 0
        self.invalidations = []  # when each was acknowledged, and the edition it announced
        self._http = http
        upstream.answer = lambda call: f"See the manual, edition {self.edition}"

    def ask(self, gateway, question, tag="manual", cache_control=""):
        began = time.monotonic()
        response = self._http.post(
            gateway.url + "/v1/chat/completions",
            json={"model": "m", "messages": [{"role": "user", "content": question}]},
            headers={
                "authorization": "Bearer key",
                "askonce-tags": tag,
                "cache-control": cache_control,
            },
        )
        seconds = time.monotonic() - began
        if response.status_code != 200:
            return Reply(began, seconds, response.status_code, None, self.edition)
        status = response.headers["cache-status"]
        tier = status.partition("detail=")[2].partition(";")[0] if "; hit" in status else None
        text = response.json()["choices"][0]["message"]["content"]
        return Reply(began, seconds, 200, tier, int(text.split()[-1]))

    def revise(self, gateway):
        """Publish a new edition of the manual. Whether its invalidation was recorded."""
        self.edition += 1
        response = self._http.post(
            gateway.url + "/askonce/api/invalidate",
            json={"tag": "manual"},
            headers={"authorization": f"Bearer {_TOKEN}"},
        )
        if response.is_success:
            self.invalidations.append((time.monotonic(), self.edition))
        return response.is_success

    def shares(self):
        """Whether each gateway now serves what the other has just cached."""
        for writer, reader in itertools.permutations(self.gateways):
            question = new_question()
            self.ask(writer, question, "other")
            if not self.ask(reader, question, "other").tier:
                return False
        return True

    def staleness(self, reply):
        """For how long the reply's answer had been invalid when it was asked for."""
        ended = (at for at, edition in self.invalidations if edition > reply.edition)
        return max(0.0, reply.began - next(ended, reply.began))

    @contextmanager
    def traffic(self, threads=4):
        """Hot and new questions on both gateways, and revisions. Yields the replies so far."""
        replies, stop = [], threading.Event()
        hot = [new_question() for _ in range(20)]

        def ask(seed):
            rng = random.Random(seed)
            while not stop.wait(0.02):
                question = rng.choice(hot) if rng.random() < 0.9 else new_question()
                replies.append(self.ask(rng.choice(self.gateways), question))

        def revise():
            for gateway in itertools.cycle(self.gateways):
                if stop.wait(0.7):
                    return
                self.revise(gateway)

        with ThreadPoolExecutor(threads + 1) as pool:
            running = [pool.submit(revise), *(pool.submit(ask, seed) for seed in range(threads))]
            try:
                yield replies
            finally:
                stop.set()
            for future in running:
                future.result()

    def take_over_a_lease(self):
        """Kill the first gateway at the origin. Gives the second's reply to the same question."""
        doomed, heir = self.gateways
        question, calls = new_question(), len(self.upstream.calls)
        self.upstream.gate.clear()
        with ThreadPoolExecutor(2) as pool:
            pool.submit(self.ask, doomed, question)
            eventually(lambda: len(self.upstream.calls) > calls)
            waiting = pool.submit(self.ask, heir, question)
            doomed.process.kill()
            self.upstream.gate.set()
            return waiting.result()


@contextmanager
def running_fleet(folder, options=""):
    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(folder, replicas=True, node_timeout=4000))
        upstream = stack.enter_context(MockUpstream())
        url, env = cluster.url + options, {"ASKONCE_ADMIN_TOKEN": _TOKEN}
        gateways = [
            stack.enter_context(GatewayProcess(upstream.url, store=url, env=env)) for _ in range(2)
        ]
        limits = httpx2.Limits(max_connections=None)
        http = stack.enter_context(httpx2.Client(timeout=60, trust_env=False, limits=limits))
        fleet = Fleet(cluster, upstream, gateways, http)
        try:
            eventually(fleet.shares)
            yield fleet
        except AssertionError as error:
            error.add_note("".join(gateway.output for gateway in gateways))
            raise


# Each fault returns once the cluster serves again.


def pause(cluster):
    for node in cluster.nodes:
        node.pause()
    time.sleep(2.5)
    for node in cluster.nodes:
        node.resume()
    cluster.wait_until_whole()


def restart_empty(cluster):
    for node in cluster.nodes:
        node.kill()
        (node.folder / "dump.rdb").unlink(missing_ok=True)
    time.sleep(1)
    for node in cluster.nodes:
        node.start()
    cluster.wait_until_whole()


def fail_over(cluster):
    """Kill the master that holds the invalidations, and let the cluster elect its replica."""
    shard = cluster.shard_of(SHARED_KEY)
    pair = cluster.masters[shard], cluster.replicas[shard]
    master, replica = sorted(pair, key=lambda node: not node.is_master())
    eventually(replica.is_in_step)
    master.kill()
    eventually(replica.is_master, 60)
    cluster.wait_until_whole(without=master)


FAULTS = [pause, restart_empty, fail_over]
