"""Fetches and converts the built-in model: `python -m askonce.encoders.install TARGET [SOURCE]`.

Of several processes one does the work, and the others wait. The folder appears whole or not at
all. A failure's cause goes to standard output.
"""

import hashlib
import os
import shutil
import sys
from pathlib import Path

from filelock import FileLock

from askonce.encoders import files


def install(target: Path, source: Path | None = None) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if files.is_converted(target):
            return
        if target.exists():
            # Only what conversion makes is removed: `rmdir` refuses a folder that holds more.
            for name in files.CONVERTED:
                (target / name).unlink(missing_ok=True)
            target.rmdir()
        draft = Path(f"{target}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        try:
            _fill(draft, source or download())
            draft.rename(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def download() -> Path:
    from huggingface_hub import hf_hub_download

    paths = [
        hf_hub_download(files.MODEL, name, revision=files.REVISION, token=False)
        for name in files.PUBLISHED
    ]
    return Path(paths[0]).parent


def _fill(draft: Path, source: Path) -> None:
    from askonce.encoders.convert import convert

    draft.mkdir()
    convert(source, draft)
    with (source / "model.safetensors").open("rb") as weights:
        digest = hashlib.file_digest(weights, "sha256").hexdigest()
    (draft / files.IDENTITY).write_text(f"minilm-{files.FORMAT}-{digest[:16]}")
    for path in draft.iterdir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())


if __name__ == "__main__":
    try:
        install(*map(Path, sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
        sys.exit(1)
