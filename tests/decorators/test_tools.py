import pytest

from askonce import SettingError


def test_a_lifetime_is_required(cache):
    with pytest.raises(TypeError, match="ttl"):
        cache.tool()
    with pytest.raises(SettingError, match="ttl"):
        cache.tool(ttl=None)


def test_only_the_same_arguments_hit_and_only_for_the_lifetime(cache, clock):
    weather = cache.tool(ttl=600)(lambda city, days=1: {"city": city})
    weather("Paris")
    clock.advance(500)
    assert weather.result(days=1, city="Paris").hit
    assert not any(weather.result(*args).hit for args in (["paris"], ["Paris "], ["Paris", "1"]))
    clock.advance(101)
    assert not weather.result("Paris").hit


def test_arguments_that_are_equal_but_not_the_same_have_their_own_entries(cache):
    show = cache.tool(ttl=60)(lambda value: repr(value))
    given = [1, True, 1.0, 0.0, -0.0, (1,), (True,), [1], "1", b"1"]
    for _ in range(2):
        assert [show(value) for value in given] == list(map(repr, given))
        assert [show(value=value) for value in given] == list(map(repr, given))
    assert all(show.result(value).hit for value in given)


def test_a_tool_may_take_no_arguments(cache):
    rates = cache.tool(ttl=5)(lambda: None)
    assert [rates.result().hit for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    "error",
    [
        {"error": "timeout"},
        {"isError": True, "content": []},
        {"ok": False},
        {"status": "failed"},
        {"status_code": 503},
        '{"error": "timeout"}',
        "Error: the service is down",
        "错误：服务不可用",
        ValueError("no"),
        (None, ValueError("no")),
    ],
)
def test_a_returned_error_is_not_replayed(cache, error):
    replies = iter([error, {"error": None, "status": "ok"}])
    tool = cache.tool(ttl=60)(lambda item: next(replies))
    assert tool("pen") is error
    assert tool("pen") == tool("pen") == {"error": None, "status": "ok"}


def test_a_raised_error_is_not_replayed(cache):
    divisors = iter([0, 2])
    tool = cache.tool(ttl=60)(lambda x: x / next(divisors))
    with pytest.raises(ZeroDivisionError):
        tool(4)
    assert tool(4) == 2


def test_personal_arguments_bypass(cache):
    orders = cache.tool(ttl=60)(lambda customer: [])
    orders("bob@corp.com")
    assert orders.result("bob@corp.com").cause == "private"


def test_a_repeated_call_follows_the_version(cache):
    rate = cache.tool(ttl=600)(lambda pair: f"{pair} in {cache.version}")
    seen = []
    for version in ("1", "1", "1", "2", "2", "1"):
        cache.version = version
        seen.append(rate("EURUSD"))
    assert seen == [f"EURUSD in {version}" for version in "111221"]
