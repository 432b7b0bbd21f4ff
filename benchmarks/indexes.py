"""The local index against LSH, on one scope of growing size.

    python benchmarks/indexes.py DATA [SIZE ...]

Entries are fingerprints of the questions in DATA/pairs; when those run out, of halves of two
questions joined. Queries are held-out rewordings of the entries. The true nearest entry comes from
a full scan. "Close" queries have it at a cosine of 0.8 or more, as most that can hit do.
Searching and adding are in processor time. Memory is read from /proc, so this needs Linux.
"""

import argparse
import math
import os
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import chain, islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from askonce.encoders.managed import load_encoder
from askonce.indexes.base import Point, pack
from askonce.indexes.local import LocalIndex, closest

SCOPE = bytes(16)
QUERIES = 1000
NEIGHBOURS = 16
CLOSE = 0.8
ROUNDING = 1e-4
SETS = ("quora", "lcqmc", "afqmc", "medical_zh")


def questions(data: Path) -> tuple[list[str], Iterator[str]]:
    """The queries, and an endless supply of entries that begins with their counterparts."""
    dice = random.Random(0)
    sets = [
        [line.split("\t") for line in (data / "pairs" / f"{name}.tsv").read_text().split("\n")[:-1]]
        for name in SETS
    ]
    pairs = list(chain(*sets))
    dice.shuffle(pairs)
    asked = [pair for pair in pairs if pair[2] == "1"][:QUERIES]
    queries = [pair[1] for pair in asked]
    held_out = set(queries)
    real = dict.fromkeys([pair[0] for pair in asked] + [t for pair in pairs for t in pair[:2]])

    def joined() -> Iterator[str]:
        while True:
            [rows] = dice.choices(sets, [len(rows) for rows in sets])
            a, b = (row[0].split() if " " in row[0] else row[0] for row in dice.sample(rows, 2))
            yield words(a[: len(a) // 2]) + words(b[len(b) // 2 :])

    def words(half: list[str] | str) -> str:
        return half if isinstance(half, str) else " ".join(half) + " "

    return queries, (text for text in chain(real, joined()) if text not in held_out)


class SimHash:
    """Tables of buckets keyed by the signs of random projections, then the exact cosine.

    It is built once, as sorted arrays of centred vectors' codes: the kindest setting for LSH.
    """

    def __init__(self, rows: np.ndarray, tables: int) -> None:
        self.rows = rows
        self.bits = max(8, round(math.log2(len(rows))) - 2)
        self.tables = tables
        self.centre = rows[:10_000].mean(axis=0, dtype=np.float32)
        shape = (rows.shape[1], tables * self.bits)
        self.planes = np.random.default_rng(0).standard_normal(shape, np.float32)
        blocks = [self.codes(rows[at : at + 10_000]) for at in range(0, len(rows), 10_000)]
        codes = np.concatenate(blocks).ravel()
        self.members = (codes.argsort() // tables).astype(np.uint32)
        self.starts = np.concatenate([[0], np.bincount(codes, minlength=tables << self.bits)])
        self.starts = self.starts.cumsum()

    def codes(self, rows: np.ndarray) -> np.ndarray:
        signs = ((rows - self.centre) @ self.planes > 0).reshape(len(rows), self.tables, self.bits)
        codes = signs @ (1 << np.arange(self.bits)) + (np.arange(self.tables) << self.bits)
        return codes.astype(np.int32)

    def nearest(self, vector: np.ndarray) -> int:
        query = np.frombuffer(pack(vector), np.int8)
        codes = self.codes(query[None])[0]
        spans = zip(self.starts[codes].tolist(), self.starts[codes + 1].tolist(), strict=True)
        members = np.concatenate([self.members[start:end] for start, end in spans])
        if not len(members):
            return 0
        return members[closest(self.rows.take(members, 0), query, NEIGHBOURS)[0][1]]


def unit(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def measure(nearest: Callable[[np.ndarray], int], queries, rows, best) -> str:
    found, micros = [], []
    for query in queries:
        start = time.thread_time()
        found.append(nearest(query))
        micros.append((time.thread_time() - start) * 1e6)
    right = (unit(rows[found]) * queries).sum(axis=1) >= best - ROUNDING
    close = best >= CLOSE
    return (
        f"{np.median(micros):.0f} | {np.mean(micros):.0f} | "
        f"{right.mean():.1%} | {right[close].mean():.1%}"
    )


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def local_row(rows: np.ndarray, queries: np.ndarray, best: np.ndarray) -> str:
    index, before, start = LocalIndex(), resident_bytes(), time.process_time()
    for at in range(0, len(rows), 1024):
        batch = enumerate(rows[at : at + 1024], at)
        index.add([Point(SCOPE, n.to_bytes(16), row.tobytes(), math.inf) for n, row in batch])
    index.wait_for_graphs()
    adding = (time.process_time() - start) / len(rows) * 1e6
    memory = (resident_bytes() - before) / len(rows)
    searching = measure(
        lambda query: int.from_bytes(index.search(SCOPE, query, NEIGHBOURS)[0][0]),
        *(queries, rows, best),
    )
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        index.save(Path(folder), b"")
        saved = time.perf_counter()
        loaded = LocalIndex.load(Path(folder))
        loading = time.perf_counter() - saved
    assert loaded and len(loaded[0]) == len(rows)
    return f"{searching} | {memory:.0f} | {adding:.0f} | {saved - start:.2f} | {loading:.2f}"


def alone(*arguments: np.ndarray) -> str:
    """In a new process, where no memory freed earlier can hide the index's own."""
    context = get_context("spawn")
    with context.Pool(1, import_module, ["askonce.indexes.graph"]) as pool:
        return pool.apply(local_row, arguments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000])
    arguments = parser.parse_args()
    encoder = load_encoder()
    encoder.wait()

    def packed(texts) -> np.ndarray:
        vectors = [pack(encoder.fingerprint(text.lower())) for text in texts]
        return np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)

    asked, entries = questions(arguments.data)
    queries, everything = unit(packed(asked)), packed(islice(entries, max(arguments.sizes)))
    print(
        "| Entries | Index | Median µs | Mean µs | Nearest found | When close | Bytes an entry "
        "| Add µs | Save s | Load s |\n" + "|---" * 10 + "|"
    )
    for size in arguments.sizes:
        rows = everything[:size]
        blocks = (unit(rows[at : at + 50_000]) for at in range(0, size, 50_000))
        best = np.max([(queries @ block.T).max(axis=1) for block in blocks], axis=0)
        print(f"| {size:,} | askonce | {alone(rows, queries, best)} |", flush=True)
        for tables in (16, 48, 128):
            lsh = SimHash(rows, tables)
            memory = (rows.nbytes + lsh.members.nbytes + lsh.starts.nbytes) / size
            searching = measure(lsh.nearest, queries, rows, best)
            print(f"| {size:,} | LSH, {tables} tables | {searching} | {memory:.0f} | | | |")


if __name__ == "__main__":
    main()
