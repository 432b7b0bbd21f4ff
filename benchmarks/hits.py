"""Prints every hit rate that the manual quotes, with default settings.

    python -m benchmarks.hits DATA [--only streams gateway faq pairs] [--seeds 3 4 5 6 7 8]

The matcher is tuned on seeds 0 to 2, so the default seeds are others. All parts take about a
quarter of an hour.

streams  Labelled questions go through an empty cache: see `benchmarks.streams`. The warm cache is
         then asked look-alikes, which none of its answers fits.
gateway  Bitext again, through `askonce serve` and the OpenAI SDK. Its timing varies between runs.
faq      An FAQ is loaded, and users' messages are asked, with no verifier.
pairs    One question is cached and another is asked, with nothing learned: see `benchmarks.pairs`.
"""

import argparse
from pathlib import Path
from statistics import mean

from askonce import Cache
from benchmarks import pairs
from benchmarks.streams import (
    Reply,
    article,
    lines,
    load,
    load_faq,
    play,
    remembering_vectors,
    replay_through_gateway,
    share,
)

STREAMS = (
    ("banking77", "fixed", "familiar_words"),
    ("support_zh", "fixed", None),
    ("bitext", "real", "must_miss_bitext"),
    ("grounded_zh", "real", "must_miss_zh"),
)
COLUMNS = "Hits", "In the last quarter", "Hits wrong", "On the worst seed"


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def table(*columns: str) -> None:
    print()
    row(*columns)
    print("|---" * len(columns) + "|")


def summary(runs: list[list[Reply]]) -> list[str]:
    """The cells for `COLUMNS`. All but the last are means over the runs."""
    hits = [share([bool(each.tier) for each in run]) for run in runs]
    late = [share([bool(each.tier) for each in run[len(run) * 3 // 4 :]]) for run in runs]
    wrong = [share([each.wrong for each in run if each.tier]) for run in runs]
    return [f"{mean(hits):.1%}", f"{mean(late):.1%}", f"{mean(wrong):.2%}", f"{max(wrong):.2%}"]


def streams(data: Path, seeds: list[int]) -> None:
    table("Stream", "Answers", *COLUMNS, "Look-alikes served, by seed")
    for name, traffic, must_miss in STREAMS:
        look_alikes = lines(data / "streams" / f"{must_miss}.tsv") if must_miss else []
        runs, served = [], []
        for seed in seeds:
            with Cache("memory://") as cache:
                runs.append(play(cache, load(data, name, traffic, seed)))
                served.append(sum(cache.get(line.split("\t")[0]).hit for line in look_alikes))
        fooled = f"{', '.join(map(str, served))} of {len(look_alikes)}" if must_miss else ""
        row(name, traffic, *summary(runs), fooled)


def gateway(data: Path, seeds: list[int]) -> None:
    table("Through the gateway", *COLUMNS)
    runs = [replay_through_gateway(load(data, "bitext", "real", seed))[0] for seed in seeds]
    row("bitext", *summary(runs))


def faq(data: Path, _seeds: list[int]) -> None:
    table("FAQ", "Served, of the messages that it answers", "Wrong")
    for path in sorted((data / "faq").glob("*.tsv")):
        wordings, asked = load_faq(path)
        with Cache("memory://") as cache:
            cache.warm([(texts, answer) for answer, texts in wordings.items()])
            cache.flush()
            served = []
            for question, wanted in asked:
                value = cache.get_or_compute(question, lambda text: article("?" + text)).value
                served += [value == wanted] if value in wordings else []
                cache.flush()
        answerable = sum(wanted in wordings for _, wanted in asked)
        row(path.stem, f"{sum(served) / answerable:.1%}", f"{served.count(False)} of {len(served)}")


def cold_pairs(data: Path, _seeds: list[int]) -> None:
    table("Pairs", "Same question, served", "Different question, served")
    for path in sorted((data / "pairs").glob("*.tsv")):
        row(path.stem, pairs.measure([line.split("\t") for line in lines(path)[: pairs.ROWS]]))


PARTS = {"streams": streams, "gateway": gateway, "faq": faq, "pairs": cold_pairs}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of streams/, answers/, faq/ and pairs/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4, 5, 6, 7, 8])
    args = parser.parse_args()
    with remembering_vectors():
        for part in args.only:
            PARTS[part](args.data, args.seeds)


if __name__ == "__main__":
    main()
