"""Tells which entries give the same answer, whatever ids and times their replies hold."""

import re
from contextlib import suppress
from functools import cache
from hashlib import sha256

from askonce import values
from askonce.engine.migration import answer_text
from askonce.kinds import Kind
from askonce.lang.lexicon import pattern
from askonce.stores.base import Entry

# A digest's first byte. It is part of the storage format.
_PROSE, _BARE, _JSON = b"p", b"b", b"j"
_LONGEST_BARE = 24  # bytes


def answer_digest(value: object) -> bytes:
    """Names what a value says, and of which sort that is. Empty if it can't be read."""
    try:
        text = answer_text(value).strip()
    except Exception:  # a value of the user's may fail in any way
        return b""
    data, sort = text.encode(errors="replace"), _PROSE
    if text.startswith(("{", "[")):
        sort = _JSON
    elif len(data) <= _LONGEST_BARE and _bare().match(text.lower()):
        sort = _BARE
    return sort + sha256(data).digest()[:11]


def answer_of(entry: Entry) -> bytes:
    """The digest of an entry's answer, also for one that was stored without it."""
    if not entry.answer and entry.kind == Kind.ANSWER:
        with suppress(Exception):  # its class may belong to another program
            return answer_digest(values.decode(entry.value))
    return entry.answer


def is_shared_by_chance(digest: bytes) -> bool:
    """Whether unrelated questions get this answer too, as they do "Yes, we do." or "42"."""
    return not digest or digest.startswith(_BARE)


def is_prose(digest: bytes) -> bool:
    return digest.startswith(_PROSE)


@cache
def _bare() -> re.Pattern[str]:
    return re.compile(rf"(?:{pattern('answer_yes')}|{pattern('answer_no')})\b|[\W\d]*$")
