"""Settings, and the life of the process."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from askonce.errors import SettingError
from askonce.gateway.config import described, load_config, open_cache, store_url
from tests.gateway.clients import Chat, http
from tests.support.gateway import GatewayProcess, eventually
from tests.support.upstream import MockUpstream

QUESTION = "How do I reset my password?"
ALONE = {"connection": "close"}  # so that any worker may get the request


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    file = tmp_path / "askonce.toml"
    file.write_text('port = 1\nttl = 1\nworkers = 3\n[synonyms]\n"帐号" = "账户"', encoding="utf-8")
    variables = {"CONFIG": str(file), "PORT": "2", "TTL": "2.5", "BYPASS": '["a,b"]'}
    for name, value in (variables | {"SEMANTIC": "false", "SERVICE_HOST": "x"}).items():
        monkeypatch.setenv(f"ASKONCE_{name}", value)
    config = load_config(port="3", host=None)
    assert (config.port, config.ttl, config.workers, config.host) == (3, 2.5, 3, "127.0.0.1")
    assert (config.synonyms, config.bypass, config.semantic) == ({"帐号": "账户"}, ("a,b",), False)
    assert store_url(config).startswith("sqlite:///")


@pytest.mark.parametrize(
    ("toml", "variables", "cause"),
    [
        ("prot = 1", {}, "prot in .* did you mean port"),
        ("port = 70000", {}, "port in .*65535"),
        ("port = ", {}, "can't be read"),
        ("\ufeffttl = '1h'", {}, "ttl in .* seconds, such as 3600"),
        ("", {"ASKONCE_BYPASS": "appeal"}, "ASKONCE_BYPASS .* a list such as"),
        ("", {"ASKONCE_MAX_EROR": "0.1"}, "ASKONCE_MAX_EROR .* max_error"),
        ("", {"ASKONCE_TTL": "soon"}, "ASKONCE_TTL"),
        ("", {"ASKONCE_STOP_WORDS": "a b"}, "ASKONCE_STOP_WORDS .*JSON"),
        ("upstream = '127.0.0.1:9'", {}, "upstream must be"),
        ("workers = 2", {}, "memory://"),
        ("max_error = 2", {}, "max_error"),
        ("bypass = ['(']", {}, "bypass pattern"),
        ("encoder = 'http://127.0.0.1:9/v1'", {}, "encoder_model"),
        ("judge_model = 'm'", {}, "judge .its URL"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, monkeypatch, toml, variables, cause):
    (file := tmp_path / "askonce.toml").write_text(toml, encoding="utf-8")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SettingError, match=cause):
        open_cache(load_config(file, store="memory://"))


def test_a_model_can_be_the_judge(upstream):
    upstream.script.append("yes")
    flags = {"judge": upstream.url, "judge_model": "j", "judge_key": "k", "store": "memory://"}
    with open_cache(load_config(**flags)) as cache:
        cache.engine.settings.judge("Press reset.", "Use the reset button.")
    [call] = upstream.calls
    assert (call.json["model"], call.headers["authorization"]) == ("j", "Bearer k")


def test_each_setting_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    assert [name for name, _, _ in described() if f"`{name}`" not in manual] == []


def test_what_stops_a_start_is_said_in_one_line(upstream, tmp_path):
    def refusal(*args):
        command = [sys.executable, "-m", "askonce", "serve", "--upstream", upstream.url]
        command += ["--store", f"sqlite:///{tmp_path}/cache.db", *args]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        return done.stderr

    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "in use" in refusal("--port", str(busy.getsockname()[1]))
    assert "max_error" in refusal("--port", "0", "--workers", "2", "--max-error", "7")


def test_the_caches_settings_take_effect(upstream):
    args = [
        "--synonyms",
        '{"passphrase": "password"}',
        "--stop-words",
        "acme",
        "--bypass",
        "appeal",
    ]
    args += ["--ignore-headers", "X-Visit", "--encoder-model", "e", "--encoder-key", "k"]
    with (
        MockUpstream() as embedder,
        GatewayProcess(upstream.url, args=args, env={"ASKONCE_ENCODER": embedder.url}) as gateway,
    ):
        chat = Chat(gateway.url, "key")
        questions = [QUESTION, "How do I reset my acme passphrase?", "How do I appeal?", "如何退货"]
        outcomes = [chat.ask(q, headers={"x-visit": str(len(q))}).outcome for q in questions]
        assert outcomes == ["miss", "normalized", "bypass", "miss"]
        call = eventually(lambda: [c for c in embedder.calls if "如何退货" in c.json["input"]])[0]
        assert call.headers["authorization"] == "Bearer k"


def test_a_shutdown_lets_streams_finish_and_stores_them(upstream, tmp_path):
    store = f"sqlite:///{tmp_path}/cache.db"
    with GatewayProcess(upstream.url, store=store, args=["--no-semantic"]) as gateway:
        upstream.gate.clear()
        stream = Chat(gateway.url, "hush-hush").open(QUESTION)
        gateway.process.send_signal(signal.SIGINT)
        eventually(lambda: not is_up(gateway))
        upstream.gate.set()
        assert stream.read().endswith(b"[DONE]\n\n")
        assert gateway.process.wait(60) == 0 and "Traceback" not in gateway.output
        files = [file for file in tmp_path.rglob("*") if file.is_file()]
        assert files and not any(b"hush-hush" in file.read_bytes() for file in files)
        assert Chat(gateway.start().url, "hush-hush").ask(QUESTION).outcome == "exact"


def is_up(gateway):
    try:
        return http.get(gateway.url + "/health", headers=ALONE).is_success
    except httpx2.TransportError:
        return False


def workers_of(gateway):
    pid = gateway.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return {int(c) for c in children if b"spawn_main" in Path(f"/proc/{c}/cmdline").read_bytes()}


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
def test_workers_share_one_cache_are_replaced_and_end_with_their_supervisor(
    upstream, tmp_path, monkeypatch
):
    store, args = f"sqlite:///{tmp_path}/cache.db", ["--workers", "2", "--no-semantic"]
    with GatewayProcess(upstream.url, store=store, args=args) as gateway:
        chat = Chat(gateway.url, "key")

        def ask(question=QUESTION):
            return chat.post(json=chat.body(question), headers=ALONE)

        # Whenever each request arrives, it finds the call under way, its lease or its entry.
        monkeypatch.setattr(upstream, "delay", 0.2)
        with ThreadPoolExecutor(16) as pool:
            responses = pool.map(ask, ["What is in box 1?"] * 16)
        assert len({reply.json()["id"] for reply in responses}) == len(upstream.calls) == 1

        first = workers_of(gateway)
        os.kill(min(first), signal.SIGKILL)
        eventually(lambda: "replaced" in gateway.output and len(workers_of(gateway) - first) == 1)
        assert ask().is_success
        assert gateway.stop() == 0 and "Traceback" not in gateway.output

        gateway.start().process.kill()
        eventually(lambda: not is_up(gateway))
