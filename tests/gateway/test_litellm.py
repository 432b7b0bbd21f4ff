"""The configurations in examples/litellm, where the `litellm` proxy is on the PATH."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.gateway.clients import Chat
from tests.support.gateway import GatewayProcess, eventually

EXAMPLES = Path(__file__).parents[2] / "examples" / "litellm"
QUESTION, MODEL = "How do I reset my password?", "gpt-4o-mini"
# Stands for the database of virtual keys. A key's spend grows with each call, as it does there.
KEYS = """
import itertools
from litellm.proxy._types import UserAPIKeyAuth

spend = itertools.count()

async def check(request, api_key):
    spent = next(spend)
    return UserAPIKeyAuth(api_key=api_key, team_id="one", spend=spent, team_spend=spent)
"""
# LiteLLM must fetch nothing and report nothing.
OFFLINE = {
    f"LITELLM_LOCAL_{name}": "True"
    for name in (
        "MODEL_COST_MAP",
        "ANTHROPIC_BETA_HEADERS",
        "AUTOROUTER_PRESETS",
        "BLOG_POSTS",
        "POLICY_TEMPLATES",
    )
}

pytestmark = pytest.mark.skipif(not shutil.which("litellm"), reason="LiteLLM is not installed")


@contextmanager
def litellm(example, folder, **variables):
    config = yaml.safe_load((EXAMPLES / example).read_text())
    config.setdefault("general_settings", {}).update(custom_auth="keys.check", master_key="sk-main")
    (folder / "keys.py").write_text(KEYS)
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["litellm", "--config", folder / "config.yaml", "--telemetry", "False"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    variables = os.environ | OFFLINE | {"OPENAI_API_KEY": f"sk-provider-{port}"} | variables

    def listens():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(command, cwd=folder, env=variables) as process:
        try:
            eventually(listens, 170)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def numbers(url, *callers):
    """Which of the upstream's answers each caller gets. A caller is a key and more fields."""
    texts = [Chat(url, key).ask(QUESTION, model=MODEL, **fields).text for key, fields in callers]
    return [list(dict.fromkeys(texts)).index(text) + 1 for text in texts]


def test_in_front(gateway, upstream, tmp_path):
    callers = [("sk-acme", {}), ("sk-globex", {})]
    callers += [("sk-acme", {"user": name}) for name in ("ann", "bob")]
    callers += [("sk-acme", {"headers": {"X-Askonce-Namespace": name}}) for name in "ab"]
    fresh = ("sk-acme", {"headers": {"X-Askonce-Cache-Control": "no-cache"}})
    # On such an upstream, a `user` in the body keeps nobody apart.
    base = gateway.url + "/impersonal/v1"
    with litellm("in_front.yaml", tmp_path, CACHE_BASE_URL=base) as url:
        seen = numbers(url, *callers, *callers, fresh, *callers[:2])
    assert seen == [1, 2, 3, 4, 5, 6] * 2 + [7, 7, 2]


def test_behind(upstream, tmp_path):
    callers = [("sk-acme", {}), ("sk-globex", {}), ("sk-acme", {"user": "ann"})]
    callers += [("sk-acme", {"headers": {"X-LiteLLM-Customer-Id": "bob"}})]
    with (
        litellm("behind.yaml", tmp_path, PROVIDER_BASE_URL=upstream.url) as url,
        GatewayProcess(url + "/v1", args=["--no-semantic"]) as gateway,
    ):
        assert numbers(gateway.url, *callers, *callers) == [1, 2, 3, 4] * 2
