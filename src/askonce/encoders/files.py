"""Where the built-in model's files come from, and where they are kept."""

import hashlib
import logging
import os
import sys
from pathlib import Path
from subprocess import PIPE, Popen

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

# Set for a child process that must end when its standard input closes.
CHILD_VARIABLE = "_ASKONCE_INSTALL_CHILD"
HUB_ADVICE = (
    "If Hugging Face can't be reached from here, set HF_ENDPOINT to a mirror, "
    "or give a prepared model folder as the encoder."
)

_log = logging.getLogger("askonce.encoder")


def is_converted(folder: Path) -> bool:
    return all((folder / name).is_file() for name in CONVERTED)


def is_published(folder: Path) -> bool:
    return all((folder / name).is_file() for name in PUBLISHED)


def converted_folder(source: Path | None) -> Path:
    """Where the converted form of the model in `source`, or of the default model, belongs."""
    if source is not None and is_converted(source):
        return source
    name = REVISION if source is None else _stat_hash(source)
    return user_cache_path("askonce") / "models" / f"{name[:16]}-{FORMAT}"


def _stat_hash(source: Path) -> str:
    """A hash that changes when the model's files do, made without reading them."""
    facts = [(source / name).stat() for name in PUBLISHED]
    summary = (str(source), [(fact.st_size, fact.st_mtime_ns) for fact in facts])
    return hashlib.sha256(repr(summary).encode()).hexdigest()


def ensure_installed(source: Path | None) -> Path:
    """Return the converted model's folder, downloading and converting the model if need be.

    That work runs in a child process, so that its imports and its memory end with it.
    """
    target = converted_folder(source)
    if is_converted(target):
        return target
    _log.info(
        "Preparing the model in %s, once. Until then only exact and normalized matches hit. %s",
        target,
        "" if source else HUB_ADVICE,
    )
    folders = [str(folder) for folder in (target, source) if folder]
    command = [sys.executable, "-P", "-m", "askonce.encoders.install", *folders]
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "HF_HUB_DISABLE_TELEMETRY": "1"}
    environment = os.environ | settings | {CHILD_VARIABLE: "1"}
    # Its standard error stays ours, for the progress bar.
    with Popen(command, env=environment, stdin=PIPE, stdout=PIPE) as process:
        assert process.stdout is not None
        cause = process.stdout.read().decode(errors="replace").strip()
    if not is_converted(target):
        raise EncoderError(cause or f"preparing the model ended with status {process.returncode}")
    _log.info("The model is prepared.")
    return target
