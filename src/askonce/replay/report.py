"""One HTML page with no scripts and no outside files."""

import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from askonce.kinds import Tier
from askonce.replay.player import Setting
from askonce.replay.scores import Score, Served
from askonce.replay.summary import Summary

_MOST_POINTS = 40
_FEWEST_IN_A_POINT = 20
_TIER_COLOURS = ("#0b3954", "#087e8b", "#8fd0d6")
_SERIES = {  # the name, the colour, and where the labels stand
    "max_error": ("error budget", "#087e8b", (6, 5)),
    "threshold": ("fixed threshold", "#c8553d", (6, -9)),
}
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2429; max-width: 64rem; margin: 2rem auto;
  padding: 0 1rem }
table { border-collapse: collapse } svg { max-width: 100%; height: auto }
th, td { text-align: left; vertical-align: top; padding: .3rem 1.2rem .3rem 0;
  border-bottom: 1px solid #dde3e6; white-space: pre-wrap; overflow-wrap: anywhere }
"""


def page(title: str, summary: Summary, scores: Mapping[Setting, Score]) -> str:
    settings = [
        (str(setting), f"{score.hit_rate:.1%}", str(score.inexact))
        for setting, score in sorted(scores.items())
    ]
    doubts = [
        (f"{finding}, {tier}", f"{line}: {asked}", f"{source}: {matched}", wanted, served)
        for finding, tier, line, asked, wanted, source, matched, served in summary.worst
    ]
    worst = _table(("Hit", "Asked", "Served from", "Wanted", "Got"), doubts)
    drawing = io.StringIO()
    plots(summary, scores).savefig(drawing, format="svg", metadata={"Date": None})
    svg = drawing.getvalue()
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Replay of {escape(title)}</title><style>{_STYLE}</style>
<h1>Replay of {escape(title)}</h1>
{_table((), summary.figures())}
<p>{escape(" ".join(summary.notes))}</p>
{svg[svg.index("<svg") :]}
<h2>Other settings</h2>
<p>Fixed thresholds keep the vetoes, so they are wrong less often than a bare cosine cut-off.</p>
{_table(("Setting", "Hits", "Wrong, of inexact hits"), settings)}
<h2>Worst hits</h2>
{worst if doubts else "<p>None to show.</p>"}
</html>
"""


def plots(summary: Summary, scores: Mapping[Setting, Score]) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    over_time, against_wrong = figure.subplots(1, 2)
    _plot_over_time(over_time, summary.served)
    _plot_against_wrong(against_wrong, scores)
    for axes in figure.axes:
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_ylabel("Hits, share of requests")
        axes.set_ylim(bottom=0)
    return figure


def _plot_over_time(axes: Axes, served: Sequence[Served]) -> None:
    count = max(1, min(_MOST_POINTS, len(served) // _FEWEST_IN_A_POINT))
    edges = np.linspace(0, len(served), count + 1).astype(int)
    sizes, below = np.diff(edges), np.zeros(count)
    for tier, colour in zip(Tier, _TIER_COLOURS, strict=True):
        shares = np.add.reduceat([int(each.tier is tier) for each in served], edges[:-1]) / sizes
        axes.bar(edges[:-1], shares, sizes, below, align="edge", color=colour, label=tier.value)
        below = below + shares
    axes.set(title="Hits over time", xlabel="Requests", ylim=(0, max(below.max(), 0.05) * 1.2))
    axes.legend(frameon=False, loc="upper left", ncols=3)


def _plot_against_wrong(axes: Axes, scores: Mapping[Setting, Score]) -> None:
    for name, (label, colour, offset) in _SERIES.items():
        points: dict[tuple[float, float], list[str]] = {}
        for setting, score in sorted(scores.items()):
            if setting.name == name and (share := score.inexact.share) is not None:
                text = f"{setting.value * 100:g}%" if name == "max_error" else f"{setting.value:g}"
                points.setdefault((share, score.hit_rate), []).append(text)
        if points:
            axes.plot(*zip(*points, strict=True), "o-", color=colour, label=label, clip_on=False)
        for point, texts in points.items():
            axes.annotate(
                ", ".join(texts), point, offset, textcoords="offset points", color=colour, size=8
            )
    axes.set(title="Hits against wrong rate", xlabel="Wrong, share of inexact hits")
    axes.margins(0.15)
    axes.set_xlim(0, max(axes.get_xlim()[1], 0.02))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    if axes.lines:
        axes.legend(frameon=False, loc="lower right")
    else:
        axes.text(
            0.5, 0.5, "No inexact hit could be checked", ha="center", transform=axes.transAxes
        )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    head = row("th", header) if header else ""
    return f"<table>\n{head}{''.join(row('td', cells) for cells in rows)}</table>"
