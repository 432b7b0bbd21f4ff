"""Runs the learner off the request path, and shares what it learns through the store's journal."""

import threading
from collections.abc import Callable, Iterator

from askonce.encoders.managed import ManagedEncoder
from askonce.engine.counters import Counters
from askonce.match.decision import Outcome
from askonce.match.matcher import Matcher
from askonce.runtime.worker import Worker
from askonce.stores.base import Journal, Topic

_PAGE = 500
_QUEUE_BYTES = 64 * 2**20
_LEAST_WEIGHT = _QUEUE_BYTES // 4_000


class Teacher:
    def __init__(
        self, journal: Journal, matcher: Matcher, encoder: ManagedEncoder | None, counters: Counters
    ) -> None:
        """With no encoder, only corrections are learned."""
        self._journal = journal
        self._matcher = matcher
        self._encoder = encoder
        self._counters = counters
        self._read = dict.fromkeys(Topic, 0)
        self._correcting = threading.Lock()
        self._must_forget = False
        self._owes_corrections = False
        self.worker: Worker[Callable[[], Outcome] | None] = Worker(
            "learn", self._work, counters.failed, capacity=_QUEUE_BYTES, batch=8, every=0.2
        )

    def teach(self, outcome: Callable[[], Outcome], size: int) -> None:
        if self._encoder and not self.worker.offer(outcome, max(size, _LEAST_WEIGHT)):
            self._counters.add("skipped.learning")

    def wake(self) -> None:
        self.worker.offer(None)

    def start_over(self) -> None:
        """The journal was erased or replaced."""
        self._must_forget = True
        self.wake()

    def read_corrections(self, again: bool = False) -> None:
        with self._correcting:
            if again:
                self._read[Topic.CORRECTIONS] = 0
            self._owes_corrections = True
            for records in self._unread(Topic.CORRECTIONS):
                self._matcher.absorb_corrections(records)
            self._owes_corrections = False

    def _work(self, items: list[Callable[[], Outcome] | None]) -> None:
        if self._must_forget:
            self._must_forget = False
            self._matcher.forget()
            self._read[Topic.LESSONS] = 0
            self.read_corrections(again=True)
        elif self._owes_corrections:
            self.read_corrections()
        encoder = self._encoder
        if encoder is None:
            return
        makers = [item for item in items if item is not None]
        while makers and not encoder.wait(0.2):
            if encoder.failed or self.worker.stopping:
                return
        if not encoder.ready:
            return
        self._absorb()
        if makers and (lessons := self._matcher.study([make() for make in makers])):
            self._journal.append(Topic.LESSONS, lessons)
            self._absorb()

    def _absorb(self) -> None:
        for lessons in self._unread(Topic.LESSONS):
            self._matcher.absorb(lessons)

    def _unread(self, topic: Topic) -> Iterator[list[bytes]]:
        while not self.worker.stopping and (
            page := self._journal.read(topic, self._read[topic], _PAGE)
        ):
            self._read[topic] = page[-1][0]
            yield [record for _, record in page]
            if len(page) < _PAGE:
                return
