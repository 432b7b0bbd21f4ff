"""Where the built-in model's files come from, and where they are kept."""

import atexit
import hashlib
import logging
import os
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

from askonce.errors import EncoderError

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
PUBLISHED = ("config.json", "tokenizer.json", "model.safetensors")

# Raised whenever conversion would give other vectors.
FORMAT = 2
GRAPH = "encoder.onnx"
PIECES = "pieces.model"
WORDS = "words.npy"
TERMS = "terms.npy"
FACTORS = "factors.npy"
IDENTITY = f"identity-{FORMAT}.txt"
CONVERTED = (GRAPH, PIECES, WORDS, TERMS, FACTORS, IDENTITY)

_log = logging.getLogger("askonce.encoder")


def is_converted(folder: Path) -> bool:
    return all((folder / name).is_file() for name in CONVERTED)


def is_published(folder: Path) -> bool:
    return all((folder / name).is_file() for name in PUBLISHED)


def converted_folder(source: Path | None) -> Path:
    """The converted form of the model in `source`, or of the default one; made if need be."""
    if source is not None and is_converted(source):
        return source
    name = REVISION if source is None else _stamp(source)
    target = user_cache_path("askonce") / "models" / f"{name[:16]}-{FORMAT}"
    if not is_converted(target):
        _install(source, target)
    return target


def _stamp(source: Path) -> str:
    """Changes when the files do, without reading them."""
    facts = [(source / name).stat() for name in PUBLISHED]
    summary = (str(source), [(fact.st_size, fact.st_mtime_ns) for fact in facts])
    return hashlib.sha256(repr(summary).encode()).hexdigest()


def _install(source: Path | None, target: Path) -> None:
    """In a process of its own, which takes its imports and its memory away with it."""
    _log.info("Preparing the model in %s; this is done once", target)
    folders = [str(folder) for folder in (target, source) if folder]
    command = [sys.executable, "-P", "-m", "askonce.encoders.install", *folders]
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "HF_HUB_DISABLE_TELEMETRY": "1"}
    # Its standard error stays ours, for the progress bar.
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE) as process:
        atexit.register(process.terminate)
        cause = process.communicate()[0].decode(errors="replace").strip()
        atexit.unregister(process.terminate)
    if not is_converted(target):
        raise EncoderError(cause or f"preparing the model ended with status {process.returncode}")
