"""Finds personal data and secrets."""

import re

_SECRET = re.compile(r"\bsk-[\w-]{20}")
_EMAIL = re.compile(r"\w@\w[\w-]{0,63}\.\w")


def holds_personal_data(text: str) -> bool:
    return holds_secret(text) or _EMAIL.search(text) is not None


def holds_secret(text: str) -> bool:
    return _SECRET.search(text) is not None
