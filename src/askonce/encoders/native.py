"""Keeps an exit or a fork from cutting into native code.

Python ends daemon threads by force when it exits, and one that is inside onnxruntime or usearch
then aborts the process. A fork during an import leaves the child waiting on it for ever.
"""

import atexit
import threading
import time

from askonce.errors import EncoderError
from askonce.runtime.forks import on_fork


class _Calls:
    """A context manager that counts native calls, so that an exit can wait for them.

    Once the exit has begun, only the main thread may make more.
    """

    def __init__(self) -> None:
        self.exiting = False
        self.running: list[None] = []  # a counter that needs no lock

    def __enter__(self) -> None:
        self.running.append(None)
        if self.exiting and threading.current_thread() is not threading.main_thread():
            self.running.pop()
            raise EncoderError("the interpreter is exiting")

    def __exit__(self, *_: object) -> None:
        self.running.pop()

    def finish(self) -> None:
        self.exiting = True
        while self.running:
            time.sleep(0.005)


native_call = _Calls()
no_fork = threading.Lock()

atexit.register(native_call.finish)
on_fork(before=no_fork.acquire, parent=no_fork.release, child=no_fork.release)
on_fork(child=native_call.running.clear)
