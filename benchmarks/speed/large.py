"""What large requests and large stores cost. Each part runs at one size and at ten times that."""

import base64
import json
import random
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import msgspec

from askonce import Cache
from askonce.stores import excerpts, open_store
from askonce.stores.base import Topic, tag_tombstone, user_tag
from askonce.testing.store_contract import entry_at
from benchmarks.speed.harness import ROOT, Run, processor_seconds, status_bytes, timed
from tests.servers.redis import Redis
from tests.support.gateway import GatewayProcess

_QUESTION = {"role": "user", "content": "How long do refunds take?"}
_PROSE = "Goods stay ours until they are paid for, and refunds take five days. "
_CHINESE = "货款付清之前，货物归我们所有，退款需要五天。"
_CALL = {
    "role": "assistant",
    "tool_calls": [{"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}],
}
_ROOM = 2**30  # of memory, beyond what the gateway holds when it has started


def _chat(*messages: dict[str, object], **fields: object) -> tuple[str, object]:
    return "chat/completions", {"model": "m", "messages": messages, **fields}


def _repeated(text: str, size: int) -> str:
    return text * (size // len(json.dumps(text, ensure_ascii=False).encode()))


def _said(role: str, content: object) -> dict[str, object]:
    return {"role": role, "content": content}


def _turns(size: int, asked: str, answered: str) -> list[dict[str, object]]:
    pair = [_said("user", asked), _said("assistant", answered)]
    return pair * (size // len(json.dumps(pair)))


def _indented(size: int) -> str:
    rows = [{"id": number, "tags": ["a", "b"], "note": "in stock"} for number in range(size // 135)]
    return json.dumps(rows, indent=4)


def _passages(size: int) -> str:
    passages = "\n\n".join(f"Article {number}. {_PROSE * 4}" for number in range(size // 300))
    return f"Use this context.\n<context>\n{passages}\n</context>\nQuestion: Why?\nAnswer:"


def _picture(size: int) -> list[object]:
    data = base64.b64encode(random.Random(0).randbytes(size * 3 // 4)).decode()
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + data}}
    return [picture, {"type": "text", "text": "What is this?"}]


def _tools(size: int) -> list[object]:
    schema = {"type": "object", "properties": {"city": {"type": "string", "description": _PROSE}}}
    functions = ({"name": f"tool_{n}", "parameters": schema} for n in range(size // 240))
    return [{"type": "function", "function": function} for function in functions]


# By name: the path and body of a request of about that many bytes.
_SHAPES: dict[str, Callable[[int], tuple[str, object]]] = {
    "a long message": lambda n: _chat(_said("user", _repeated(_PROSE, n))),
    "in Chinese": lambda n: _chat(_said("user", _repeated(_CHINESE, n))),
    "indented JSON": lambda n: _chat(_said("user", _indented(n))),
    "a long system prompt": lambda n: _chat(_said("system", _repeated(_PROSE, n)), _QUESTION),
    "passages": lambda n: _chat(_said("user", _passages(n))),
    "a tool's result": lambda n: _chat(
        _QUESTION, _CALL, _said("tool", _indented(n * 9 // 10)) | {"tool_call_id": "1"}
    ),
    "a picture": lambda n: _chat(_said("user", _picture(n))),
    "many turns": lambda n: _chat(*_turns(n, "And in Leeds?", _PROSE), _QUESTION),
    "many greetings": lambda n: _chat(*_turns(n, "Hi!", "Hello! How can I help you?"), _QUESTION),
    "many tools": lambda n: _chat(_QUESTION, tools=_tools(n)),
    "a Responses input": lambda n: (
        "responses",
        {"model": "m", "input": [_said("system", _repeated(_PROSE, n)), _QUESTION]},
    ),
    "vectors in the reply": lambda n: (
        "embeddings",
        {"model": "e", "input": [f"{n} {k}" for k in range(n // 25_000)], "dimensions": 1_536},
    ),
    "embeddings": lambda n: (
        "embeddings",
        {"model": "e", "input": [f"{k} {_repeated(_PROSE, n // 2_000)}" for k in range(2_000)]},
    ),
}


@contextmanager
def _gateway(run: Run) -> Iterator[GatewayProcess]:
    """The upstream has a process of its own, so that its work does not hold up our clock."""
    command = [sys.executable, "-m", "tests.support.upstream"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as upstream:
        try:
            url = upstream.stdout.readline().strip()
            with GatewayProcess(url, store=run.store("large")) as gateway:
                yield gateway
        finally:
            upstream.kill()


def _post(http: httpx2.Client, path: str, body: bytes) -> int:
    return http.post("/v1/" + path, content=body).status_code


def _beside_hits(gateway: GatewayProcess, path: str, body: bytes) -> tuple[float, float, int]:
    """Sends a request twice among small hits. Gives the slowest hit, CPU time and the status.

    A hit's time is counted up to the gateway's CPU time, which a busy machine can't inflate.
    """
    small, pid = json.dumps(_chat(_QUESTION)[1]).encode(), gateway.process.pid
    options = {"base_url": gateway.url, "timeout": 300, "trust_env": False}
    with (
        httpx2.Client(**options) as http,
        httpx2.Client(**options) as other,
        ThreadPoolExecutor(1) as thread,
    ):
        for _ in range(3):
            _post(http, "chat/completions", small)
        first, slowest = processor_seconds(pid), 0.0
        large = thread.submit(lambda: [_post(other, path, body) for _ in range(2)][-1])
        while not large.done():
            before = processor_seconds(pid)
            seconds = timed(lambda: _post(http, "chat/completions", small))
            slowest = max(slowest, min(seconds, processor_seconds(pid) - before))
            time.sleep(0.005)
        return slowest, processor_seconds(pid) - first, large.result()


def requests(run: Run) -> None:
    """How long a large request holds up small hits, and what it takes itself."""
    for name, shape in _SHAPES.items():
        with _gateway(run) as gateway:
            idle = status_bytes(gateway.process.pid, "VmHWM")
            for size in (750_000, 7_500_000, 25_000_000):
                path, document = shape(size)
                body = json.dumps(document, ensure_ascii=False).encode()
                slowest, seconds, status = _beside_hits(gateway, path, body)
                label = f"{name}, {len(body) / 1e6:.1f} MB, status {status}"
                run.report(f"{label}: slowest hit", slowest * 1e3, "ms")
                run.report(f"{label}: CPU", seconds * 1e3, "ms")
                peak = status_bytes(gateway.process.pid, "VmHWM") - idle
                run.report(f"{label}: memory", peak / 2**20, "MB")


def refusals(run: Run) -> None:
    """Requests past each limit, with the gateway's memory capped."""
    bodies = {
        "too long": b'{"model":"' + b"m" * 40_000_000 + b'"}',
        "too many values": b'{"messages":[' + b"[]," * 10_000_000 + b"[]]}",
        "too deep": b'{"messages":' + b"[" * 500_000 + b"]" * 500_000 + b"}",
    }
    with _gateway(run) as gateway:
        pid = gateway.process.pid
        cap = status_bytes(pid, "VmData") + _ROOM
        resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))
        for name, body in bodies.items():
            slowest, seconds, status = _beside_hits(gateway, "chat/completions", body)
            run.report(f"{name}, status {status}: slowest hit", slowest * 1e3, "ms")
            run.report(f"{name}, status {status}: CPU", seconds / 2 * 1e3, "ms")


def _bytes_written() -> int:
    return int(Path("/proc/self/io").read_text().partition("wchar:")[2].split()[0])


def erasing(run: Run) -> None:
    """Invalidating a tag on SQLite, with the purge, among entries of 5 KB."""
    for count in (10_000, 100_000):
        url = run.store("erasing")
        with closing(open_store(url)) as store:
            head = store.head().position
            for start in range(0, count, 500):
                tags = [(str(number % (count // 100)),) for number in range(start, start + 500)]
                store.put([entry_at(head, value=_PROSE.encode() * 72, tags=its) for its in tags])
        with Cache(url, semantic=False) as cache:
            cache.flush()
            for died, tag in ((0, "none"), (100, "1")):
                written, began = _bytes_written(), time.perf_counter()
                cache.invalidate(tag=tag)
                cache.engine.purge()
                label = f"{died} of {count:,} entries"
                run.report(f"{label}: time", (time.perf_counter() - began) * 1e3, "ms")
                run.report(f"{label}: written", (_bytes_written() - written) / 2**20, "MB")


def journal(run: Run) -> None:
    """Erasing one user from the training events on Redis."""
    for count in (5_000, 50_000):
        with _slow_commands(run, f"{count:,} events") as url, closing(open_store(url)) as store:
            head, data = store.head().position, random.Random(0).randbytes(1_200)
            names = [tag_tombstone(user_tag("", str(n % 100))) for n in range(500)]
            page = [excerpts.Excerpt(head, [name], data) for name in names]
            for _ in range(count // 500):
                excerpts.add(store, Topic.TRAINING_EVENTS, page)
            store.invalidate(names[:1])
            run.report(f"{count:,} events: time", timed(store.purge) * 1e3, "ms")


def migrating(run: Run) -> None:
    """Going through an old release's training events on Redis. Their entries have expired."""
    for count in (5_000, 50_000):
        with _slow_commands(run, f"{count:,} events") as url, closing(open_store(url)) as store:
            dice, topic = random.Random(0), Topic.OLD_TRAINING_EVENTS
            for _ in range(count // 500):
                events = ([0, *map(dice.randbytes, (16, 16, 8, 1_200))] for _ in range(500))
                store.journal.append(topic, [*map(msgspec.msgpack.encode, events)])
            with Cache(url) as cache:
                cache.engine.encoder.wait()
                began = time.perf_counter()
                cache.flush()
                while store.journal.read(topic, 0, 1):
                    time.sleep(0.01)
                run.report(f"{count:,} events: time", (time.perf_counter() - began) * 1e3, "ms")


@contextmanager
def _slow_commands(run: Run, label: str) -> Iterator[str]:
    """A Redis server's URL. Afterwards it reports the longest that one command held the server."""
    with Redis(run.work, "slowlog-log-slower-than 100", "slowlog-max-len 100000") as server:
        yield server.url + "?timeout=10"
        longest = max(each["duration"] for each in server.client.slowlog_get(100_000))
        run.report(f"{label}: Redis's longest command", longest / 1e3, "ms")
