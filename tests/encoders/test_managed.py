import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from askonce.encoders import CallableEncoder, loading, managed
from askonce.encoders.managed import load_encoder
from askonce.encoders.semaphore import PrioritySemaphore
from askonce.errors import EncoderError, SettingError
from tests.servers.process import eventually


def ready(function, **options):
    encoder = load_encoder(CallableEncoder(function, name="test"), **options)
    assert encoder.wait()
    return encoder


def lengths(texts):
    return [[len(text), 1] for text in texts]


@pytest.fixture
def release():
    event = threading.Event()
    yield event
    event.set()


async def coroutine(texts):
    return lengths(texts)


@pytest.mark.parametrize("spec", [3, ["a"], "no/such/folder", CallableEncoder, coroutine])
def test_a_wrong_spec_is_refused_at_once(spec):
    with pytest.raises(SettingError, match="encoder"):
        load_encoder(spec)


def test_requests_fail_while_it_loads_and_patient_work_waits(release):
    encoder = load_encoder(lambda texts: release.wait() and lengths(texts))
    for use in (encoder.fits, encoder.fingerprint, lambda text: encoder.encode([text])):
        with pytest.raises(EncoderError, match="still loading"):
            use("a")
    assert not (encoder.wait(0.01) or encoder.ready or encoder.failed)
    threading.Timer(0.05, release.set).start()
    assert encoder.encode(["a"] * 70, patient=True).shape == (70, 2)


def test_a_failed_load_is_logged_once_and_tried_again(monkeypatch, caplog):
    monkeypatch.setattr(loading, "_FIRST_BACKOFF", 0.0)
    outcomes = iter([None, None, lengths])
    encoder = load_encoder(lambda texts: next(outcomes)(texts))
    with caplog.at_level(logging.WARNING):
        assert [encoder.wait(), encoder.failed, encoder.wait()] == [False, True, False]
        assert [encoder.wait(), encoder.failed] == [True, False]
    assert caplog.text.count("TypeError") == 1


def test_a_failed_load_is_not_tried_again_at_once(monkeypatch):
    monkeypatch.setattr(loading, "_FIRST_BACKOFF", 600.0)
    calls = []
    encoder = load_encoder(calls.append)
    assert not any(encoder.wait() for _ in range(3))
    assert len(calls) == 1


def test_a_hung_encoder_holds_one_request_briefly_and_the_next_not_at_all(release):
    calls = []
    encoder = ready(lambda texts: calls.append(texts) or release.wait(), timeout=0.05)
    for _ in range(3):
        with pytest.raises(EncoderError, match="too slow"):
            encoder.encode(["a"])
    assert len(eventually(lambda: calls)) == 1


def test_background_work_times_out_too(release, monkeypatch):
    encoder = ready(lambda _: release.wait(), timeout=0.01)
    monkeypatch.setattr(managed, "_BACKGROUND_TIMEOUT", 0.05)
    with pytest.raises(EncoderError, match="too slow"):
        encoder.encode(["a"], patient=True)
    assert not load_encoder(lambda _: release.wait()).wait()


@pytest.mark.parametrize(
    "result",
    [None, "text", [], [[]], [1.0, 2.0], [[1], [2]], [[np.nan, 1]], [[np.inf, 1]], [[1, []]]],
)
def test_a_wrong_result_is_an_encoder_error(result):
    with pytest.raises(EncoderError):
        ready(lambda _: result, timeout=60).encode(["a"])


def test_a_change_of_width_is_an_error():
    encoder = ready(lambda texts: [[1] * len(texts[0])], timeout=60)
    assert encoder.encode(["four"]).tolist() == [[0.5] * 4]
    with pytest.raises(EncoderError, match="dimensions"):
        encoder.encode(["three"])


def test_an_error_never_quotes_the_question():
    with pytest.raises(EncoderError, match="KeyError") as caught:
        ready(lambda texts: {}[texts[0]], timeout=60).fingerprint("my secret")
    assert "secret" not in str(caught.value)


def test_requests_go_before_background_work_and_a_long_queue_sheds():
    semaphore, order = PrioritySemaphore(1), []

    def use(background):
        semaphore.acquire(60, background=background)
        order.append(background)
        semaphore.release()

    semaphore.acquire(0, background=False)
    with pytest.raises(EncoderError, match="overloaded"):
        semaphore.acquire(0.01, background=False)
    with ThreadPoolExecutor(9) as pool:
        pool.map(use, [True] + [False] * 8)
        eventually(lambda: len(semaphore._requests) + len(semaphore._background) == 9)
        with pytest.raises(EncoderError, match="overloaded"):
            semaphore.acquire(600, background=False)
        semaphore.release()
    assert order == [False] * 8 + [True]
