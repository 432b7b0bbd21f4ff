"""The processor time of gateway misses, beside a bare forwarder and LiteLLM."""

import json
import os
import random
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import islice
from statistics import median
from urllib.parse import urlsplit

import uvloop

from benchmarks.speed import servers
from benchmarks.speed.harness import Run, processor_seconds
from benchmarks.speed.load import chat, send
from benchmarks.speed.servers import Server
from benchmarks.streams import load
from tests.servers.redis import Redis
from tests.support.upstream import MockUpstream

_RATE = 50  # requests a second
_CACHED = 1_000
_ROUNDS = 3
_IDLE = 0.05  # of a core


def system_prompt(run: Run, size: int = 2_000) -> str:
    facts = " ".join(passages_of(run))
    return f"You are a helpful assistant. Answer briefly. Background: {facts}"[:size]


def new_questions(run: Run) -> Iterator[str]:
    """Real questions, each once."""
    lines = (run.data / "pairs" / "quora.tsv").read_text("utf-8").split("\n")
    return iter(dict.fromkeys(line.partition("\t")[0] for line in lines if line))


def passages_of(run: Run) -> list[str]:
    articles = json.loads((run.data / "rag" / "xquad.en.json").read_bytes())["data"]
    return [paragraph["context"] for article in articles for paragraph in article["paragraphs"]]


def rag_prompt(passages: list[str], question: str) -> str:
    return "Context:\n" + "\n\n".join(passages) + f"\n\nQuestion: {question}\nAnswer:"


def prompted(system: str, question: str, **fields: object) -> bytes:
    turns = [{"role": "system", "content": system}, {"role": "user", "content": question}]
    return chat(turns, **fields)


def cost(server: Server, requests: list[bytes], rate: float | None = _RATE) -> float:
    """Processor seconds a request, up to the end of the background work."""
    began = spent = processor_seconds(server.process)
    uvloop.run(send(server.port, iter(requests), 32, rate=rate))
    # Some work waits for a timer, so it takes two quiet spells in a row.
    quiet = 0
    while quiet < 2:
        time.sleep(0.3)
        before, spent = spent, processor_seconds(server.process)
        quiet = quiet + 1 if spent - before < 0.3 * _IDLE else 0
    return (spent - began) / len(requests)


