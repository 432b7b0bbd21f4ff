"""A store in one SQLite file, shared by the processes of a machine."""

from askonce.stores.sqlite.store import SQLiteStore

__all__ = ["SQLiteStore"]
