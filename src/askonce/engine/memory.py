"""The memory tier: recent results by the text as typed, ready to return.

A slot holds an entry, or points to the entry that served its text inexactly. Slots die with their
source: a write to the key drops them at once, and after an invalidation each is checked again at
its next use.

Eviction is CLOCK with credit: a slot earns up to three more rounds by being hit. Hits therefore
take no lock and move nothing, and one-off questions can't flush the popular ones.
"""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable

from msgspec.structs import replace

from askonce import values
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.request import Address, Request, current_lineage, pass_on
from askonce.kinds import Tier
from askonce.result import Result
from askonce.stores.base import Changes, Entry, Position, Written, key_tombstone

_SLOT_BYTES = 900
_MOST_CREDIT = 3
_USES_BETWEEN_DECISIONS = 16
_REFRESH_FROM = 0.9  # of the lifetime
_HITS_TO_BE_HOT = 10
_get_lineage = current_lineage.get


def exact_hit(question: str, entry: Entry, clock: Callable[[], float]) -> Result:
    """The result that serves an entry to its own question."""
    return Result(
        True, values.decode(entry.value), Tier.EXACT, "The same text is cached.", None, question,
        1.0, entry.key.hex(), entry.created, entry.expires, entry.tags, None, clock,
        curated=bool(entry.faq_row),
    )  # fmt: skip


class Slot:
    """One text's result, and how often it has been used."""

    __slots__ = (
        "checked_at", "counted", "credit", "credited", "entry", "generation", "key", "keys",
        "learned", "peek_until", "refreshing", "result", "shareable", "size", "uncounted",
    )  # fmt: skip

    def __init__(
        self, key: bytes, entry: Entry, result: Result, learned: int = 0, uses: int = 0
    ) -> None:
        self.key = key  # of this slot's own text, which for a pointer is not the entry's
        self.keys = (key,) if key == entry.key else (key, entry.key)
        self.entry = entry
        self.shareable = type(result.value) in values.IMMUTABLE
        self.result = result if self.shareable else replace(result, value=None)
        self.learned = learned  # the matcher's generation when it allowed this pointer
        # A pointer, or an entry that may be due for a refresh, needs more checks than `peek` has.
        lifetime = entry.expires - entry.created
        self.peek_until = entry.created + lifetime * _REFRESH_FROM if key == entry.key else 0.0
        self.counted = uses
        self.uncounted = self.credit = self.credited = self.size = 0
        self.generation = self.checked_at = 0  # the log follower's generation, and a log number
        self.refreshing = False

    @property
    def uses(self) -> int:
        return self.counted + self.uncounted

    @property
    def is_pointer(self) -> bool:
        return self.key != self.entry.key

    def tombstones(self) -> list[str]:
        return [*self.entry.tombstones(), key_tombstone(self.key)]

    def copy(self) -> Result:
        return replace(self.result, value=values.decode(self.entry.value))