def compare(run: Run, name: str, contenders: Mapping[str, Server], rounds) -> None:
    """Each contender gets each round's requests in turn. The first is the baseline."""
    costs = {who: [] for who in contenders}
    for requests in rounds:
        for who, server in contenders.items():
            some = requests[: len(requests) // 5] if who == "LiteLLM" else requests  # it is slow
            costs[who].append(cost(server, some))
    first = f"{name}: {next(iter(contenders))}"
    for who, each in costs.items():
        run.report(f"{name}: {who}", median(each) * 1e3, "ms", first)


def misses(run: Run) -> None:
    questions, system = new_questions(run), system_prompt(run)

    def some(count: int, **fields: object) -> list[bytes]:
        return [prompted(system, question, **fields) for question in islice(questions, count)]

    with (
        servers.provider(run) as origin,
        servers.forwarder(origin) as bare,
        servers.askonce(run, origin) as ours,
        servers.litellm(run, origin) as theirs,
    ):
        contenders = {"forwarder": bare, "askonce": ours, "LiteLLM": theirs}
        for server in contenders.values():
            cost(server, some(_CACHED if server is ours else 50) + some(5, stream=True), None)
        compare(run, "plain miss", contenders, (some(250) for _ in range(_ROUNDS)))
        streamed = (some(150, stream=True) for _ in range(_ROUNDS))
        compare(run, "streamed miss", contenders, streamed)


def learning(run: Run) -> None:
    """Misses in a pool that learns. `no-cache` has each matched, and then sent to the origin."""
    rows, system = load(run.data, "bitext", "real", 0), system_prompt(run)
    answers = {row.question: row.answer for row in rows}
    requests = (prompted(system, question) for question in answers)
    fresh = (each.replace(b"\r\n", b"\r\ncache-control: no-cache\r\n", 1) for each in requests)
    with MockUpstream(lambda call: answers[call.question], delay=0.05) as upstream:
        origin = Server(urlsplit(upstream.url).port, os.getpid(), 0.0)
        with servers.forwarder(origin) as bare, servers.askonce(run, origin) as ours:
            cost(bare, list(islice(fresh, 50)))
            cost(ours, list(islice(fresh, _CACHED)))
            rounds = (list(islice(fresh, 250)) for _ in range(_ROUNDS))
            compare(run, "miss that teaches", {"forwarder": bare, "askonce": ours}, rounds)


def paced(run: Run) -> None:
    """Streams at a real model's speed, so that each chunk arrives by itself."""
    questions, system = new_questions(run), system_prompt(run)
    rounds = [
        [prompted(system, question, stream=True) for question in islice(questions, 32)]
        for _ in range(_ROUNDS)
    ]
    with (
        servers.provider(run, pace=0.01) as origin,
        servers.forwarder(origin) as bare,
        servers.askonce(run, origin) as ours,
    ):
        cost(ours, [prompted(system, question) for question in islice(questions, _CACHED)], None)
        compare(run, "paced stream", {"forwarder": bare, "askonce": ours}, rounds)


def variants(run: Run) -> None:
    """Misses that take other ways through the gateway."""
    questions, system, passages = new_questions(run), system_prompt(run), passages_of(run)
    rng, long = random.Random(0), system_prompt(run, 20_000)
    cases = {
        "plain": lambda q: prompted(system, q),
        "3 passages": lambda q: prompted(system, rag_prompt(rng.sample(passages, 3), q)),
        "30 passages": lambda q: prompted(system, rag_prompt(rng.sample(passages, 30), q)),
        "new 20 KB system prompt": lambda q: prompted(f"Visit {rng.random()}. {long}", q),
    }
    with (
        servers.provider(run) as origin,
        servers.askonce(run, origin) as ours,
        servers.askonce(run, origin, "--shadow", store=run.store("shadow")) as shadow,
    ):
        for server in (ours, shadow):
            cost(server, list(map(cases["plain"], islice(questions, _CACHED))), None)
        for name, make in cases.items():
            each = cost(ours, list(map(make, islice(questions, 250))))
            run.report(f"a miss: {name}", each * 1e3, "ms")
        requests = list(map(cases["plain"], islice(questions, 250)))
        for name in ("a new question", "a repeat"):
            run.report(f"shadow mode: {name}", cost(shadow, requests) * 1e3, "ms")


def _mixed_traffic(run: Run, count: int) -> list[bytes]:
    """RAG prompts with three passages each. Two in five repeat an earlier one."""
    rng, passages, questions = random.Random(0), passages_of(run), new_questions(run)
    system, requests = system_prompt(run, 500), []
    for _ in range(count):
        if len(requests) > 100 and rng.random() < 0.4:
            requests.append(rng.choice(requests[:-50]))
            continue
        prompt = rag_prompt(rng.sample(passages, 3), next(questions))
        requests.append(prompted(system, prompt, stream=True))
    return requests


def mixed(run: Run) -> None:
    """Streamed RAG traffic through two workers, as fast as the machine takes it."""
    requests = _mixed_traffic(run, 2_000)
    for name in ("SQLite", "Redis"):
        with ExitStack() as running:
            origin = running.enter_context(servers.provider(run))
            store = run.store("mixed")
            if name == "Redis":
                store = running.enter_context(Redis(run.work)).url
            ours = running.enter_context(servers.askonce(run, origin, "--workers", 2, store=store))
            cost(ours, requests[:500], None)
            calls = origin.calls()
            each = cost(ours, requests[500:], None)
            share = (origin.calls() - calls) / len(requests[500:])
        run.report(f"mixed, {name}: misses", 100 * share, "%")
        run.report(f"mixed, {name}: processor time", each * 1e3, "ms")
        run.report(f"mixed, {name}: requests for each core", 1 / each, "a second")
