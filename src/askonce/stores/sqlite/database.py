"""Connections to the file, for any number of threads, across forks and after the file's loss."""

import math
import sqlite3
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from askonce.errors import SettingError, StoreError
from askonce.runtime.forks import on_fork
from askonce.runtime.inline import before_waiting
from askonce.stores.sqlite import schema
from askonce.stores.sqlite.scrub import MOST_PAGES, scrub
from askonce.stores.sqlite.watch import FileWatch

T = TypeVar("T")

_PATIENCE = 30.0
_READ_PATIENCE = 0.2
_PATIENCE_WHILE_WRITING = 2.0
_IDLE_CONNECTIONS = 8
_SECONDS_BETWEEN_CHECKS = 0.05
# Whoever deleted the file may be about to put a backup in its place.
_SECONDS_BEFORE_REOPENING = 1.0
_LARGEST_REWRITE_IN_MEMORY = 64 * 2**20
_ROWS_IN_A_STATEMENT = 256


class Database:
    """A pool of connections. After the file's loss they all fail, until `check` has reopened it."""

    def __init__(self, path: Path, max_bytes: int) -> None:
        self._path = path
        self._wal_pages = max(16, min(2_000, max_bytes // 4096 // 8))
        self._idle: list[sqlite3.Connection] = []
        self._usable: set[sqlite3.Connection] = set()  # idle or borrowed, and on the present file
        self._borrowed = 0
        self._refusal = ""  # why no connection is lent
        self._next_check = 0.0
        self._blocked_since = math.inf  # since when our writers have waited in vain
        self._lock = threading.Condition(threading.Lock())
        try:
            self._open()
        except (OSError, sqlite3.Error) as error:
            raise SettingError(f"the store {path} can't be opened: {error}") from None
        _databases.add(self)

    def _open(self) -> None:
        path = self._path
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Closing any descriptor of a file drops the process's locks on it, so an existing
        # one is not opened here. SQLite gives its side files the same mode.
        if not path.exists():
            path.touch(0o600)
        self._prepare()
        for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
            with suppress(FileNotFoundError):
                if file.stat().st_mode & 0o077:
                    file.chmod(0o600)
        self._watch = FileWatch(path)

    def check(self, on_loss: Callable[[], None], on_reopening: Callable[[], None]) -> None:
        """Look whether the file is still there, or reopen it once it has been lost for a while."""
        if time.monotonic() < self._next_check:
            return
        with self._lock:
            if time.monotonic() < self._next_check:
                return
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            try:
                if self._refusal:
                    self._open()
                    on_reopening()
                    self._refusal = ""
                elif self._watch.is_lost():
                    self._refuse(f"the store {self._path} was deleted or replaced; starting afresh")
                    self._next_check += _SECONDS_BEFORE_REOPENING
                    on_loss()
            except (OSError, sqlite3.Error, SettingError) as error:
                raise StoreError(f"the store {self._path} can't be opened: {error}") from None

    def _prepare(self) -> None:
        with closing(self._connect()) as db:
            if not _patiently(_PATIENCE, schema.is_blank, db, str(self._path)):
                return
            _patiently(_PATIENCE, db.execute, "PRAGMA auto_vacuum = INCREMENTAL")
            _patiently(_PATIENCE, db.execute, "PRAGMA journal_mode = WAL")
            _patiently(_PATIENCE, db.execute, "BEGIN IMMEDIATE")
            if schema.is_blank(db, str(self._path)):
                schema.create(db)
            db.execute("COMMIT")

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",  # so that a deleted file is not made again, empty
            timeout=0,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=48,
            uri=True,
        )
        # NORMAL survives a killed process; a power cut may lose commits that aren't `durable`.
        settings = (
            "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON;"
            "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON;"
            f"PRAGMA wal_autocheckpoint = {self._wal_pages};"
            f"PRAGMA journal_size_limit = {self._wal_pages * 4096};"
        )
        try:
            _patiently(_PATIENCE, db.executescript, settings)
        except BaseException:
            db.close()
            raise
        return db

    def _borrow(self) -> sqlite3.Connection:
        with self._lock:
            if self._refusal:
                raise StoreError(self._refusal)
            db = self._idle.pop() if self._idle else self._connect()
            self._usable.add(db)
            self._borrowed += 1
            return db

    def _give_back(self, db: sqlite3.Connection) -> None:
        with self._lock:
            if db not in self._usable or db.in_transaction or len(self._idle) >= _IDLE_CONNECTIONS:
                self._usable.discard(db)
                db.close()
            else:
                self._idle.append(db)
            self._borrowed -= 1
            if not self._borrowed:
                self._lock.notify_all()

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        try:
            db = self._borrow()
            try:
                return _patiently(_READ_PATIENCE, db.execute, sql, parameters).fetchall()
            finally:
                self._give_back(db)
        except sqlite3.Error as error:
            raise StoreError(f"SQLite failed: {error}") from None

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            db = self._borrow()
            try:
                yield db
            finally:
                self._give_back(db)
        except sqlite3.Error as error:
            raise StoreError(f"SQLite failed: {error}") from None

    @contextmanager
    def writing(
        self, patience: float = _PATIENCE, *, durable: bool = False
    ) -> Iterator[sqlite3.Connection]:
        """One transaction. `patience` counts from when this process first met the lock's holder.

        A `durable` one is on the disk when it ends, with all that came before it.
        """
        with self._connection() as db:
            now = time.monotonic()
            self._blocked_since = since = min(self._blocked_since, now)
            if durable:
                db.execute("PRAGMA synchronous = FULL")
            try:
                patience = max(since + patience - now, _READ_PATIENCE)
                _patiently(patience, db.execute, "BEGIN IMMEDIATE")
                self._blocked_since = math.inf
                yield db
                db.execute("COMMIT")
            finally:
                if durable and not db.in_transaction:  # if it is, the connection is closed
                    db.execute("PRAGMA synchronous = NORMAL")

    def erase_deleted(self) -> None:
        """Leave no copy of a deleted row in the file or in its write-ahead log."""
        [(deleted, pages, page_size)] = self.query(
            "SELECT (SELECT last FROM topics WHERE topic = ?), * "
            "FROM pragma_page_count, pragma_page_size",
            (schema.DELETED,),
        )
        # Windows would not let us read past SQLite's locks.
        if deleted is None or (deleted and (sys.platform == "win32" or pages >= MOST_PAGES)):
            self._rewrite(pages * page_size)
        elif deleted:
            self._scrub()
        self._checkpoint("TRUNCATE", _PATIENCE)

    def _scrub(self) -> None:
        self._checkpoint("TRUNCATE", _PATIENCE)  # waits for slow readers without the lock
        with self.writing() as db:
            self._checkpoint("PASSIVE", _PATIENCE_WHILE_WRITING)
            [size] = db.execute("SELECT * FROM pragma_page_count, pragma_page_size")
            try:
                scrub(self._path, self._watch.inode, *size)
            except OSError as error:
                raise StoreError(f"deleted text can't be erased: {error}") from None
            # A connection must not write back a page that it has cached. The commit makes the
            # others drop theirs, and this one is closed.
            db.execute("UPDATE topics SET last = 0 WHERE topic = ?", (schema.DELETED,))
            with self._lock:
                self._usable.discard(db)

    def _rewrite(self, size: int) -> None:
        with self._connection() as db:
            if size > _LARGEST_REWRITE_IN_MEMORY:
                db.execute("PRAGMA temp_store = FILE")
            try:
                _patiently(_PATIENCE, db.execute, "VACUUM")
            finally:
                db.execute("PRAGMA temp_store = MEMORY")
        with self.writing() as db:
            schema.watch_deletions(db)
            # Rows may have been deleted since the rewrite.
            db.execute("UPDATE topics SET last = 1 WHERE topic = ?", (schema.DELETED,))

    def _checkpoint(self, mode: str, patience: float) -> None:
        """Copy the whole write-ahead log to the file."""
        deadline = time.monotonic() + patience
        with self._connection() as db:
            while True:
                [(is_busy, frames, copied)] = db.execute(f"PRAGMA wal_checkpoint({mode})")
                if not is_busy and frames == copied:
                    return
                if time.monotonic() > deadline:
                    raise StoreError("SQLite's log can't be emptied while another program reads it")
                time.sleep(0.002)

    def close(self) -> None:
        with self._lock:
            self._refuse("the store is closed")
            self._next_check = math.inf

    def _refuse(self, why: str) -> None:
        self._refusal = why
        self._close_all()

    def _close_all(self) -> None:
        """Those that are borrowed close when they come back."""
        self._usable.clear()
        while self._idle:
            self._idle.pop().close()

    def hold_for_fork(self) -> None:
        """Close all connections: a child that inherits one believes it holds the parent's locks."""
        self._lock.acquire()
        self._lock.wait_for(lambda: not self._borrowed)
        self._close_all()


def for_rows(db: sqlite3.Connection, sql: str, rows: Sequence[Sequence[object]]) -> int:
    """Run `sql` with its `{}` as a VALUES list. Returns how many rows it changed.

    Each statement gives up the interpreter's lock, and a busy thread keeps that for 5 ms. With a
    statement for each row, a batch would hold the file's write lock for seconds.
    """
    changed = 0
    for start in range(0, len(rows), _ROWS_IN_A_STATEMENT):
        some = rows[start : start + _ROWS_IN_A_STATEMENT]
        row = f"({','.join('?' * len(some[0]))})"
        statement = sql.format("VALUES " + ",".join([row] * len(some)))
        changed += db.execute(statement, list(chain.from_iterable(some))).rowcount
    return changed


def _is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


def _patiently(seconds: float, function: Callable[..., T], *arguments: object) -> T:
    """Retry while the file is locked. SQLite's own back-off starves one writer among several."""
    deadline = None
    while True:
        try:
            return function(*arguments)
        except sqlite3.OperationalError as error:
            deadline = deadline or time.monotonic() + seconds
            if not _is_busy(error) or time.monotonic() >= deadline:
                raise
            before_waiting()
            time.sleep(0.0005)


_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_held: list[Database] = []
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    for database in list(_databases):
        database.hold_for_fork()
        _held.append(database)


def _after_fork() -> None:
    while _held:
        _held.pop()._lock.release()
    _forking.release()


on_fork(before=_before_fork, parent=_after_fork, child=_after_fork)
