"""What the cache has served and saved."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from askonce.estimate import Estimate, WrongRate, wilson
from askonce.kinds import Call, Tier

SHADOW = "shadow."  # starts the names of shadow mode's counts
VERIFIER = "verifier."
REVIEWED, REVIEWED_WRONG = "review.verdicts", "review.wrong"
REVIEW_DAYS = 30  # older verdicts say little of today's cache
UPSTREAM = "upstream."  # then a `Call`, a dot and the host
FAILED_AUDITS = "audits.wrong"
# Starts a tag that gives a namespace's name, for people to read. Its other tag is a hash.
NAMESPACE_LABEL = "askonce-namespace:"


def namespace_of(tags: Iterable[str]) -> str:
    """The gateway's namespace of a request or entry with these tags. Empty if it has none."""
    for tag in tags:
        if tag.startswith(NAMESPACE_LABEL):
            return tag.removeprefix(NAMESPACE_LABEL)
    return ""


@dataclass(frozen=True, slots=True)
class VerifierStats:
    """What the verifier has cost. The savings beside it are what is left after that."""

    calls: int
    hits: int  # that it decided, not counting their repeats from the memory tier
    seconds: float
    input_tokens: dict[str, int]  # by model
    output_tokens: dict[str, int]

    @classmethod
    def from_counts(cls, counts: Mapping[str, int]) -> "VerifierStats":
        own = Counter(_under(counts, VERIFIER))
        tokens = _under(own, "input."), _under(own, "output.")
        return cls(own["calls"], own["hits"], own["microseconds"] / 1e6, *tokens)


@dataclass(frozen=True, slots=True)
class Agreement:
    """How many cached answers the judge compared with fresh ones, and how many differed."""

    compared: int
    differed: int


@dataclass(frozen=True, slots=True)
class ShadowStats:
    """What the cache would have done with the requests that came in shadow mode."""

    requests: int
    hits: int
    seconds_saved: float
    input_tokens_saved: dict[str, int]  # by model
    output_tokens_saved: dict[str, int]
    inexact: Agreement
    exact: Agreement  # here a difference is the origin's own, not the cache's
    verifier: VerifierStats
    wrong: WrongRate  # of `inexact`; its budget allows for what the origin surely varies itself

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], max_error: float) -> "ShadowStats":
        own = _net(_under(counts, SHADOW))
        repeats = own["exact.compared"]
        varies = wilson(own["exact.differed"] / repeats, repeats)[0] if repeats else 0.0
        return cls(
            own["requests"],
            own["hits"],
            own["saved.microseconds"] / 1e6,
            _under(own, "saved.input."),
            _under(own, "saved.output."),
            Agreement(own["inexact.compared"], own["inexact.differed"]),
            Agreement(own["exact.compared"], own["exact.differed"]),
            VerifierStats.from_counts(own),
            WrongRate.of_counts(
                own["inexact.compared"], own["inexact.differed"], max_error + varies
            ),
        )


def _net(counts: Mapping[str, int]) -> Counter[str]:
    """The counts, with what the verifier spent taken off what was saved."""
    net = Counter(counts)
    for name, count in _under(counts, VERIFIER).items():
        if name not in ("calls", "hits"):
            net["saved." + name] -= count
    return net


def upstream_calls(counts: Mapping[str, int]) -> dict[str, dict[str, int]]:
    """The calls among these counts, by host and outcome."""
    calls: dict[str, dict[str, int]] = {}
    for name, count in _under(counts, UPSTREAM).items():
        outcome, _, host = name.partition(".")
        calls.setdefault(host, {call.value: 0 for call in Call})[outcome] = count
    return calls


def _sum(one: Mapping[str, int], other: Mapping[str, int]) -> dict[str, int]:
    return {name: count + other.get(name, 0) for name, count in one.items()}


def _under(counts: Mapping[str, int], prefix: str) -> dict[str, int]:
    names = sorted(name for name in counts if name.startswith(prefix))
    return {name.removeprefix(prefix): counts[name] for name in names}


@dataclass(frozen=True, slots=True)
class Stats:
    """Totals over every process that uses the store."""

    requests: int
    hits: int
    misses: int
    hit_rate: float  # of the requests that were not in shadow mode
    by_tier: dict[str, int]
    by_cause: dict[str, int]  # of the misses
    collapsed: int  # exact hits that shared an origin call in progress
    unaudited: int  # inexact hits on curated answers, which `wrong` does not cover
    stored: int
    refreshed: int  # hot entries computed again shortly before they expired
    skipped: dict[str, int]  # results that were not stored, or not learned from, by why
    errors: dict[str, int]  # by the part that failed
    seconds_saved: float  # these three are net of the verifier's, and so may be negative
    input_tokens_saved: dict[str, int]  # by model
    output_tokens_saved: dict[str, int]
    wrong: Estimate
    max_error: float
    store_ok: bool
    shadow: ShadowStats
    verifier: VerifierStats
    by_judge: WrongRate  # `wrong`, set against the budget
    by_review: WrongRate  # people's verdicts on the last `REVIEW_DAYS`
    feedback: dict[str, int]  # the application's reports, "right" and "wrong"
    fallbacks: int  # misses that got a cached answer after all, as the origin failed
    upstream: dict[str, dict[str, int]]  # the gateway's calls, by host and `Call`

    @classmethod
    def from_counts(
        cls, counts: Mapping[str, int], wrong: Estimate, max_error: float, store_ok: bool
    ) -> "Stats":
        counts = _net(counts)
        under = partial(_under, counts)
        by_tier = {tier.value: 0 for tier in Tier} | under("hits.")
        by_cause = under("misses.")
        hits, misses = sum(by_tier.values()), sum(by_cause.values())
        return cls(
            requests=hits + misses,
            hits=hits,
            misses=misses,
            hit_rate=hits / max(hits + misses - counts[SHADOW + "requests"], hits, 1),
            by_tier=by_tier,
            by_cause=by_cause,
            collapsed=counts.get("collapsed", 0),
            unaudited=counts.get("unaudited", 0),
            stored=counts.get("stored", 0),
            refreshed=counts.get("refreshed", 0),
            skipped=under("skipped."),
            errors=under("errors."),
            seconds_saved=counts.get("saved.microseconds", 0) / 1e6,
            input_tokens_saved=under("saved.input."),
            output_tokens_saved=under("saved.output."),
            wrong=wrong,
            max_error=max_error,
            store_ok=store_ok,
            shadow=ShadowStats.from_counts(counts, max_error),
            verifier=VerifierStats.from_counts(counts),
            by_judge=WrongRate.of_audits(wrong, max_error),
            by_review=WrongRate.of_counts(counts[REVIEWED], counts[REVIEWED_WRONG], max_error),
            feedback=under("feedback."),
            fallbacks=counts.get("fallbacks", 0),
            upstream=upstream_calls(counts),
        )

    def before_verifier(self) -> "Stats":
        """These totals with gross savings, which never fall."""
        spent = self.verifier
        return replace(
            self,
            seconds_saved=round(self.seconds_saved + spent.seconds, 6),
            input_tokens_saved=_sum(self.input_tokens_saved, spent.input_tokens),
            output_tokens_saved=_sum(self.output_tokens_saved, spent.output_tokens),
        )

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)
