"""A semantic cache for LLM and RAG systems that measures how often it is wrong."""

import importlib
from typing import TYPE_CHECKING

from askonce.errors import (
    AskonceError,
    EncoderError,
    SettingError,
    StoreError,
    UnsupportedValueError,
)
from askonce.kinds import Cause, Tier

if TYPE_CHECKING:
    from askonce.cache import AsyncCache, Cache
    from askonce.match.judge import ModelJudge
    from askonce.match.verifier import ModelVerifier
    from askonce.result import Result
    from askonce.stats import Stats

__all__ = [
    "AskonceError",
    "AsyncCache",
    "Cache",
    "Cause",
    "EncoderError",
    "ModelJudge",
    "ModelVerifier",
    "Result",
    "SettingError",
    "Stats",
    "StoreError",
    "Tier",
    "UnsupportedValueError",
]

# These bring in NumPy and the dictionaries, which `askonce --help` can do without.
_ON_FIRST_USE = {
    "AsyncCache": "cache",
    "Cache": "cache",
    "ModelJudge": "match.judge",
    "ModelVerifier": "match.verifier",
    "Result": "result",
    "Stats": "stats",
}


def __getattr__(name: str) -> object:
    if name not in _ON_FIRST_USE:
        raise AttributeError(f"module 'askonce' has no attribute {name!r}")
    return getattr(importlib.import_module(f"askonce.{_ON_FIRST_USE[name]}"), name)
