"""Usage: python -m benchmarks.speed DATA [PART ...]. Run nothing else meanwhile."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed import (
    bulk,
    chats,
    exact,
    gateway,
    misses,
    protocols,
    scale,
    semantic,
    stages,
)
from benchmarks.speed.harness import Run
from benchmarks.speed.plot import plot

PARTS = {
    part.__name__: part
    for part in (
        *(exact.exact, exact.embeddings, semantic.semantic),
        *(gateway.hits, gateway.crowded, gateway.streams, gateway.bodies, gateway.start),
        *(protocols.api, protocols.protocols),
        *(misses.misses, misses.learning, misses.paced, misses.variants, misses.mixed),
        *(stages.stages, chats.chats),
        *(bulk.commands, bulk.invalidation, scale.eviction, scale.churn, scale.scale),
        *(scale.growth, scale.saving),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/benchmarks.md describes")
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(PARTS)}; default all")
    parser.add_argument("--entries", type=int, default=1_000_000, help="of the large scope")
    parser.add_argument("--work", type=Path, help="keep the large stores here, for the next run")
    parser.add_argument(
        "--plot", type=Path, help="needs the parts exact, semantic, hits and misses"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(options.data, (options.work or Path(scratch)).resolve(), options.entries)
        run.work.mkdir(parents=True, exist_ok=True)
        for name in options.parts or PARTS:
            PARTS[name](run)
    if options.plot:
        plot(run.figures, options.plot)


if __name__ == "__main__":
    main()
