"""Finds two groups that have one answer, as joining one answer at a time leaves many.

It turns on *mixing*: how far the same questions get either answer. An origin that mixes two kinds
of answer has two ways to put one thing, so their words need be less alike. Where the questions tell
them apart, keeping them apart costs few hits, and joining them could cost wrong ones.
"""

import numpy as np

from askonce.match.judge import Statistics
from askonce.match.judge.conflicts import are_at_odds
from askonce.match.judge.likeness import KIN
from askonce.match.learner.groups import Group
from askonce.match.learner.profiles import products

_SAME = 0.8  # the correlation from which two groups are one, even if they don't mix
_PRIOR_STRANGERS = 2  # two small groups mix by chance


def are_one(one: Group, other: Group, statistics: Statistics) -> bool:
    """Whether two groups of texts have the same answer."""
    if one.curated or other.curated or one.doubts or other.doubts:
        return False
    centroids = one.answers.centroid(statistics), other.answers.centroid(statistics)
    correlation = statistics.correlation(*centroids)
    return (
        correlation >= KIN
        and (correlation >= _SAME or correlation >= _SAME - (_SAME - KIN) * _mixing(one, other))
        and not are_at_odds(one.answers.sketches, other.answers.sketches, statistics.self_likeness)
    )


def _mixing(one: Group, other: Group) -> float:
    """How often a member's nearest question is in the other group, as a share of pure chance."""
    rows = np.concatenate([one.rows, other.rows])
    similar = products(rows, rows)
    np.fill_diagonal(similar, -np.inf)
    side = np.arange(len(rows)) < len(one)
    crossings = int((side[similar.argmax(1)] != side).sum())
    by_chance = 2 * len(one) * len(other) / (len(rows) - 1)
    return min(crossings / (by_chance + _PRIOR_STRANGERS), 1.0)
