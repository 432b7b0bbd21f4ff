import threading
from types import SimpleNamespace

import pytest

from askonce.errors import StoreError
from askonce.runtime import breaker as module
from askonce.runtime.breaker import Breaker, Pace, in_background, result_within


@pytest.fixture
def breaker(monkeypatch, clock):
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=clock))
    breaker = Breaker()
    breaker.failed("it is away")
    return breaker


def admits(breaker, pace=Pace.REQUEST):
    try:
        breaker.admit(pace, 0.15)
    except StoreError as error:
        assert str(error) == "it is away"
        return False
    return True


def test_one_probe_at_a_time_until_one_succeeds(breaker, clock):
    assert not admits(breaker)
    clock.advance(0.06)
    assert [admits(breaker) for _ in range(3)] == [True, False, False]
    breaker.succeeded()
    assert all(admits(breaker) for _ in range(3))


def test_a_long_outage_is_probed_twice_a_second(breaker, clock):
    clock.advance(3600)
    breaker.failed("it is away")
    clock.advance(0.4)
    assert not admits(breaker)
    clock.advance(0.2)
    assert admits(breaker)


def test_a_probe_that_never_reports_is_replaced(breaker, clock):
    clock.advance(0.06)
    assert admits(breaker)
    clock.advance(1)
    assert admits(breaker)


def test_writes_ride_out_a_hiccup_and_invalidations_always_try(breaker, clock):
    assert admits(breaker, Pace.BACKGROUND)
    clock.advance(2)
    breaker.failed("it is away")
    assert not admits(breaker, Pace.BACKGROUND)
    assert admits(breaker, Pace.ESSENTIAL)


def test_work_that_hangs_is_left_behind():
    release = threading.Event()
    future = in_background(release.wait)
    with pytest.raises(TimeoutError):
        result_within(future, 0.02)
    release.set()
    assert result_within(future, 30) is True
