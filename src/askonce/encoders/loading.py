"""Loading an encoder in the background, and trying again when that fails."""

import logging
import threading
import time
from collections.abc import Callable

from askonce.encoders.base import Encoder
from askonce.encoders.native import native_call
from askonce.encoders.semaphore import PrioritySemaphore
from askonce.runtime.forks import renew_in_child

_FIRST_BACKOFF = 2.0
_MAX_BACKOFF = 300.0

_log = logging.getLogger("askonce.encoder")


class Loader:
    """Loads one encoder, and holds it with the semaphore of the callers that share it."""

    def __init__(self, load: Callable[[], Encoder], slots: int) -> None:
        self.encoder: Encoder | None = None
        self.failed = False
        self._load = load
        self._slots = slots
        self._backoff = _FIRST_BACKOFF
        self._retry_at = 0.0
        self._forget_threads()
        renew_in_child(self, Loader._forget_threads)

    def _forget_threads(self) -> None:
        self.semaphore = PrioritySemaphore(self._slots)
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()

    def start(self) -> None:
        if self.encoder is not None:
            return
        with self._lock:
            if self._idle.is_set() and self.encoder is None and time.monotonic() >= self._retry_at:
                idle = threading.Event()
                threading.Thread(
                    target=self._attempt, args=(idle,), name="askonce-model", daemon=True
                ).start()
                self._idle = idle

    def wait(self, timeout: float | None) -> bool:
        self.start()
        self._idle.wait(timeout)
        return self.encoder is not None

    def _attempt(self, idle: threading.Event) -> None:
        try:
            self.encoder = self._load()
            self.failed = False
        except Exception as error:
            _log.log(
                logging.DEBUG if self.failed or native_call.exiting else logging.WARNING,
                "The encoder could not be loaded, so only exact and normalized matches are served "
                "until a later try succeeds. %s: %s",
                type(error).__name__,
                error,
            )
            self._retry_at = time.monotonic() + self._backoff
            self._backoff = min(self._backoff * 2, _MAX_BACKOFF)
            self.failed = True
        finally:
            idle.set()
