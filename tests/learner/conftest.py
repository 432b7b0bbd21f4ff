import shutil

import pytest

from tests.learner.traffic import EARLY, answer, ask, open_cache


@pytest.fixture(scope="session")
def taught_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    with open_cache(folder) as cache:
        cache.flush()
        for question, topic in EARLY:
            ask(cache, question, answer(topic), pool="desk")
    return folder


@pytest.fixture
def taught(taught_once, tmp_path):
    """The folder of a store that has served the early traffic."""
    return shutil.copytree(taught_once, tmp_path / "store")


@pytest.fixture
def warm(taught):
    """A new process on that store, so all it knows came from the journal."""
    with open_cache(taught) as cache:
        cache.flush()
        yield cache
