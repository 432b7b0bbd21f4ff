"""The names that the matcher imports."""

from askonce.match.rules import unreadable, veto, written_apart

__all__ = ["unreadable", "veto", "written_apart"]
