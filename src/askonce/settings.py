"""A cache's settings, checked once."""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from askonce.errors import SettingError

BypassRule: TypeAlias = str | re.Pattern[str] | Callable[[str], object]

DEFAULT_TTL = 86_400.0
DEFAULT_MAX_ERROR = 0.01
DEFAULT_MAX_BYTES = 2 * 2**30
DEFAULT_MEMORY_BYTES = 64 * 2**20
_LONGEST_TTL = 10 * 365 * 86_400.0
_FEWEST_BYTES = 256 * 2**10
_MOST_TAGS = 10_000
_LONGEST_TAG = 2_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    ttl: float = DEFAULT_TTL
    max_error: float = DEFAULT_MAX_ERROR
    threshold: float | None = None
    semantic: bool = True
    encoder: object = None
    encoder_timeout: float = 1.0
    judge: object = None
    index: object = None
    synonyms: Mapping[str, str] = field(default_factory=dict)
    stop_words: tuple[str, ...] = ()
    bypass: tuple[Callable[[str], object], ...] = ()
    max_bytes: int = DEFAULT_MAX_BYTES
    memory_bytes: int = DEFAULT_MEMORY_BYTES
    refresh_ahead: bool = True
    secret: str = field(default="", repr=False)
    clock: Callable[[], float] = time.time

    def __post_init__(self) -> None:
        _require("max_error", self.max_error, "a share from 0 to below 1", lambda x: 0 <= x < 1)
        if self.threshold is not None:
            _require("threshold", self.threshold, "a cosine above 0, up to 1", lambda x: 0 < x <= 1)
        _require("encoder_timeout", self.encoder_timeout, "a number of seconds", lambda x: x > 0)
        _require("memory_bytes", self.memory_bytes, "a number of bytes", lambda x: x >= 0)
        _require(
            "max_bytes", self.max_bytes, f"at least {_FEWEST_BYTES}", lambda x: x >= _FEWEST_BYTES
        )
        for name, value in (("semantic", self.semantic), ("refresh_ahead", self.refresh_ahead)):
            if value not in (True, False):  # "false", from a variable, would turn it on
                raise SettingError(f"{name} must be True or False, not {value!r}")
        if not isinstance(self.secret, str):
            raise SettingError(f"secret must be text, not {type(self.secret).__name__}")
        if not isinstance(self.synonyms, Mapping) or not all(
            isinstance(word, str) and word for pair in self.synonyms.items() for word in pair
        ):
            raise SettingError("synonyms must map each word to the word that replaces it")


def _require(name: str, value: object, wanted: str, holds: Callable[[float], bool]) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float) or not holds(value):
        raise SettingError(f"{name} must be {wanted}, not {value!r}")


def checked_ttl(ttl: float) -> float:
    _require("ttl", ttl, "a number of seconds above 0", lambda x: x > 0)
    return min(ttl, _LONGEST_TTL)


def checked_version(version: str | int | None) -> str:
    if not isinstance(version, str | int | None):
        raise SettingError(f"version must be text or a whole number, not {version!r}")
    return "" if version is None else str(version)


def checked_words(name: str, words: str | Iterable[str]) -> tuple[str, ...]:
    """One string is one word, not its letters."""
    listed = [words] if isinstance(words, str) or not isinstance(words, Iterable) else list(words)
    for word in listed:
        if not isinstance(word, str) or not word:
            raise SettingError(f"{name} must be non-empty strings, not {word!r}")
    return tuple(dict.fromkeys(listed))


def checked_tags(tags: str | Iterable[str]) -> tuple[str, ...]:
    checked = checked_words("tags", tags)
    if len(checked) > _MOST_TAGS or any(len(tag) > _LONGEST_TAG for tag in checked):
        raise SettingError(f"at most {_MOST_TAGS} tags of {_LONGEST_TAG} characters are allowed")
    try:
        "".join(checked).encode()
    except UnicodeEncodeError:
        raise SettingError("a tag is not valid Unicode") from None
    return checked


def bypass_tests(rules: BypassRule | Iterable[BypassRule]) -> tuple[Callable[[str], object], ...]:
    """Strings are regular expressions that ignore case."""
    listed = [rules] if isinstance(rules, str) or not isinstance(rules, Iterable) else rules
    return tuple(map(_bypass_test, listed))


def _bypass_test(rule: BypassRule) -> Callable[[str], object]:
    if isinstance(rule, str):
        try:
            rule = re.compile(rule, re.IGNORECASE)
        except re.error as error:
            raise SettingError(f"bypass pattern {rule!r} is not valid: {error}") from None
    if isinstance(rule, re.Pattern):
        return rule.search
    if not callable(rule):
        raise SettingError(f"a bypass rule must be a pattern or a function, not {rule!r}")
    return rule