class MemoryTier:
    """Holds slots up to a size in bytes. None of its methods waits for I/O."""

    def __init__(
        self, limit: int, follower: LogFollower, entries: LiveEntries, clock: Callable[[], float]
    ) -> None:
        self._limit = limit
        self._follower = follower
        self._entries = entries
        self._clock = clock
        self._lock = threading.Lock()
        self._slots: OrderedDict[Address, Slot] = OrderedDict()
        self._peek_slot: Callable[[Address], Slot | None] = self._slots.get
        self._by_key: dict[bytes, set[Address]] = {}
        self._touched: deque[Slot] = deque()
        self._bytes = 0

    def peek(self, address: Address, only: Result | None = None) -> Result | None:
        """The fast path: `get` for a plain exact hit, written out without calls.

        None only means that the caller must make a full lookup. With `only`, no other result is
        returned or counted.
        """
        # Python calls a local name faster than an attribute.
        find, clock, follower = self._peek_slot, self._clock, self._follower
        if (
            (slot := find(address)) is None
            or (now := clock()) >= slot.peek_until
            or not (follower.checked_at <= now < follower.checked_until or follower.recheck(now))
            or slot.generation != follower.generation
            or _get_lineage() is not None
            # Each reading of an entry makes its own id, which the result's copies share.
            or (only is not None and only.entry_id is not slot.result.entry_id)
        ):
            return None
        slot.uncounted = hits = slot.uncounted + 1
        if hits == 1:
            self._touched.append(slot)
        return slot.result if slot.shareable or only is not None else slot.copy()

    def disable_peek(self) -> None:
        """Make `peek` find nothing, so that each hit takes a full lookup and gets a span."""
        self._peek_slot = lambda _: None

    def get(self, request: Request, learned: int) -> Result | None:
        """Serve a request from its slot. `learned` is the matcher's present generation."""
        slot, follower = self._slots.get(request.address), self._follower
        if slot is None or request.fresh or not follower.trusted(now := follower.now()):
            return None
        generation = follower.generation
        if now >= slot.entry.expires or not (
            slot.generation == generation
            or follower.spares(slot.generation, slot.tombstones, slot.checked_at)
        ):
            self.discard(request.address)
            return None
        slot.generation = generation
        if request.max_age is not None and now - slot.entry.created > request.max_age:
            return None
        if not request.may_take(slot.entry.grounds):
            return None
        if slot.is_pointer and (
            request.exact_only
            or slot.learned != learned
            or slot.uses % _USES_BETWEEN_DECISIONS == 0
        ):
            return None
        result = slot.result if slot.shareable else slot.copy()
        self.record_hit(slot, request.shadow)
        return result

    def record_hit(self, slot: Slot, shadow: bool = False) -> None:
        """Count a hit of any tier, and pass its terms on to the computation that asked."""
        if shadow:  # the slot counts as used, but the totals show no hit
            slot.counted += 1
            return
        slot.uncounted += 1
        if slot.uncounted == 1:
            self._touched.append(slot)
        pass_on(slot.entry.tags, slot.entry.expires)

    def take_hits(self) -> list[tuple[Tier, Entry, int]]:
        """The hits since the last call, for the counters."""
        with self._lock:
            touched = [self._touched.popleft() for _ in range(len(self._touched))]
        hits = []
        for slot in touched:
            count, slot.uncounted = slot.uncounted, 0
            slot.counted += count
            hits.append((slot.result.tier or Tier.EXACT, slot.entry, count))
        return hits

    def claim_refresh(self, address: Address) -> Entry | None:
        """The entry, once, if it is hot and near its end, unless it is curated."""
        slot = self._slots.get(address)
        if slot is None or slot.uses < _HITS_TO_BE_HOT or not 0 < slot.peek_until <= self._clock():
            return None
        claimed, slot.refreshing = slot.refreshing, True
        return None if claimed or slot.entry.faq_row else slot.entry

    def inexact_hits(self, address: Address) -> int:
        """How often this very text has been served another text's entry."""
        slot = self._slots.get(address)
        return slot.uses if slot is not None and slot.is_pointer else 0

    def put(self, address: Address, slot: Slot, read_at: Position) -> None:
        """Hold a slot that was right at `read_at`, unless something has overtaken it since."""
        slot.size = _SLOT_BYTES + slot.entry.size() + 2 * len(address[0])
        slot.size += len(slot.entry.value) * slot.shareable
        slot.credited, slot.checked_at = slot.uses, read_at.number
        with self._lock:
            self._drop(address)
            slot.generation = self._follower.generation
            if slot.size > self._limit or self._overtaken(slot, read_at):
                return
            self._slots[address] = slot
            self._bytes += slot.size
            for key in slot.keys:
                self._by_key.setdefault(key, set()).add(address)
            while self._bytes > self._limit:
                self._evict_one()

    def _overtaken(self, slot: Slot, read_at: Position) -> bool:
        follower = self._follower
        for key in slot.keys:
            if self._entries.superseded(key, slot.entry):
                return True
            if follower.revision_since(key, read_at) not in (None, slot.entry.revision):
                return True
        return not follower.remembers(read_at) or follower.invalidated(
            slot.tombstones, read_at.number
        )

    def _evict_one(self) -> None:
        address, slot = next(iter(self._slots.items()))
        slot.credit = min(_MOST_CREDIT, slot.credit + slot.uses - slot.credited) - 1
        slot.credited = slot.uses
        if slot.credit < 0 or self._clock() >= slot.entry.expires:
            self._drop(address)
        else:
            self._slots.move_to_end(address)

    def discard(self, address: Address) -> None:
        with self._lock:
            self._drop(address)

    def discard_replaced(self, written: Entry | Written) -> None:
        """Drop the slots that hold, or point to, another value of this key."""
        with self._lock:
            for address in list(self._by_key.get(written.key, ())):
                if self._slots[address].entry.revision != written.revision:
                    self._drop(address)

    def _drop(self, address: Address) -> None:
        slot = self._slots.pop(address, None)
        if slot is not None:
            self._bytes -= slot.size
            for key in slot.keys:
                self._by_key[key].remove(address)
                if not self._by_key[key]:
                    del self._by_key[key]

    def changed(self, changes: Changes) -> None:
        for _, change in changes.changes:
            if isinstance(change, Written):
                self.discard_replaced(change)

    def restarted(self, new_epoch: bool) -> None:
        with self._lock:
            self._slots.clear()
            self._by_key.clear()
            self._bytes = 0
