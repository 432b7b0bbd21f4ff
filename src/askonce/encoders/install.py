"""Fetches and converts the built-in model: `python -m askonce.encoders.install TARGET [SOURCE]`.

Of several processes one does the work, and the others wait. The folder appears whole or not at
all. A failure's cause goes to standard output.
"""

import hashlib
import os
import shutil
import sys
import threading
from pathlib import Path
from typing import Any

from filelock import FileLock

from askonce.encoders import files
from askonce.errors import EncoderError

_HUB_TIMEOUT = 15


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
    """Fetch the published files into Hugging Face's cache, and return their folder."""
    import huggingface_hub as hub

    options: dict[str, Any] = {"repo_id": files.MODEL, "revision": files.REVISION}
    try:
        if not all(hub.try_to_load_from_cache(filename=n, **options) for n in files.PUBLISHED):
            # A download retries a silent hub for minutes. This call fails after one timeout.
            url = hub.hf_hub_url(filename=files.PUBLISHED[0], **options)
            hub.get_hf_file_metadata(url, token=False, timeout=_HUB_TIMEOUT)
        paths = [hub.hf_hub_download(filename=n, token=False, **options) for n in files.PUBLISHED]
    except Exception as error:
        raise EncoderError(
            f"the download failed ({type(error).__name__}: {error}). {files.HUB_ADVICE}"
        ) from None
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


def _exit_with_parent() -> None:
    """The parent holds our standard input open, so it closes however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    if files.CHILD_VARIABLE in os.environ:
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        install(*map(Path, sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        print(error if isinstance(error, EncoderError) else f"{type(error).__name__}: {error}")
        sys.exit(1)
