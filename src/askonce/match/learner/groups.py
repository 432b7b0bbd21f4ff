"""Groups of questions whose answers agree."""

from collections import OrderedDict
from typing import NamedTuple, TypeVar

import numpy as np

from askonce.match.judge import Sketch
from askonce.match.learner.profiles import TO_COSINE, Rows, products, quantize

Key = TypeVar("Key")

MOST_ANSWERS = 6
_MOST_MEMBERS = 160
_MOST_SCOPES = 16
_ESTABLISHED = 3  # members
_STRIKES_TO_RETIRE = 3
_FEWEST_BRIDGES = 3
# Bytes of Python objects, besides the arrays.
_MEMBER_BYTES, _GROUP_BYTES, _ANSWER_BYTES = 700, 1500, 600


class Seat(NamedTuple):
    """Names an entry."""

    scope: bytes
    wording: bytes


class Group:
    """`seats`, `rows` and `deep` are replaced, never changed, so a reader may hold on to them."""

    __slots__ = (
        "answer_bytes", "answers", "bridges", "counts", "deep", "failures", "id", "losses",
        "place", "rows", "scopes", "seats", "strikes", "trials", "words",
    )  # fmt: skip

    def __init__(self, group_id: int, place: int, row: Rows, deep: Rows) -> None:
        self.id = group_id
        self.place = place  # in the table of centres
        self.seats: tuple[Seat, ...] = ()
        self.rows = np.empty((0, len(row)), np.int8)
        self.deep = np.empty((0, len(deep)), np.int8)
        self.words: list[tuple[int, ...]] = []
        self.counts: dict[int, int] = {}  # members that have each word
        self.scopes: dict[bytes, int] = {}  # members in each scope
        # The first answer, and a few that agree with it: the group's meaning cannot creep.
        self.answers: tuple[Sketch, ...] = ()
        self.answer_bytes = 0
        self.trials = self.failures = 0  # as the group that ranked first
        self.losses = 0  # trials in which it was right, and another ranked first
        self.bridges = 0, 0  # a group that answers of this one have also agreed with, and how often
        self.strikes: dict[bytes, int] = {}  # clear failures in a row, by scope

    def __len__(self) -> int:
        return len(self.seats)

    def strike(self, scope: bytes) -> None:
        """A failure of a small group says little: its questions may just be look-alikes."""
        if len(self) >= _ESTABLISHED:
            self.strikes[scope] = self.strikes.pop(scope, 0) + 1
            if len(self.strikes) > _MOST_SCOPES:
                del self.strikes[next(iter(self.strikes))]

    def bridge(self, other: "Group") -> bool:
        """Count an answer that agrees with both. Whether that is the rule, and no accident."""
        count = self.bridges[1] + 1 if self.bridges[0] == other.id else 1
        self.bridges = other.id, count
        return count >= max(_FEWEST_BRIDGES, len(self) / 2)

    def is_doubted(self, scope: bytes) -> bool:
        return scope in self.strikes

    def is_retired(self, scope: bytes) -> bool:
        """Whether the origin has stopped giving this answer in the scope."""
        return self.strikes.get(scope, 0) >= _STRIKES_TO_RETIRE


