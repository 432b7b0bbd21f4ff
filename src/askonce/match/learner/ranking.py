"""Which group a question belongs to, and the features that say how surely.

The nearest members of the nearest groups vote. Their weights come from a kernel ridge regression
over just those members: the mix of them that best rebuilds the question. Unlike a count of
neighbours, that discounts what the rival groups have in common, and members that repeat each other.
It is as sharp as a trained classifier, yet adding a member costs no training.

The first vote compares rows, which need no transformer, and picks the group. Where that leaves
doubt, the same groups vote again, with the encoder's whitened vectors beside the rows. Word counts
over whole groups give a third opinion. The member to serve shares most key words with the question.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, chain, pairwise

import numpy as np
from numpy.typing import NDArray

from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.key_words import refills_a_slot
from askonce.match.learner.profiles import SCALE, TO_COSINE, Profile, Rows, products, stack
from askonce.match.tuning import TUNING

SOURCE_FEATURES = 3  # the first ones, which describe the member to serve rather than its group


class Ranking:
    """The best group for a question. Make it under the pool's lock; its methods need none."""

    def __init__(
        self, groups: Groups, near: list[Group], profile: Profile, ambiguity: float
    ) -> None:
        """`ambiguity` is the share of the pool's answers that the judge can hardly place."""
        self._profile, self._whitening = profile, groups.whitening
        self._members = [each.members for each in near]
        self._starts = [0, *accumulate(map(len, near))]
        self._rows = rows = np.concatenate([each.rows for each in near])
        self._nearness = products(profile.row[None], rows)[0] * TO_COSINE
        voters = _highest(self._nearness, TUNING.voters)
        scores, closest = self._vote(profile.row, rows.take(voters, 0), voters)
        best, *others = sorted(range(len(near)), key=scores.__getitem__, reverse=True)
        self._best, rivals = best, [near[at] for at in others[:2]]
        self.group = group = near[best]
        self.votes = dict(zip(near, scores, strict=True))
        self.score, rival = self._against(scores)
        self._lead = self.score - rival
        self.clear = self._lead >= TUNING.clear_lead
        self._ids = group.ids
        self._own: list[float] = self._nearness[slice(*self._starts[best : best + 2])].tolist()
        self.nearest = max(self._own)
        self.nearest_answer = answer = group.members[self._own.index(self.nearest)].answer
        # Identical answers hide nothing, and a user's own judge is taken at its word.
        ends = {group.members[0].answer.core, answer.core, group.members[-1].answer.core}
        self.ambiguity = 0.0 if answer.text or len(ends) == 1 < len(group) else ambiguity
        self._overlap = groups.key_words.overlap_with(profile)
        # Members that did not vote come after those that did, by their rows alone.
        self._distances, overlaps = [2 - each for each in self._own], [0.0] * len(near)
        for owner, at in map(self._locate, voters) if self.ambiguity else ():
            overlaps[owner] = max(overlaps[owner], self._overlap(self._members[owner][at]))
            if owner == best:
                self._distances[at] = self._distance(at)
        self.is_refined = False
        self._group_features = [
            *self._against(scores),
            *self._against(closest),
            *self._against(overlaps),
            float(self.ambiguity > 0),
            math.log(len(group)),
            math.log(len(rivals[0]) if rivals else 1),
            math.log((group.failures + 0.5) / (group.examples + 2)),
            _affinity(groups, group, profile),
            max((_affinity(groups, each, profile) for each in rivals), default=0.0),
            math.log1p(len(profile.words)),
            self._lead**2,  # past some point, more lead adds little safety
        ]
        # For serving the best member.
        self.features = self._features(self._distances.index(min(self._distances)))

    def refine(self, vector: bytes) -> None:
        """Add the features of the second vote, if the best group's members can take part."""
        whitening = self._whitening
        if not (vector and whitening and any(each.vector for each in self._members[self._best])):
            return
        asked = stack([whitening.of(vector)])
        white = stack([whitening.of_member(each.vector) for each in chain(*self._members)])
        nearness = self._nearness + products(asked, white)[0] * TO_COSINE
        voters = _highest(nearness, TUNING.vector_voters)
        row = np.hstack([self._profile.row, asked[0]])
        scores, _ = self._vote(row, np.hstack([self._rows[voters], white[voters]]), voters, 2)
        sums = np.array([white[a:b].sum(0, np.float32) for a, b in pairwise(self._starts)])
        centres = sums @ asked[0] / SCALE / np.maximum(np.linalg.norm(sums, axis=1), 1)
        score, rival = self._against(scores)
        added = [score, rival, *self._against(centres.tolist()), (score - rival) * self._lead]
        self._group_features, self.features = self._group_features + added, self.features + added
        self.is_refined = True

    def sources(self, scope: bytes, ambiguity: float) -> Iterator[tuple[bytes, list[float]]]:
        """The wording and features of each of the group's entries in the scope, the best first.

        With any `ambiguity`, a member far behind the best may have the group's second answer.
        """
        order = sorted(range(len(self._ids)), key=self._distances.__getitem__)
        for at in order:
            if self._ids[at].scope == scope and not self._members[self._best][at].picked:
                behind = ambiguity and self._distance(at) - self._distance(order[0])
                if ambiguity * behind <= TUNING.farthest_stand_in:
                    yield self._ids[at].wording, self._features(at)

    def _locate(self, voter: int) -> tuple[int, int]:
        """The place of a member's group, and its own place in that."""
        owner = bisect(self._starts, voter) - 1
        return owner, voter - self._starts[owner]

    def _vote(
        self, row: Rows, rows: Rows, voters: list[int], spaces: int = 1
    ) -> tuple[list[float], list[float]]:
        """Each group's share of the vote, and its closest voter's mean cosine in the `spaces`."""
        cosines = products(np.concatenate([row[None], rows]), rows) * (TO_COSINE / spaces)
        kernel = np.exp((cosines - 1) * TUNING.kernel_sharpness)
        kernel[1:].flat[:: len(rows) + 1] += TUNING.ridge
        weights, nearness = np.linalg.solve(kernel[1:], kernel[0]).tolist(), cosines[0].tolist()
        scores, closest = [0.0] * len(self._members), [min(nearness)] * len(self._members)
        for voter, weight, cosine in zip(voters, weights, nearness, strict=True):
            owner = bisect(self._starts, voter) - 1
            scores[owner] += weight
            closest[owner] = max(closest[owner], cosine)
        return scores, closest

    def _against(self, values: list[float]) -> tuple[float, float]:
        """The best group's value, and the highest of the others."""
        return values[self._best], max(values[: self._best] + values[self._best + 1 :], default=0.0)

    def _features(self, at: int) -> list[float]:
        """For serving this member. Its distance matters as far as groups may be impure."""
        source = [0.0] * SOURCE_FEATURES
        if ambiguity := self.ambiguity:
            distance = self._distance(at)
            log = math.log(distance + TUNING.least_distance)
            # Each member is one more chance that a second answer has slipped into the group.
            impurity = ambiguity**2 * min(len(self._ids) / TUNING.impure_group, 1)
            source = [ambiguity, impurity * distance**2, ambiguity * log]
        return source + self._group_features

    def _distance(self, at: int) -> float:
        member, share = self._members[self._best][at], TUNING.row_share
        likeness = share * self._own[at] + (1 - share) * self._overlap(member)
        is_refilled = refills_a_slot([*self._profile.words], member.words)
        return max(1 - likeness, 0.0) + TUNING.refilled_distance * is_refilled


def rank(groups: Groups, profile: Profile, scope: bytes, ambiguity: float) -> Ranking | None:
    """None if no group has a real claim."""
    near = groups.near(profile.row, scope, TUNING.rivals * (1 + bool(groups.curated)))
    # The origin may not know an FAQ, so an answer that it gave once is no rival to one.
    shown = [group for group in near if group.curated or len(group) > 1]
    rivals = (shown if shown and shown[0].curated else [*near])[: TUNING.rivals]
    ranking = Ranking(groups, rivals, profile, ambiguity) if near else None
    return ranking if ranking and ranking.score >= TUNING.least_vote else None


def _highest(values: NDArray[np.float64], count: int) -> list[int]:
    count = min(count, len(values))
    return list(values.argpartition(-count)[-count:].tolist())


def _affinity(groups: Groups, group: Group, profile: Profile) -> float:
    """How much likelier the words are in this group than in the pool, as in naive Bayes."""
    lean, odds = TUNING.prior_members, 0.0
    for word in profile.words:
        usual = (groups.counts.get(word, 0) + 0.5) / (len(groups.by_member) + 1)
        odds += math.log((group.counts.get(word, 0) / usual + lean) / (len(group.ids) + lean))
    return odds / math.sqrt(len(profile.words) or 1)
