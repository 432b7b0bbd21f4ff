import zlib
from dataclasses import replace

import numpy as np

from askonce import Cache
from askonce.encoders.minilm import MiniLM
from askonce.match.learner import claim, events
from askonce.stores import open_store
from askonce.stores.base import Topic
from tests.learner.traffic import (
    BUDGET,
    CHINESE,
    EARLY,
    ENGLISH,
    LATER,
    answer,
    ask,
    by_evidence,
    open_cache,
)
from tests.servers.process import eventually


def lookups(cache, rows=LATER[:120], **options):
    return [(cache.get(question, pool="desk", **options), topic) for question, topic in rows]


def served_by_evidence(cache, **options):
    return sum(by_evidence(result) for result, _ in lookups(cache, **options))


def test_new_wordings_hit_after_a_restart_and_get_their_own_answer(warm):
    hits = [(result, topic) for result, topic in lookups(warm) if by_evidence(result)]
    assert len(hits) > 40
    assert all(result.value == answer(topic) for result, topic in hits)
    assert all(result.tier == "semantic" and 0.75 <= result.confidence < 1 for result, _ in hits)


def spy_on_the_transformer(monkeypatch):
    encoded, encode = [], MiniLM.encode
    monkeypatch.setattr(MiniLM, "encode", lambda *call: encoded.extend(call[1]) or encode(*call))
    return encoded


def test_the_transformer_runs_for_hits_in_doubt_and_not_for_clear_ones(warm, monkeypatch):
    encoded = spy_on_the_transformer(monkeypatch)
    hits = {q for q, _ in LATER[:120] if by_evidence(warm.get(q, pool="desk"))}
    clear = hits - set(encoded)
    assert len(clear) > 20
    monkeypatch.setattr(claim, "TUNING", replace(claim.TUNING, clear_risk=0))
    for question in clear:
        warm.get(f"{question} Thanks.", pool="desk")
    assert len(encoded) > len(clear) / 2


def test_a_pool_whose_questions_share_no_answer_never_runs_the_transformer(tmp_path, monkeypatch):
    with open_cache(tmp_path) as cache:
        cache.flush()
        for question, _ in EARLY[:60]:
            cache.get(question)  # admission may run it, once for each text
        encoded = spy_on_the_transformer(monkeypatch)
        for number, (question, topic) in enumerate(EARLY[:60]):
            ask(cache, question, answer(topic, str(number)))
    assert not encoded


def test_hurried_requests_and_their_answers_do_without_the_transformer(warm, monkeypatch):
    monkeypatch.setattr("askonce.engine.reading._CROWD", 0)
    encoded = spy_on_the_transformer(monkeypatch)
    results = [ask(warm, question, answer(topic), pool="desk") for question, topic in LATER[:120]]
    assert sum(map(by_evidence, results)) > 40
    assert not encoded


def test_a_users_encoder_is_whitened_and_votes_too():
    def word_counts(texts):
        hashes = ([zlib.crc32(word) % 600 for word in text.encode().split()] for text in texts)
        return [np.bincount(each, minlength=600) for each in hashes]

    with Cache("memory://", encoder=word_counts, max_error=BUDGET) as cache:
        cache.flush()
        asked = [(ask(cache, question, answer(topic)), topic) for question, topic in EARLY[:300]]
        (pool,) = cache.engine._matcher._pools._pools.values()
    assert pool.calibration.refined.cut_off
    assert sum(by_evidence(result) for result, _ in asked) > 30
    assert all(result.value == answer(topic) for result, topic in asked)


def test_the_first_vote_still_serves_while_the_transformer_fails(warm, monkeypatch):
    monkeypatch.setattr(MiniLM, "encode", lambda *_: 1 / 0)
    hits = [(result, topic) for result, topic in lookups(warm) if by_evidence(result)]
    assert len(hits) > 40
    assert all(result.value == answer(topic) for result, topic in hits)
    assert not warm.stats().errors


def test_a_tighter_budget_needs_more_evidence(taught):
    with open_cache(taught, max_error=0.0001) as cache:
        cache.flush()
        assert served_by_evidence(cache) == 0


def test_look_alikes_miss_in_a_warm_cache(warm):
    questions = [question for topic in ENGLISH for question in topic["different"]]
    assert sum(warm.get(question, pool="desk").hit for question in questions) <= 2


def test_puts_in_one_batch_form_groups_that_serve_rewordings_and_no_look_alikes(warm):
    for topic in CHINESE:
        for question in topic["taught"]:
            warm.put(question, answer(topic), pool="desk")
    warm.flush()
    same = lookups(warm, [(question, topic) for topic in CHINESE for question in topic["same"]])
    assert sum(by_evidence(result) for result, _ in same) >= 3
    assert all(result.value == answer(topic) for result, topic in same if result.hit)
    different = lookups(warm, [(q, topic) for topic in CHINESE for q in topic["different"]])
    assert sum(result.hit for result, _ in different) <= 1


