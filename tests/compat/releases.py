"""The files that `make_stores.py` wrote with each release."""

import json
import lzma
from pathlib import Path


class Release:
    def __init__(self, version):
        self.folder = Path(__file__).with_name(version)
        self.expected = json.loads((self.folder / "expected.json").read_text("utf-8"))

    def taught(self, folder):
        """Unpacks a store that serves rewordings by evidence."""
        file = folder / "cache.db"
        file.write_bytes(lzma.decompress((self.folder / "taught.sqlite.xz").read_bytes()))
        return file


RELEASES = {version: Release(version) for version in ("0.1.0", "0.2.0")}
