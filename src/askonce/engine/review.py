"""A random sample of inexact hits for people to judge, and their verdicts.

Each hit draws a rank between 0 and 1, and is kept if that is below the present chance, which falls
as the day's hits grow. Hits are dealt in the order of their ranks, up to the lowest chance that any
worker has used. So every hit is equally likely to be dealt, whenever and wherever it was served.
"""

import os
import random
from collections.abc import Iterator

import msgspec

from askonce.engine.coherence import LogFollower
from askonce.engine.counters import Counters
from askonce.engine.excerpting import Excerpter
from askonce.engine.invalidation import Invalidator
from askonce.engine.request import Request
from askonce.kinds import Kind
from askonce.result import Pair, Result
from askonce.stats import REVIEW_DAYS, namespace_of
from askonce.stores import excerpts
from askonce.stores.base import Store, Topic
from askonce.values import abridged

_ALL_OF_THE_FIRST = 500  # hits of a worker's day; proving a budget of 1% takes 381 verdicts
_LONGEST_ANSWER = 2_000
_DAY = 86_400


class Sample(msgspec.Struct, frozen=True):
    """An inexact hit, with the answer as it was served."""

    id: bytes
    rank: float
    chance: float
    at: float
    pair: Pair
    answer: str
    namespace: str
    curated: bool
    verified: bool
    shadow: bool  # it was only a would-be hit


class Review:
    """Draws the sample, deals it and counts the verdicts. All but `offer` may block."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        excerpter: Excerpter,
        invalidator: Invalidator,
        counters: Counters,
    ) -> None:
        self._store = store
        self._follower = follower
        self._excerpter = excerpter
        self._invalidator = invalidator
        self._counters = counters
        self._random = random.Random()
        self._day = self._hits = 0

    def offer(self, request: Request, hit: Result) -> Result:
        """Take note of a hit, and return it. One whose text may not be kept is left out."""
        if hit.pair and request.store and request.kind is not Kind.EMBEDDING:
            self._draw(request, hit, hit.pair)
        return hit

    def _draw(self, request: Request, hit: Result, pair: Pair) -> None:
        if (view := self._follower.view) is None:
            return
        now = self._follower.now()
        day = int(now // _DAY)
        self._day, self._hits = day, self._hits * (day == self._day) + 1
        rank, chance = self._random.random(), min(1.0, _ALL_OF_THE_FIRST / self._hits)
        if rank >= chance:
            return
        try:
            answer = abridged(str(request.comparable(hit.value)), _LONGEST_ANSWER)
        except Exception as error:  # the hit must go on
            self._counters.failed(error)
            return
        sample = Sample(
            os.urandom(8), rank, chance, now, pair, answer, namespace_of(request.tags),
            hit.curated, hit.verified, request.shadow,
        )  # fmt: skip
        bare = Request(request.question, request.scope, request.version, tags=request.tags)
        quoted = bare, hit, view.keys

        def tombstones() -> Iterator[str]:  # hashed off the request's path
            yield from self._excerpter.tombstones(*quoted)

        self._counters.show(sample, view.position, tombstones())

    def deal(self) -> list[Sample]:
        """The hits that wait for a verdict, in the order in which to judge them."""
        samples, judged = self._samples(), self._verdicts()
        limit = min((sample.chance for sample in samples), default=1.0)
        waiting = [s for s in samples if s.rank < limit and judged.get(s.id) is None]
        return sorted(waiting, key=lambda sample: sample.rank)

    def judge(self, sample_id: bytes, wrong: bool | None) -> bool:
        """Give a verdict, change it, or with None take it back. False if the hit is gone."""
        sample = next((each for each in self._samples() if each.id == sample_id), None)
        if sample is None:
            return False
        if (before := self._verdicts().get(sample_id)) is wrong:
            return True
        record = msgspec.msgpack.encode((sample_id, wrong))
        position = self._follower.current_view().position
        excerpts.add(self._store, Topic.VERDICTS, [excerpts.Excerpt(position, [], record)])
        verdicts, wrongs = (wrong is not None) - (before is not None), bool(wrong) - bool(before)
        self._counters.reviewed(int(sample.at // _DAY), sample.namespace, verdicts, wrongs)
        if wrongs:
            self._invalidator.mark_wrong(sample.pair, undo=not wrong)
        return True

    def _samples(self) -> list[Sample]:
        self._counters.send()
        records = excerpts.read(self._store, Topic.SAMPLES)
        found = (msgspec.msgpack.decode(data, type=Sample) for _, data in records)
        first = self._follower.now() // _DAY - REVIEW_DAYS + 1
        return [sample for sample in found if sample.at // _DAY >= first]

    def _verdicts(self) -> dict[bytes, bool | None]:
        records = excerpts.read(self._store, Topic.VERDICTS)
        return dict(msgspec.msgpack.decode(data) for _, data in records)