def test_evidence_crosses_scopes_of_a_pool_and_answers_do_not(warm):
    assert not any(result.hit for result, _ in lookups(warm, scope="other"))
    for topic in ENGLISH:
        warm.put(topic["taught"][0], answer(topic), scope="other", pool="desk")
        warm.put(topic["taught"][0], answer(topic), scope="alone")
    warm.flush()
    assert served_by_evidence(warm, scope="other") > 30
    assert not any(by_evidence(warm.get(question, scope="alone")) for question, _ in LATER[:60])


def test_a_running_process_forgets_what_an_erased_scope_taught_and_nothing_else(warm, taught):
    def still_served():
        warm.flush()
        return served_by_evidence(warm, scope="other")

    for topic in ENGLISH:
        warm.put(topic["taught"][0], answer(topic), scope="other", pool="desk")
    warm.put("Where is the zoo?", "In Perth.", scope="zoo")
    with open_cache(taught, semantic=False) as other_process:
        before = still_served()
        other_process.invalidate(scope="zoo")
        assert still_served() > 0.8 * before > 20
        other_process.engine.invalidate(scopes=[None])
        eventually(lambda: still_served() == 0)
    assert warm.get(ENGLISH[0]["taught"][0], "other", pool="desk")


def test_a_scope_with_answers_of_its_own_leaves_the_others_evidence_alone(warm):
    before = served_by_evidence(warm)
    for question, topic in EARLY[:100]:
        result = ask(warm, question, answer(topic, "French"), scope="French", pool="desk")
        assert result.value == answer(topic, "French")
    assert served_by_evidence(warm) > 0.8 * before


def test_evidence_outlives_entries_but_serves_only_live_ones(taught, clock):
    clock.now += 20 * 365 * 86_400
    with open_cache(taught, clock=clock) as cache:
        cache.flush()
        assert not any(result.hit for result, _ in lookups(cache))
        for topic in ENGLISH:
            cache.put(topic["taught"][0], answer(topic), pool="desk")
        cache.flush()
        assert served_by_evidence(cache) > 30


def test_an_entry_that_got_another_answer_no_longer_speaks_for_its_group(warm):
    question, hit = next((q, r) for q, _ in LATER if by_evidence(r := warm.get(q, pool="desk")))
    warm.put(hit.matched_question, "I'm sorry, but I can't help with that.", pool="desk")
    warm.flush()
    assert warm.get(question, pool="desk").value in (hit.value, None)


def test_a_running_process_learns_from_another(taught):
    topic = CHINESE[0]
    with open_cache(taught) as learner, open_cache(taught) as follower:
        follower.flush()
        for question in topic["taught"]:
            learner.put(question, answer(topic), pool="desk")
        learner.flush()
        follower.put("Unrelated", "Something else.")
        follower.flush()
        assert by_evidence(follower.get(topic["taught"][0] + topic["taught"][3], pool="desk"))


def test_clear_forgets_the_evidence(warm):
    warm.clear()
    for topic in ENGLISH:
        warm.put(topic["taught"][0], answer(topic), pool="desk")
    warm.flush()
    assert served_by_evidence(warm) == 0
    assert warm.stats().wrong.audits == 0


def test_training_events_of_another_normalizer_are_skipped(taught):
    with open_cache(taught, synonyms={"acct": "account"}) as cache:
        for topic in ENGLISH:
            cache.put(topic["taught"][0], answer(topic), pool="desk")
        cache.flush()
        assert served_by_evidence(cache) == 0


def test_the_journal_holds_no_question_and_may_lack_its_start_or_hold_junk(taught):
    store = open_store(f"sqlite:///{taught}/cache.db")
    records = [record for _, record in store.journal.read(Topic.TRAINING_EVENTS, 0, 10_000)]
    words = b"neighbour", b"hotel"
    hashes = (events.pack(zlib.crc32(word)) for word in words)
    assert not any(sign in b"".join(records) for sign in (*words, *hashes))
    assert max(map(len, records)) < 2400
    store.journal.erase(Topic.TRAINING_EVENTS)
    newer = events.pack(["an event", "of another version"])
    store.journal.append(Topic.TRAINING_EVENTS, [b"\xff", newer, *records[5:]])
    store.close()
    with open_cache(taught) as cache:
        cache.flush()
        assert served_by_evidence(cache) > 10
        assert not cache.stats().errors
