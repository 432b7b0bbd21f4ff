"""The settings of a cache: their one list, and their checks."""

import re
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec.structs import force_setattr

from askonce.errors import SettingError

BypassRule: TypeAlias = str | re.Pattern[str] | Callable[[str], object]

DEFAULT_MAX_ERROR = 0.01
DEFAULT_MAX_BYTES = 2 * 2**30
_LONGEST_TTL = 10 * 365 * 86_400.0
_FEWEST_BYTES = 256 * 2**10
_MOST_TAGS = 10_000
_LONGEST_TAG = 2_000


def about(description: str, wanted: str | None = None, **limits: Any) -> msgspec.Meta:
    """Describes a setting for `--help`. `wanted` is the advice given for text of another type."""
    return msgspec.Meta(description=description, extra={"wanted": wanted}, **limits)


class Settings(msgspec.Struct, frozen=True):
    """Each field is an argument of `Cache` and `AsyncCache`.

    A field with an `about` is also a flag of `askonce serve`, an `ASKONCE_*` variable and a key of
    the settings file. Where those take another type than Python does, `gateway.config.Config`
    declares the field again.
    """

    store: object = "memory://"
    ttl: Annotated[
        float, about("An entry's longest life, in seconds.", "seconds, such as 3600 for an hour")
    ] = 86_400.0
    stale_if_error: Annotated[
        float,
        about("Seconds past its end for which an entry stands in for a failure.", "seconds"),
    ] = 0.0
    max_error: Annotated[
        float, about("The wrong share of inexact hits.", "a share, such as 0.01 for 1%")
    ] = DEFAULT_MAX_ERROR
    version: Annotated[str | int | None, about("The knowledge base's version.")] = None
    threshold: Annotated[float | None, about("A fixed cosine, instead of learning.")] = None
    semantic: Annotated[bool, about("Use the semantic tier.")] = True
    history: Annotated[
        Literal["learned", "exact"],
        about("Whether other chats may share a later turn's answer.", '"learned" or "exact"'),
    ] = "learned"
    encoder: object = None
    encoder_timeout: Annotated[
        float,
        about("Seconds to wait for the encoder, or for a turn to search.", "seconds, such as 0.5"),
    ] = 1.0
    judge: object = None
    verifier: object = None
    verifier_timeout: Annotated[
        float, about("Seconds to wait for the verifier.", "seconds, such as 2.5")
    ] = 5.0
    index: object = None
    synonyms: Mapping[str, str] | None = None
    stop_words: Iterable[str] = ()
    bypass: BypassRule | Iterable[BypassRule] = ()
    max_bytes: Annotated[
        int, about("The size of a SQLite or memory store.", "bytes, such as 2000000000")
    ] = DEFAULT_MAX_BYTES
    memory_bytes: Annotated[
        int, about("The size of the memory tier.", "bytes, such as 64000000")
    ] = 64 * 2**20
    refresh_ahead: Annotated[bool, about("Renew hot entries before they expire.")] = True
    secret: Annotated[str, about("A key for the hashes that name entries.")] = ""
    clock: Callable[[], float] = time.time

    def __post_init__(self) -> None:
        force_setattr(self, "ttl", checked_ttl(self.ttl))
        force_setattr(self, "stop_words", checked_words("stop_words", self.stop_words))
        force_setattr(self, "bypass", tuple(_listed(self.bypass)))
        bypass_tests(self.bypass)
        checked_version(self.version)
        _require("max_error", self.max_error, "a share from 0 to below 1", lambda x: 0 <= x < 1)
        if self.threshold is not None:
            _require("threshold", self.threshold, "a cosine above 0, up to 1", lambda x: 0 < x <= 1)
        _require("encoder_timeout", self.encoder_timeout, "a number of seconds", lambda x: x > 0)
        _require(
            "verifier_timeout", self.verifier_timeout, "seconds, up to 600", lambda x: 0 < x <= 600
        )
        _require("stale_if_error", self.stale_if_error, "a number of seconds", lambda x: x >= 0)
        _require("memory_bytes", self.memory_bytes, "a number of bytes", lambda x: x >= 0)
        _require(
            "max_bytes", self.max_bytes, f"at least {_FEWEST_BYTES}", lambda x: x >= _FEWEST_BYTES
        )
        for name, default in zip(self.__struct_fields__, self.__struct_defaults__, strict=True):
            # "false", from a variable, would turn it on.
            if isinstance(default, bool) and (value := getattr(self, name)) not in (True, False):
                raise SettingError(f"{name} must be True or False, not {value!r}")
        if self.history not in ("learned", "exact"):
            raise SettingError(f'history must be "learned" or "exact", not {self.history!r}')
        if not isinstance(self.secret, str):
            raise SettingError(f"secret must be text, not {type(self.secret).__name__}")
        synonyms = {} if self.synonyms is None else self.synonyms
        if not isinstance(synonyms, Mapping) or not all(
            isinstance(word, str) and word for pair in synonyms.items() for word in pair
        ):
            raise SettingError("synonyms must map each word to the word that replaces it")

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # it holds keys


def _listed(given: Any) -> list[Any]:
    """One string is one item, not its letters."""
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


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
    listed = _listed(words)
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
    return tuple(map(_bypass_test, _listed(rules)))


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
