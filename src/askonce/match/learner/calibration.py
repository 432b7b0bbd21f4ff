"""Turns a ranking's features into the risk of a wrong hit, and the budget into a cut-off.

Each judged miss says whether the best group was right. Two logistic models are fitted to the latest
of these trials, from nothing: a quick one, and a deep one that also has the transformer's features.
Hits go unjudged, so trials are mostly hard cases. That does not bias the deep model, as its own
features decide what is served. The quick one would come out too gloomy, so for it an audit also
stands in for the hits before it, at the deep model's risk.

Errors cluster: where two groups overlap, the first to serve hits hides the other's questions from
the trials. So a group that has failed more often than the model expected gets a surcharge.

The cut-off is the highest risk at which the hits, taken together, stay within the budget: their
mean risk, raised to an upper bound by the uncertainty of the model's weights, and raised again
wherever more trials have failed than the model expected.
"""

import math
from collections import deque
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from askonce.match.learner.lessons import Trial
from askonce.match.learner.profiles import Rows
from askonce.match.learner.ranking import DEEP_FEATURES, Ranking

Array: TypeAlias = NDArray[np.float64]

_WINDOW = 4000
_TRIAL_BYTES = 300
_FEWEST_TRIALS = 40  # in all, and under a first cut-off
_FEWEST_AUDITS = 10  # under a later one, where hits leave only audits to go by
_REFIT_SHARE = 50  # the model is fitted again when one trial in this many is new
_SHRINKAGE = 2.0  # the precision of the prior on each standardized weight
_GROUP_SHRINKAGE = 0.5
_LEAST_SPREAD = 0.02  # a feature that hardly varies is not blown up
_NEWTON_STEPS = 25
_DEVIATIONS = 2.33  # a one-sided bound at 99%
_MODEL_ERROR = 0.2  # in log odds: no amount of trials makes the logistic form exact
_PRIOR_FAILURES = 3.0
_RISKIEST_HIT = 5  # times the budget
_REPORT_WEIGHT = 0.2  # users report only failures, and from all hits rather than a sample


class Model(NamedTuple):
    quick: list[float]  # the intercept, then a weight for each feature
    deep: list[float]
    suspicions: dict[int, float]  # log odds added for groups that fail more than expected
    cut_off: float

    def quick_risk(self, ranking: Ranking) -> float:
        return self._risk(self.quick, ranking, ranking.features)

    def deep_risk(self, ranking: Ranking, row: Rows) -> float:
        return self._risk(self.deep, ranking, ranking.features + ranking.deep_features(row))

    def _risk(self, weights: list[float], ranking: Ranking, features: list[float]) -> float:
        odds: float = weights[0] + sum(map(mul, weights[1:], features))
        odds += self.suspicions.get(ranking.group.id, 0.0)
        return 1 / (1 + math.exp(-max(-30.0, min(30.0, odds))))


def pack_features(features: Sequence[float]) -> bytes:
    return np.array(features, "<f2").tobytes()


class Calibration:
    """`model` is None until there are trials enough. It is replaced whole, never changed."""

    __slots__ = ("_new", "_trials", "model")

    def __init__(self) -> None:
        self.model: Model | None = None
        self._trials: deque[Trial] = deque(maxlen=_WINDOW)
        self._new = 0

    @property
    def size(self) -> int:
        return len(self._trials) * _TRIAL_BYTES

    def add(self, trial: Trial) -> None:
        self._trials.append(trial)
        self._new += 1

    def excuse(self, group_id: int) -> None:
        """Drop a group's last failure: its answer had changed, which no feature could show."""
        for trial in reversed(self._trials):
            if trial.group == group_id and trial.clear and not trial.right:
                self._trials.remove(trial)
                return

    def refit(self, max_error: float) -> bool:
        """Whether the cut-off fell sharply."""
        count, before = len(self._trials), self.model
        if count >= _FEWEST_TRIALS and self._new * _REFIT_SHARE >= count:
            self._new = 0
            fewest = _FEWEST_AUDITS if before and before.cut_off else _FEWEST_TRIALS
            self.model = _fit(self._trials, max_error, fewest)
        return bool(before and self.model and self.model.cut_off < before.cut_off / 2)


