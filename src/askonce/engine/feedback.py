"""An application's reports that a hit was right or wrong.

A report comes from an end user, who may be mistaken or angry. So it teaches the learner nothing,
changes no curated answer, and concerns only its own question, which goes to the origin next time.
What the origin then says is the evidence. Each reporter has a small allowance besides.
"""

import threading

import msgspec

from askonce.engine.answers import answer_of
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.counters import Counters
from askonce.engine.invalidation import Invalidator
from askonce.engine.records import Records
from askonce.engine.topics import Topics
from askonce.stores.base import Entry

_ALLOWANCE, _ALLOWANCE_SECONDS = 20, 3600


class _Report(msgspec.Struct, array_like=True):
    """One that was heeded."""

    at: float
    hit: bytes  # names the entry and the question
    retired: bytes  # names the topic, if one of its entries was retired


_decode = msgspec.msgpack.Decoder(list[_Report]).decode


class Feedback:
    """Counts reports, and acts on those within their reporter's allowance."""

    def __init__(
        self,
        follower: LogFollower,
        entries: LiveEntries,
        records: Records,
        invalidator: Invalidator,
        topics: Topics,
        counters: Counters,
    ) -> None:
        self._follower = follower
        self._entries = entries
        self._records = records
        self._invalidator = invalidator
        self._topics = topics
        self._counters = counters
        self._lock = threading.Lock()

    def report(self, key: bytes, *, wrong: bool, reporter: bytes, asked: str | None = None) -> bool:
        """Take a report on a hit of the entry with this key. Whether the cache changed.

        `asked` is the question of an inexact hit, and None for an exact one. `reporter` names the
        caller and its end user. It may block, and raises `StoreError`.
        """
        keys = self._follower.current_view().keys
        (entry,) = self._entries.get([key])
        self._counters.add("feedback.wrong" if wrong else "feedback.right")
        if entry is None or not wrong:
            return False
        with self._lock:
            name, now = b"feedback" + reporter, self._follower.now()
            (record,) = self._records.get(name)
            earlier = [r for r in _decode(record or b"\x90") if now - r.at < _ALLOWANCE_SECONDS]
            hit = key + keys.wording(asked or "")
            if len(earlier) >= _ALLOWANCE or any(report.hit == hit for report in earlier):
                return False
            topic = b"" if asked is not None or entry.faq_row else self._topic_of(entry)
            retires = bool(topic) and all(report.retired != topic for report in earlier)
            heeded = msgspec.msgpack.encode([*earlier, _Report(now, hit, topic * retires)])
            self._records.put(name, heeded, _ALLOWANCE_SECONDS)
        self._counters.reported(entry.pool, answer_of(entry))
        if retires:
            self._invalidator.only([entry])
        return retires or (asked is not None and self._invalidator.keep_from(asked, entry))

    def _topic_of(self, entry: Entry) -> bytes:
        group = self._topics.group_of(entry)
        return entry.pool + (answer_of(entry) or entry.key if group is None else b"%d" % group)
