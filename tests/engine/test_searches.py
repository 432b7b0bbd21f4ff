import threading
from types import SimpleNamespace

import pytest

from askonce.engine import searches
from askonce.engine.searches import Searches
from askonce.errors import EncoderError


@pytest.fixture
def rests(monkeypatch):
    taken = []
    monkeypatch.setattr(searches, "time", SimpleNamespace(monotonic=lambda: 1, sleep=taken.append))
    return taken


def search_twice(places, hits_meanwhile):
    tier = SimpleNamespace(replies_sent=0)
    lane = Searches(tier, places, patience=1)

    def search():
        tier.replies_sent += hits_meanwhile
        return "found"

    assert [lane.run(search), lane.run(search)] == ["found", "found"]


def test_a_search_rests_for_the_hits_that_the_last_one_hindered_within_a_bound(rests):
    for hits in (2, 20, 10**3, 10**6):
        search_twice(1, hits)
    few, more, many, countless = rests
    assert 0 < few < more < many == countless


@pytest.mark.parametrize(("places", "hits"), [(1, 0), (None, 100)])
def test_nobody_rests_without_hits_or_on_a_remote_store(rests, places, hits):
    search_twice(places, hits)
    assert rests == []


def test_a_search_that_gets_no_turn_is_shed_and_the_turn_comes_back():
    lane = Searches(SimpleNamespace(replies_sent=0), 1, patience=0.01)
    begun, may_end = threading.Event(), threading.Event()
    holder = threading.Thread(target=lane.run, args=[lambda: (begun.set(), may_end.wait())])
    holder.start()
    begun.wait()
    with pytest.raises(EncoderError, match="overloaded"):
        lane.run(str)
    may_end.set()
    holder.join()
    with pytest.raises(ZeroDivisionError):
        lane.run(lambda: 1 / 0)
    assert lane.run(lambda: "found") == "found"
