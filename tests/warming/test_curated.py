"""An FAQ in front of an origin that does not know it."""

import uuid
from itertools import count

import pytest

from askonce import Cache, SettingError
from tests.servers.fixtures import memcached_server, redis_server  # noqa: F401

RESET, FORGOT, CHINESE = "How do I reset my password?", "I forgot my password", "怎么重置密码"
SPELLING, REWORDING = "how do i reset my password", "How can I reset my password?"
LINK, APP = "Use the link.", "Use the app."
NUMBERS = count()


def origin(question):
    """Never gives one answer twice."""
    return f"Call {next(NUMBERS)} for help."


@pytest.fixture
def cache(clock):
    with Cache(clock=clock) as cache:
        cache.warm([([RESET, FORGOT, CHINESE], LINK)])
        yield cache


def served(cache, *questions):
    return [cache.get(question).value for question in questions]


@pytest.mark.parametrize("question", [RESET, SPELLING, REWORDING])
def test_a_fresh_answer_goes_to_its_caller_and_no_further(cache, question):
    assert cache.get_or_compute(question, origin, fresh=True).value.startswith("Call")
    cache.flush()
    assert served(cache, RESET, SPELLING, REWORDING) == [LINK] * 3
    assert cache.stats().skipped == {"curated": 1}


def test_a_hot_answer_is_not_refreshed(cache, clock):
    cache.warm({RESET: LINK}, ttl=1000)
    clock.now = cache.get(RESET).expires_at - 1
    asked = []
    for _ in range(30):
        assert cache.get_or_compute(RESET, asked.append).value == LINK
        cache.flush()
    assert not asked


def test_the_owner_can_still_replace_or_invalidate(cache):
    cache.put(RESET, APP)
    cache.invalidate(question=FORGOT)
    assert served(cache, RESET, FORGOT) == [APP, None]


@pytest.mark.parametrize("store", ["memory://", "sqlite:///{}/cache.db"])
def test_a_corrected_row_updates_every_wording(store, tmp_path):
    with Cache(store.format(tmp_path)) as cache:
        for scope in (None, "other"):
            cache.warm([([RESET, FORGOT, CHINESE], LINK), ("Where do I sign?", LINK)], scope=scope)
        assert served(cache, FORGOT, REWORDING) == [LINK] * 2
        assert cache.warm({RESET: APP}).updated == 2
        assert served(cache, RESET, FORGOT, CHINESE, REWORDING) == [APP] * 4
        assert cache.get("Where do I sign?").value == cache.get(FORGOT, "other").value == LINK
        assert cache.warm({RESET: APP}).updated == 0
        assert cache.warm({RESET: LINK}).updated == 2
        assert served(cache, RESET, FORGOT) == [LINK] * 2


def test_a_split_row_retires_the_wordings_that_neither_half_lists(cache):
    cache.warm({RESET: LINK, FORGOT: APP})
    assert served(cache, RESET, FORGOT, CHINESE) == [LINK, APP, None]


def test_an_answer_is_replaced_for_all_the_wordings_of_its_row(cache):
    assert (
        cache.engine.curator.correct_entry(cache.get(FORGOT).entry_id, lambda _: APP).rewritten == 3
    )
    assert served(cache, RESET, FORGOT, CHINESE, REWORDING) == [APP] * 4
    with pytest.raises(SettingError, match="secret"):
        cache.engine.curator.correct_entry(
            cache.get(RESET).entry_id, lambda _: "sk-a1B2c3D4e5F6g7H8i9J0"
        )


def test_a_replaced_answer_of_the_origin_becomes_curated():
    other = "How do I reset my router?"
    with Cache() as cache:
        entries = [cache.put(q, LINK, teach=False) for q in (RESET, SPELLING, REWORDING)]
        cache.put(other, "Hold the button.", teach=False)
        cache.flush()
        assert cache.engine.curator.correct_entry(entries[0], lambda _: APP).rewritten == 3
        cache.get_or_compute(RESET, origin, fresh=True)
        assert served(cache, RESET, SPELLING, REWORDING, other) == [
            APP,
            APP,
            APP,
            "Hold the button.",
        ]


def test_an_export_keeps_answers_curated(cache, tmp_path, clock):
    cache.export_entries(tmp_path / "entries.jsonl")
    with Cache(semantic=False, clock=clock) as other:
        other.import_entries(tmp_path / "entries.jsonl")
        other.get_or_compute(FORGOT, origin, fresh=True)
        assert served(other, FORGOT) == [LINK]
        other.warm({RESET: APP})
        assert served(other, FORGOT) == [APP]


@pytest.mark.parametrize("server", ["redis", "memcached"])
def test_a_correction_reaches_another_process(request, server):
    url = f"{request.getfixturevalue(f'{server}_server').url}?prefix={uuid.uuid4().hex}&timeout=5"
    with Cache(url, semantic=False) as one, Cache(url, semantic=False) as other:
        one.warm([([RESET, FORGOT], LINK)])
        assert served(other, RESET, FORGOT) == [LINK] * 2
        one.warm({RESET: APP})
        other.flush()
        assert served(other, RESET, FORGOT) == [APP] * 2


def test_hits_are_never_audited_and_are_counted_as_such(cache):
    doors = range(60)
    cache.warm({f"How do I open door {number}?": f"Use key {number}." for number in doors})
    for number in doors:  # first, ordinary entries whose audits all fail
        for question in (f"How do I open box {number}?", f"how do i open box {number}"):
            cache.get_or_compute(question, origin)
            cache.flush()
    for number in doors:
        for question in (f"how do i open door {number}", f"How can I open door {number}?"):
            assert cache.get_or_compute(question, origin).value == f"Use key {number}."
    assert {cache.get_or_compute(REWORDING, origin).value for _ in range(50)} == {LINK}
    assert cache.stats().unaudited == 170
