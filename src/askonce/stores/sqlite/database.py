"""Connections to the file, for any number of threads and across forks."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from askonce.errors import SettingError, StoreError
from askonce.stores.sqlite import schema

T = TypeVar("T")

_PATIENCE = 30.0
_READ_PATIENCE = 0.2
_IDLE_CONNECTIONS = 8
_ROWS_IN_A_STATEMENT = 256


class Database:
    def __init__(self, path: Path, max_bytes: int) -> None:
        self._path = path
        self._wal_pages = max(16, min(2_000, max_bytes // 4096 // 8))
        self._idle: list[sqlite3.Connection] = []
        self._borrowed = 0
        self._closed = False
        self._lock = threading.Condition(threading.Lock())
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing any descriptor of a file drops the process's locks on it, so an existing
            # one is not opened here. SQLite gives its side files the same mode.
            if not path.exists():
                path.touch(0o600)
            self._prepare()
            for file in (path, Path(f"{path}-wal"), Path(f"{path}-shm")):
                if file.exists() and file.stat().st_mode & 0o077:
                    file.chmod(0o600)
        except (OSError, sqlite3.Error) as error:
            raise SettingError(f"the store {path} can't be opened: {error}") from None
        _databases.add(self)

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
            self._path, 0, isolation_level=None, check_same_thread=False, cached_statements=48
        )
        # NORMAL survives a killed process; a power cut may lose the last commits.
        settings = (
            "PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST;"
            f"PRAGMA wal_autocheckpoint = {self._wal_pages};"
            f"PRAGMA journal_size_limit = {self._wal_pages * 4096};"
        )
        try:
            _patiently(_PATIENCE, db.executescript, settings)
        except sqlite3.Error:
            db.close()
            raise
        return db

    def _borrow(self) -> sqlite3.Connection:
        with self._lock:
            if self._closed:
                raise StoreError("the store is closed")
            db = self._idle.pop() if self._idle else self._connect()
            self._borrowed += 1
            return db

    def _give_back(self, db: sqlite3.Connection) -> None:
        with self._lock:
            if self._closed or db.in_transaction or len(self._idle) >= _IDLE_CONNECTIONS:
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
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        try:
            db = self._borrow()
            try:
                _patiently(_PATIENCE, db.execute, "BEGIN IMMEDIATE")
                yield db
                db.execute("COMMIT")
            finally:
                self._give_back(db)
        except sqlite3.Error as error:
            raise StoreError(f"SQLite failed: {error}") from None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._close_idle()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def hold_for_fork(self) -> None:
        """A child that inherits an open connection believes that it holds the parent's locks."""
        self._lock.acquire()
        self._lock.wait_for(lambda: not self._borrowed)
        self._close_idle()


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
    """SQLite's own waiting backs off to 100 ms a try, which starves one writer among several."""
    deadline = None
    while True:
        try:
            return function(*arguments)
        except sqlite3.OperationalError as error:
            deadline = deadline or time.monotonic() + seconds
            if not _is_busy(error) or time.monotonic() >= deadline:
                raise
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


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
