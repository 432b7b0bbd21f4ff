"""Compares shadow mode's forecast with a live run, through the real gateway.

    python -m benchmarks.shadow STREAM.jsonl

Each line has a `question`, and the `answer` that a mock upstream gives to it.
"""

import argparse
import json
from pathlib import Path

from tests.admin.support import TOKEN, Admin
from tests.gateway.clients import Chat
from tests.support.gateway import GatewayProcess
from tests.support.upstream import MockUpstream


def run(rows: list[dict[str, str]], *flags: str) -> tuple[dict, int]:
    """The gateway's totals, and how many replies were not the upstream's answer."""
    row, changed = {}, 0
    with (
        MockUpstream(lambda _: row["answer"], delay=0.01) as upstream,
        GatewayProcess(upstream.url, args=["--admin-token", TOKEN, *flags]) as gateway,
    ):
        chat = Chat(gateway.url, "key")
        for row in rows:
            reply = chat.post(json=chat.body(row["question"])).json()
            changed += reply["choices"][0]["message"]["content"] != row["answer"]
        return Admin(gateway.url).get("stats").json()["stats"], changed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stream", type=Path)
    rows = [json.loads(line) for line in parser.parse_args().stream.read_bytes().splitlines()]
    stats, changed = run(rows, "--shadow")
    forecast = stats["shadow"]
    print(f"shadow: {forecast['hits'] / len(rows):.1%} would hit; {changed} replies changed")
    print(f"        inexact {forecast['inexact']}, exact {forecast['exact']}", flush=True)
    print(f"live:   {run(rows)[0]['hit_rate']:.1%} hit, of {len(rows):,} requests")


if __name__ == "__main__":
    main()
