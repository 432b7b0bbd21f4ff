import pytest

from askonce import Cache


@pytest.fixture
def cache(clock):
    """Without the semantic tier, which the tests that need it ask for themselves."""
    with Cache(semantic=False, clock=clock) as cache:
        yield cache
