import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from askonce import Cache, SettingError

QUESTION, REWORDED = "How do I delete a file in Python?", "How can I remove a file in Python?"


@pytest.mark.parametrize("asked", [QUESTION, QUESTION.lower(), REWORDED])
def test_a_hit_never_extends_a_life(cache, clock, asked):
    cache.put(QUESTION, "Use os.remove.", ttl=3)
    cache.flush()
    hits = []
    for _ in range(4):
        hits.append(cache.get(asked).hit)
        clock.advance(1)
    assert hits == [True, True, True, False]


def test_jitter_only_shortens_a_life(cache, clock):
    for number in range(50):
        cache.put(f"Item {number}", "x", ttl=1000, teach=False)
    lives = {cache.get(f"Item {number}").expires_at - clock.now for number in range(50)}
    assert len(lives) > 40 and min(lives) >= 900 and max(lives) <= 1000


@pytest.mark.parametrize("question", ["What is the weather in Oslo today?", "现在茅台的股价是多少"])
def test_the_moment_lives_a_minute(cache, clock, question):
    cache.put(question, "Fine.", ttl=9999)
    assert cache.get(question).hit
    clock.advance(60)
    assert not cache.get(question).hit


def test_fresh_replaces_and_max_age_refuses(cache, clock, origin):
    cache.get_or_compute(QUESTION, origin)
    assert cache.get_or_compute(QUESTION, origin, fresh=True).value == "Answer 2."
    clock.advance(3)
    assert cache.get(QUESTION, max_age=4).value == "Answer 2."
    assert not cache.get(QUESTION, max_age=2).hit
    assert not cache.get(QUESTION.lower(), max_age=2).hit


def test_versions_run_side_by_side(cache):
    cache.put(QUESTION, "old")
    cache.flush()
    cache.version = "kb-2"
    assert not cache.get(QUESTION).hit and not cache.get(REWORDED).hit
    cache.put(QUESTION, "new")
    cache.version = None
    assert cache.get(QUESTION).value == "old"


@pytest.mark.parametrize("flushed", [False, True])
@pytest.mark.parametrize(
    "by", ["tag", "document", "question", "question in scope", "rewording", "scope", "entry"]
)
def test_each_kind_of_invalidation(cache, by, flushed):
    cache.version = "kb-1"
    cache.flush()
    entry = cache.put(QUESTION, "x", scope="a", tags=["doc-1"])
    cache.put("Where is the office?", "y", scope="b", tags=["doc-2"])
    if flushed:
        cache.flush()
    assert cache.get(REWORDED, scope="a").hit
    cache.invalidate(
        **{
            "tag": {"tag": "doc-1"},
            "document": {"document": "doc-1"},
            "question": {"question": QUESTION.lower()},
            "question in scope": {"question": QUESTION, "scope": "a"},
            "rewording": {"question": REWORDED, "scope": "a"},
            "scope": {"scope": "a"},
            "entry": {"entry": entry},
        }[by]
    )
    for _ in range(2):
        assert not any(cache.get(q, scope="a").hit for q in (QUESTION, QUESTION.lower(), REWORDED))
        assert cache.get("Where is the office?", scope="b").hit
        cache.flush()
    cache.put(QUESTION, "z", scope="a", tags=["doc-1"])
    cache.flush()
    assert cache.get(REWORDED, scope="a").value == "z"


def test_invalidate_needs_one_target(cache):
    for targets in [{}, {"tag": "a", "scope": "b"}, {"entry": "nonsense"}]:
        with pytest.raises(SettingError):
            cache.invalidate(**targets)


def test_clear_drops_everything(cache):
    cache.put(QUESTION, "x")
    cache.clear()
    cache.flush()
    assert not cache.get(QUESTION).hit
    cache.put(QUESTION, "y")
    cache.flush()
    assert cache.get(REWORDED).value == "y"


