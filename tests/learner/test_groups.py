import random
import tracemalloc
from collections import Counter

import numpy as np

from askonce import Cache
from askonce.match.judge import Sketch
from askonce.match.learner.events import Joining, Member, TrainingEvent
from askonce.match.learner.groups import Groups, MemberId
from askonce.match.learner.pools import Pools

ROWS = np.random.default_rng(0).integers(-11, 12, (500, 768), np.int8)


def member(number, answer, words):
    row = ROWS[number % len(ROWS)].tobytes()
    return Member(row, tuple(words), (), Sketch(answer.to_bytes(16), row[:256], terms="word" * 20))


def event(pool, group, number):
    joining = Joining(group, member(number, group, range(1000 * number, 1000 * number + 6)))
    return TrainingEvent(pool, pool, number.to_bytes(16), joining)


def test_the_books_balance_after_any_joins_merges_and_evictions():
    rng, groups = random.Random(0), Groups()
    for _ in range(3000):
        member_id = MemberId(rng.choice([b"a", b"b"]), bytes([rng.randrange(200)]))
        new = member(rng.randrange(500), rng.randrange(60), rng.sample(range(30), 3))
        group = groups.join(rng.randrange(40), member_id, new)
        other = groups.get(rng.randrange(400))
        if other and other is not group:
            groups.merge(group, other)
        if rng.random() < 0.02:
            groups.evict()
    alive = set(groups.by_member.values())
    assert groups.counts == Counter(w for g in alive for each in g.members for w in each.words)
    assert groups.spread == Counter(word for group in alive for word in group.counts)
    assert all(g in groups.near(g.rows[0], None, 2) for g in alive if len(g) < 5)
    while groups.by_member:
        groups.evict()
    assert (groups.size, groups.counts, groups.spread, groups.by_answer) == (0, {}, {}, {})


def test_a_long_tail_is_evicted_before_a_group_that_earns_hits():
    pools = Pools(0.01, most_bytes=2**20)
    pools.absorb(event(b"p", 0, number) for number in range(5))
    pools.absorb(event(b"p", number, number) for number in range(5, 1000))
    groups = pools.get(b"p").groups
    assert len(groups.get(0)) == 5
    assert groups.get(999)
    assert not groups.get(5)


def test_memory_stays_within_the_bound_and_idle_pools_go_first():
    pools = Pools(0.01, most_bytes=4 * 2**20)
    tracemalloc.start()
    for number in range(1500):
        pools.absorb([event(number.to_bytes(16), number, number), event(b"busy", number, number)])
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 1.15 * 4 * 2**20
    assert pools.get(b"busy")
    assert not pools.get(bytes(16))


def test_an_answer_that_agrees_with_two_groups_does_not_chain_them():
    def judge(one, other):
        return one.split()[0] == other.split()[0] or "Both" in one + other

    with Cache("memory://", judge=judge) as cache:
        for number, word in enumerate(["Red", "Blue"] * 4 + ["Both"] * 4 + ["Red", "Blue"] * 4):
            cache.put(f"Which colour has lamp {number}?", f"{word} is the colour of lamp {number}.")
            cache.flush()
        (pool,) = cache.engine._matcher._pools._pools.values()
    assert sorted(map(len, set(pool.groups.by_member.values()))) == [8, 12]
