"""Turns a ranking's features into the risk of a wrong hit, and the budget into a cut-off.

Each judged miss says whether the best group was right. A logistic model is fitted to the latest of
these examples. It starts from shipped weights (`prior.json`), since what makes a match risky is
much the same everywhere, and the pool's own examples soon outweigh them. Hits go unjudged, so
examples are mostly hard cases; that is no bias, as the model's own features decide what is served.

Errors cluster: where two groups overlap, the first to serve hits hides the other's questions from
the examples. So a group that has failed more often than the model expected gets an intercept.

Some errors never show: where the judge can hardly tell answers apart, a group may hold two. So a
further risk is added, which grows with that ambiguity and with the distance between the question
and the member that would serve it. It was set against labels, and no pool can lower it.

The cut-off is the highest risk at which the hits, taken together, stay within the budget: their
mean risk, raised to an upper bound by the uncertainty of the model's weights, and raised again
wherever more examples have failed than the model expected.
"""

import math
from collections import deque
from collections.abc import Sequence
from functools import cache
from operator import mul
from pathlib import Path
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

from askonce.match.learner.events import Example
from askonce.match.learner.ranking import SOURCE_FEATURES

Array: TypeAlias = NDArray[np.float64]

PRIOR_FILE = Path(__file__).with_name("prior.json")  # written by `benchmarks/constants.py`
_WINDOW = 4000  # examples: some forty failures among the hits, at a budget of 1%
_EXAMPLE_BYTES = 300
_FEWEST_EXAMPLES = 10  # before any fit
_FEWEST_RIGHT = 5  # examples under the cut-off that the judge agreed with: no prior serves alone
_REFIT_SHARE, _FEWEST_NEW = 30, 4  # it is fitted again when one example in 30 is new, or this many
_PRECISION, _INTERCEPT_PRECISION = 15.0, 3.0  # of the prior, on each standardized weight
_SOURCE_PRECISION = 1000.0  # the judge's verdicts can't show how much the member served matters
_DISTRUST = 12.0  # by the pool's ambiguity: at a quarter, four verdicts weigh as one
_UNSEEN = 0.35  # wrong hits that the judge can't see, for each unit of the last feature
_GROUP_PRECISION = 0.5
_UNSURE_ODDS = 1.5  # a wrong match leaves the judge unsure this many times as often as a right one
_NEWTON_STEPS = 25
_DEVIATIONS = 1.28  # a one-sided bound at 90%; the gate stands behind it
_MODEL_ERROR = 0.1  # in log odds: no amount of examples makes the logistic form exact
_PRIOR_FAILURES = 3.0  # so that one early failure does not multiply the bound
_RISKIEST_HIT = 3  # times the budget: safe hits must not pay for a few reckless ones
_REPORT_WEIGHT = 0.2  # users report only failures, and from all hits rather than a sample


class Prior(msgspec.Struct):
    """How each feature is standardized, and the weights to start from, the intercept first."""

    means: list[float]
    spreads: list[float]
    weights: list[float]


class Model(NamedTuple):
    """A pool's fitted risk model."""

    weights: list[float]  # the intercept, then one for each feature
    intercepts: dict[int, float]  # log odds added for groups that fail more than expected
    cut_off: float

    def risk(self, group_id: int, features: Sequence[float]) -> float:
        """The chance that serving a member of this group, with these features, is wrong."""
        odds: float = self.weights[0] + sum(map(mul, self.weights[1:], features))
        odds += self.intercepts.get(group_id, 0.0)
        return 1 / (1 + math.exp(-max(-30.0, min(30.0, odds)))) + _UNSEEN * features[-1]


def pack_features(features: Sequence[float]) -> bytes:
    return np.array(features, "<f2").tobytes()


