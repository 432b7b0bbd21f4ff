"""Progress on standard error, so that standard output holds only the result."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

_REQUESTS_IN_A_LINE = 2_000


@contextmanager
def showing_progress(total: int) -> Iterator[Callable[[], object]]:
    """Yields the function to call after each request. Off a terminal, it prints plain lines."""
    console = Console(stderr=True)
    if console.is_terminal:
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=console, transient=True) as progress:
            task = progress.add_task("Replaying", total=total)
            yield lambda: progress.advance(task)
        return
    numbers, step = count(1), max(_REQUESTS_IN_A_LINE, total // 20)

    def advance() -> None:
        if (done := next(numbers)) % step == 0:
            print(f"Replayed {done:,} of {total:,} requests", file=sys.stderr)

    yield advance
