"""Prometheus metrics, read from the store's tally when they are scraped.

The tally sums all processes, so every worker gives the same figures and requests pay nothing.
While the store is away, each worker knows only its own part. Prometheus would take the steps
between those parts for counter resets, so the counters are left out until the store is back.
"""

from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from askonce.base import BaseCache
from askonce.errors import SettingError
from askonce.estimate import Estimate, WrongRate
from askonce.kinds import Call, Cause
from askonce.stats import Stats, VerifierStats
from askonce.telemetry.prices import Price, savings

# Clients choose model names, so only those that the user has priced become labels.
_UNPRICED = "other"
# A series that starts at its first failure would hide that failure from rate().
_PARTS = ("store", "encoder", "refresh", "verifier", "other")


class CacheCollector:
    """Register it with a `prometheus_client` registry. Several caches need a `prefix` each."""

    def __init__(
        self,
        cache: BaseCache,
        *,
        prices: Mapping[str, Mapping[str, float] | Price] | None = None,
        prefix: str = "askonce",
    ) -> None:
        self._cache = cache
        self._prefix = prefix
        try:
            self._prices = msgspec.convert(prices or {}, dict[str, Price])
        except msgspec.ValidationError as error:
            raise SettingError(f"prices are not valid: {error}") from None

    def describe(self) -> Iterator[Metric]:
        """Lets the registry check the names without reaching the store."""
        return self._families(Stats.from_counts({}, Estimate(), 0.0, store_ok=True))

    def collect(self) -> Iterator[Metric]:
        return self._families(self._cache.engine.stats())

    def _families(self, stats: Stats) -> Iterator[Metric]:
        yield self._gauge("store_up", "Whether the store answers.", stats.store_ok)
        ready = self._cache.engine.encoder.ready
        yield self._gauge("encoder_ready", "Whether the model is loaded.", ready)
        waiting = self._cache.engine.waiting()
        yield self._gauge("waiting", "Callers who now share another's call to the origin.", waiting)
        yield from self._wrong(stats.wrong, stats.by_review, stats.max_error)
        if stats.store_ok:
            yield from self._traffic(stats)
            yield from self._saved(stats.before_verifier())
            yield from self._verifier(stats.verifier)
            yield from self._upstream(stats)

    def _traffic(self, stats: Stats) -> Iterator[Metric]:
        causes = {cause.value: 0 for cause in Cause} | stats.by_cause
        errors = dict.fromkeys(_PARTS, 0) | stats.errors
        yield self._counter("requests", "Lookups.", stats.requests)
        yield self._counters("hits", "Lookups that the cache served.", "tier", stats.by_tier)
        yield self._counters("misses", "Lookups that it did not serve.", "cause", causes)
        yield self._counter("collapsed", "Hits that shared a call in progress.", stats.collapsed)
        yield self._counter("stored", "Entries written.", stats.stored)
        yield self._counter("unaudited", "Inexact hits on curated answers.", stats.unaudited)
        yield self._counter("refreshed", "Hot entries computed again in time.", stats.refreshed)
        yield self._counters("skipped", "Results not stored or learned.", "reason", stats.skipped)
        yield self._counters("errors", "Failures of the cache.", "part", errors)

    def _upstream(self, stats: Stats) -> Iterator[Metric]:
        calls, errors = (
            CounterMetricFamily(f"{self._prefix}_upstream_{name}", meaning, labels=labels)
            for name, meaning, labels in [
                ("calls", "The gateway's calls to each upstream.", ["upstream"]),
                ("errors", "Those that failed, or were slow.", ["upstream", "kind"]),
            ]
        )
        for host, outcomes in stats.upstream.items():
            calls.add_metric([host], sum(outcomes.values()) - outcomes[Call.SLOW])
            for outcome in sorted(outcomes.keys() - {Call.OK}):
                errors.add_metric([host, outcome], outcomes[outcome])
        yield from (calls, errors)
        yield self._counter("fallbacks", "Cached answers served for a failure.", stats.fallbacks)

    def _saved(self, stats: Stats) -> Iterator[Metric]:
        read = Counter(dict.fromkeys([*self._prices, _UNPRICED], 0))
        written = read.copy()
        money = dict.fromkeys(self._prices, 0.0)
        for saving in savings(stats, self._prices):
            model = _UNPRICED if saving.money is None else saving.model
            read[model] += saving.input_tokens
            written[model] += saving.output_tokens
            if saving.money is not None:
                money[model] = saving.money
        yield self._counter("saved_seconds", "Origin time that hits saved.", stats.seconds_saved)
        yield self._counters("saved_input_tokens", "Input tokens saved.", "model", read)
        yield self._counters("saved_output_tokens", "Output tokens saved.", "model", written)
        yield self._counters("saved_money", "Tokens saved, at the prices set.", "model", money)

    def _verifier(self, spent: VerifierStats) -> Iterator[Metric]:
        """A counter must not fall, so these are not taken off the savings."""
        read, written = spent.input_tokens, spent.output_tokens
        yield self._counter("verifier_calls", "Calls to the verifier.", spent.calls)
        yield self._counter("verifier_hits", "Hits that the verifier decided.", spent.hits)
        yield self._counter("verifier_seconds", "Time spent on the verifier.", spent.seconds)
        yield self._counters("verifier_input_tokens", "Tokens that it read.", "model", read)
        yield self._counters("verifier_output_tokens", "Tokens that it wrote.", "model", written)

    def _wrong(self, wrong: Estimate, review: WrongRate, budget: float) -> Iterator[Metric]:
        for name, meaning, value in [
            ("wrong_budget_ratio", "The highest wrong share allowed.", budget),
            ("wrong_ratio", "The estimated wrong share of inexact hits.", wrong.share),
            ("wrong_low_ratio", "The lower end of its 95% interval.", wrong.low),
            ("wrong_high_ratio", "The upper end of its 95% interval.", wrong.high),
            ("audits", "Audits behind the estimate.", wrong.audits),
            ("audits_wrong", "Audits in which the answers disagreed.", wrong.wrong),
            ("audits_unsure", "Audits that the judge could not decide.", wrong.unsure),
            ("marked_wrong", "Hits that people marked wrong.", wrong.marked_wrong),
            ("reviewed", "People's verdicts on the last 30 days' hits.", review.verdicts),
            ("review_wrong_ratio", "The wrong share by those verdicts.", review.share),
            ("review_wrong_low_ratio", "The lower end of its 95% interval.", review.low),
            ("review_wrong_high_ratio", "The upper end of its 95% interval.", review.high),
        ]:
            yield self._gauge(name, meaning, value)

    def _gauge(self, name: str, meaning: str, value: float | None) -> Metric:
        """None gives no sample: unmeasured is not zero."""
        return GaugeMetricFamily(f"{self._prefix}_{name}", meaning, value)

    def _counter(self, name: str, meaning: str, value: float) -> Metric:
        return CounterMetricFamily(f"{self._prefix}_{name}", meaning, value)

    def _counters(self, name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
        family = CounterMetricFamily(f"{self._prefix}_{name}", meaning, labels=[label])
        for key, value in values.items():
            family.add_metric([key], value)
        return family
