"""Which words of a question decide its answer, and how far two questions share those.

The closest question by vectors often shares only its frame ("I don't know what to do to"), and
differs in the one word that matters ("view" or "download"). So each word, and each feature of who
does what, is weighed by its *concentration*: the chance that two questions which have it are in one
group (Simpson's index). That needs no word list, and holds even where the groups are only roughly
right.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, repeat

from askonce.match.learner.events import Member
from askonce.match.learner.profiles import Profile
from askonce.match.tuning import TUNING


class KeyWords:
    """The weights of one pool's words and frame features, by their hashes."""

    __slots__ = ("_counts", "weights")

    def __init__(self) -> None:
        self.weights: dict[int, float] = {}
        self._counts: dict[int, tuple[int, int]] = {}  # members, and pairs of them in one group

    def count(self, key: int, others: int, step: int) -> None:
        """Add or remove a member that has the key, as `others` in its group do."""
        if key < 0:  # a feature that is a matter of wording
            return
        uses, pairs = self._counts.pop(key, (0, 0))
        uses, pairs = uses + step, pairs + step * others
        if not uses:
            self.weights.pop(key, None)
            return
        self._counts[key] = uses, pairs
        all_pairs, lean = uses * (uses - 1) / 2, TUNING.word_prior_pairs
        self.weights[key] = (pairs + lean * TUNING.new_word_weight) / (all_pairs + lean)

    def overlap_with(self, profile: Profile) -> Callable[[Member], float]:
        """A function that gives the weighted cosine between the question and a member."""
        weight = self.weights.get
        keys = *profile.words, *profile.frame
        asked = {key: weight(key, TUNING.new_word_weight) for key in keys if key >= 0}
        length = sum(asked.values())

        def overlap(member: Member) -> float:
            keys = member.words + member.frame
            shared = sum(map(asked.get, keys, repeat(0.0)))
            theirs = max(sum(map(weight, keys, repeat(0.0))), shared)  # it may just have left
            return shared and shared / math.sqrt(length * theirs)

        return overlap


def refills_a_slot(asked: Sequence[int], member: Sequence[int]) -> bool:
    """Whether each has a word of its own just before one that they share.

    "View the bill" and "get the bill" differ in plain words, which weigh little, but in the place
    where a difference matters most.
    """
    before = dict(zip(member[1:], member, strict=False))
    return any(
        word in before and own not in member and before[word] not in asked
        for own, word in pairwise(asked)
    )