class Calibration:
    """One pool's examples, and the risk model that is fitted to them.

    `model` is None until there are examples enough. It is replaced whole, never changed.
    """

    __slots__ = ("_examples", "_new", "_start", "model")

    def __init__(self) -> None:
        self.model: Model | None = None
        self._examples: deque[Example] = deque(maxlen=_WINDOW)
        self._new = 0
        self._start: Array | None = None  # the last fit, which makes the next one quick

    @property
    def size(self) -> int:
        return len(self._examples) * _EXAMPLE_BYTES

    def add(self, example: Example) -> None:
        self._examples.append(example)
        self._new += 1

    def excuse(self, group_id: int) -> None:
        """Drop a group's last failure: its answer had changed, which no feature could show."""
        for example in reversed(self._examples):
            if example.group == group_id and example.clear and example.right is False:
                self._examples.remove(example)
                return

    def drop_picked(self) -> None:
        """Forget the examples that a verifier labelled, and the model that was fitted to them."""
        kept = [example for example in self._examples if not example.picked]
        if len(kept) < len(self._examples):
            self._examples, self._new, self.model = deque(kept, _WINDOW), len(kept), None

    def refit(self, tolerance: float) -> bool:
        """Fit the model again, if enough is new. Whether the cut-off fell sharply."""
        count, before = len(self._examples), self.model
        if count >= _FEWEST_EXAMPLES and self._new >= max(count / _REFIT_SHARE, _FEWEST_NEW):
            self._new = 0
            self.model = self._fit(tolerance)
        return bool(before and self.model and self.model.cut_off < before.cut_off / 2)

    def _fit(self, tolerance: float) -> Model:
        examples = self._examples
        packed = np.frombuffer(b"".join([example.features for example in examples]), "<f2")
        labels = [math.nan if each.right is None else not each.right for each in examples]
        traffic = np.array([example.stands_for for example in examples], np.float64)
        weights = np.where(traffic > 0, 1.0, _REPORT_WEIGHT)
        features = packed.reshape(len(examples), -1).astype(np.float64)
        weights /= 1 + _DISTRUST * features[:, -SOURCE_FEATURES]
        fit = Regression(_prior(), features, np.array(labels, np.float64), weights, self._start)
        self._start = fit.standardized
        groups, owners = np.unique([example.group for example in examples], return_inverse=True)
        intercepts = fit.add_intercepts(owners)
        covered = np.array([example.covered for example in examples]) & (traffic > 0)
        unseen = _UNSEEN * features[:, -1]
        total = fit.risks + unseen
        servable = np.flatnonzero(covered & (total <= _RISKIEST_HIT * tolerance))
        order = servable[total[servable].argsort(kind="stable")]
        mean_unseen = np.cumsum((unseen * traffic)[order]) / np.cumsum(traffic[order])
        within = np.flatnonzero(fit.upper_bounds(order, traffic[order]) + mean_unseen <= tolerance)
        agreed = np.cumsum(np.array(labels)[order] == 0)
        enough = len(within) and agreed[within[-1]] >= _FEWEST_RIGHT
        cut_off = float(total[order[within[-1]]]) if enough else 0.0
        by_group = zip(groups.tolist(), intercepts.tolist(), strict=True)
        return Model(fit.weights, {group: value for group, value in by_group if value}, cut_off)


class Regression:
    """Bayesian logistic regression by Newton's method, with Laplace's approximation.

    A label is 1 for wrong, 0 for right and NaN for unsure. An unsure one is filled in with its
    chance of being wrong, given the model and that the judge was unsure, as in the EM algorithm.
    """

    def __init__(
        self, prior: Prior, features: Array, labels: Array, weights: Array, start: Array | None
    ) -> None:
        means, spreads, centre = map(np.array, (prior.means, prior.spreads, prior.weights))
        self._inputs = inputs = np.column_stack(
            [np.ones(len(labels)), (features - means) / spreads]
        )
        self._weights = weights
        precision = np.full(len(centre), _PRECISION)
        precision[0] = _INTERCEPT_PRECISION
        precision[-SOURCE_FEATURES:] = _SOURCE_PRECISION
        fitted, unsure = centre if start is None else start, np.isnan(labels)
        for _ in range(_NEWTON_STEPS):
            self.risks = risks = 1 / (1 + np.exp(-np.clip(inputs @ fitted, -30, 30)))
            self._wrong = np.where(unsure, _with_odds(risks, _UNSURE_ODDS), labels)
            self._precision = (inputs.T * (weights * risks * (1 - risks))) @ inputs + np.diag(
                precision
            )
            slope = inputs.T @ (weights * (self._wrong - risks)) - precision * (fitted - centre)
            step = np.linalg.solve(self._precision, slope)
            largest = float(np.abs(step).max())
            if largest < 0.01:
                break
            fitted = fitted + step / max(largest, 1.0)
        self.standardized = fitted
        slopes = fitted[1:] / spreads
        self.weights: list[float] = [float(fitted[0] - slopes @ means), *slopes.tolist()]

    def add_intercepts(self, owners: NDArray[np.intp]) -> Array:
        """One Newton step on an intercept for each group. A good record earns no discount."""
        risks, weights = self.risks, self._weights
        excess = np.bincount(owners, weights * (self._wrong - risks))
        precision = np.bincount(owners, weights * risks * (1 - risks)) + _GROUP_PRECISION
        intercepts: Array = np.clip(excess / precision, 0.0, 30.0)
        self.risks = _with_odds(risks, np.exp(intercepts[owners]))
        return intercepts

    def upper_bounds(self, order: NDArray[np.intp], traffic: Array) -> Array:
        """For each start of `order`, a bound on the wrong share if just those were served."""
        risks = self.risks[order]
        failures = np.cumsum(traffic * risks)
        slopes = np.cumsum(self._inputs[order] * (traffic * risks * (1 - risks))[:, None], 0)
        slopes /= failures[:, None]
        variance = ((slopes @ np.linalg.inv(self._precision)) * slopes).sum(1) + _MODEL_ERROR**2
        seen, expected = np.cumsum(self._wrong[order]), np.cumsum(risks)
        surprise = (seen + _PRIOR_FAILURES) / (expected + _PRIOR_FAILURES)
        margin = np.exp(_DEVIATIONS * np.sqrt(variance)) * np.maximum(surprise, 1)
        bounds: Array = failures / np.cumsum(traffic) * margin
        return bounds


def _with_odds(risks: Array, factor: float | Array) -> Array:
    raised = risks * factor
    return raised / (raised + 1 - risks)


@cache
def _prior() -> Prior:
    return msgspec.json.decode(PRIOR_FILE.read_bytes(), type=Prior)
