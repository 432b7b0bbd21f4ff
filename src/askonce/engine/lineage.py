"""What a computation inherits from the cached results that it uses."""

import math
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Lineage:
    def __init__(self, members: Collection["Lineage"] = ()) -> None:
        self.parent = current.get()
        self.members = members  # of a batch that is computed in one call
        self.tags: set[str] = set()
        self.expires = math.inf
        self.storable = True

    def inherit(self, tags: Iterable[str], expires: float, storable: bool = True) -> None:
        self.tags.update(tags)
        if expires < self.expires:
            self.expires = expires
        if not storable:
            self.storable = False

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Cached results used inside this block, in this thread or task, pass on to us."""
        previous = current.set(self)
        try:
            yield
        finally:
            current.reset(previous)


current: ContextVar[Lineage | None] = ContextVar("askonce_lineage", default=None)


def pass_on(tags: Iterable[str] = (), expires: float = math.inf, storable: bool = True) -> None:
    """Tell the computation in progress, if there is one, about a result that it used."""
    if (lineage := current.get()) is not None:
        lineage.inherit(tags, expires, storable)


def is_within(lineage: Lineage) -> bool:
    ancestor = current.get()
    while ancestor is not None and ancestor is not lineage and lineage not in ancestor.members:
        ancestor = ancestor.parent
    return ancestor is not None
