"""Runs the manual's examples as a reader would, against a mock model.

A block's first line says what to do with it. `sh`, `python` and `js` run, in the page's order.
`file=NAME` is saved. Each line of a `text output` must be in the last output, in order, with `…`
for any text. `no-run` marks what needs a service manager, a container engine or an installation.
"""

import contextlib
import io
import os
import re
import runpy
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from askonce import Cache
from askonce.gateway.config import load_config
from tests.support.gateway import eventually
from tests.support.upstream import tool_call

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\S+) ?(.*)\n((?s:.*?))^```", re.MULTILINE)
GATEWAY = "http://127.0.0.1:8787"
UPSTREAMS = re.compile(r"http://127\.0\.0\.1:(8000|4000)/v1")  # the model, and LiteLLM


def model(call):
    return tool_call(call) or "Open Settings, and follow the steps there."


def _require(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


class Reader(contextlib.ExitStack):
    """Follows one page in the current folder."""

    def __init__(self, upstream):
        super().__init__()
        self._upstream = upstream
        self._gateway = None
        self._output = ""
        Path("examples").symlink_to(ROOT / "examples")
        Path("bin").mkdir()
        Path("bin/askonce").write_text(f'#!/bin/sh\nexec "{sys.executable}" -m askonce "$@"\n')
        Path("bin/askonce").chmod(0o755)
        self._variables = os.environ | {
            "PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}",
            "ASKONCE_UPSTREAM": upstream,  # so that no request can reach a provider
            "ASKONCE_STORE": "sqlite:///gateway.db",
            "ASKONCE_PORT": "0",
            "ASKONCE_ADMIN_TOKEN": "a-readers-token",
        }

    def follow(self, text):
        for language, mark, code in BLOCK.findall(text):
            if mark == "no-run":
                continue
            code = self._with_our_addresses(code)
            if mark == "output":
                self._expect(code)
            elif mark.startswith("file="):
                self._save(Path(mark.removeprefix("file=")), code)
            elif language == "sh" and "askonce serve" in code:
                self._serve(code)
            elif language == "python":
                self._run_python(code)
            elif language == "js":
                self._run("node", "--input-type=module", "--eval", code)
            elif language == "sh":
                self._run("bash", "-ec", code)
            else:
                assert language == "text", f"a block of {language} is not tested"

    def _with_our_addresses(self, code):
        if GATEWAY in re.sub(r"#.*", "", code):
            if not self._gateway:
                self._serve("askonce serve")
            code = code.replace(GATEWAY, self._gateway)
        return UPSTREAMS.sub(self._upstream, code)

    def _save(self, file, code):
        file.write_text(code, "utf-8")
        if file.suffix == ".toml":
            load_config(file)

    def _expect(self, lines):
        parts = (map(re.escape, line.split("…")) for line in lines.splitlines())
        pattern = "(?s:.*?)".join(".*".join(each) for each in parts)
        assert re.search(pattern, self._output), f"{lines}is not in\n{self._output}"

    def _run(self, *command):
        _require(command[0])
        if "curl" in command[-1]:
            _require("curl")
        done = subprocess.run(command, env=self._variables, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        self._output = done.stdout

    def _run_python(self, code):
        """In this process, which spares loading the model for each example."""
        Path("example.py").write_text(code, "utf-8")
        with contextlib.redirect_stdout(io.StringIO()) as output:
            names = runpy.run_path("example.py", run_name="__main__")
        self._output = output.getvalue()
        for value in names.values():
            if isinstance(value, Cache):
                value.close()

    def _serve(self, command):
        self.close()
        log = Path("gateway.log")
        with log.open("w") as file:
            process = subprocess.Popen(
                ["bash", "-ec", command], env=self._variables, stdout=file, stderr=file,
                start_new_session=True,
            )  # fmt: skip

        def announced():
            assert process.poll() is None, log.read_text()
            return re.search(r"listening on (\S+)\n", log.read_text())

        self.callback(process.wait)
        self.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        self._gateway = eventually(announced, 170)[1]
