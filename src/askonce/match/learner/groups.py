"""Groups of questions whose answers agree."""

from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from askonce.match.decision import MemberId as MemberId
from askonce.match.judge import Answers, Sketch
from askonce.match.learner.events import Member
from askonce.match.learner.figures import Figures
from askonce.match.learner.key_words import KeyWords
from askonce.match.learner.profiles import TO_COSINE, Rows, products, quantize, stack
from askonce.match.learner.whitening import Whitening
from askonce.match.tuning import TUNING

Key = TypeVar("Key")

ESTABLISHED = 3  # members; the failure of a smaller group may just be a look-alike's
# These bound memory, and the time of a vote.
_MOST_DOUBTED_SCOPES = 16
_MEMBER_BYTES, _GROUP_BYTES, _CENTROID_BYTES = 1100, 1900, 5800  # measured, besides the arrays
# The sample that words are weighed by. Few from each group, or a popular answer would be noise.
_SAMPLED_GROUPS, _SAMPLED_MEMBERS = 300, 3


class Doubt(NamedTuple):
    """Why a group does not serve a scope for now."""

    streak: int  # of answers that contradicted it
    contested: str  # a fact that the origin must state again, if one was contradicted


@dataclass(slots=True, eq=False)
class Group:
    """Questions with one answer.

    Its tuples and `rows` are replaced, never changed, so a reader may hold on to them.
    """

    id: int
    place: int  # in the table of centres
    # These four are in one order, the oldest member first. Picked members have no answer.
    rows: Rows
    ids: tuple[MemberId, ...] = ()
    members: tuple[Member, ...] = ()
    answers: Answers = field(default_factory=Answers)
    # How many members have each word, frame feature and scope.
    counts: dict[int, int] = field(default_factory=dict)
    frames: dict[int, int] = field(default_factory=dict)
    scopes: dict[bytes, int] = field(default_factory=dict)
    doubts: dict[bytes, Doubt] = field(default_factory=dict)  # by scope
    curated: int = 0  # members whose answer an operator wrote
    examples: int = 0  # as the group that ranked first
    failures: int = 0

    def __len__(self) -> int:
        return len(self.ids)

    def member(self, member_id: MemberId) -> Member:
        return self.members[self.ids.index(member_id)]

    def challenge(self, scope: bytes, contested: str) -> None:
        """Serve the scope no more, until an answer confirms the group's."""
        streak, earlier = self.doubts.pop(scope, (0, ""))
        self.doubts[scope] = Doubt(streak + 1, contested or earlier)
        if len(self.doubts) > _MOST_DOUBTED_SCOPES:
            del self.doubts[next(iter(self.doubts))]

    def confirm(self, scope: bytes, answer: Sketch) -> None:
        """An answer has agreed. One that is silent on the contested fact settles nothing."""
        if (doubt := self.doubts.get(scope)) and doubt.contested in answer.facts:
            del self.doubts[scope]

    def is_fresh(self, member_id: MemberId, figures: Figures) -> bool:
        """Whether nothing that the origin has said since speaks against the member's answer."""
        member = self.member(member_id)
        is_confirmed = member.curated or figures.are_confirmed(member.answer)
        return is_confirmed and member_id.scope not in self.doubts

    def is_retired(self, scope: bytes) -> bool:
        """Whether the origin has stopped giving this answer in the scope."""
        return scope in self.doubts and self.doubts[scope].streak >= TUNING.streak_to_retire


