import logging
import re
import threading

import numpy as np
import pytest

from askonce import Cache, StoreError, UnsupportedValueError
from askonce.stores import open_store


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("Reset the account of jo.bloggs@example.org", "private"),
        ("我的手机号是13812345678，帮我查订单", "private"),
        ("Is card 4111 1111 1111 1111 valid?", "private"),
        ("Generate a random password", "random"),
        ("Roll a dice", "random"),
        ("I want to APPEAL my ban", "bypassed"),
        ("Open a complaint", "bypassed"),
        ("broken \ud800 text", "bypassed"),
    ],
    ids=range(8),
)
def test_these_leave_no_trace(tmp_path, caplog, origin, question, cause):
    rules = ["appeal", lambda text: "complaint" in text]
    with caplog.at_level(logging.DEBUG), Cache(f"sqlite:///{tmp_path}/c.db", bypass=rules) as cache:
        assert [cache.get_or_compute(question, origin).cause for _ in range(2)] == [cause] * 2
        assert cache.put(question, "x") is None
        assert (origin.calls, cache.stats().by_cause) == (2, {cause: 2})
    on_disk = b"".join(file.read_bytes() for file in tmp_path.iterdir() if file.is_file())
    assert question[-8:].encode(errors="replace") not in on_disk
    assert question not in caplog.text


def test_a_failing_bypass_rule_bypasses_and_logs_no_text(origin, caplog):
    def rule(text):
        raise ValueError(text)

    question = "Where is the office?"
    with Cache(bypass=rule, semantic=False) as cache:
        assert [cache.get_or_compute(question, origin).hit for _ in range(2)] == [False, False]
    assert "ValueError" in caplog.text and question not in caplog.text


def test_a_reply_with_a_secret_is_not_stored(cache):
    reply = {"text": "Use the key sk-proj-" + "Zx81Kq7LmN3vB6tYp2Rw" * 2}
    assert cache.get_or_compute("How do I call the API?", lambda _: reply).value == reply
    assert not cache.get("How do I call the API?").hit
    assert cache.stats().skipped == {"secret": 1}


@pytest.mark.parametrize(
    ("detail", "stored"),
    [
        ("zed.priv@mail.test", False),
        ("jo.support@mail.test", False),
        ("手机 13812345678", False),
        ("card 4539 1488 0343 6467", False),
        ("help@acme.test or zed@mail.test", False),
        ("help@acme.test", True),
        ("call us on +1 415 555 0132", True),
        ("客服电话：010-88886666", True),
    ],
)
def test_a_persons_data_in_a_prompt_or_document_never_reaches_the_store(detail, stored):
    with Cache(semantic=False) as cache:
        scope = {"system": f"You know this:\n{detail}"}
        cache.get_or_compute("Who do I ask?", lambda _: f"Try {detail}.", scope=scope)
        assert cache.get("Who do I ask?", scope=scope).hit is stored

        answer = cache.answers()(lambda question, context: "Ask them.")
        answer("Who do I ask?", f"Write: {detail}")
        assert answer.result("Who do I ask?", f"Write: {detail}").hit is stored


def test_scopes_are_kept_only_as_hashes_under_the_stores_own_key(tmp_path):
    ids = set()
    for name in "ab":
        with Cache(f"sqlite:///{tmp_path}/{name}.db", semantic=False) as cache:
            ids.add(cache.put("Where is it?", "Here.", scope={"user": "tenant-8731"}))
        assert b"tenant-8731" not in (tmp_path / f"{name}.db").read_bytes()
    assert len(ids) == 2


def test_a_value_that_is_not_data_is_returned_but_not_stored(cache):
    value = re.compile("x")
    assert cache.get_or_compute("Give me a pattern", lambda _: value).value is value
    assert cache.stats().skipped == {"not_data": 1}
    with pytest.raises(UnsupportedValueError, match="Pattern"):
        cache.put("Give me a pattern", value)


@pytest.mark.parametrize("value", [0, "", [], {}, None, False])
def test_empty_values_are_hits(cache, value):
    cache.put("How many are left?", value)
    result = cache.get("How many are left?")
    assert result and result.value == value and type(result.value) is type(value)


def test_editing_a_result_does_not_alter_the_entry(cache):
    cache.get_or_compute("List them", lambda _: {"items": [1]}).value["items"].append(2)
    cache.get("List them").value["items"].append(3)
    assert cache.get("List them").value == {"items": [1]}


class Faulty:
    """A memory store whose named methods go through a hook first."""

    def __init__(self, hook, *names):
        self._store, self._hook, self._names = open_store("memory://"), hook, names

    def __getattr__(self, name):
        if name in self._names:
            return lambda *args: self._hook() or getattr(self._store, name)(*args)
        return getattr(self._store, name)


def fail():
    raise StoreError("it is away")


@pytest.mark.parametrize("method", ["head", "get", "find", "put"])
def test_a_store_failure_is_a_counted_miss(origin, caplog, method):
    with Cache(Faulty(fail, method), semantic=False) as cache:
        assert cache.get_or_compute("Where is it?", origin).value == "Answer 1."
        assert cache.flush() is (method != "put")
        assert cache.stats().errors["store"] >= 1
    assert "it is away" in caplog.text


def test_an_invalidation_that_was_not_recorded_raises():
    with Cache(Faulty(fail, "invalidate"), semantic=False) as cache, pytest.raises(StoreError):
        cache.invalidate(tag="doc-1")


def test_when_the_queue_is_full_a_miss_skips_caching_and_a_put_waits(origin, caplog):
    stuck, release = threading.Event(), threading.Event()
    with Cache(Faulty(lambda: stuck.set() or not release.wait(60), "put"), semantic=False) as cache:
        cache.get_or_compute("The first one", origin)
        assert stuck.wait(60)
        embed = cache.embeddings()(lambda text: np.ones(2**21))  # 16 MiB, and the queue takes 128
        for number in range(10):
            assert embed(f"Item {number}").size
        assert cache.stats().skipped == {"queue_full": 2} and "not stored" in caplog.text
        waiting = threading.Thread(target=cache.put, args=("Patient one", "kept"))
        waiting.start()
        waiting.join(0.1)
        assert waiting.is_alive()
        release.set()
        waiting.join()
        cache.flush()
        assert cache.get("Patient one").value == "kept"


def test_memory_is_bounded_and_keeps_what_is_popular():
    with Cache(max_bytes=2**20, semantic=False) as cache:
        cache.put("The popular one", "p" * 1000)
        for number in range(2000):
            cache.put(f"Item {number}", "x" * 1000)
            assert cache.get("The popular one").hit
        cache.flush()
        assert 100 < sum(cache.get(f"Item {number}").hit for number in range(2000)) < 1000
        assert cache.get("Item 1999").hit
