"""Two gateways on a three-master cluster. Their speed is in benchmarks/speed/fleet.py."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from tests.fleet.fleet import FAULTS, new_question, running_fleet
from tests.servers.process import eventually

STALENESS = 1.0


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    # A loaded machine needs more than the default timeout.
    with running_fleet(tmp_path_factory.mktemp("fleet"), "?timeout=1") as fleet:
        yield fleet


def test_an_answer_cached_through_one_is_a_semantic_hit_through_the_other(fleet):
    first, second = fleet.gateways
    fleet.ask(first, "How do I cancel order 100?")
    look = partial(fleet.ask, second, "How can I cancel order 100?", cache_control="no-store")
    assert eventually(lambda: look().tier) == "semantic"


def test_identical_misses_across_both_make_one_upstream_call(fleet, monkeypatch):
    monkeypatch.setattr(fleet.upstream, "delay", 2.5)  # longer than a lease, which is renewed
    question, before = new_question(), len(fleet.upstream.calls)
    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(fleet.ask, fleet.gateways * 25, [question] * 50))
    assert {reply.status for reply in replies} == {200}
    assert len(fleet.upstream.calls) == before + 1


def test_an_invalidation_reaches_both(fleet):
    first, second = fleet.gateways
    question = new_question()
    eventually(lambda: all(fleet.ask(gateway, question).tier for gateway in fleet.gateways))
    eventually(lambda: fleet.revise(first))
    assert fleet.ask(first, question).edition == fleet.edition
    eventually(lambda: fleet.ask(second, question).edition == fleet.edition)


def test_an_invalidation_that_was_not_recorded_fails(fleet):
    for node in fleet.cluster.nodes:
        node.pause()
    recorded = fleet.revise(fleet.gateways[0])
    for node in fleet.cluster.nodes:
        node.resume()
    assert not recorded
    eventually(fleet.shares)


@pytest.mark.parametrize("fault", FAULTS)
def test_no_request_fails_and_no_invalidated_answer_outlives_the_bound(fleet, fault):
    with fleet.traffic() as replies:
        recorded = len(fleet.invalidations)
        eventually(lambda: len(fleet.invalidations) > recorded and any(r.tier for r in replies))
        fault(fleet.cluster)
        eventually(fleet.shares)
        recorded, seen = len(fleet.invalidations), len(replies)
        eventually(lambda: len(fleet.invalidations) > recorded + 1)
        eventually(lambda: any(reply.tier for reply in replies[seen:]))
    assert {reply.status for reply in replies} == {200}
    assert max(map(fleet.staleness, replies)) <= STALENESS


def test_a_lease_survives_its_holders_death(fleet):
    reply = fleet.take_over_a_lease()
    assert (reply.status, reply.tier) == (200, None)
