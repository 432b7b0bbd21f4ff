"""The findings of one replay, for people and for scripts."""

from collections import Counter
from collections.abc import Sequence
from math import floor, fsum, log10
from typing import Any, NamedTuple

import msgspec

from askonce.admission.privacy import holds_secret, is_private_message
from askonce.diagnosis import advice
from askonce.files.rows import listed
from askonce.kinds import Tier
from askonce.match.judge import Verdict
from askonce.replay.log import Log, LoggedRequest, LoggedRequests
from askonce.replay.player import Setting
from askonce.replay.scores import Score, Served
from askonce.settings import DEFAULT_MAX_ERROR

SMALL_LOG = 1_000  # requests
_FEW_HITS = 0.05
_LONGEST_SHOWN = 200
_FINDINGS = {Verdict.DISAGREE: "wrong", Verdict.UNSURE: "unsure", None: "unchecked"}
_BASES = {
    "labels": "Hits are checked against the log's labels.",
    "judge": "Hits are checked by comparing answers, with the judge that the cache learns from. "
    "It can miss what a label would catch.",
    None: "The log has no answers or labels, so wrong hits are unmeasured and the cache learns "
    "nothing. It would serve more in use.",
}


class DoubtfulHit(NamedTuple):
    """A hit that deserves a look: the row that asked, and the row whose answer it got."""

    finding: str
    tier: str
    line: int
    where: str
    asked: str
    wanted: str
    source_line: int
    source_where: str
    matched: str
    served: str


class Summary:
    """What a replay found: a verdict, the figures, advice and the worst hits."""

    def __init__(
        self,
        log: Log,
        served: Sequence[Served],
        setting: Setting,
        cost_per_call: float | None = None,
        worst: int = 5,
        ttl: float | None = None,
    ) -> None:
        queries = log.queries
        self.served = served
        self.setting = setting
        self.budget = setting.value if setting.name == "max_error" else DEFAULT_MAX_ERROR
        self.skipped = log.skipped
        self.score = Score(served)
        self.basis = basis_of(queries)
        costs = [query.cost if cost_per_call is None else cost_per_call for query in queries]
        # What the requests cost, and how much of that the hits would have saved.
        self.spent = self.money = None
        if any(cost is not None for cost in costs):
            self.spent = fsum(filter(None, costs))
            self.money = fsum(c for c, each in zip(costs, served, strict=True) if c and each.tier)
        self.worst = _worst(queries, served, worst)
        lost = Counter(each.differences for each in served if each.differences)
        self.advice = advice.rank(lost, ttl or 0)
        self.notes = [_BASES[self.basis]]
        if queries[0].time is None:
            self.notes.append("Entries never expire here; --ttl applies a lifetime.")

    def verdict(self) -> str:
        """The conclusion, in a few words."""
        score, budget = self.score, self.budget
        if score.inexact.interval[0] > budget:
            return "Too many hits would have been wrong."
        if score.hit_rate < _FEW_HITS:
            return "The cache would have saved little on this traffic."
        if not score.all.checked:
            return (
                "The cache would have saved calls, but this log can't show if its hits are right."
            )
        if score.all.interval[0] > budget:
            return "The log gives different answers to the same question. Look at those first."
        return "The cache is worth a trial on this traffic."

    def findings(self) -> list[str]:
        """The figures behind the verdict, as sentences."""
        score, wrong = self.score, self.score.all
        lines = [
            f"It would have answered {score.hits:,} of {score.requests:,} requests "
            f"({score.hit_rate:.0%}) without a call to the model."
        ]
        if wrong.checked:
            lines.append(f"Wrong answers: {wrong.wrong:,} of the {wrong.checked:,} checked.")
        if score.inexact.share is not None:
            lines.append(self._against_budget(score.inexact.share, *score.inexact.interval))
        if self.money is None or self.spent is None:
            return [*lines, "Give --cost-per-call to see what that is worth."]
        saved, spent = (_money(1000 * each / score.requests) for each in (self.money, self.spent))
        return [*lines, f"For every 1,000 requests, that saves {saved} of the {spent} they cost."]

    def _against_budget(self, share: float, low: float, high: float) -> str:
        if high <= self.budget:
            standing = "That is within it."
        elif low > self.budget:
            standing = "That is over it."
        else:
            standing = "More hits are needed to tell whether it is kept."
        return (
            f"Of the hits for another wording, {share:.1%} were wrong (95% interval {low:.1%} to "
            f"{high:.1%}), against a budget of {self.budget * 100:g}%. {standing}"
        )

    def warnings(self) -> list[str]:
        lines = []
        if self.score.requests < SMALL_LOG:
            lines.append(
                f"This log is small, so take these figures as rough. A cache starts empty and "
                f"learns as it goes: replay at least {SMALL_LOG:,} requests to judge it."
            )
        if self.skipped:
            lines.append(f"Not replayed: {len(self.skipped):,} of the file's rows.")
        return lines + listed(self.skipped)

    def figures(self) -> list[tuple[str, str]]:
        score = self.score
        tiers = [
            (f"  {tier}", f"{hits:,} ({hits / score.requests:.1%})")
            for tier, hits in score.by_tier.items()
        ]
        causes = ", ".join(f"{cause} {count:,}" for cause, count in score.by_cause.items())
        return [
            ("Setting", str(self.setting)),
            ("Requests", f"{score.requests:,}"),
            ("Hits", f"{score.hits:,} ({score.hit_rate:.1%})"),
            *tiers,
            ("Wrong hits", str(score.all)),
            ("  of inexact hits", str(score.inexact)),
            ("Misses", causes),
            ("Calls saved", f"{score.hits:,}"),
            *([] if self.money is None else [("Money saved", _money(self.money))]),
        ]

    def as_dict(self) -> dict[str, Any]:
        return self.score.as_dict() | {
            "verdict": self.verdict(),
            "setting": {self.setting.name: self.setting.value},
            "budget": self.budget,
            "checked_by": self.basis,
            "calls_saved": self.score.hits,
            "money_saved": self.money,
            "money_saved_per_1000": self.money and 1000 * self.money / self.score.requests,
            "advice": msgspec.to_builtins(self.advice),
            "skipped": [note._asdict() for note in self.skipped],
            "worst": [doubt._asdict() for doubt in self.worst],
        }

    def __str__(self) -> str:
        lines = [self.verdict(), *self.findings(), *self.warnings(), ""]
        lines += [f"{name:<19}{value}" for name, value in self.figures()]
        if self.advice:
            lines += [
                "",
                "Why known questions missed:",
                *map(_printable, advice.lines(self.advice)),
            ]
        lines += ["", *self.notes]
        for doubt in self.worst:
            lines += [
                "",
                f"{doubt.finding.capitalize()} {doubt.tier} hit",
                f"  {doubt.where} asked: {doubt.asked}",
                f"  {doubt.source_where} served it: {doubt.matched}",
            ]
            if doubt.wanted:
                lines += [f"  wanted: {doubt.wanted}", f"  got:    {doubt.served}"]
        return "\n".join(lines)


