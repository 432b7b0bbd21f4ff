"""Turns a value into the text that is screened for personal data and secrets."""

import re

from askonce.values import as_text

_ESCAPES = (("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ('\\"', '"'))
# A field whose whole value is a number, or one long run of base64, hex or the like.
_MACHINE_FIELD = re.compile(r'"(\w{1,64})": ?(?:(-?\d[\d.e-]*)|"([\w+/=-]{32,}+)")', re.ASCII)
_TELLING_NAME = re.compile(
    r"card|pin|pass|pwd|code|otp|cv[vc]|ssn|account|national|phone|mobile|tel|num", re.IGNORECASE
)
_LONGEST_PREFIX = 12  # of a key, as in sk-proj- or github_pat_
_JOINED = str.maketrans("+/-", "___")


def readable(value: object) -> str:
    """A structured value is read as JSON, without its escapes and with its random fields muted."""
    if isinstance(value, str):
        return value
    text = as_text(value)
    # Escapes would hide where a word starts. A tool call's arguments are escaped twice.
    for escape, character in _ESCAPES:
        text = text.replace("\\" + escape, escape).replace(escape, character)
    return _MACHINE_FIELD.sub(_muted, text)


def _muted(field: re.Match[str]) -> str:
    """Masks a random field, so that it is not taken for a secret.

    By chance, a seed can pass for a card's number, and ciphertext can have "-sk-" inside.
    """
    name, number, run = field.groups()
    if number:
        return field[0] if _TELLING_NAME.search(name) else ""
    return f'"{name}":"{run[:_LONGEST_PREFIX]}{run[_LONGEST_PREFIX:].translate(_JOINED)}"'
