import pytest

from askonce import Cache


@pytest.mark.parametrize(
    "reply", ["I'm sorry, but I can't assist with that.", "服务器繁忙，请稍后再试"]
)
def test_a_refusal_or_an_outage_notice_is_stored_only_when_put(reply):
    with Cache(semantic=False) as cache:
        assert cache.get_or_compute("Where is the office?", lambda _: reply).value == reply
        assert not cache.get("Where is the office?").hit
        assert cache.stats().skipped == {"refusal": 1}
        cache.put("Where is the office?", reply)
        assert cache.get("Where is the office?").hit