def _fit(trials: Sequence[Trial], max_error: float, fewest: int) -> Model:
    packed = np.frombuffer(b"".join([trial.features for trial in trials]), "<f2")
    features = packed.reshape(len(trials), -1).astype(np.float64)
    wrong = np.array([not trial.right for trial in trials], np.float64)
    traffic = np.array([trial.stands_for for trial in trials], np.float64)
    covered = np.array([trial.covered for trial in trials])
    weights = np.where(traffic > 0, 1.0, _REPORT_WEIGHT)
    deep = _Regression(features, wrong, weights)
    unjudged = np.maximum(traffic - 1, 0)
    expected = (weights * wrong + unjudged * deep.risks) / (weights + unjudged)
    quick = _Regression(features[:, :-DEEP_FEATURES], expected, weights + unjudged)
    groups, owners = np.unique([trial.group for trial in trials], return_inverse=True)
    suspicions = _suspicions(owners, weights, wrong, deep.risks)
    for regression in quick, deep:
        regression.shift(suspicions[owners])
    lowest = np.minimum(quick.risks, deep.risks)
    servable = np.flatnonzero(covered & (traffic > 0) & (lowest <= _RISKIEST_HIT * max_error))
    order = servable[lowest[servable].argsort()]
    within = np.flatnonzero(deep.upper_bounds(order, traffic[order], wrong[order]) <= max_error)
    enough = len(within) and within[-1] + 1 >= fewest
    cut_off = float(lowest[order[within[-1]]]) if enough else 0.0
    suspects = {g: s for g, s in zip(groups.tolist(), suspicions.tolist(), strict=True) if s}
    return Model(quick.weights, deep.weights, suspects, cut_off)


def _suspicions(owners: NDArray[np.intp], weights: Array, wrong: Array, risks: Array) -> Array:
    """One Newton step on an intercept for each group. A good record earns no discount."""
    excess = np.bincount(owners, weights * (wrong - risks))
    precision = np.bincount(owners, weights * risks * (1 - risks)) + _GROUP_SHRINKAGE
    return np.maximum(excess / precision, 0.0)


class _Regression:
    """Bayesian logistic regression by Newton's method, with Laplace's approximation."""

    def __init__(self, features: Array, wrong: Array, weights: Array) -> None:
        mean, spread = features.mean(0), np.maximum(features.std(0), _LEAST_SPREAD)
        self._inputs = inputs = np.column_stack([np.ones(len(wrong)), (features - mean) / spread])
        prior = np.full(inputs.shape[1], _SHRINKAGE)
        prior[0] = 0.1
        fitted = np.zeros(len(prior))
        for _ in range(_NEWTON_STEPS):
            self.risks = risks = 1 / (1 + np.exp(-np.clip(inputs @ fitted, -30, 30)))
            self._precision = (inputs.T * (weights * risks * (1 - risks))) @ inputs + np.diag(prior)
            slope = inputs.T @ (weights * (wrong - risks)) - prior * fitted
            step = np.linalg.solve(self._precision, slope)
            largest = float(np.abs(step).max())
            if largest < 0.01:
                break
            fitted += step / max(largest, 1.0)
        slopes = fitted[1:] / spread
        self.weights: list[float] = [float(fitted[0] - slopes @ mean), *slopes.tolist()]

    def shift(self, log_odds: Array) -> None:
        raised = self.risks * np.exp(np.minimum(log_odds, 30))
        self.risks = raised / (raised + 1 - self.risks)

    def upper_bounds(self, order: NDArray[np.intp], traffic: Array, wrong: Array) -> Array:
        """For each start of `order`, a bound on the wrong share if just those were served."""
        risks = self.risks[order]
        failures = np.cumsum(traffic * risks)
        slopes = np.cumsum(self._inputs[order] * (traffic * risks * (1 - risks))[:, None], 0)
        slopes /= failures[:, None]
        variance = ((slopes @ np.linalg.inv(self._precision)) * slopes).sum(1) + _MODEL_ERROR**2
        surprise = (np.cumsum(wrong) + _PRIOR_FAILURES) / (np.cumsum(risks) + _PRIOR_FAILURES)
        margin = np.exp(_DEVIATIONS * np.sqrt(variance)) * np.maximum(surprise, 1)
        bounds: Array = failures / np.cumsum(traffic) * margin
        return bounds
