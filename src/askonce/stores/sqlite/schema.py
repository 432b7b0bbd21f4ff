"""The file's format. In its names, a "mark" is a tombstone."""

import secrets
import sqlite3

from askonce.errors import SettingError

APPLICATION_ID = int.from_bytes(b"ask1")
FORMAT_VERSION = 1

_STATEMENTS = (
    # `trimmed` is the newest change dropped from the log; `floor` the newest tombstone forgotten.
    """CREATE TABLE state (
        epoch INTEGER NOT NULL, salt BLOB NOT NULL,
        trimmed INTEGER NOT NULL DEFAULT 0, floor INTEGER NOT NULL DEFAULT 0)""",
    # `id` is the number of the change that wrote the entry. `marks` lists, in JSON, the hashes
    # of the tombstones that would kill it. `bearers` indexes that list.
    """CREATE TABLE entries (
        id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, scope BLOB NOT NULL,
        expires REAL NOT NULL, marks TEXT NOT NULL, entry BLOB NOT NULL)""",
    "CREATE INDEX entries_by_expiry ON entries (expires)",
    # Apart from the entries, so that noting a use does not rewrite a large row.
    "CREATE TABLE uses (id INTEGER PRIMARY KEY, turn INTEGER NOT NULL)",
    "CREATE INDEX uses_by_turn ON uses (turn)",
    """CREATE TABLE bearers (
        mark INTEGER NOT NULL, id INTEGER NOT NULL, PRIMARY KEY (mark, id)) WITHOUT ROWID""",
    """CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
        INSERT OR IGNORE INTO bearers SELECT value, new.id FROM json_each(new.marks);
        INSERT INTO uses VALUES (new.id, new.id);
    END""",
    """CREATE TRIGGER entry_deleted AFTER DELETE ON entries BEGIN
        DELETE FROM bearers WHERE id = old.id AND mark IN (SELECT value FROM json_each(old.marks));
        DELETE FROM uses WHERE id = old.id;
    END""",
    # Recent tombstones, for entries that were still being computed when they were made.
    "CREATE TABLE marks (number INTEGER PRIMARY KEY, mark INTEGER NOT NULL UNIQUE)",
    # The newest change is never trimmed, so numbers only rise.
    "CREATE TABLE changes (number INTEGER PRIMARY KEY, change BLOB NOT NULL)",
    "CREATE TABLE topics (topic TEXT PRIMARY KEY, last INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE TABLE journal (
        topic TEXT NOT NULL, number INTEGER NOT NULL, record BLOB NOT NULL,
        UNIQUE (topic, number))""",
    # Minute -1 holds the totals.
    """CREATE TABLE tally (
        minute INTEGER NOT NULL, name TEXT NOT NULL, count INTEGER NOT NULL,
        PRIMARY KEY (minute, name)) WITHOUT ROWID""",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


# A row of `topics`: 1 if text was deleted since the last erasure, or else 0. A file without it was
# written before release 0.3.0, which left old text in free pages.
DELETED = "deleted"


def watch_deletions(db: sqlite3.Connection) -> None:
    db.execute("INSERT OR IGNORE INTO topics VALUES (?, 0)", (DELETED,))
    for table in ("entries", "journal"):
        db.execute(
            f"""CREATE TRIGGER IF NOT EXISTS deleted_from_{table} AFTER DELETE ON {table} BEGIN
                UPDATE topics SET last = 1 WHERE topic = '{DELETED}' AND last = 0;
            END"""
        )


def is_blank(db: sqlite3.Connection, name: str) -> bool:
    """Whether the file has no tables yet. Refuses any file that this release must not touch."""
    tables, application, version = db.execute(
        "SELECT (SELECT count(*) FROM sqlite_master), * "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise SettingError(f"{name} is another program's database, not an askonce store")
    if tables and version != FORMAT_VERSION:
        raise SettingError(
            f"{name} has format {version} and this askonce reads {FORMAT_VERSION}: upgrade it"
        )
    return not tables


def create(db: sqlite3.Connection) -> None:
    for statement in _STATEMENTS:
        db.execute(statement)
    watch_deletions(db)
    db.execute(
        "INSERT INTO state (epoch, salt) VALUES (?, ?)",
        (secrets.randbits(62), secrets.token_bytes(16)),
    )
