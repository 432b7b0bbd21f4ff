"""Every speed measurement: python -m benchmarks.speed DATA [SECTION or PART ...]

With no name it runs each section but `details`. Run nothing else meanwhile. All servers are its
own, on 127.0.0.1; those of Redis need `scripts/get_servers.py` to have run.
"""

import argparse
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.speed.harness import Run, in_a_new_process
from benchmarks.speed.plot import plot

# Each part is a function of one of this package's modules.
SECTIONS = {
    "library": "exact.exact exact.embeddings semantic.semantic tiers.tiers",
    "gateway": "gateway.hits tiers.inexact gateway.crowded gateway.streams gateway.bodies "
    "gateway.start",
    "origin": "misses.misses misses.learning misses.mixed",
    "conversations": "chats.chats",
    "interfaces": "protocols.api protocols.protocols",
    "operating": "bulk.commands bulk.invalidation bulk.topics",
    "size": "scale.scale",
    "redis": "fleet.redis_hits fleet.redis_memory fleet.spread fleet.faults",
    "large": "large.requests large.refusals large.erasing large.journal",
    "details": "misses.paced misses.variants stages.stages scale.growth scale.saving scale.churn "
    "scale.eviction fleet.nodes limits.distant limits.capped limits.redis_clients large.migrating",
}
MODULES = dict(part.split(".")[::-1] for parts in SECTIONS.values() for part in parts.split())


def parts_of(name: str) -> list[str]:
    return [part.rpartition(".")[2] for part in SECTIONS.get(name, name).split()]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name}: {' '.join(parts_of(name))}" for name in SECTIONS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("data", type=Path, help="the folder that the manual describes")
    parser.add_argument("names", nargs="*", help="sections or parts, as listed below")
    parser.add_argument("--entries", type=int, default=1_000_000, help="of the large scope")
    parser.add_argument("--work", type=Path, help="keep the large stores here, for the next run")
    parser.add_argument("--plot", type=Path, help="needs exact, semantic, hits and misses")
    options = parser.parse_args()
    names = options.names or [name for name in SECTIONS if name != "details"]
    if unknown := set(names) - {*SECTIONS, *MODULES}:
        parser.error(f"there is no section or part called {unknown.pop()}")
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(options.data, (options.work or Path(scratch)).resolve(), options.entries)
        run.work.mkdir(parents=True, exist_ok=True)
        for part in (part for name in names for part in parts_of(name)):
            print(f"\n== {part}", flush=True)
            began = time.monotonic()
            try:
                # So that no part finds another's texts remembered, or its threads running.
                run.figures |= in_a_new_process(run.measure, MODULES[part], part)
            except Exception:
                traceback.print_exc()
                failed.append(part)
            print(f"== {part} took {time.monotonic() - began:.0f} s", flush=True)
    if options.plot:
        plot(run.figures, options.plot)
    if failed:
        raise SystemExit(f"These parts failed: {' '.join(failed)}")


if __name__ == "__main__":
    main()
