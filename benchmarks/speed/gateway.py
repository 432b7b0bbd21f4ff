"""The gateway: one worker on its default store, beside a bare ASGI app and LiteLLM."""

import asyncio
import itertools
import subprocess
import sys
import time
from statistics import median

import uvloop

from benchmarks.speed import servers
from benchmarks.speed.harness import Run, distinct_questions, percentile, resident_megabytes
from benchmarks.speed.load import Timings, chat, send


def _send(server, requests, connections=1, seconds=120) -> Timings:
    return uvloop.run(send(server.port, iter(requests), connections, seconds))


def _hot(run: Run) -> list[bytes]:
    """Questions that differ in a number, so that each is an exact hit of its own."""
    return [chat(f"{question} ({n})") for n, (question, _) in enumerate(run.banking()[:100])]


def hits(run: Run) -> None:
    hot = _hot(run)
    with (
        servers.upstream() as origin,
        servers.bare() as bare,
        servers.askonce(run, origin) as ours,
        servers.litellm(run, origin) as theirs,
    ):
        contenders = {"askonce": ours, "bare ASGI": bare, "LiteLLM": theirs}
        rates = {name: [] for name in contenders}
        for server in contenders.values():
            _send(server, hot)
        time.sleep(3)
        for _ in range(3):
            for name, server in contenders.items():
                rates[name].append(_send(server, itertools.cycle(hot), 32, 3).rate)
                time.sleep(1)  # LiteLLM goes on working after its last reply
    for name, measured in rates.items():
        beside = None if name == "askonce" else "gateway hits: askonce"
        run.report(f"gateway hits: {name}", median(measured), "a second", beside)


def crowded(run: Run) -> None:
    """Exact hits while another client sends more new questions than the encoder can take."""
    hot = _hot(run)
    new = iter([chat(question) for question in itertools.islice(distinct_questions(run), 20_000)])

    async def both(port):
        return await asyncio.gather(send(port, itertools.cycle(hot), 32, 4), send(port, new, 32, 4))

    quiet, busy, others = [], [], []
    with servers.upstream(delay=0.05) as origin, servers.askonce(run, origin) as ours:
        _send(ours, [chat(question) for question, _ in run.banking()[100:400]] + hot, 8)
        for _ in range(2):
            time.sleep(8)  # for the learner to finish
            quiet += _send(ours, itertools.cycle(hot), 32, 4).whole
            exact, missed = uvloop.run(both(ours.port))
            busy += exact.whole
            others.append(missed.rate)
        run.report("gateway memory after load", resident_megabytes(ours.process), "MB")
    run.report("exact p99: quiet", percentile(quiet, 0.99) * 1e3, "ms")
    run.report(
        "exact p99: encoder saturated", percentile(busy, 0.99) * 1e3, "ms", "exact p99: quiet"
    )
    run.report("new questions meanwhile", median(others), "a second")


def streams(run: Run) -> None:
    def request(number):
        # A system prompt of its own makes an empty scope, so the lookup adds next to nothing.
        turns = [
            {"role": "system", "content": f"Desk {number}"},
            {"role": "user", "content": "Why?"},
        ]
        return chat(turns, stream=True)

    first = {"direct": [], "askonce": []}
    with servers.upstream(pace=0.002) as origin, servers.askonce(run, origin) as ours:
        for start in range(0, 300, 50):
            for name, server in (("direct", origin), ("askonce", ours)):
                first[name] += _send(server, map(request, range(start, start + 50))).first_byte
    added = median(first["askonce"]) - median(first["direct"])
    run.report("streamed miss: added to the first token, lookup included", added * 1e3, "ms")
    with servers.upstream(pace=0.5) as origin, servers.askonce(run, origin) as ours:
        for name, server in (("direct", origin), ("askonce", ours)):
            timings = _send(server, map(request, range(500)), 500)
            run.report(
                f"500 streams at once, {name}: last first token", max(timings.first_byte), "s"
            )
            run.report(f"500 streams at once, {name}: all done", timings.seconds, "s")


def bodies(run: Run) -> None:
    """Conversations and prompts, small and large."""
    sentences = [question for question, _ in run.banking()]

    def conversation(turns, number):
        roles = itertools.cycle(("user", "assistant"))
        said = [{"role": next(roles), "content": text} for text in sentences[: 2 * turns - 2]]
        return chat([*said, {"role": "user", "content": f"And what about form {number}?"}])

    def prompt(size, number):
        return chat(f"Form {number}. " + " ".join(sentences * 2)[:size])

    def rag(size, number):
        passages = [" ".join(sentences[start : start + 15]) for start in range(0, 600, 15)]
        context = "\n\n".join(passages)[:size]
        return chat(f"Context:\n{context}\n\nQuestion: What about form {number}?\nAnswer:")

    cases = {f"{n} turns": (conversation, n) for n in (1, 10, 100)}
    cases |= {f"{n // 1000:,} KB prompt": (prompt, n) for n in (10_000, 100_000, 1_000_000)}
    cases["20 KB RAG prompt"] = rag, 20_000
    with servers.upstream() as origin, servers.askonce(run, origin) as ours:
        for name, (make, size) in cases.items():
            requests = [make(size, number) for number in range(15)]
            direct, miss, hit = (_send(s, requests).whole for s in (origin, ours, ours))
            run.report(f"{name}: a miss adds", (median(miss) - median(direct)) * 1e3, "ms")
            run.report(f"{name}: a hit takes", median(hit) * 1e3, "ms")


def start(run: Run) -> None:
    def seconds(statement):
        program = (
            f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
        )
        return median(
            float(subprocess.check_output([sys.executable, "-c", program])) for _ in "12345"
        )

    for statement in ("import askonce", "from askonce import Cache"):
        run.report(statement, seconds(statement) * 1e3, "ms")
    ready, memory = [], []
    with servers.upstream() as origin:
        for _ in range(3):
            with servers.askonce(run, origin) as ours:
                _send(ours, map(chat, ("How do I pay?", "How can I pay?", "怎么付款", "如何退款")))
                ready.append(ours.ready_after)
                memory.append(resident_megabytes(ours.process))
    run.report("gateway ready", median(ready), "s")
    run.report("gateway memory at start", median(memory), "MB")
