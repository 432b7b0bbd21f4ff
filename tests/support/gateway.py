"""Real `askonce serve` processes."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2


def eventually(check, seconds=30.0, ignoring=()):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := check():
                return result
        except ignoring:
            if time.monotonic() > deadline:
                raise
        else:
            assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.01)


class GatewayProcess:
    """`url` is the gateway's root, and `output` all that it has printed. It can start again."""

    def __init__(self, upstream, *, store="memory://", args=(), env=None):
        assert upstream.startswith("http://127.0.0.1:")
        self._command = [sys.executable, "-m", "askonce", "serve", "--port", "0"]
        self._command += ["--upstream", upstream, "--store", store, *map(str, args)]
        self._env = {**os.environ, **(env or {})}

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "output")
        return self.start()

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def waiting(self):
        """How many callers now share another's call to the upstream."""
        metrics = httpx2.get(self.url + "/metrics", timeout=60, trust_env=False).text
        return float(re.search(r"^askonce_waiting (.*)", metrics, re.MULTILINE)[1])

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        try:
            self.url = eventually(self._announced, 170)[1]
        except BaseException:
            self.process.kill()
            raise
        return self

    def _announced(self):
        assert self.process.poll() is None, self.output
        return re.search(r"listening on (\S+)\n", self.output)

    def stop(self):
        """Asks for a clean shutdown, and returns the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
