"""Wraps an encoder with background loading, a limit on concurrent calls, and a timeout."""

import inspect
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from askonce.encoders import files
from askonce.encoders.adapters import CallableEncoder, SentenceTransformerEncoder
from askonce.encoders.base import Encoder, Vector, unit_rows
from askonce.encoders.loading import Loader
from askonce.encoders.native import native_call, no_fork
from askonce.errors import EncoderError, SettingError
from askonce.runtime.breaker import in_background
from askonce.runtime.inline import before_waiting

T = TypeVar("T")

_BACKGROUND_TIMEOUT = 30.0  # seconds to wait for the model, a slot or a call
_COOLDOWN = 5.0  # seconds without calls after one was too slow
_MAX_CONCURRENT_CALLS = 16
_BATCH_SIZE = 32

_built_in: dict[Path | None, Loader] = {}


class ManagedEncoder:
    """The encoder that a cache calls.

    Every failure is an `EncoderError`. All calls but `start` and `wait` need the model `ready`.
    """

    is_built_in = True
    _batch_size = 1

    def __init__(self, loader: Loader, timeout: float, *, installed: bool = True) -> None:
        self.installed = installed  # False if the model had yet to be downloaded or converted
        self._loader = loader
        self._timeout = timeout

    def start(self) -> None:
        """Begin loading in the background, unless that is under way or failed just now."""
        self._loader.start()

    def wait(self, timeout: float | None = None) -> bool:
        """Start and wait. False if the model is still loading or can't be had."""
        return self._loader.wait(timeout)

    @property
    def ready(self) -> bool:
        return self._loader.encoder is not None

    @property
    def failed(self) -> bool:
        """Whether the last try to load failed."""
        return self._loader.failed

    @property
    def identity(self) -> str:
        return self._loaded().identity

    @property
    def has_fingerprint(self) -> bool:
        return self._loaded().has_fingerprint

    def fits(self, text: str) -> bool:
        return _guarded(self._loaded().fits, text)

    def fingerprint(self, text: str) -> Vector:
        return _guarded(self._loaded().fingerprint, text)

    def encode(self, texts: Sequence[str], *, patient: bool = False) -> Vector:
        """One vector for each text, within one timeout for them all.

        A `patient` call is background work: it waits for the model to load, has a longer
        timeout, and yields to requests.
        """
        before_waiting()
        if patient:
            self.wait(_BACKGROUND_TIMEOUT)
        encoder = self._loaded()
        deadline = time.monotonic() + self._timeout
        parts = []
        for start in range(0, len(texts), self._batch_size):
            if patient:
                deadline = time.monotonic() + max(_BACKGROUND_TIMEOUT, self._timeout)
            elif start and time.monotonic() > deadline:
                raise EncoderError("the encoder was too slow")
            some = texts[start : start + self._batch_size]
            parts.append(self._encode_batch(encoder, some, deadline, patient))
        return np.concatenate(parts) if parts else np.empty((0, 0), np.float32)

    def _encode_batch(
        self, encoder: Encoder, texts: Sequence[str], deadline: float, background: bool
    ) -> Vector:
        semaphore = self._loader.semaphore
        semaphore.acquire(deadline - time.monotonic(), background=background)
        try:
            return _guarded(encoder.encode, texts)
        finally:
            semaphore.release()

    def _loaded(self) -> Encoder:
        encoder = self._loader.encoder
        if encoder is None:
            self.start()
            state = "could not be loaded" if self.failed else "is still loading"
            raise EncoderError(f"the encoder {state}")
        return encoder


