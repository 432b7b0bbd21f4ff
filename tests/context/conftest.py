import pytest

from askonce import Cache


@pytest.fixture
def cache():
    with Cache() as cache:
        cache.flush()
        yield cache
