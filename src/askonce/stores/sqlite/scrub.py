"""Zeroes the unused middle of SQLite's table pages.

`secure_delete` overwrites a row where it last was. But a row that has moved between pages may have
left a copy in the gap between a page's cell pointers and its cells. The only cure in SQL is VACUUM,
which writes the whole file twice. This reads the file, and writes only the gaps that hold anything.
SQLite gives their bytes no meaning (sqlite.org/fileformat.html, "B-tree Pages"), so neither a
reader nor a write that is cut short can come to harm.
"""

import os
import struct
import threading
from pathlib import Path

# No other kind of page starts with this byte, in a file of fewer than `MOST_PAGES`.
_TABLE_LEAF = 13
MOST_PAGES = _TABLE_LEAF << 24
_HEADER = struct.Struct(">3xHHx")  # the number of cells, and where the first one starts
_PAGES_IN_A_READ = 256

# By device and inode. Closing any descriptor of a file would drop SQLite's locks on it.
_descriptors: dict[tuple[int, int], int] = {}
_opening = threading.Lock()


def scrub(path: Path, inode: int | None, pages: int, page_size: int) -> None:
    """The caller holds the write lock of the file with this inode, and has checkpointed it."""
    descriptor = _descriptor(path)
    if os.fstat(descriptor).st_ino != inode:
        raise OSError(f"{path} was replaced")
    step, zeros = _PAGES_IN_A_READ * page_size, bytes(page_size)
    for offset in range(0, pages * page_size, step):
        data = os.pread(descriptor, step, offset)
        for page in range(0, len(data), page_size):
            if data[page] == _TABLE_LEAF:
                cells, end = _HEADER.unpack_from(data, page)
                start = _HEADER.size + 2 * cells
                if start < end <= page_size and not data.startswith(zeros[start:end], page + start):
                    os.pwrite(descriptor, zeros[start:end], offset + page + start)
    os.fsync(descriptor)


def _descriptor(path: Path) -> int:
    with _opening:
        for name, descriptor in list(_descriptors.items()):
            if not os.fstat(descriptor).st_nlink:  # the file was deleted
                os.close(_descriptors.pop(name))
        status = path.stat()
        if (name := (status.st_dev, status.st_ino)) not in _descriptors:
            _descriptors[name] = os.open(path, os.O_RDWR)
        return _descriptors[name]
