"""Logs as one JSON object a line.

Our own messages are written to hold no user text. Other libraries make no such promise, and any
exception may quote a question. So of theirs only the fixed wording is kept, and of an exception
only its type and place.
"""

import json
import logging
import traceback
from datetime import UTC, datetime
from numbers import Number

_HIDDEN = "[hidden]"


class JsonFormatter(logging.Formatter):
    """Adds the items of `extra={"fields": {...}}` to the line."""

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.partition(".")[0] == "askonce"
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage() if ours else _fixed_wording(record),
        }
        if ours:
            line.update(getattr(record, "fields", {}))
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = type(error).__name__
            frames = traceback.extract_tb(error.__traceback__)
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line, separators=(",", ":"))


def _fixed_wording(record: logging.LogRecord) -> str:
    if isinstance(record.msg, OSError) and record.msg.strerror:  # such as a port in use
        return record.msg.strerror
    if not isinstance(record.msg, str):
        return type(record.msg).__name__
    message = record.msg
    if record.args and isinstance(record.args, tuple):
        message %= tuple(arg if isinstance(arg, Number) else _HIDDEN for arg in record.args)
    # asyncio lists the objects involved from the second line on.
    return message.partition("\n")[0]


def log_as_json(level: str) -> None:
    """Send this process's warnings, and askonce's lines from `level` up, to standard error."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.getLogger().addHandler(handler)
    logging.getLogger("askonce").setLevel(level.upper())
