"""Turns a ranking's features into the risk of a wrong hit, and the budget into a cut-off.

Each judged miss says whether the best group was right. A logistic model is fitted to the latest of
these examples. It starts from shipped weights (`prior.json`), since what makes a match risky is
much the same everywhere, and the pool's own examples soon outweigh them. Hits go unjudged, so
examples are mostly hard cases; that is no bias, as the model's own features decide what is served.

Some errors never show: where the judge can hardly tell answers apart, a group may hold two. So a
further risk is added, which grows with that ambiguity, the group's size, and the distance between
the question and the member that would serve it. It was set against labels; no pool can lower it.

The cut-off is the highest risk at which the hits, taken together, stay within the budget: their
mean risk, raised by a margin that shrinks as examples come, and wherever more of those have failed
than the model expected.
"""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cache
from operator import mul
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from askonce.match.learner.events import Example
from askonce.match.learner.ranking import SOURCE_FEATURES
from askonce.match.tuning import TUNING

Array: TypeAlias = NDArray[np.float64]

PRIOR_FILE = Path(__file__).with_name("prior.json")  # written by `benchmarks/tuning.py`
_WINDOW = 4000  # examples: some forty failures among the hits, at a budget of 1%
_LEAST_RISK = 1 / _WINDOW  # so few examples can't show less
_EXAMPLE_BYTES = 300
_NEWTON_STEPS = 25
_FIXED = 1000.0  # a precision at which examples hardly move a weight
_AMBIGUITY, _UNSEEN = 0, 1  # places among the features


class Prior(msgspec.Struct):
    """How each feature is standardized, and the weights to start from, the intercept first."""

    means: list[float]
    spreads: list[float]
    weights: list[float]


class Model(NamedTuple):
    """A pool's fitted risk model."""

    weights: list[float]  # the intercept, then one for each feature
    cut_off: float

    def risk(self, features: Sequence[float]) -> float:
        """The chance that serving a member with these features is wrong."""
        odds: float = self.weights[0] + sum(map(mul, self.weights[1:], features))
        seen = 1 / (1 + math.exp(-max(-30.0, min(30.0, odds))))
        return seen + _LEAST_RISK + TUNING.unseen_risk * features[_UNSEEN]


_NO_MODEL = Model([0.0], 0.0)


def pack_features(features: Sequence[float]) -> bytes:
    return np.array(features, "<f2").tobytes()


class Calibration:
    """One pool's examples, and the two risk models that are fitted to them.

    `quick` reads the features of the first vote, and `refined` those of both. Each keeps the budget
    by itself, so a request may take either. They are replaced whole, never changed.
    """

    __slots__ = ("_examples", "_new", "quick", "refined")

    def __init__(self) -> None:
        self.quick = self.refined = _NO_MODEL
        self._examples: deque[Example] = deque(maxlen=_WINDOW)
        self._new = 0

    @property
    def serves(self) -> bool:
        """Whether any hit is within the budget."""
        return bool(self.quick.cut_off or self.refined.cut_off)

    @property
    def size(self) -> int:
        return len(self._examples) * _EXAMPLE_BYTES

    def add(self, example: Example) -> None:
        self._examples.append(example)
        self._new += 1

    def refit(self, tolerance: float) -> bool:
        """Fit the models again, if enough is new. Whether a cut-off fell sharply."""
        if self._new < max(len(self._examples) * TUNING.refit_share, TUNING.fewest_right):
            return False
        self._new, before = 0, max(self.quick.cut_off, self.refined.cut_off)
        self.quick, self.refined = (_fit(each, self._examples, tolerance) for each in _priors())
        return max(self.quick.cut_off, self.refined.cut_off) < before / 2


def _fit(prior: Prior, examples: Iterable[Example], tolerance: float) -> Model:
    """Fit a model to the examples that have all of the prior's features, and set its cut-off."""
    width = 2 * len(prior.means)
    examples = [example for example in examples if len(example.features) >= width]
    if len(examples) < TUNING.fewest_examples:
        return _NO_MODEL
    packed = np.frombuffer(b"".join([example.features[:width] for example in examples]), "<f2")
    features = packed.reshape(len(examples), -1).astype(np.float64)
    labels = np.array([math.nan if e.right is None else not e.right for e in examples], np.float64)
    traffic = np.array([example.stands_for for example in examples], np.float64)
    weights = 1 / (1 + TUNING.distrust * features[:, _AMBIGUITY])
    fitted, risks, wrong = regress(prior, features, labels, weights)

    unseen = _LEAST_RISK + TUNING.unseen_risk * features[:, _UNSEEN]
    total = risks + unseen
    covered = np.array([example.covered for example in examples])
    servable = np.flatnonzero(covered & (total <= TUNING.riskiest_hit * tolerance))
    order = servable[total[servable].argsort(kind="stable")]
    # Each of these has a figure for each start of that order, as if just those were served.
    expected, seen = (np.cumsum(each[order]) + TUNING.prior_failures for each in (risks, wrong))
    margin = (np.maximum(seen, expected) + TUNING.spare_failures) / expected
    failures = np.cumsum((risks * traffic)[order]) * margin + np.cumsum((unseen * traffic)[order])
    within = np.flatnonzero(failures <= tolerance * np.cumsum(traffic[order]))
    served = order[: within.max(initial=-1) + 1]
    is_proven = np.sum(labels[served] == 0) >= TUNING.fewest_right
    slopes = fitted[1:] / prior.spreads
    intercept = float(fitted[0] - slopes @ prior.means)
    return Model([intercept, *slopes.tolist()], float(total[served[-1]]) if is_proven else 0.0)


def regress(
    prior: Prior, features: Array, labels: Array, weights: Array
) -> tuple[Array, Array, Array]:
    """Logistic regression by Newton's method: the standardized weights, the risks and the labels.

    A label is 1 for wrong, 0 for right and NaN for unsure. An unsure one is filled in with its
    chance of being wrong, given the model and that the judge was unsure, as in the EM algorithm.
    """
    inputs = np.column_stack([np.ones(len(labels)), (features - prior.means) / prior.spreads])
    fitted = np.array(prior.weights)
    precision = np.full(len(fitted), TUNING.prior_precision)
    precision[0] = TUNING.intercept_precision
    # The judge's verdicts can't show how much the member served matters.
    precision[1 : 1 + SOURCE_FEATURES] = _FIXED
    for _ in range(_NEWTON_STEPS):
        odds = np.exp(np.clip(inputs @ fitted, -30, 30))
        risks = odds / (1 + odds)
        wrong = np.where(np.isnan(labels), odds / (1 / TUNING.unsure_odds + odds), labels)
        curvature = (inputs.T * (weights * risks * (1 - risks))) @ inputs + np.diag(precision)
        slope = inputs.T @ (weights * (wrong - risks)) - precision * (fitted - prior.weights)
        step = np.linalg.solve(curvature, slope)
        if (largest := np.abs(step).max()) < 0.01:
            break
        fitted = fitted + step / max(largest, 1.0)
    return fitted, risks, wrong


@cache
def _priors() -> tuple[Prior, Prior]:
    return msgspec.json.decode(PRIOR_FILE.read_bytes(), type=tuple[Prior, Prior])
