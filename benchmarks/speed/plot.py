"""The README's picture."""

from pathlib import Path

_PANELS = {
    "Exact hit in process, µs\n(less is better)": {
        "askonce": "exact: get",
        "SHA-256 + TTLCache": "exact: recipe",
    },
    "Semantic hit, µs\n(less is better)": {
        "askonce, clear match": "semantic hit: askonce",
        "askonce, with the transformer": "semantic hit that needs the transformer",
        "MiniLM + flat scan": "semantic hit: fp32 pass and flat scan",
        "GPTCache": "semantic hit: GPTCache",
    },
    "Gateway hits a second\n(more is better)": {
        "askonce": "gateway hits: askonce",
        "Bare ASGI app": "gateway hits: bare ASGI",
        "LiteLLM": "gateway hits: LiteLLM",
    },
    "Gateway miss, ms of processor\n(less is better)": {
        "askonce": "plain miss: askonce",
        "Bare forwarder": "plain miss: forwarder",
        "LiteLLM": "plain miss: LiteLLM",
    },
}


def plot(figures: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 4), layout="constrained")
    for axes, (title, bars) in zip(figure.subplots(2, 2).flat, _PANELS.items(), strict=True):
        values = [figures[name] for name in bars.values()]
        colours = ["#2563eb" if label.startswith("askonce") else "#a8b0bd" for label in bars]
        labels = [f"{value:,.{2 if value < 100 else 0}f}" for value in values]
        axes.bar_label(axes.barh(list(bars), values, 0.6, color=colours), labels, padding=4)
        axes.set(xticks=[], xlim=(0, max(values) * 1.35), ylim=(3.5, -0.5))
        axes.set_title(title, fontsize=10, loc="left")
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)
