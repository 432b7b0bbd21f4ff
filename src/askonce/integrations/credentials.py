"""Finds whose key a LangChain model uses, which LangChain does not tell a cache."""

import hashlib
import sys
from types import FrameType

from langchain_core.language_models import BaseLanguageModel

from askonce import values
from askonce.decorators.identity import Identity, Subject

# The model's own call is a few frames above the cache's, also in a coroutine that it awaits.
_MOST_FRAMES = 16
# Fields that name an account without being secrets, or that hold a key as plain text.
_ACCOUNT_FIELDS = ("api_key", "token", "organization", "project", "profile_name", "headers")


def calling_account() -> bytes:
    """A digest of the credentials of the model that is calling the cache. Empty if it has none."""
    frame: FrameType | None = sys._getframe(1)
    for _ in range(_MOST_FRAMES):
        if frame is None:
            break
        is_method = frame.f_code.co_varnames[:1] == ("self",)
        if is_method and isinstance(model := frame.f_locals.get("self"), BaseLanguageModel):
            return _account(model)
        frame = frame.f_back
    return b""


def _account(model: object) -> bytes:
    found = {}
    for name, value in vars(model).items():
        if hasattr(value, "get_secret_value"):
            found[name] = value.get_secret_value()
        elif value and name.endswith(_ACCOUNT_FIELDS) and isinstance(value, str | dict):
            found[name] = values.as_text(value)
        elif name.endswith("api_key") and callable(value):
            found[name] = Identity(Subject(value, None, None), None).digest
    return hashlib.sha256(values.encode(found, canonical=True)).digest() if found else b""
