"""The findings of one replay, for people and for scripts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from askonce.admission.privacy import holds_personal_data, holds_secret
from askonce.kinds import Tier
from askonce.match.judge import Verdict
from askonce.replay.log import Query
from askonce.replay.player import Setting
from askonce.replay.scores import Score, Served

_LONGEST_SHOWN = 200
_FINDINGS = {Verdict.DISAGREE: "wrong", Verdict.UNSURE: "unsure", None: "unchecked"}
_BASES = {
    "labels": "Hits are checked against the log's labels.",
    "judge": "Hits are checked by comparing answers, with the judge that the cache learns from. "
    "It can miss what a label would catch.",
    None: "The log has no answers or labels, so wrong hits are unmeasured and the cache learns "
    "nothing. It would serve more in use.",
}


class Doubt(NamedTuple):
    """A hit that deserves a look."""

    finding: str
    tier: str
    line: int
    asked: str
    wanted: str
    source_line: int
    matched: str
    served: str


class Summary:
    def __init__(
        self,
        queries: Sequence[Query],
        served: Sequence[Served],
        setting: Setting,
        cost_per_call: float | None = None,
        worst: int = 5,
    ) -> None:
        self.served = served
        self.setting = setting
        self.score = Score(served)
        self.basis = basis_of(queries)
        self.money = None if cost_per_call is None else cost_per_call * self.score.hits
        self.worst = _worst(queries, served, worst)
        self.notes = [_BASES[self.basis]]
        if queries[0].time is None:
            self.notes.append("Entries never expire here; --ttl applies a lifetime.")

    def figures(self) -> list[tuple[str, str]]:
        score = self.score
        tiers = [
            (f"  {tier}", f"{hits:,} ({hits / score.requests:.1%})")
            for tier, hits in score.by_tier.items()
        ]
        money = "give --cost-per-call" if self.money is None else f"{self.money:,.2f}"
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
            ("Money saved", money),
        ]

    def as_dict(self) -> dict[str, Any]:
        return self.score.as_dict() | {
            "setting": {self.setting.name: self.setting.value},
            "checked_by": self.basis,
            "calls_saved": self.score.hits,
            "money_saved": self.money,
            "worst": [doubt._asdict() for doubt in self.worst],
        }

    def __str__(self) -> str:
        lines = [f"{name:<19}{value}" for name, value in self.figures()]
        lines += ["", *self.notes]
        for doubt in self.worst:
            lines += [
                "",
                f"{doubt.finding.capitalize()} {doubt.tier} hit",
                f"  line {doubt.line} asked: {doubt.asked}",
                f"  line {doubt.source_line} served it: {doubt.matched}",
            ]
            if doubt.wanted:
                lines += [f"  wanted: {doubt.wanted}", f"  got:    {doubt.served}"]
        return "\n".join(lines)


def basis_of(queries: Sequence[Query]) -> str | None:
    if any(query.label for query in queries):
        return "labels"
    return "judge" if any(query.answer for query in queries) else None


def _worst(queries: Sequence[Query], served: Sequence[Served], count: int) -> list[Doubt]:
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
    doubts: dict[tuple[str, str], Doubt] = {}
    for number in sorted(suspects, key=rank):
        if len(doubts) >= count:
            break
        hit = served[number]
        asked, source = queries[number], queries[hit.source]
        if not _is_private(asked) and not _is_private(source):
            doubt = Doubt(_FINDINGS[hit.verdict], str(hit.tier), *_shown(asked), *_shown(source))
            doubts.setdefault((doubt.asked, doubt.matched), doubt)
    return list(doubts.values())


def _is_private(query: Query) -> bool:
    texts = query.question, query.answer or "", query.label or ""
    return any(holds_personal_data(text) or holds_secret(text) for text in texts)


def _shown(query: Query) -> tuple[int, str, str]:
    return query.line, _one_line(query.question), _one_line(query.label or query.answer or "")


def _one_line(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    line = "".join(char if char.isprintable() else " " for char in text[:_LONGEST_SHOWN])
    return line + "…" * (len(text) > _LONGEST_SHOWN)
