"""The HTTP API beside a bare ASGI app, and each wire protocol beside chat."""

import itertools
import json
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from urllib.request import Request, urlopen

import uvloop

from benchmarks.speed import servers
from benchmarks.speed.harness import Run, distinct_questions, processor_seconds
from benchmarks.speed.load import KEY, chat, post, send

_HOT, _NEW, _ROUNDS, _SECONDS = 100, 150, 3, 2
_DOCUMENTS = [f"Passage {number} of the help centre, on cards and fees." for number in range(10)]


def _gemini(question: str, verb: str = "generateContent") -> bytes:
    contents = [{"role": "user", "parts": [{"text": question}]}]
    return post(f"/v1/models/gemini:{verb}", {"contents": contents})


def _ollama(question: str, stream: bool = False) -> bytes:
    messages = [{"role": "user", "content": question}]
    return post("/api/chat", {"model": "llama", "messages": messages, "stream": stream})


# Each is compared with the chat request of its kind, which comes first.
_REQUESTS: dict[str, Callable[[str], bytes]] = {
    "chat": chat,
    "Gemini": _gemini,
    "Ollama chat": _ollama,
    "Ollama generate": lambda q: post(
        "/api/generate", {"model": "l", "prompt": q, "stream": False}
    ),
    "rerank": lambda q: post("/v2/rerank", {"model": "r", "query": q, "documents": _DOCUMENTS}),
    "chat, streamed": partial(chat, stream=True, model="streamed"),
    "Gemini, streamed": partial(_gemini, verb="streamGenerateContent?alt=sse&streamed"),
    "Ollama chat, streamed": lambda q: _ollama(q, stream=True).replace(b"llama", b"qwen3"),
}


def _send(server, requests, connections=1, seconds=120):
    return uvloop.run(send(server.port, iter(requests), connections, seconds))


def _hot(run: Run) -> list[str]:
    return [f"{question} ({n})" for n, (question, _) in enumerate(run.banking()[:_HOT])]


def _call(server, name: str, **fields: object) -> dict:
    url, headers = (
        f"http://127.0.0.1:{server.port}/askonce/v1/{name}",
        {"authorization": f"Bearer {KEY}"},
    )
    with urlopen(Request(url, json.dumps(fields).encode(), headers)) as reply:
        return json.load(reply)


def api(run: Run) -> None:
    """Exact lookups, of answers of 300 characters and of five documents."""
    values = {
        "answer": "Open the app and follow the steps on the screen. " * 6,
        "retrieval": [{"id": f"doc-{n}", "text": text} for n, text in enumerate(_DOCUMENTS[:5])],
    }
    with servers.upstream() as origin, servers.bare() as bare, servers.askonce(run, origin) as ours:
        contenders = {}
        for kind, value in values.items():
            lookups = [{"question": question, "kind": kind} for question in _hot(run)]
            for lookup in lookups:
                if not (found := _call(ours, "lookup", **lookup))["hit"]:
                    _call(ours, "store", ticket=found["ticket"], value=value)
            exact = [
                each
                for each in lookups
                if _call(ours, "lookup", **each, wait=False)["tier"] == "exact"
            ]
            requests = [post("/askonce/v1/lookup", lookup) for lookup in exact]
            contenders.setdefault("bare ASGI", (bare, requests))
            contenders[kind] = ours, requests
        time.sleep(3)
        rates = {name: [] for name in contenders}
        for _, (name, (server, requests)) in itertools.product(range(_ROUNDS), contenders.items()):
            rates[name].append(_send(server, itertools.cycle(requests), 32, _SECONDS).rate)
    for name, measured in rates.items():
        beside = None if name == "bare ASGI" else "exact lookups: bare ASGI"
        run.report(f"exact lookups: {name}", median(measured), "a second", beside)


def protocols(run: Run) -> None:
    """Exact hits a second, and the gateway's processor time for a miss, learning included."""
    hits, misses = ({name: [] for name in _REQUESTS} for _ in range(2))
    new = distinct_questions(run)
    with servers.upstream() as origin, servers.askonce(run, origin) as ours:
        hot = {name: [*map(make, _hot(run))] for name, make in _REQUESTS.items()}
        for requests in hot.values():
            _send(ours, requests)
        time.sleep(3)
        for _, name in itertools.product(range(_ROUNDS), _REQUESTS):
            hits[name].append(_send(ours, itertools.cycle(hot[name]), 32, _SECONDS).rate)
        for _ in range(_ROUNDS):
            questions = list(itertools.islice(new, _NEW))
            for name, make in _REQUESTS.items():
                before = processor_seconds(ours.process)
                _send(ours, map(make, questions), 8)
                time.sleep(1.5)  # for the writer and the learner
                misses[name].append((processor_seconds(ours.process) - before) / _NEW * 1e3)
    for what, figures, unit in (("hits", hits, "a second"), ("a miss", misses, "ms")):
        for name, measured in figures.items():
            chat_name = "chat, streamed" if name.endswith("streamed") else "chat"
            beside = None if name == chat_name else f"{what}: {chat_name}"
            run.report(f"{what}: {name}", median(measured), unit, beside)
