"""The processes that the gateway benchmarks talk to, all on 127.0.0.1."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from urllib.request import urlopen

from benchmarks.speed.harness import ROOT, Run, peer_environment
from benchmarks.speed.load import KEY


class Server(NamedTuple):
    port: int
    process: int
    ready_after: float

    @property
    def base_url(self) -> str:
        return f"http://127.0.0.1:{self.port}/v1"

    def calls(self) -> int:
        """How many requests an upstream has had."""
        with urlopen(f"{self.base_url}/count") as reply:
            return int(reply.read())


@contextmanager
def _serving(*command: object, **variables: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    began = time.perf_counter()
    with subprocess.Popen(
        [*map(str, command), "--port", str(port)],
        cwd=ROOT,
        env=os.environ | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            while not _listens(port):
                if process.poll() is not None or time.perf_counter() - began > 180:
                    raise RuntimeError(f"{command} did not start")
                time.sleep(0.01)
            yield Server(port, process.pid, time.perf_counter() - began)
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def upstream(pace: float = 0.0, delay: float = 0.0):
    return _serving(
        sys.executable, "-m", "tests.support.upstream", "--pace", pace, "--delay", delay
    )


def provider(run: Run, pace: float = 0.0):
    answers = (run.data / "answers" / "reruns.jsonl").resolve()
    program = sys.executable, "-m", "benchmarks.speed.peers.provider"
    return _serving(*program, answers, "--pace", pace, "--delay", 0.05)


def _peer(name: str, **variables: str):
    quiet = ("--no-access-log", "--lifespan", "off", "--no-proxy-headers", "--no-server-header")
    app = f"benchmarks.speed.peers.{name}:app"
    return _serving(sys.executable, "-m", "uvicorn", app, *quiet, **variables)


def bare():
    return _peer("bare")


def forwarder(origin: Server):
    return _peer("forwarder", UPSTREAM=f"http://127.0.0.1:{origin.port}")


def askonce(run: Run, origin: Server, *flags: object, store: str | None = None):
    where = ("--upstream", origin.base_url, "--store", store or run.store("gateway"))
    return _serving(sys.executable, "-m", "askonce", "serve", *where, *flags)


def litellm(run: Run, origin: Server):
    model = {"model": "openai/gpt", "api_base": origin.base_url, "api_key": KEY}
    settings = {"cache": True, "cache_params": {"type": "local"}, "telemetry": False}
    config = run.work / "litellm.yaml"
    config.write_text(
        json.dumps(
            {
                "model_list": [{"model_name": "gpt", "litellm_params": model}],
                "litellm_settings": settings,
                "general_settings": {"master_key": KEY},
            }
        )
    )
    return _serving(
        peer_environment("litellm") / "litellm",
        *("--config", config, "--host", "127.0.0.1", "--telemetry", "False"),
        LITELLM_LOCAL_MODEL_COST_MAP="True",
        LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
        LITELLM_LOCAL_BLOG_POSTS="True",
        LITELLM_LOG="ERROR",
    )