def _money(amount: float) -> str:
    """Two decimals, or as many as two significant digits take."""
    decimals = max(2, 1 - floor(log10(amount))) if amount else 2
    return f"{amount:,.{decimals}f}"


def basis_of(queries: LoggedRequests) -> str | None:
    """What a log's hits can be checked by."""
    if any(query.label for query in queries):
        return "labels"
    return "judge" if any(query.answer for query in queries) else None


def _worst(queries: LoggedRequests, served: Sequence[Served], count: int) -> list[DoubtfulHit]:
    """Wrong hits, the most confident first, then doubtful ones, the least confident first."""

    def rank(number: int) -> tuple[bool, bool, float]:
        hit = served[number]
        wrong = hit.verdict is Verdict.DISAGREE
        return not wrong, hit.tier is Tier.EXACT, -hit.confidence if wrong else hit.confidence

    suspects = [
        number
        for number, hit in enumerate(served)
        if hit.verdict is Verdict.DISAGREE
        or (hit.tier is Tier.SEMANTIC and hit.verdict is not Verdict.AGREE)
    ]
    doubts: dict[tuple[str, str], DoubtfulHit] = {}
    for number in sorted(suspects, key=rank):
        if len(doubts) >= count:
            break
        hit = served[number]
        asked, source = queries[number], queries[hit.source]
        if not _is_private(asked) and not _is_private(source):
            doubt = DoubtfulHit(
                _FINDINGS[hit.verdict], str(hit.tier), *_shown(asked), *_shown(source)
            )
            doubts.setdefault((doubt.asked, doubt.matched), doubt)
    return list(doubts.values())


def _is_private(query: LoggedRequest) -> bool:
    texts = query.question, query.answer or "", query.label or ""
    return any(is_private_message(text) or holds_secret(text) for text in texts)


def _shown(query: LoggedRequest) -> tuple[int, str, str, str]:
    answer = query.label or query.answer or ""
    return query.line, query.where, _one_line(query.question), _one_line(answer)


def _one_line(text: str) -> str:
    return _printable(text[:_LONGEST_SHOWN]) + "…" * (len(text) > _LONGEST_SHOWN)


def _printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else " " for char in text)