class Groups:
    """The groups of one pool. A search compares their centres, and so never reads all members."""

    def __init__(self) -> None:
        self.size = 0  # bytes
        self.curated = 0  # members
        self.counts: dict[int, int] = {}  # members that have each word
        self.spread: dict[int, int] = {}  # groups that have each word
        self.key_words = KeyWords()
        self.whitening: Whitening | None = None
        self.by_member: dict[MemberId, Group] = {}
        self.by_answer: dict[bytes, Group] = {}  # by digest
        self._lone: OrderedDict[int, Group] = OrderedDict()  # both by their latest member
        self._shared: OrderedDict[int, Group] = OrderedDict()
        self._placed: list[Group] = []
        self._centres = np.empty((0, 0), np.int8)

    @property
    def followers(self) -> int:
        """How many members share a group with an earlier one."""
        return len(self.by_member) - len(self._placed)

    def get(self, group_id: int) -> Group | None:
        return self._shared.get(group_id) or self._lone.get(group_id)

    def near(self, row: Rows, scope: bytes | None, count: int) -> dict[Group, float]:
        """The groups with the closest centres, best first, less those retired in the scope."""
        if not self._placed:
            return {}
        scores = products(row[None], self._centres[: len(self._placed)])[0]
        wanted = min(2 * count, len(scores))
        places = sorted(scores.argpartition(-wanted)[-wanted:].tolist(), key=scores.item)[::-1]
        groups = (self._placed[place] for place in places)
        live = (group for group in groups if not (scope and group.is_retired(scope)))
        return {group: scores.item(group.place) * TO_COSINE for group in islice(live, count)}

    def sample(self) -> list[Sketch]:
        """A few distinct answers of each recent group."""
        recent = chain(reversed(self._shared.values()), reversed(self._lone.values()))
        some = (g.answers.sketches[-_SAMPLED_MEMBERS:] for g in islice(recent, _SAMPLED_GROUPS))
        return list({answer.digest: answer for answer in chain(*some) if answer.core}.values())

    def join(self, group_id: int, member_id: MemberId, member: Member) -> Group:
        """Put the member in the group, which is founded if need be, and in no other."""
        self.leave(member_id)
        group = self.get(group_id) or self._found(group_id, len(member.row))
        if len(group) == TUNING.most_members:
            # Picked members make room first, since only the others have entries to serve.
            picked = (at for at, each in enumerate(group.members) if each.picked)
            self.leave(group.ids[next(picked, 0)])
        self.by_member[member_id] = group
        if not member.picked:
            self.by_answer[member.answer.digest] = group
        self._count(group, member_id, member, 1)
        self._fill(group, (*group.ids, member_id), (*group.members, member))
        self._lone.pop(group_id, None)
        self._shared.pop(group_id, None)
        (self._shared if len(group) > 1 else self._lone)[group_id] = group
        return group

    def leave(self, member_id: MemberId) -> None:
        """Take the member out of its group, if it has one."""
        group = self.by_member.get(member_id)
        if group is None:
            return
        index = group.ids.index(member_id)
        member = group.members[index]
        if len(group.answers.sketches) == 1 and not member.picked:
            self._remove(group)
            return
        del self.by_member[member_id]
        self._count(group, member_id, member, -1)
        ids, members = group.ids, group.members
        self._fill(group, ids[:index] + ids[index + 1 :], members[:index] + members[index + 1 :])
        if all(answer.digest != member.answer.digest for answer in group.answers.sketches):
            self._forget_answers(group, [member.answer])

    def merge(self, group: Group, other: Group) -> None:
        """Move all members of the other group into this one, with any doubts about them."""
        self._remove(other)
        for member_id, member in zip(other.ids, other.members, strict=True):
            self.join(group.id, member_id, member)
        group.doubts = other.doubts | group.doubts

    def whiten(self) -> None:
        """Fit the whitening anew. That takes long, and needs no lock on the learner's thread."""
        vectors = [[each.vector for each in group.members if each.vector] for group in self._placed]
        if any(vectors):
            whitening = Whitening(vectors)
            self.size += 0 if self.whitening else whitening.size
            self.whitening = whitening

    def drop_picked(self) -> None:
        """Take out every member that a verifier put in."""
        for group in list(self._shared.values()):
            for member_id, member in zip(group.ids, group.members, strict=True):
                if member.picked:
                    self.leave(member_id)

    def evict(self) -> None:
        """Drop a group. Questions asked only once must not push out the groups that earn hits."""
        queue = self._lone if len(self._lone) > len(self._shared) else self._shared
        self._remove(next(iter(queue.values())))

    def _found(self, group_id: int, width: int) -> Group:
        place = len(self._placed)
        if place == len(self._centres):
            self._centres = np.resize(self._centres, (place + place // 4 + 1, width))
        group = Group(group_id, place, np.empty((0, width), np.int8))
        self._placed.append(group)
        self.size += _GROUP_BYTES + width
        return group

    def _remove(self, group: Group) -> None:
        for member_id, member in zip(group.ids, group.members, strict=True):
            del self.by_member[member_id]
            self._count(group, member_id, member, -1)
        self._forget_answers(group, group.answers.sketches)
        self._lone.pop(group.id, None)
        self._shared.pop(group.id, None)
        last = self._placed.pop()
        if last is not group:
            self._centres[group.place] = self._centres[last.place]
            self._placed[group.place], last.place = last, group.place
        self.size -= _GROUP_BYTES + group.rows.shape[1] + _CENTROID_BYTES * (len(group) > 1)

    def _forget_answers(self, group: Group, answers: Iterable[Sketch]) -> None:
        for answer in answers:
            if self.by_answer.get(answer.digest) is group:
                del self.by_answer[answer.digest]

    def _count(self, group: Group, member_id: MemberId, member: Member, step: int) -> None:
        _add(group.scopes, member_id.scope, step)
        group.curated += step * member.curated
        self.curated += step * member.curated
        for feature in member.frame:
            others = _add(group.frames, feature, step) - max(step, 0)
            self.key_words.count(feature, others, step)
        for word in member.words:
            _add(self.counts, word, step)
            others = _add(group.counts, word, step) - max(step, 0)
            self.key_words.count(word, others, step)
            if not others:
                _add(self.spread, word, step)
        packed = len(member.row + member.vector)
        self.size += step * (_MEMBER_BYTES + 2 * packed + member.answer.size)

    def _fill(self, group: Group, ids: tuple[MemberId, ...], members: tuple[Member, ...]) -> None:
        self.size += _CENTROID_BYTES * ((len(ids) > 1) - (len(group) > 1))
        group.ids, group.members, group.rows = ids, members, stack([each.row for each in members])
        group.answers.sketches = tuple(each.answer for each in members if not each.picked)
        self._centres[group.place] = quantize(group.rows.sum(0, np.int32).astype(np.float32))


def group_name(origin: bytes) -> int:
    """A group is named after what founded it, so that two processes give it the same name."""
    return int.from_bytes(blake2b(origin, digest_size=7).digest())


def _add(counts: dict[Key, int], key: Key, step: int) -> int:
    count = counts[key] = counts.get(key, 0) + step
    if not count:
        del counts[key]
    return count
