"""Counts the source files and functions that one gateway miss enters on the request's path.

    python -m benchmarks.miss_path [--list]

The gateway runs in this process, on SQLite, before a mock upstream. The event loop and the threads
that it waits for are traced. The background workers are not.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import threading
from collections import defaultdict
from pathlib import Path

import askonce
from askonce.gateway.app import Gateway
from askonce.gateway.config import Config, open_cache
from tests.support.upstream import MockUpstream

CACHED = ["How do I delete a file in Python?", "How long do refunds take?", "Where is my card?"]
ASKED = "How do I rename a folder in Python?"
SOURCE = Path(askonce.__file__).parent


async def ask(gateway: Gateway, question: str) -> dict[bytes, bytes]:
    """Send one chat request, and return the reply's headers."""
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": question}]}).encode()
    path, headers = "/v1/chat/completions", [(b"content-type", b"application/json")]
    scope = {"type": "http", "method": "POST", "path": path, "raw_path": path.encode()}
    received, sent = asyncio.Queue(), asyncio.Queue()
    received.put_nowait({"type": "http.request", "body": body})
    await gateway(scope | {"query_string": b"", "headers": headers}, received.get, sent.put)
    return dict(sent.get_nowait()["headers"])


async def trace_a_miss(config: Config) -> dict[str, set[str]]:
    """The functions that it enters, by file."""
    calls, recording = [], False

    def note(frame, event, _):
        # Workers are named askonce-write and so on, and the pool's threads askonce_0.
        if recording and event == "call" and "askonce-" not in threading.current_thread().name:
            calls.append(frame.f_code)

    threading.setprofile(note)
    sys.setprofile(note)
    with open_cache(config) as cache:
        gateway = Gateway(config, cache)
        for question in CACHED:
            await ask(gateway, question)
            cache.flush()
        recording = True
        headers = await ask(gateway, ASKED)
        recording = False
        await gateway.close()
    assert b"stored" in headers[b"cache-status"], headers
    entered = defaultdict(set)
    for code in calls:
        if (file := Path(code.co_filename)).is_relative_to(SOURCE):
            entered[str(file.relative_to(SOURCE))].add(code.co_qualname.partition(".<")[0])
    return entered


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--list", action="store_true", help="name each file's functions")
    listing = parser.parse_args().list
    with MockUpstream() as upstream, tempfile.TemporaryDirectory() as folder:
        config = Config(upstream=upstream.url, store=f"sqlite:///{folder}/cache.db")
        entered = asyncio.run(trace_a_miss(config))
    packages = defaultdict(list)
    for file in sorted(entered):
        package, _, name = file.partition("/") if "/" in file else ("(top)", "", file)
        packages[package].append(name)
        if listing:
            print(file, *sorted(entered[file]), sep="\n    ")
    for package, names in packages.items():
        print(f"{package:12}{len(names):3}  {' '.join(names)}")
    print(f"{len(entered)} files, {sum(map(len, entered.values()))} functions")


if __name__ == "__main__":
    main()
