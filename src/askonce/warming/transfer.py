"""Entries as JSON Lines, and back, into any store.

A line holds an entry's names with its store's salt taken off, and importing puts the new store's
salt on. So entries keep their scopes, which neither side ever sees.
"""

import os
import secrets
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import UNSET

from askonce import values
from askonce.engine import Engine, has_own_key
from askonce.errors import SettingError, UnsupportedValueError
from askonce.kinds import Kind
from askonce.settings import checked_tags
from askonce.stores.base import Entry

FORMAT = 1
_LONGEST_LINE = 256 * 2**20

_Name = Annotated[str, msgspec.Meta(pattern="^([0-9a-f]{32})?$")]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


class Imported(NamedTuple):
    """How many entries an import stored, and how many it skipped."""

    stored: int
    expired: int
    outdated: int  # the store held a newer entry for the same request, or has invalidated it


class _Format(msgspec.Struct):
    format: int


class _Line(msgspec.Struct, kw_only=True, omit_defaults=True):
    format: int
    kind: Kind
    question: str
    value: Any = UNSET  # if JSON holds it exactly
    preview: str = ""  # otherwise, for people
    data: bytes = b""  # and the value as it is stored
    tags: tuple[str, ...]
    created: float
    expires: float
    exact_only: bool
    seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)] = 0.0
    model: str = ""
    input_tokens: _Count = 0
    output_tokens: _Count = 0
    key: _Name
    scope: _Name
    realm: _Name
    pool: _Name
    wording: _Name
    grounds: bytes = b""
    faq_row: _Name = ""  # shared by the wordings of one curated answer
    source: str = ""  # the FAQ that it was loaded from
    corrected: bool = False
    origin: _Name = ""  # names the store that it came from
    position: tuple[Annotated[int, msgspec.Meta(ge=0)], _Count] = (0, 0)  # in that store's log


def export_entries(engine: Engine, path: Path) -> int:
    """Writes every live entry, and returns how many.

    The file appears whole or not at all, and only its owner can read it.
    """
    _check_replaceable(path)
    entries, origin, count = engine.dump(), _origin(engine), 0
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".askonce-") as folder:
        draft = Path(folder, "export")
        draft.touch(0o600)
        with draft.open("wb") as file:
            for entry in entries:
                file.write(msgspec.json.encode(_line(entry, origin)) + b"\n")
                count += 1
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return count


def _check_replaceable(path: Path) -> None:
    if not path.parent.is_dir():
        raise SettingError(f"there is no folder {path.parent}")
    if not path.exists():
        return
    # A database is told by its side file: opening and closing it would drop our locks on it.
    if not path.is_file() or Path(f"{path}-wal").exists():
        raise SettingError(f"{path} is not a file that an export may replace")


def _origin(engine: Engine) -> str:
    engine.ping()
    return engine.transcripts.keyed(b"origin").hex()


def _line(entry: Entry, origin: str) -> _Line:
    names: dict[str, Any] = {
        name: getattr(entry, name).hex() for name in ("key", "scope", "realm", "pool", "wording")
    }
    kept: tuple[str, ...] = (
        "question",
        "tags",
        "created",
        "expires",
        "seconds",
        "model",
        "grounds",
    )
    kept += ("source", "corrected")
    return _Line(
        format=FORMAT,
        origin=origin,
        position=(entry.epoch, entry.start_sequence),
        kind=Kind(entry.kind),
        exact_only=entry.alias is None,
        faq_row=entry.faq_row.hex(),
        input_tokens=entry.input_tokens,
        output_tokens=entry.output_tokens,
        **{name: getattr(entry, name) for name in kept},
        **_value_fields(entry),
        **names,
    )


def _value_fields(entry: Entry) -> dict[str, Any]:
    if entry.kind == Kind.EMBEDDING:
        return {"data": entry.value}
    try:
        value = values.decode(entry.value)
    except UnsupportedValueError:  # its class belongs to the application
        return {"data": entry.value}
    try:
        if values.encode(msgspec.json.decode(msgspec.json.encode(value))) == entry.value:
            return {"value": value}
    except (TypeError, ValueError):
        pass
    return {"preview": values.as_text(value), "data": entry.value}


def import_entries(engine: Engine, path: Path, revive: bool = False) -> Imported:
    """Loads the entries of an export. `revive` takes those invalidated since then too.

    The whole file is checked first, so a bad line imports nothing.
    """
    if not path.is_file():
        raise SettingError(f"there is no file {path}")
    origin = None if revive else _origin(engine)
    total = sum(1 for _ in _entries(path, origin))
    stored, outdated = engine.load(_entries(path, origin))
    return Imported(stored, total - stored - outdated, outdated)


def _entries(path: Path, origin: str | None) -> Iterator[Entry]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, text in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
            try:
                entry = _entry(_parsed(text), origin) if text.strip() else None
            except (ValueError, TypeError, RecursionError) as error:
                raise SettingError(
                    f"{path}, line {number}, is not an entry from askonce export: {error}"
                ) from None
            if entry:
                yield entry


def _parsed(text: str) -> _Line:
    if len(text) >= _LONGEST_LINE:
        raise ValueError(f"it is over {_LONGEST_LINE} characters long")
    if (found := msgspec.json.decode(text, type=_Format).format) != FORMAT:
        raise ValueError(f"its format is {found}, and this version reads {FORMAT}")
    line = msgspec.json.decode(text, type=_Line)
    if not (line.key and line.scope) or (line.value is UNSET) == (line.data == b""):
        raise ValueError("it needs a key, a scope, and either `value` or `data`")
    return line


def _entry(line: _Line, origin: str | None) -> Entry:
    """A position means something only in the store that it came from."""
    epoch, number = line.position if line.origin == origin else (0, 0)
    entry = Entry(
        key=bytes.fromhex(line.key),
        scope=bytes.fromhex(line.scope),
        value=line.data or values.encode(line.value),
        created=line.created,
        expires=line.expires,
        epoch=epoch,
        start_sequence=number,
        revision=secrets.randbits(63),
        kind=line.kind.value,
        question=line.question,
        alias=None if line.exact_only else b"",
        pool=bytes.fromhex(line.pool),
        tags=checked_tags(line.tags),
        seconds=line.seconds,
        model=line.model,
        input_tokens=line.input_tokens,
        output_tokens=line.output_tokens,
        realm=bytes.fromhex(line.realm),
        wording=bytes.fromhex(line.wording),
        faq_row=bytes.fromhex(line.faq_row),
        grounds=line.grounds,
        source=line.source,
        corrected=line.corrected,
    )
    # The key of an entry with grounds may hold passages that its scope lacks.
    if not (line.exact_only or line.grounds or has_own_key(entry)):
        raise ValueError("its question has been changed; load new questions with warm")
    return entry
