"""What the origin has shown about context items: its answers, with what surrounded each."""

from collections.abc import Iterable, Sequence, Set
from itertools import islice

from cachetools import FIFOCache, LRUCache
from msgspec import Struct

from askonce.match.context.items import Grounds
from askonce.match.context.words import held, unpack
from askonce.match.tuning import TUNING

_MOST_SIGHTINGS = 64  # of one group
_MOST_WORDS = 4000
_MOST_BYTES = 12 * 2**20
_MOST_RECORDS, _RECORD_BYTES = 20_000, 250


class Sighting(Struct, array_like=True, frozen=True, gc=False):
    """One answer of the origin. Each `bytes` after the first holds packed hashes of words."""

    wording: bytes
    asked: bytes
    said: bytes
    grounds: Grounds
    is_verdict: bool  # so short, as "No." is, that it agrees with answers to any question


class Verdict(Struct, array_like=True, frozen=True):
    """Whether a question got its usual answer, with these words and items before it."""

    present: tuple[int, ...]
    agreed: bool


class Sightings:
    """The latest sightings of each group in a pool, and the record of each earlier word.

    Use it under the pool's lock.
    """

    __slots__ = ("_by_group", "_records", "_uses", "habits")

    def __init__(self) -> None:
        self._by_group: LRUCache[int, tuple[Sighting, ...]] = LRUCache(_MOST_BYTES, _size)
        self._records: LRUCache[int, tuple[int, int]] = LRUCache(_MOST_RECORDS)
        # Words that the origin has used on several topics, and that no one item can explain.
        self.habits: set[int] = set()
        # For each other word, the groups that have used it unprompted and the items that all had.
        self._uses: FIFOCache[int, tuple[frozenset[int], Set[int]]] = FIFOCache(_MOST_WORDS)

    @property
    def size(self) -> int:
        words = len(self._records) + len(self.habits) + 2 * len(self._uses)
        return int(self._by_group.currsize) + words * _RECORD_BYTES

    def of(self, group_id: int) -> tuple[Sighting, ...]:
        """The newest first. They outlive the members, which a repeated wording replaces."""
        return self._by_group.get(group_id, ())

    def add(self, group_id: int, sighting: Sighting) -> None:
        self._keep(group_id, [sighting])
        items = sighting.grounds.items or {}
        prompted = held(items, items).union(unpack(sighting.asked))
        for word in set(unpack(sighting.said)) - self.habits - prompted if items else ():
            groups, common = self._uses.pop(word, (frozenset(), items.keys()))
            groups, common = groups | {group_id}, common & items.keys()
            if len(groups) < TUNING.topics_of_a_habit or common:
                self._uses[word] = frozenset(islice(groups, TUNING.topics_of_a_habit)), common
            elif len(self.habits) < _MOST_WORDS:
                self.habits.add(word)

    def _keep(self, group_id: int, sightings: Sequence[Sighting]) -> None:
        kept = (*sightings, *self.of(group_id))[:_MOST_SIGHTINGS]
        if _size(kept) <= _MOST_BYTES:
            self._by_group[group_id] = kept

    def merge(self, group_id: int, other_id: int) -> None:
        self._keep(group_id, self._by_group.pop(other_id, ())[: _MOST_SIGHTINGS // 2])

    def count(self, present: Iterable[int], agreed: bool) -> None:
        for name in present:
            usual, changed = self._records.get(name, (0, 0))
            self._records[name] = usual + agreed, changed + (not agreed)

    def is_proven(self, name: int, proofs: int = 0) -> bool:
        """Whether answers have been the usual ones in the presence of this word or item."""
        usual, changed = self._records.get(name, (0, 0))
        return usual >= (proofs or TUNING.proofs_of_a_turn) + changed / TUNING.changed_share

    def are_harmless(self, names: Iterable[int]) -> bool:
        return all(self.is_proven(name) and not self.is_blamed(name) for name in names)

    def is_blamed(self, name: int) -> bool:
        """Whether answers have changed in its presence more often than the judge errs."""
        usual, changed = self._records.get(name, (0, 0))
        return changed > max(1, TUNING.changed_share * (usual + changed))


def _size(sightings: tuple[Sighting, ...]) -> int:
    return sum(
        700
        + len(each.said)
        + sum(150 + len(words) for words in (each.grounds.items or {}).values())
        for each in sightings
    )
