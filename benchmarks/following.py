"""What a process pays, in processor time, for each answer that another process stores on Redis.

    python -m benchmarks.following DATA

It reads the change in the log, and learns from the training event. The fleet plan rests on these.
"""

import argparse
import tempfile
import time
from contextlib import closing
from pathlib import Path

from askonce import Cache
from askonce.stores import open_store
from askonce.stores.base import Topic
from benchmarks.streams import load
from tests.servers.redis import Redis

_ANSWERS = 1_500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    rows = load(parser.parse_args().data, "bitext", "real", 0)[:_ANSWERS]
    with tempfile.TemporaryDirectory() as folder, Redis(folder) as server:
        url = server.url + "?timeout=10"
        with closing(open_store(url)) as store:
            position = store.head().position
            with Cache(url) as writer:
                writer.flush()
                for row in rows:
                    writer.get_or_compute(row.question, lambda _, row=row: row.answer)
                    writer.flush()
            events = len(store.journal.read(Topic.TRAINING_EVENTS, 0, 10 * _ANSWERS))
            began = time.process_time()
            changes = store.log.read(position).changes
            each = (time.process_time() - began) / len(changes)
            print(f"reading a change: {each * 1e6:.0f} µs")
        began = time.process_time()
        with Cache(url) as follower:  # the model is loaded already
            follower.flush()
            each = (time.process_time() - began) / events
        print(f"learning from an event, and indexing its entry: {each * 1e6:.0f} µs")


if __name__ == "__main__":
    main()
