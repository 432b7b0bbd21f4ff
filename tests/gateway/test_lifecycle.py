"""Starting and stopping where the surroundings are at fault."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.gateway.clients import Chat
from tests.support.gateway import GatewayProcess, eventually

QUESTION = "How do I reset my password?"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="finds processes in /proc")


def running(pid, name):
    try:
        return name in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False


def children(gateway, name):
    lists = Path(f"/proc/{gateway.process.pid}/task").glob("*/children")
    return {int(pid) for file in lists for pid in file.read_text().split() if running(pid, name)}


@linux_only
def test_a_replacement_that_dies_while_starting_is_replaced_ever_later(upstream, tmp_path):
    store, args = f"sqlite:///{tmp_path}/cache.db", ["--workers", "2", "--no-semantic"]
    with GatewayProcess(upstream.url, store=store, args=args) as gateway:
        victim, survivor = seen = children(gateway, b"spawn_main")
        for _ in range(2):
            os.kill(victim, signal.SIGKILL)
            [victim] = eventually(lambda: children(gateway, b"spawn_main") - seen)
            seen.add(victim)
        assert "replaced in 0.5 s" in gateway.output and "replaced in 1 s" in gateway.output
        os.kill(survivor, signal.SIGKILL)
        assert Chat(gateway.url, "key").ask(QUESTION).outcome == "miss"
        assert gateway.stop() == 0 and "Traceback" not in gateway.output


@linux_only
def test_exact_hits_are_served_while_the_model_hub_is_silent(upstream, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as hub:
        env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"], str(tmp_path))
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.getsockname()[1]}", "HF_HUB_OFFLINE": "0"}
        with GatewayProcess(upstream.url, env=env) as gateway:
            chat = Chat(gateway.url, "key")
            assert [chat.ask(QUESTION).outcome for _ in range(2)] == ["miss", "exact"]
            assert "HF_ENDPOINT" in gateway.output
            [download] = eventually(lambda: children(gateway, b"encoders.install"))
            assert gateway.stop() == 0
            eventually(lambda: not running(download, b"encoders.install"), 5)


@pytest.mark.parametrize("readme", ["README.md", "README.zh.md"])
def test_the_readmes_name_the_remedy_for_a_blocked_hub(readme):
    assert "HF_ENDPOINT" in (Path(__file__).parents[2] / readme).read_text(encoding="utf-8")


def test_the_variables_of_a_kubernetes_service_are_ignored(upstream, tmp_path):
    link = "tcp://127.0.0.1:8787"
    env = {"PORT": link, "ENCODER_PORT": link, "PORT_8787_TCP": link, "PORT_80_TCP_PORT": "80"}
    env |= {"SERVICE_HOST": "127.0.0.1", "SERVICE_PORT": "8787", "SERVICE_PORT_HTTP": "8787"}
    env = {f"ASKONCE_{name}": value for name, value in env.items()}
    store = f"sqlite:///{tmp_path}/cache.db"
    with GatewayProcess(upstream.url, store=store, args=["--no-semantic"], env=env) as gateway:
        assert "ASKONCE" not in gateway.output
    command = [sys.executable, "-m", "askonce", "stats", "--store", store]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_shutdown_ends_in_time_though_the_store_is_locked(upstream, tmp_path):
    store = f"sqlite:///{tmp_path}/cache.db"
    with GatewayProcess(upstream.url, store=store, args=["--no-semantic"]) as gateway:
        chat = Chat(gateway.url, "key")
        with closing(sqlite3.connect(tmp_path / "cache.db", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            for number in range(3):
                assert chat.ask(f"What is in box {number}?").outcome == "miss"
            gateway.process.terminate()
            gateway.process.wait(30)  # when Kubernetes would kill it
        assert "lost" in gateway.output
