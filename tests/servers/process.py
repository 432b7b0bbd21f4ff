"""A server in a process of its own, which a test can pause, kill and start again."""

import os
import random
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from scripts.get_servers import locate
from tests.support.gateway import eventually

HOST = "127.0.0.1"
_handed_out = set()


def program(name):
    path = locate(name)
    if path is None:
        problem = f"{name} is missing: run scripts/get_servers.py"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(problem)
    return str(path)


def free_port():
    """Below the ports that outgoing connections get, so that a restarted server finds it free."""
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        if port not in _handed_out:
            _handed_out.add(port)
            return port


class Server:
    """Started by `with`, or by `start`."""

    def __init__(self, folder, port, command, env=None):
        self.port = port
        self.address = f"{HOST}:{port}"
        self.folder = Path(folder) / str(port)
        self.folder.mkdir(parents=True)
        self._command = [str(part) for part in command]
        self._env = env
        self._process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with (self.folder / "output").open("ab") as output:
            self._process = subprocess.Popen(
                self._command, cwd=self.folder, env=self._env, stdout=output, stderr=output
            )
        try:
            eventually(self._listening, 120, ignoring=OSError)
        except BaseException:
            self.kill()
            raise
        return self

    def _listening(self):
        assert self._process.poll() is None, self.output()
        socket.create_connection((HOST, self.port), 1).close()
        return True

    def output(self):
        return (self.folder / "output").read_text()

    def pause(self):
        self._process.send_signal(signal.SIGSTOP)
        os.waitpid(self._process.pid, os.WUNTRACED)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
