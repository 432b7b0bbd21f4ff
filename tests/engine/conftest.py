import pytest

from askonce import Cache


@pytest.fixture(params=["memory", "sqlite"])
def url(request, tmp_path):
    return "memory://" if request.param == "memory" else f"sqlite:///{tmp_path}/cache.db"


@pytest.fixture
def cache(url, clock):
    with Cache(url, clock=clock) as cache:
        yield cache


class Origin:
    """Answers each call differently, and counts."""

    def __init__(self):
        self.calls = 0

    def __call__(self, question):
        self.calls += 1
        return f"Answer {self.calls}."


@pytest.fixture
def origin():
    return Origin()
