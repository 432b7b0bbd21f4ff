"""The report of a replay: one HTML page with no scripts and no outside files."""

import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from html import escape
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from askonce.diagnosis import advice
from askonce.kinds import Tier
from askonce.replay.player import Setting
from askonce.replay.scores import Score, Served
from askonce.replay.summary import SMALL_LOG, DoubtfulHit, Summary

_MOST_POINTS = 40
_FEWEST_IN_A_POINT = 20
_TIER_COLOURS = ("#0b3954", "#087e8b", "#8fd0d6")
_SERIES = {"max_error": ("Budget", "#087e8b"), "threshold": ("Threshold", "#c8553d")}
_MARKERS = "os^Dv*P"
_TIERS = {
    "exact": "The very same text had been asked before",
    "normalized": "The same but for case, punctuation or courtesy",
    "semantic": "Other words with the same meaning",
}
_CAUSES = {
    "new": "Nothing like it had been asked with the same model, prompt and history",
    "vetoed": "A close question differed in something that matters, such as a number",
    "unexplained": "A close question differed in words that may matter",
    "uncertain": "There was not yet enough evidence that a close question shares its answer",
    "audit": "It would have hit, and went to the model as a spot check",
    "exact_only": "Only the very same text may match, as for a long text or a translation",
    "fresh": "The request asked for a fresh answer",
    "private": "It held personal data, so it was not cached",
    "random": "It asked for something new each time",
    "bypassed": "A rule, or the kind of request, keeps it out of the cache",
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2429; max-width: 60rem; margin: 1.5rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25; margin: .2rem 0 .8rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .4rem }
small, .aside { color: #55636b } td small { display: block }
.warning { background: #fff6e0; border-left: 4px solid #d99a00; padding: .5rem .8rem }
.warning p { margin: .3rem 0 }
.columns { display: grid; gap: 1rem 2.5rem; align-items: start;
  grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)) }
svg { width: 100%; max-width: 30rem; height: auto }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35rem 0;
  border-bottom: 1px solid #dde3e6 }
