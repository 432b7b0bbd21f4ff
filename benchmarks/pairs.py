"""Cold start: cache one question, ask another, and count the right and the wrong hits.

    python benchmarks/pairs.py DATA/pairs [--skip N] [--limit N] [--show]

Each `*.tsv` file in the folder has rows of cached question, asked question and label, where 1 says
that one answer serves both. Every pair gets its own scope, and all answers differ, so no evidence
ever speaks for a hit.
"""

import argparse
from collections import Counter
from pathlib import Path

from askonce import Cache

ROWS = 4000  # of each file


def measure(rows: list[list[str]], show: bool = False) -> str:
    seen, served = Counter[str](), Counter[str]()
    with Cache("memory://") as cache:
        for number, (cached, asked, label, *_) in enumerate(rows):
            cache.put(cached, f"Answer {number}.", scope=number)
            cache.flush()
            hit = cache.get(asked, scope=number).hit
            seen[label] += 1
            served[label] += hit
            if show and hit and label == "0":
                print(f"wrong hit: {cached} | {asked}")
    return " | ".join(
        f"{served[label] / max(seen[label], 1):.1%} ({served[label]} of {seen[label]})"
        for label in "10"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--skip", type=int, default=0, help="rows to leave out of each file")
    parser.add_argument("--limit", type=int, default=ROWS, help="rows to use from each file")
    parser.add_argument("--show", action="store_true", help="print the wrong hits")
    args = parser.parse_args()
    paths = sorted(args.folder.glob("*.tsv"))
    if not paths:
        parser.error(f"{args.folder} holds no .tsv files")
    print("| Set | Same question, served | Different question, served |\n|---|---|---|")
    for path in paths:
        rows = [line.split("\t") for line in path.read_text("utf-8").split("\n") if line]
        figures = measure(rows[args.skip : args.skip + args.limit], args.show)
        print(f"| {path.stem} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
