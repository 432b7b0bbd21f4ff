import os

import pytest

from askonce.encoders.managed import load_encoder


class Clock:
    """A clock that moves only when told to."""

    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(autouse=True, scope="session")
def _no_settings_from_the_environment():
    for name in list(os.environ):
        if name.startswith(("ASKONCE_", "OPENAI_", "ANTHROPIC_")):
            del os.environ[name]


@pytest.fixture(autouse=True, scope="session")
def _model_on_disk():
    """A gateway waits for the model only if it is installed."""
    assert load_encoder().wait()