def test_an_invalidation_beats_a_computation_that_began_before_it(cache):
    def compute(_):
        cache.invalidate(tag="doc-1")
        return "stale"

    assert cache.get_or_compute(QUESTION, compute, tags=["doc-1"]).value == "stale"
    assert not cache.get(QUESTION).hit
    cache.flush()
    assert not cache.get(QUESTION).hit


def test_a_put_beats_a_computation_that_began_before_it(cache):
    def compute(_):
        cache.put(QUESTION, "newer")
        return "older"

    cache.get_or_compute(QUESTION, compute)
    cache.flush()
    assert cache.get(QUESTION).value == "newer"


@pytest.mark.parametrize("inner_is_cached", [False, True])
def test_a_result_inherits_tags_and_the_earliest_expiry(cache, clock, origin, inner_is_cached):
    def retrieve(_):
        return cache.get_or_compute("Find the policy", origin, ttl=100, tags=["doc-1"]).value

    if inner_is_cached:
        retrieve(None)
    outer = cache.get_or_compute(QUESTION, retrieve, tags=["own"])
    assert outer.tags == ("doc-1", "own") and outer.expires_at <= clock.now + 100
    cache.invalidate(tag="doc-1")
    assert not cache.get(QUESTION).hit


def test_a_result_inherits_do_not_store(cache, origin):
    def compute(_):
        return cache.get_or_compute("Orders of jo@example.org", origin).value

    cache.get_or_compute("Where are my orders?", compute)
    assert not cache.get("Where are my orders?").hit


def test_a_hot_entry_is_refreshed_once_while_callers_hit(clock):
    calls, release = [], threading.Event()

    def compute(_):
        calls.append(threading.current_thread())
        assert len(calls) == 1 or release.wait(30)
        return len(calls)

    with Cache(clock=clock, semantic=False) as cache:
        expires = cache.get_or_compute(QUESTION, compute, ttl=1000).expires_at
        cache.get_or_compute("Rarely asked", lambda _: "cold", ttl=500)
        for _ in range(20):
            cache.get_or_compute(QUESTION, compute, ttl=1000)
        clock.now = expires - 1
        assert {cache.get_or_compute(QUESTION, compute, ttl=1000).value for _ in range(20)} == {1}
        release.set()
        for thread in threading.enumerate():
            if thread.name == "askonce-refresh":
                thread.join()
        clock.advance(10)
        assert (cache.get(QUESTION).value, len(calls), cache.stats().refreshed) == (2, 2, 1)
        assert not cache.get("Rarely asked").hit


def test_a_put_in_another_process_beats_a_computation_that_began_before_it(tmp_path):
    url = f"sqlite:///{tmp_path}/cache.db"
    with Cache(url, semantic=False) as ours, Cache(url, semantic=False) as theirs:

        def compute(_):
            theirs.put(QUESTION, "newer")
            theirs.flush()
            return "older"

        assert ours.get_or_compute(QUESTION, compute).value == "older"
        ours.flush()
        assert ours.get(QUESTION).value == theirs.get(QUESTION).value == "newer"


@pytest.mark.parametrize("was_served", [False, True])
def test_an_invalidated_rewording_is_served_from_no_older_entry(cache, was_served):
    cache.put(QUESTION, "old", scope="a")
    cache.flush()
    if was_served:
        assert cache.get(REWORDED, scope="a").hit
    cache.invalidate(question=REWORDED)
    assert not cache.get(REWORDED, scope="a").hit
    assert cache.get(QUESTION, scope="a").hit != was_served
    cache.put(QUESTION, "new", scope="a")
    cache.flush()
    assert cache.get(REWORDED, scope="a").value == "new"


@pytest.mark.parametrize("where", [{}, {"scope": "a"}])
def test_invalidating_a_rewording_beats_a_computation_in_progress(cache, where):
    def compute(_):
        cache.invalidate(question=REWORDED, **where)
        return "old"

    cache.get_or_compute(QUESTION, compute, scope="a")
    cache.put(QUESTION, "later", scope="b")
    cache.flush()
    assert not cache.get(REWORDED, scope="a").hit
    assert cache.get(REWORDED, scope="b").hit


