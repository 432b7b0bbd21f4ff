"""Notices when a database's file is deleted, replaced or overwritten while it is open.

SQLite notices none of these, and would go on with a file that no other process sees.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

# A row of `topics` that writers keep near the number of the last change.
PROGRESS = "changes"


class FileWatch:
    """Remembers which files a database was opened on."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._side_files = [Path(f"{path}-wal"), Path(f"{path}-shm")]
        self._side_inodes = list(map(_inode, self._side_files))
        self.inode = _inode(path)
        self._found_sound = self._found_behind = 0  # each a modification time of the file
        self._salt: bytes | None = None
        self._progress: dict[int, int] = {}  # by epoch

    def is_lost(self) -> bool:
        """Whether the path no longer leads to our database. If so, what is left of it goes."""
        if _inode(self._path) != self.inode:
            # Our write-ahead log would damage the file that has taken the path.
            inodes = zip(self._side_files, self._side_inodes, strict=True)
            remains = [file for file, inode in inodes if _inode(file) == inode]
        elif self._was_overwritten():
            # The log's pages and the file's no longer belong together.
            remains = [self._path, *self._side_files]
        else:
            self._side_inodes = list(map(_inode, self._side_files))
            return False
        for file in remains:
            with suppress(OSError):
                file.unlink()
        return True

    def _was_overwritten(self) -> bool:
        """Whether the file's progress has gone back, which no checkpoint would do."""
        try:
            modified = self._path.stat().st_mtime_ns
            if modified == self._found_sound:
                return False
            # `immutable` reads the file without its log.
            with closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True)) as db:
                [(salt, epoch, number)] = db.execute(
                    "SELECT salt, epoch, ifnull((SELECT last FROM topics WHERE topic = ?), 0) "
                    "FROM state",
                    (PROGRESS,),
                )
        except (OSError, ValueError, sqlite3.Error):  # a checkpoint or a copy is under way
            return False
        if salt == (self._salt or salt) and number >= self._progress.get(epoch, 0):
            self._found_sound, self._salt, self._progress[epoch] = modified, salt, number
            return False
        # A reading during a checkpoint may be torn, so it takes two of an unchanged file.
        confirmed, self._found_behind = modified == self._found_behind, modified
        return confirmed


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except (FileNotFoundError, NotADirectoryError):
        return None
