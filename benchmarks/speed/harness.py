"""Timing, data and reporting that all parts share."""

import multiprocessing
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS = {
    "gptcache": "gptcache==0.1.44 faiss-cpu sqlalchemy onnxruntime tokenizers<1 huggingface-hub",
    "litellm": "litellm[proxy]",
}


@dataclass
class Run:
    data: Path
    work: Path
    entries: int
    figures: dict[str, float] = field(default_factory=dict)

    def report(self, name: str, value: float, unit: str, beside: str | None = None) -> None:
        self.figures[name] = value
        ratio = f"  ({value / self.figures[beside]:.3g} x {beside})" if beside else ""
        print(f"{name:<58}{value:>12,.{2 if value < 100 else 0}f} {unit}{ratio}", flush=True)

    def measure(self, module: str, part: str) -> dict[str, float]:
        """Runs one part, and gives all the figures so far."""
        getattr(import_module(f"benchmarks.speed.{module}"), part)(self)
        return self.figures

    def banking(self) -> list[tuple[str, str]]:
        lines = (self.data / "streams" / "banking77.tsv").read_text("utf-8").split("\n")
        rows = [(q, label) for q, _, label in (line.partition("\t") for line in lines if line)]
        random.Random(7).shuffle(rows)
        return rows

    def store(self, name: str) -> str:
        for old in self.work.glob(f"{name}.db*"):
            if old.is_file():
                old.unlink()
        return f"sqlite:///{self.work}/{name}.db"


def in_turns(calls: Mapping[str, Callable[[], object]], rounds: int = 15) -> dict[str, float]:
    """Median seconds a call. Taking turns spreads the machine's moods evenly over all."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            times[name].append(timed(call))
    return {name: statistics.median(taken) for name, taken in times.items()}


def timed(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]


def status_bytes(process: int | str, name: str) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition(name + ":")[2].split()[0]) * 1024


def resident_megabytes(process: int | str = "self") -> float:
    return status_bytes(process, "VmRSS") / 2**20


def processor_seconds(process: int) -> float:
    """Of a running process and its children. /proc's own figures are too coarse."""
    children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    own = time.clock_gettime(~process << 3 | 2)  # Linux's name for a process's clock
    return own + sum(processor_seconds(int(child)) for child in children)


def distinct_questions(run: Run, seed: int = 0) -> Iterator[str]:
    """Endless English questions: the start of one real question and the end of another."""
    lines = (run.data / "pairs" / "quora.tsv").read_text("utf-8").split("\n")
    texts = [line.partition("\t")[0].split() for line in lines]
    texts = [words for words in texts if 8 <= len(words) <= 16]
    rng = random.Random(seed)
    while True:
        start, end = rng.choice(texts), rng.choice(texts)
        yield " ".join(start[: len(start) * 2 // 3] + end[len(end) // 2 :])


def peer_environment(name: str) -> Path:
    """The `bin` folder of a peer's own environment, installed on first use."""
    folder = (ROOT / ".tools").resolve() / "peers" / name
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin" / "pip", "install", "-q", *PEERS[name].split()], check=True)
    return folder / "bin"