@pytest.mark.parametrize("semantic", [True, False])
def test_a_cache_that_has_just_opened_invalidates_a_rewording(tmp_path, semantic):
    url = f"sqlite:///{tmp_path}/cache.db"
    with Cache(url) as cache:
        for scope in "ab":
            cache.put(QUESTION, "old", scope=scope)
    with Cache(url, semantic=semantic) as cache:
        cache.invalidate(question=REWORDED, scope="a")
    with Cache(url) as cache:
        cache.flush()
        assert [cache.get(REWORDED, scope=scope).hit for scope in "ab"] == [False, True]
        assert cache.get(QUESTION, scope="a").hit != semantic


@pytest.mark.parametrize(("later", "kept"), [(str.upper, QUESTION.upper()), (int, "earlier")])
def test_the_latest_fresh_answer_that_succeeds_is_kept(cache, later, kept):
    def earlier(_):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(cache.get_or_compute, QUESTION, later, fresh=True)
        return "earlier"

    cache.put(QUESTION, "outdated")
    cache.get_or_compute(QUESTION, earlier, fresh=True)
    cache.flush()
    assert cache.get(QUESTION).value == kept


@pytest.mark.parametrize("flushed", [False, True])
@pytest.mark.parametrize("asked", [QUESTION, QUESTION.lower(), QUESTION.rstrip("?")])
def test_a_fresh_answer_replaces_every_spelling_in_its_scope(cache, asked, flushed):
    for spelling in (QUESTION, QUESTION.lower()):
        cache.put(spelling, "old")
    cache.put(QUESTION, "other", scope="elsewhere")
    if flushed:
        cache.flush()
    assert cache.get_or_compute(asked, lambda _: "new", fresh=True).entry_id
    for _ in range(2):
        assert {cache.get(q).value for q in (QUESTION, QUESTION.lower(), asked)} == {"new"}
        cache.flush()
    assert cache.get(QUESTION, scope="elsewhere").value == "other"


def test_a_fresh_call_that_fails_replaces_nothing(cache):
    cache.put(QUESTION, "old")
    with pytest.raises(ValueError, match="literal"):
        cache.get_or_compute(QUESTION.lower(), int, fresh=True)
    assert cache.get(QUESTION).value == "old"


@pytest.mark.parametrize(
    "target", [{"tag": "doc"}, {"question": QUESTION.rstrip("?"), "scope": None}, {"scope": None}]
)
def test_an_invalidation_beats_a_fresh_answer_that_began_before_it(cache, target):
    def compute(_):
        cache.invalidate(**target)
        cache.put(QUESTION.lower(), "between")
        return "stale"

    cache.get_or_compute(QUESTION, compute, tags=["doc"], fresh=True)
    cache.flush()
    assert cache.get(QUESTION).value != "stale"


@pytest.mark.parametrize(("answer", "survives"), [("It takes 5 days.", True), ("9 days.", False)])
def test_a_fresh_answer_retires_the_entry_that_would_have_served_it_if_they_differ(
    cache, answer, survives
):
    cache.put(QUESTION, "It takes 5 days.")
    cache.flush()
    assert cache.get(REWORDED).tier == "semantic"
    assert cache.get_or_compute(REWORDED, lambda _: answer, fresh=True).cause == "fresh"
    cache.flush()
    assert (cache.get(QUESTION).tier == "exact") is survives
    assert cache.get(REWORDED).value == answer


def test_of_two_overlapping_fresh_answers_the_later_stays_even_if_it_ends_last(cache):
    later_began, earlier_ended = threading.Event(), threading.Event()

    def later(_):
        later_began.set()
        earlier_ended.wait(30)
        return "later"

    def earlier(_):
        pool.submit(cache.get_or_compute, QUESTION, later, fresh=True)
        later_began.wait(30)
        return "earlier"

    cache.put(QUESTION, "outdated")
    with ThreadPoolExecutor(1) as pool:
        cache.get_or_compute(QUESTION, earlier, fresh=True)
        earlier_ended.set()
    cache.flush()
    assert cache.get(QUESTION).value == "later"