th + th, td + td { text-align: right; padding-left: 1rem } td + td { white-space: nowrap }
.lines { white-space: pre-wrap; overflow-wrap: anywhere }
article { border: 1px solid #dde3e6; border-radius: 6px; padding: .6rem .8rem; margin: .8rem 0 }
article p { margin: .3rem 0; overflow-wrap: anywhere } article small { display: block }
"""


def page(title: str, summary: Summary, scores: Mapping[Setting, Score]) -> str:
    """The verdict first, then the figures behind it, each with its meaning."""
    score, warnings = summary.score, _paragraphs(summary.warnings())
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Replay of {escape(title)}</title><style>{_STYLE}</style>
<p class="aside">askonce replay of {escape(title)}</p>
<h1>{escape(summary.verdict())}</h1>
<ul>{"".join(f"<li>{escape(line)}</li>" for line in summary.findings())}</ul>
{f'<div class="warning">{warnings}</div>' if warnings else ""}
<h2>Hits: requests answered from the cache</h2>
<div class="columns">
{_counts(score.by_tier, _TIERS, score.requests)}
{_chart(partial(_plot_over_time, served=summary.served))}
</div>
<h2>Misses: requests that went to the model</h2>
{_counts(score.by_cause, _CAUSES, score.requests)}
{_advice(summary)}
<h2>Were the hits right?</h2>
{_paragraphs([*_wrong_hits(score), " ".join(summary.notes)])}
{"".join(map(_card, summary.worst))}
<h2>Other settings</h2>
{_other_settings(summary, scores)}
</html>
"""


def _advice(summary: Summary) -> str:
    if not summary.advice:
        return ""
    text = escape("\n".join(advice.lines(summary.advice)))
    return f'<h2>Why known questions missed</h2>\n<p class="lines">{text}</p>'


def _wrong_hits(score: Score) -> list[str]:
    wrong = score.inexact
    if not wrong.checked:
        return []
    low, high = wrong.interval
    unsure = f" Another {wrong.unsure:,} could not be decided." if wrong.unsure else ""
    return [
        "Normalized and semantic hits are called inexact, since they answer another wording. "
        f"Of the {wrong.checked:,} that were checked, {wrong.wrong:,} got a wrong answer. On more "
        f"such traffic, expect between {low:.1%} and {high:.1%} (a 95% interval).{unsure}"
    ]


def _card(hit: DoubtfulHit) -> str:
    parts = [
        (f"Asked in {hit.where}", hit.asked),
        (f"Answered as in {hit.source_where}", hit.matched),
        ("The log has", hit.wanted),
        ("The cache gave", hit.served),
    ]
    lines = (
        f"<p><small>{escape(name)}</small><bdi>{escape(text)}</bdi></p>"
        for name, text in parts
        if text
    )
    return f"<article><b>{hit.finding.capitalize()} {hit.tier} hit</b>{''.join(lines)}</article>\n"


def _other_settings(summary: Summary, scores: Mapping[Setting, Score]) -> str:
    meaning = (
        "An error budget (max_error) is the share of inexact hits that may be wrong; the cache "
        "learns what it can serve within it. A fixed threshold serves any question that is at "
        "least that similar, unless a safety rule objects."
    )
    rows = [
        (
            escape(str(setting)) + ("<small>used above</small>" * (setting == summary.setting)),
            f"{score.hit_rate:.1%}",
            f"{score.inexact.wrong:,} of {score.inexact.checked:,}"
            + (f"<small>{score.inexact.share:.1%}</small>" if score.inexact.checked else ""),
        )
        for setting, score in sorted(scores.items())
    ]
    table = _table(("Setting", "Hits", "Wrong inexact hits"), rows)
    if summary.score.requests < SMALL_LOG:
        too_few = "This log is too small to choose a setting by: the differences may be chance."
        details = f"<details><summary>Show them anyway</summary>{table}</details>"
        return _paragraphs([meaning, too_few]) + details
    advice = "To choose one, run askonce tune, which tests its choice on rows it has not seen."
    chart = _chart(partial(_plot_against_wrong, scores=scores, budget=summary.budget))
    return f'{_paragraphs([meaning, advice])}<div class="columns">{table}{chart}</div>'


def _chart(plot: Callable[[Axes], None]) -> str:
    """One small chart as SVG, so that it is still readable on a phone."""
    figure = Figure(figsize=(4.8, 3.8), layout="constrained")
    axes = figure.subplots()
    plot(axes)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_ylabel("Hits, share of requests")
    axes.set_ylim(bottom=0)
    # Below the chart, a name can cover neither a point nor another name.
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    drawing = io.StringIO()
    figure.savefig(drawing, format="svg", metadata={"Date": None})
    svg = drawing.getvalue()
    return svg[svg.index("<svg") :]


def _plot_over_time(axes: Axes, served: Sequence[Served]) -> None:
    count = max(1, min(_MOST_POINTS, len(served) // _FEWEST_IN_A_POINT))
    edges = np.linspace(0, len(served), count + 1).astype(int)
    sizes, below = np.diff(edges), np.zeros(count)
    for tier, colour in zip(Tier, _TIER_COLOURS, strict=True):
        shares = np.add.reduceat([int(each.tier is tier) for each in served], edges[:-1]) / sizes
        axes.bar(edges[:-1], shares, sizes, below, align="edge", color=colour, label=tier.value)
        below = below + shares
    axes.set(title="Hits over time", xlabel="Requests replayed", ylim=(0, max(below.max(), 0.05)))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def _plot_against_wrong(axes: Axes, scores: Mapping[Setting, Score], budget: float) -> None:
    for name, (label, colour) in _SERIES.items():
        points = [
            (setting.value, share, score.hit_rate)
            for setting, score in sorted(scores.items())
            if setting.name == name and (share := score.inexact.share) is not None
        ]
        axes.plot([p[1] for p in points], [p[2] for p in points], color=colour, linewidth=1)
        for (value, *point), marker in zip(points, cycle(_MARKERS)):
            text = f"{label} {value * 100:g}%" if name == "max_error" else f"{label} {value:g}"
            axes.plot(*point, marker, color=colour, fillstyle="none", label=text, clip_on=False)
    axes.axvline(budget, color="#55636b", linestyle=":", label=f"Allowed: {budget * 100:g}% wrong")
    axes.set(title="Hits against wrong rate", xlabel="Wrong, share of inexact hits")
    axes.margins(0.15)
    axes.set_xlim(0, max(axes.get_xlim()[1], 0.02))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    if not any(score.inexact.checked for score in scores.values()):
        axes.text(
            0.5, 0.5, "No inexact hit could be checked", ha="center", transform=axes.transAxes
        )


def _counts(counts: Mapping[str, int], meanings: Mapping[str, str], requests: int) -> str:
    rows = [
        (
            f"{name.replace('_', ' ').capitalize()}<small>{meanings.get(name, '')}</small>",
            f"{count:,}",
            f"{count / requests:.1%}",
        )
        for name, count in counts.items()
    ]
    return _table(("Kind", "Requests", "Share"), rows)


def _paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{escape(text)}</p>\n" for text in texts)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML already."""

    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"