class _UsersEncoder(ManagedEncoder):
    """Wraps a user's encoder, which may hang or return anything.

    Each call runs in a thread, and its result is checked.
    A call that timed out keeps its slot until it ends, which bounds the stuck threads.
    """

    is_built_in = False
    _batch_size = _BATCH_SIZE

    def __init__(self, encoder: Encoder, timeout: float) -> None:
        super().__init__(Loader(partial(_identified, encoder), _MAX_CONCURRENT_CALLS), timeout)
        self._width: int | None = None
        self._cooldown_ends = {False: 0.0, True: 0.0}  # for requests, and for background work

    def fingerprint(self, text: str) -> Vector:
        if self.has_fingerprint:
            rows = _guarded(unit_rows, [super().fingerprint(text)], 1)
        else:
            rows = self.encode([text])
        return cast(Vector, rows[0])

    def _encode_batch(
        self, encoder: Encoder, texts: Sequence[str], deadline: float, background: bool
    ) -> Vector:
        if time.monotonic() < self._cooldown_ends[background]:
            raise EncoderError("the encoder was too slow a moment ago")
        semaphore = self._loader.semaphore
        semaphore.acquire(deadline - time.monotonic(), background=background)
        call = in_background(partial(_guarded, encoder.encode, texts))
        call.add_done_callback(lambda _: semaphore.release())
        try:
            vectors = _guarded(unit_rows, call.result(deadline - time.monotonic()), len(texts))
        except TimeoutError:
            self._cooldown_ends[background] = time.monotonic() + (
                _BACKGROUND_TIMEOUT if background else _COOLDOWN
            )
            raise EncoderError("the encoder was too slow") from None
        self._width = self._width or vectors.shape[1]
        if vectors.shape[1] != self._width:
            raise EncoderError(f"the encoder gave {vectors.shape[1]} dimensions, not {self._width}")
        return vectors


def _guarded(function: Callable[..., T], *arguments: object) -> T:
    try:
        return function(*arguments)
    except EncoderError:
        raise
    except Exception as error:
        # Only the kind of error: its message may quote the question, and ours is logged.
        raise EncoderError(f"the encoder raised {type(error).__name__}") from None


def _identified(encoder: Encoder) -> Encoder:
    """Load a user's encoder by asking for its identity, which may call their model."""
    try:
        in_background(lambda: encoder.identity).result(_BACKGROUND_TIMEOUT)
    except TimeoutError:
        raise EncoderError("the encoder did not answer in time") from None
    return encoder


def _load_built_in(source: Path | None) -> Encoder:
    folder = files.ensure_installed(source)
    with no_fork, native_call:
        from askonce.encoders.minilm import MiniLM

        return MiniLM(folder)


def _model_folder(spec: "str | os.PathLike[str]") -> Path:
    folder = Path(spec).expanduser().resolve()
    if not (files.is_converted(folder) or files.is_published(folder)):
        raise SettingError(
            f"encoder: {folder} is not a model folder; it needs {', '.join(files.PUBLISHED)} "
            f"of {files.MODEL}, or their converted form"
        )
    return folder


def _adapt(spec: Any) -> Encoder:
    def has(*names: str) -> bool:
        # Without running a property, which might load a model.
        return all(inspect.getattr_static(spec, name, None) is not None for name in names)

    if not isinstance(spec, type):
        if has("identity", "has_fingerprint", "fits", "fingerprint", "encode"):
            return cast(Encoder, spec)
        if has("encode", "max_seq_length"):
            return SentenceTransformerEncoder(spec)
        if callable(spec) and not inspect.iscoroutinefunction(spec):
            return CallableEncoder(spec)
    raise SettingError(
        "encoder must be a model folder, an Encoder, a SentenceTransformer or a plain function "
        f"from a list of texts to their vectors, not {type(spec).__name__}"
    )


def load_encoder(spec: object = None, *, timeout: float = 1.0) -> ManagedEncoder:
    """Make the encoder that `spec` names, without loading it. Caches share a built-in model."""
    if spec is not None and not isinstance(spec, str | os.PathLike):
        return _UsersEncoder(_adapt(spec), timeout)
    source = None if spec is None else _model_folder(spec)
    # One core is left to the requests that need no encoding.
    slots = max(1, min(8, (os.cpu_count() or 1) - 1))
    loader = _built_in.setdefault(source, Loader(partial(_load_built_in, source), slots))
    installed = files.is_converted(files.converted_folder(source))
    return ManagedEncoder(loader, timeout, installed=installed)