class Groups:
    """The groups of one pool. A search compares their centres, and so never reads all members."""

    def __init__(self) -> None:
        self.size = 0  # bytes
        self.counts: dict[int, int] = {}  # members that have each word
        self.spread: dict[int, int] = {}  # groups that have each word
        self.seated: dict[Seat, Group] = {}
        self.by_answer: dict[bytes, Group] = {}
        self._lone: OrderedDict[int, Group] = OrderedDict()  # both by their latest member
        self._shared: OrderedDict[int, Group] = OrderedDict()
        self._placed: list[Group] = []
        self._centres = np.empty((0, 0), np.int8)

    def get(self, group_id: int) -> Group | None:
        return self._shared.get(group_id) or self._lone.get(group_id)

    def near(self, row: Rows, scope: bytes | None, count: int) -> list[tuple[Group, float]]:
        """The groups with the closest centres, best first, less those retired in the scope."""
        if not self._placed:
            return []
        scores = products(row[None], self._centres[: len(self._placed)])[0]
        wanted = min(2 * count, len(scores))
        places = scores.argpartition(-wanted)[-wanted:].tolist()
        found = []
        for score, place in sorted(zip(map(scores.item, places), places, strict=True))[::-1]:
            group = self._placed[place]
            if not (group.strikes and scope and group.is_retired(scope)):
                found.append((group, score * TO_COSINE))
                if len(found) == count:
                    break
        return found

    def join(
        self, group_id: int, seat: Seat, row: Rows, deep: Rows, words: tuple[int, ...]
    ) -> Group:
        self.unseat(seat)
        group = self.get(group_id) or self._found(group_id, row, deep)
        if len(group) == _MOST_MEMBERS:
            self.unseat(group.seats[0])
        group.seats += (seat,)
        group.rows = np.concatenate([group.rows, row[None]])
        group.deep = np.concatenate([group.deep, deep[None]])
        group.words.append(words)
        self.seated[seat] = group
        self._count(group, seat, words, 1)
        self._centre(group)
        self._lone.pop(group_id, None)
        self._shared.pop(group_id, None)
        (self._shared if len(group) > 1 else self._lone)[group_id] = group
        return group

    def add_answer(self, group: Group, sketch: Sketch) -> None:
        if len(group.answers) < MOST_ANSWERS and sketch.digest not in self.by_answer:
            group.answers += (sketch,)
            self.by_answer[sketch.digest] = group
            size = _ANSWER_BYTES + len(sketch.pack())
            group.answer_bytes += size
            self.size += size

    def unseat(self, seat: Seat) -> None:
        group = self.seated.get(seat)
        if group is None:
            return
        if len(group) == 1:
            self._remove(group)
            return
        index = group.seats.index(seat)
        group.seats = group.seats[:index] + group.seats[index + 1 :]
        group.rows = np.delete(group.rows, index, 0)
        group.deep = np.delete(group.deep, index, 0)
        del self.seated[seat]
        self._count(group, seat, group.words.pop(index), -1)
        self._centre(group)

    def merge(self, group: Group, other: Group) -> None:
        self._remove(other)
        for member in zip(other.seats, other.rows, other.deep, other.words, strict=True):
            self.join(group.id, *member)

    def evict(self) -> None:
        """A long tail of questions asked once must not push out the groups that earn hits."""
        queue = self._lone if len(self._lone) > len(self._shared) else self._shared
        self._remove(next(iter(queue.values())))

    def _found(self, group_id: int, row: Rows, deep: Rows) -> Group:
        place = len(self._placed)
        if place == len(self._centres):
            self._centres = np.resize(self._centres, (place + place // 4 + 1, len(row)))
        group = Group(group_id, place, row, deep)
        self._placed.append(group)
        self.size += _GROUP_BYTES + len(row)
        return group

    def _remove(self, group: Group) -> None:
        for seat, words in zip(group.seats, group.words, strict=True):
            del self.seated[seat]
            self._count(group, seat, words, -1)
        for sketch in group.answers:
            del self.by_answer[sketch.digest]
        self._lone.pop(group.id, None)
        self._shared.pop(group.id, None)
        last = self._placed.pop()
        if last is not group:
            self._centres[group.place] = self._centres[last.place]
            self._placed[group.place], last.place = last, group.place
        self.size -= _GROUP_BYTES + group.rows.shape[1] + group.answer_bytes

    def _count(self, group: Group, seat: Seat, words: tuple[int, ...], step: int) -> None:
        _add(group.scopes, seat.scope, step)
        for word in words:
            _add(self.counts, word, step)
            if _add(group.counts, word, step) == max(step, 0):  # its first use there, or its last
                _add(self.spread, word, step)
        self.size += step * (_MEMBER_BYTES + group.rows.shape[1] + group.deep.shape[1])

    def _centre(self, group: Group) -> None:
        self._centres[group.place] = quantize(group.rows.sum(0, np.int32).astype(np.float32))


def _add(counts: dict[Key, int], key: Key, step: int) -> int:
    count = counts[key] = counts.get(key, 0) + step
    if not count:
        del counts[key]
    return count
