"""Semantic searches take turns, so that they leave the interpreter to exact hits."""

from types import SimpleNamespace

from askonce import Cache
from askonce.gateway import ready
from askonce.runtime.steps import run

QUESTION, REWORDED = "How do I delete a file in Python?", "How can I remove a file in Python?"


def test_a_search_rests_for_the_hits_that_the_last_one_hindered_within_a_bound(monkeypatch):
    rests = []
    monkeypatch.setattr(ready, "time", SimpleNamespace(monotonic=lambda: 1, sleep=rests.append))
    for hits in (0, 2, 20, 10**3, 10**6):
        pacer = ready.Pacer()
        for _ in range(2):
            with pacer:
                pacer.hits += hits
    few, more, many, countless = rests
    assert 0 < few < more < many == countless


def test_a_search_that_gets_no_turn_is_shed_and_the_turn_comes_back(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    meanwhile = []

    class Intruder:
        def __enter__(self):
            meanwhile.append(cache.get(REWORDED))

        def __exit__(self, *_):
            raise ZeroDivisionError

    with Cache() as cache:
        cache.put(QUESTION, "Use os.remove.")
        cache.flush()
        assert run(cache.engine.get(cache.request(REWORDED, pacer=Intruder()))).cause == "error"
        assert [result.cause for result in meanwhile] == ["encoder_unavailable"]
        assert cache.get(REWORDED).tier == "semantic"
