"""Where the built-in model's files come from, and where they are kept."""

import hashlib
import logging
import os
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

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
_CONVERTED = (GRAPH, PIECES, WORDS, TERMS, FACTORS, IDENTITY)

_log = logging.getLogger("askonce.encoder")


def is_converted(folder: Path) -> bool:
    return all((folder / name).is_file() for name in _CONVERTED)


def is_published(folder: Path) -> bool:
    return all((folder / name).is_file() for name in PUBLISHED)


def converted_folder(source: Path | None) -> Path:
    """The converted form of the model in `source`, or of the default one; made if need be."""
    if source is not None and is_converted(source):
        return source
    name = REVISION if source is None else _stamp(source)
    target = user_cache_path("askonce") / "models" / f"{name[:16]}-{FORMAT}"
    if not is_converted(target):
        from filelock import FileLock

        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if not is_converted(target):
                _convert(source or _download(), target)
    return target


def _stamp(source: Path) -> str:
    """Changes when the files do, without reading them."""
    facts = [(source / name).stat() for name in PUBLISHED]
    summary = (str(source), [(fact.st_size, fact.st_mtime_ns) for fact in facts])
    return hashlib.sha256(repr(summary).encode()).hexdigest()


def _download() -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    _log.info("Fetching %s (480 MB, once)", MODEL)
    paths = [hf_hub_download(MODEL, name, revision=REVISION, token=False) for name in PUBLISHED]
    return Path(paths[0]).parent


def _convert(source: Path, target: Path) -> None:
    draft = target.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    # In a process of its own, which takes the memory that conversion needs away with it.
    command = [sys.executable, "-P", "-m", "askonce.encoders.convert", str(source), str(draft)]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise RuntimeError(f"converting the model failed: {cause}")
    with (source / "model.safetensors").open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256").hexdigest()
    (draft / IDENTITY).write_text(f"minilm-{FORMAT}-{digest[:16]}")
    for path in draft.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
    shutil.rmtree(target, ignore_errors=True)
    draft.rename(target)
