"""The one registry of what must happen around `os.fork`.

A child has only the thread that forked, so other threads' locks may stay held for ever, and it
shares its parent's sockets and files.
"""

import multiprocessing.util
import os
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

T = TypeVar("T")
Hook: TypeAlias = Callable[[], object]

_renewals: weakref.WeakKeyDictionary[Any, Callable[[Any], object]] = weakref.WeakKeyDictionary()
_child_hooks: list[Hook] = []


def on_fork(
    *, before: Hook | None = None, parent: Hook | None = None, child: Hook | None = None
) -> None:
    """Call these before each fork, and after it in either process. For a module's own state."""
    if hasattr(os, "register_at_fork") and before and parent:
        os.register_at_fork(before=before, after_in_parent=parent)
    if child:
        _child_hooks.append(child)


def renew_in_child(owner: T, renew: Callable[[T], object]) -> None:
    """Call `renew(owner)` in each child, for as long as the owner lives.

    Owners are renewed after the modules' hooks, and in the order in which they were registered.
    """
    _renewals[owner] = renew


def before_child_exits(owner: T, finish: Callable[[T], object]) -> None:
    """Call `finish(owner)` as a `multiprocessing` child ends, if the owner is still alive.

    Such a child leaves through `os._exit`, which skips `atexit`.
    """
    alive = weakref.ref(owner)

    def finish_if_alive() -> None:
        if (owner := alive()) is not None:
            finish(owner)

    def register(_: object) -> None:
        multiprocessing.util.Finalize(None, finish_if_alive, exitpriority=0)

    multiprocessing.util.register_after_fork(owner, register)
    if multiprocessing.parent_process():
        register(owner)


def _after_fork_in_child() -> None:
    for hook in _child_hooks:
        hook()
    for owner, renew in list(_renewals.items()):
        renew(owner)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
