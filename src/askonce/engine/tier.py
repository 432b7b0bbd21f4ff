"""The memory tier: recent results by the text as typed, ready to return.

A slot holds an entry, or points to the entry that served its text inexactly. Slots die with their
source: a rewritten key drops them at once, and a mark moves `_generation`, after which each slot
is checked again at its next use. Nothing is served once the store's log has gone unread for too
long.

Eviction is a clock with credit: a slot earns up to three more rounds by being hit. Hits therefore
take no lock and move nothing, and one-off questions can't flush the popular ones.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence

import msgspec

from askonce import values
from askonce.engine import lineage
from askonce.engine.counters import Counters
from askonce.engine.request import Address, Request
from askonce.kinds import Tier
from askonce.result import Result
from askonce.stores.base import Changes, Entry, Marked, Position, Written, key_mark
from askonce.stores.marks import Marks

_SLOT_BYTES = 900
_MOST_CREDIT = 3
_REWRITES_REMEMBERED = 10_000
_USES_BETWEEN_DECISIONS = 16
_REFRESH_FROM = 0.9  # of the lifetime
_HITS_TO_BE_HOT = 10
_current_lineage = lineage.current.get


class Slot:
    __slots__ = (
        "counted", "credit", "entry", "generation", "key", "keys", "learned", "plain_until",
        "refreshing", "result", "seen", "shareable", "size", "stamp", "uncounted",
    )  # fmt: skip

    def __init__(self, key: bytes, entry: Entry, result: Result, learned: int, uses: int) -> None:
        self.key = key  # of this slot's own text, which for a pointer is not the entry's
        self.keys = (key,) if key == entry.key else (key, entry.key)
        self.entry = entry
        self.shareable = type(result.value) in values.IMMUTABLE
        self.result = result if self.shareable else msgspec.structs.replace(result, value=None)
        self.learned = learned  # the matcher's generation when it allowed this pointer
        # Until then, a hit needs no further thought.
        lifetime = entry.expires - entry.created
        self.plain_until = entry.created + lifetime * _REFRESH_FROM if key == entry.key else 0.0
        self.counted = self.seen = uses
        self.uncounted = self.credit = self.generation = self.stamp = self.size = 0
        self.refreshing = False

    @property
    def uses(self) -> int:
        return self.counted + self.uncounted

    def marks(self) -> list[str]:
        return [*self.entry.marks(), key_mark(self.key)]

    def copy(self) -> Result:
        return msgspec.structs.replace(self.result, value=values.decode(self.entry.value))


class MemoryTier:
    def __init__(self, limit: int, alarm: Sequence[int], clock: Callable[[], float]) -> None:
        self._limit = limit
        self._alarm = alarm
        self._clock = clock
        self._lock = threading.Lock()
        self._slots: OrderedDict[Address, Slot] = OrderedDict()
        self._quick_slot: Callable[[Address], Slot | None] = self._slots.get
        self._by_key: dict[bytes, set[Address]] = {}
        self._touched: deque[Slot] = deque()
        self._bytes = 0
        self._epoch: int | None = None
        self._marks = Marks()
        self._generation = 0
        self._rewrites: OrderedDict[bytes, tuple[int, int]] = OrderedDict()
        self._rewrites_from = 0
        self._trusted_until = 0.0
        self._alarm_heard = alarm[0]
        self.replies_sent = 0  # calls of `quick_again`

    def quick(self, address: Address) -> Result | None:
        """The common exact hit, with nothing else on its path. None means ask `peek`."""
        slot = self._quick_slot(address)
        if (
            slot is None
            or not slot.plain_until > self._clock() < self._trusted_until
            or slot.generation != self._generation
            or self._alarm[0] != self._alarm_heard
            or _current_lineage() is not None
        ):
            return None
        slot.uncounted += 1
        if slot.uncounted == 1:
            self._touched.append(slot)
        return slot.result if slot.shareable else slot.copy()

    def quick_again(self, address: Address, result: Result) -> bool:
        """Whether `quick` gives this very result. No other result is counted as a hit."""
        self.replies_sent += 1
        slot = self._slots.get(address)
        return slot is not None and slot.result is result and self.quick(address) is result

    def forgo_quick(self) -> None:
        """Send every hit the long way, where it gets a span. So `quick` needs no test for that."""
        self._quick_slot = lambda _: None

    def peek(self, request: Request, learned: int) -> Result | None:
        """Any hit that needs no I/O."""
        slot = self._slots.get(request.address)
        if slot is None or request.fresh or not self.trusted:
            return None
        entry, now, generation = slot.entry, self._clock(), self._generation
        if now >= entry.expires or (
            slot.generation != generation and self._marks.kill(slot.marks(), slot.stamp)
        ):
            self.discard(request.address)
            return None
        slot.generation = generation
        if request.max_age is not None and now - entry.created > request.max_age:
            return None
        if slot.key != entry.key and (
            request.exact_only
            or slot.learned != learned
            or slot.uses % _USES_BETWEEN_DECISIONS == 0
        ):
            return None
        slot.uncounted += 1
        if slot.uncounted == 1:
            self._touched.append(slot)
        lineage.pass_on(entry.tags, entry.expires)
        return slot.result if slot.shareable else slot.copy()

    def claim_refresh(self, address: Address) -> Entry | None:
        """The entry, once, if it is hot and near its end."""
        slot = self._slots.get(address)
        if slot is None or slot.uses < _HITS_TO_BE_HOT or not 0 < slot.plain_until <= self._clock():
            return None
        claimed, slot.refreshing = slot.refreshing, True
        return None if claimed else slot.entry

    def repeats(self, address: Address) -> int:
        slot = self._slots.get(address)
        return slot.uses if slot is not None and slot.key != slot.entry.key else 0

    @property
    def alarmed(self) -> bool:
        return self._alarm[0] != self._alarm_heard

    @property
    def trusted(self) -> bool:
        return self._clock() < self._trusted_until and not self.alarmed

    @property
    def generation(self) -> int:
        return self._generation

    @property
    def last_mark(self) -> int:
        return self._marks.latest

    def vouches_for(self, entry: Entry) -> bool:
        """Whether an entry that has not reached the store yet may be served."""
        return self.trusted and entry.epoch == self._epoch and not self.invalidated(entry)

    def invalidated(self, entry: Entry) -> bool:
        """Whether a mark that this process has seen kills a new entry."""
        marks = self._marks
        return (
            entry.epoch == self._epoch
            and marks.latest > entry.stamp
            and marks.kill(entry.marks(), entry.stamp)
        )

    def revision_since(self, key: bytes, known: Position) -> int | None:
        """Of the latest write that this process has seen to that key, if it came after."""
        number, revision = self._rewrites.get(key, (0, 0))
        return revision if known.epoch == self._epoch and number > known.number else None

    def keep(
        self,
        address: Address,
        slot: Slot,
        known: Position,
        superseded: Callable[[bytes, Entry], bool],
    ) -> None:
        """Hold a slot that was right at `known`, unless something has overtaken it since."""
        slot.size = _SLOT_BYTES + slot.entry.size() + 2 * len(address[0])
        slot.size += len(slot.entry.value) * slot.shareable
        with self._lock:
            self._drop(address)
            if slot.size > self._limit or self._overtaken(slot, known, superseded):
                return
            slot.stamp, slot.generation = known.number, self._generation
            self._slots[address] = slot
            self._bytes += slot.size
            for key in slot.keys:
                self._by_key.setdefault(key, set()).add(address)
            while self._bytes > self._limit:
                self._evict_one()

    def _overtaken(
        self, slot: Slot, known: Position, superseded: Callable[[bytes, Entry], bool]
    ) -> bool:
        if known.epoch != self._epoch or known.number < self._rewrites_from:
            return True
        for key in slot.keys:
            if self.revision_since(key, known) not in (None, slot.entry.revision):
                return True
            if superseded(key, slot.entry):
                return True
        return self._marks.latest > known.number and self._marks.kill(slot.marks(), known.number)

    def _evict_one(self) -> None:
        address, slot = next(iter(self._slots.items()))
        slot.credit = min(_MOST_CREDIT, slot.credit + slot.uses - slot.seen) - 1
        slot.seen = slot.uses
        if slot.credit < 0 or self._clock() >= slot.entry.expires:
            self._drop(address)
        else:
            self._slots.move_to_end(address)

    def discard(self, address: Address) -> None:
        with self._lock:
            self._drop(address)

    def rewritten(self, key: bytes, revision: int) -> None:
        with self._lock:
            self._drop_others(key, revision)

    def _drop_others(self, key: bytes, revision: int) -> None:
        for address in list(self._by_key.get(key, ())):
            if self._slots[address].entry.revision != revision:
                self._drop(address)

    def _drop(self, address: Address) -> None:
        slot = self._slots.pop(address, None)
        if slot is not None:
            self._bytes -= slot.size
            for key in slot.keys:
                self._by_key[key].remove(address)
                if not self._by_key[key]:
                    del self._by_key[key]

    def apply(self, changes: Changes) -> None:
        with self._lock:
            for number, change in changes.changes:
                if isinstance(change, Marked):
                    self._marks.add(change.mark, number)
                    self._generation += 1
                elif isinstance(change, Written):
                    self._drop_others(change.key, change.revision)
                    self._rewrites[change.key] = number, change.revision
                    self._rewrites.move_to_end(change.key)
                    if len(self._rewrites) > _REWRITES_REMEMBERED:
                        self._rewrites_from = self._rewrites.popitem(last=False)[1][0]

    def trust(self, until: float, alarm: int) -> None:
        self._trusted_until, self._alarm_heard = until, alarm

    def reset(self, position: Position | None) -> None:
        """Forget everything, and start from this position."""
        with self._lock:
            self._trusted_until = 0.0
            self._slots.clear()
            self._by_key.clear()
            self._rewrites.clear()
            self._bytes = 0
            self._generation += 1
            self._epoch, self._rewrites_from = position or (None, 0)
            self._marks = Marks(floor=self._rewrites_from)

    def report(self, counters: Counters) -> None:
        """Hand over the hits since the last report."""
        with self._lock:
            touched = [self._touched.popleft() for _ in range(len(self._touched))]
        for slot in touched:
            count, slot.uncounted = slot.uncounted, 0
            slot.counted += count
            counters.hit(slot.result.tier or Tier.EXACT, slot.entry, count)
