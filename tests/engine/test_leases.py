"""A lease that outlives its miss holds up the same question in every other process."""

import pytest

from askonce import Cache
from askonce.errors import StoreError
from askonce.stores import open_store
from tests.servers.process import eventually

QUESTION = "How do I delete a file in Python?"


class WatchedLeases:
    def __init__(self, leases):
        self._leases = leases
        self.held = set()
        self.when_taken = lambda: None

    def take(self, key, holder, seconds):
        if taken := self._leases.take(key, holder, seconds):
            self.held.add(key)
            self.when_taken()
        return taken

    def renew(self, keys, holder, seconds):
        self._leases.renew(keys, holder, seconds)
        if not seconds:
            self.held -= set(keys)


@pytest.fixture
def store(tmp_path, clock):
    store = open_store(f"sqlite:///{tmp_path}/cache.db", max_bytes=2**24, clock=clock)
    store.leases = WatchedLeases(store.leases)
    return store


def go_away(cache, store):
    def refuse(_):
        raise StoreError("the store is away")

    store.get = refuse


def be_cleared(cache, store):
    cache.clear()


def stay(cache, store):
    pass


@pytest.mark.parametrize("fault", [go_away, be_cleared, stay])
@pytest.mark.parametrize(
    "answer", ["An answer.", object(), ValueError()], ids=["kept", "not_data", "error"]
)
def test_a_lease_ends_with_its_miss(store, clock, fault, answer):
    def compute(_):
        assert store.leases.held
        if isinstance(answer, Exception):
            raise answer
        return answer

    def strike_once():
        store.leases.when_taken = lambda: None
        fault(cache, store)

    with Cache(store, clock=clock, semantic=False) as cache:
        store.leases.when_taken = strike_once
        try:
            assert cache.get_or_compute(QUESTION, compute).value is answer
        except ValueError as error:
            assert error is answer
        eventually(lambda: not store.leases.held, 10)
