"""Picks a setting on some rows and measures it on the others.

The best of many settings looks better than it is on the rows that chose it. So a setting must show
that it meets the target, with its whole interval, and the figures come from rows held out.
"""

from collections.abc import Mapping, Sequence
from typing import Any
from zlib import crc32

from askonce.replay.pairs import LabelledPair
from askonce.replay.player import Setting
from askonce.replay.scores import Score, Served


def held_out_of_log(rows: int) -> list[bool]:
    """The last third: the cache goes on from the rows before, as it would in use."""
    return [3 * number >= 2 * rows for number in range(rows)]


def held_out_of_pairs(pairs: Sequence[LabelledPair]) -> list[bool]:
    """About a third, keeping together the pairs that share their first question."""
    return [crc32(pair.first.encode()) % 3 == 0 for pair in pairs]


class Recommendation:
    """The setting to use, and why. It is None when the rows speak against any inexact hit."""

    def __init__(
        self, served: Mapping[Setting, Sequence[Served]], held_out: Sequence[bool], target: float
    ) -> None:
        def scores(side: bool) -> dict[Setting, Score]:
            return {
                setting: Score(
                    [hit for hit, out in zip(hits, held_out, strict=True) if out == side]
                )
                for setting, hits in served.items()
            }

        self.target = target
        self.proven = False
        self.fitted, self.held_out = scores(False), scores(True)
        self.setting, self.reason = self._choose()

    def _choose(self) -> tuple[Setting | None, str]:
        fitted, target = self.fitted, self.target
        wrong = {setting: score.inexact for setting, score in fitted.items()}
        budgets = [each for each in fitted if each.name == "max_error" and each.value <= target]
        # A budget within the target audits itself in use, so it stands unless the rows refute it.
        standing = [each for each in budgets if wrong[each].interval[0] <= target]
        proven = [each for each in fitted if wrong[each].interval[1] <= target]
        if not standing + proven:
            return None, "No setting met the target. Check the labels, or raise --max-error."
        # Between settings that are not proven, a few more hits are chance.
        safe = max(standing, key=lambda each: each.value, default=None)
        best = max([*filter(None, [safe]), *proven], key=lambda each: fitted[each].hits)
        self.proven = best in proven
        if self.proven:
            return best, "It served the most among the settings shown to meet the target."
        return best, (
            f"Proving a target of {target:.2%} takes more checked inexact hits than "
            f"its {wrong[best].checked:,}. A budget is still the safe choice, "
            "since it audits its own hits in use."
        )

    def as_dict(self) -> dict[str, Any]:
        chosen = self.setting
        return {
            "target": self.target,
            "recommended": {chosen.name: chosen.value} if chosen else {"semantic": False},
            "proven": self.proven,
            "reason": self.reason,
            "held_out": self.held_out[chosen].as_dict() if chosen else None,
            "settings": [
                {
                    setting.name: setting.value,
                    "fitted": score.as_dict(),
                    "held_out": self.held_out[setting].as_dict(),
                }
                for setting, score in sorted(self.fitted.items())
            ],
        }

    def __str__(self) -> str:
        rows = next(iter(self.fitted.values())).requests
        choice = f"Cache({self.setting or 'semantic=False'})"
        unproven = self.setting and not self.proven
        lines = [
            f"These rows can't show a best setting. Keep {choice}."
            if unproven
            else f"Recommended: {choice}",
            self.reason,
            "",
            f"On {rows:,} rows to choose by:",
            f"  {'':<17}{'Hits':>6}  Wrong, of inexact hits",
        ]
        lines += [
            f"  {setting!s:<17}{score.hit_rate:>6.1%}  {score.inexact}"
            for setting, score in sorted(self.fitted.items())
        ]
        if self.setting:
            score = self.held_out[self.setting]
            lines += [
                "",
                f"On {score.requests:,} rows held out: {score.hit_rate:.1%} hits",
                f"Wrong, of inexact hits: {score.inexact}",
            ]
            if (score.inexact.share or 0) > self.target:
                lines.append(f"That is above the target of {self.target:.2%}.")
        return "\n".join(lines)
