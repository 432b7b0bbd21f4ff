"""The gateway's settings, which other commands read too, so that they open the same cache."""

import difflib
import logging
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from askonce.errors import SettingError
from askonce.settings import DEFAULT_MAX_BYTES, DEFAULT_MAX_ERROR, DEFAULT_MEMORY_BYTES, DEFAULT_TTL
from askonce.telemetry.prices import Price

if TYPE_CHECKING:
    from askonce.cache import Cache

logger = logging.getLogger("askonce.gateway")

_PREFIX = "ASKONCE_"
_FILE_VARIABLE = _PREFIX + "CONFIG"
# What Kubernetes sets in every pod for a Service whose name starts with "askonce".
_SERVICE_LINK = re.compile(r"_PORT=(tcp|udp|sctp)://|_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP|SCTP)")
# By a setting's name or type.
_WANTED: dict[object, str] = {
    "ttl": "seconds, such as 3600 for an hour",
    "encoder_timeout": "seconds, such as 0.5",
    "client_timeout": "seconds, such as 30",
    "upload_bytes": "bytes, such as 256000000",
    "max_error": "a share, such as 0.01 for 1%",
    "max_bytes": "bytes, such as 2000000000",
    "memory_bytes": "bytes, such as 64000000",
    "prices": 'JSON such as {"my-model": {"input": 0.25, "output": 2}}',
    bool: "true or false",
    tuple[str, ...]: 'a list such as ["one", "two"]',
    dict[str, str]: 'JSON such as {"pw": "password"}',
}


def _about(description: str, **limits: Any) -> Meta:
    return Meta(description=description, **limits)


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """Each field is a flag of `askonce serve`, an `ASKONCE_*` variable and a key of the file."""

    upstream: Annotated[str | None, _about("The provider's base URL, as its SDK takes it.")] = None
    host: Annotated[str, _about("The address to listen on.", min_length=1)] = "127.0.0.1"
    port: Annotated[int, _about("The port to listen on; 0 picks one.", ge=0, le=65535)] = 8787
    workers: Annotated[int, _about("How many processes serve.", ge=1, le=256)] = 1
    client_timeout: Annotated[float, _about("Seconds to wait for a stalled client.", gt=0)] = 30.0
    upload_bytes: Annotated[int, _about("A worker's room for large bodies.", ge=2**25)] = 2**27
    store: Annotated[str | None, _about("A store's URL; SQLite in your cache folder.")] = None
    ttl: Annotated[float, _about("An entry's longest life, in seconds.")] = DEFAULT_TTL
    max_error: Annotated[float, _about("The wrong share of inexact hits.")] = DEFAULT_MAX_ERROR
    version: Annotated[str | int | None, _about("The knowledge base's version.")] = None
    threshold: Annotated[float | None, _about("A fixed cosine, instead of learning.")] = None
    semantic: Annotated[bool, _about("Use the semantic tier.")] = True
    encoder: Annotated[str | None, _about("A model's folder, or an embedding API's URL.")] = None
    encoder_model: Annotated[str | None, _about("The model to ask that API for.")] = None
    encoder_key: Annotated[str | None, _about("That API's key.")] = None
    encoder_timeout: Annotated[float, _about("Seconds to wait for the encoder.")] = 1.0
    judge: Annotated[str | None, _about("The base URL of a chat API that compares answers.")] = None
    judge_model: Annotated[str | None, _about("The model to ask that API for.")] = None
    judge_key: Annotated[str | None, _about("That API's key.")] = None
    index: Annotated[str | None, _about("A server-side index's URL.")] = None
    synonyms: Annotated[dict[str, str], _about("Words and their replacements, as JSON.")] = {}
    stop_words: Annotated[tuple[str, ...], _about("Words that never change a question.")] = ()
    bypass: Annotated[tuple[str, ...], _about("Patterns of text that is never cached.")] = ()
    ignore_headers: Annotated[tuple[str, ...], _about("Headers to leave out of the scope.")] = ()
    max_bytes: Annotated[int, _about("The size of a SQLite or memory store.")] = DEFAULT_MAX_BYTES
    memory_bytes: Annotated[int, _about("The size of the memory tier.")] = DEFAULT_MEMORY_BYTES
    refresh_ahead: Annotated[bool, _about("Renew hot entries before they expire.")] = True
    secret: Annotated[str, _about("A key for the hashes that name entries.")] = ""
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], _about("debug, info, warning or error.")
    ] = "info"
    log_requests: Annotated[bool, _about("Log a line for each request.")] = False
    admin_token: Annotated[str | None, _about("The admin token; random if not set.")] = None
    prices: Annotated[dict[str, Price], _about("Per model and million tokens, as JSON.")] = {}
    currency: Annotated[str, _about("The prices' ISO code.", pattern=r"^[A-Z]{3}\Z")] = "USD"

    def __repr__(self) -> str:
        return "Config(...)"  # it holds keys


def described() -> Iterator[tuple[str, Any, str]]:
    """Each setting's name, type and description."""
    for field in msgspec.structs.fields(Config):
        kind, meta = get_args(field.type)
        yield field.name, kind, meta.description


def load_config(file: Path | str | None = None, **flags: object) -> Config:
    """Flags that are not None beat variables, which beat the file, or `ASKONCE_CONFIG`'s."""
    file = file or os.environ.get(_FILE_VARIABLE)
    given = [(name, value, f"{name} in {file}") for name, value in _read(file).items()]
    given += _variables()
    given += [(n, v, "--" + n.replace("_", "-")) for n, v in flags.items() if v is not None]
    config = Config(**{name: _converted(name, value, source) for name, value, source in given})
    if config.upstream is not None:
        _check_base_url("upstream", config.upstream)
    if config.admin_token is not None and not re.fullmatch("[!-~]{12,}", config.admin_token):
        raise SettingError("admin_token must be at least 12 ASCII characters, with no spaces")
    if config.store == "memory://" and config.workers > 1:
        raise SettingError("workers can't share the store memory://: use SQLite or Redis")
    return config


def _read(file: Path | str | None) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(file).read_text(encoding="utf-8-sig")) if file else {}
    except (OSError, ValueError) as error:
        raise SettingError(f"the settings file {file} can't be read: {error}") from None


def _variables() -> Iterator[tuple[str, object, str]]:
    for variable, value in os.environ.items():
        if variable.startswith(_PREFIX) and variable != _FILE_VARIABLE and value:
            name = variable.removeprefix(_PREFIX).lower()
            if _SERVICE_LINK.search(f"{variable}={value}"):
                continue
            if _closest(name):
                yield name, value, variable
            else:
                logger.warning("%s is not a setting, and is ignored.", variable)


def _closest(name: str) -> list[str]:
    return difflib.get_close_matches(name, Config.__struct_fields__, 1, 0.75)


def _converted(name: str, value: object, source: str) -> Any:
    if name not in Config.__struct_fields__:
        hint = "".join(f"; did you mean {near}?" for near in _closest(name))
        raise SettingError(f"{source} is not a setting{hint}")
    kind = Config.__annotations__[name]
    try:
        if isinstance(value, str) and get_origin(get_args(kind)[0]) in (tuple, dict):
            return msgspec.json.decode(value, type=kind)
        return msgspec.convert(value, kind, strict=False)
    except msgspec.DecodeError as error:
        wanted = _WANTED.get(name) or _WANTED.get(get_args(kind)[0])
        advice = f". Give {wanted}" if wanted else ""
        raise SettingError(f"{source} is not valid: {error}{advice}") from None


def _check_base_url(name: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query or parts.fragment or "@" in parts.netloc:
        raise SettingError(
            f"{name} must be a base URL such as http://127.0.0.1:8000/v1, with no user or query"
        )


def store_url(config: Config) -> str:
    from platformdirs import user_cache_path

    return config.store or f"sqlite:///{user_cache_path('askonce') / 'cache.db'}"


def open_cache(config: Config) -> "Cache":
    from askonce.cache import Cache

    return Cache(
        store_url(config),
        ttl=config.ttl,
        max_error=config.max_error,
        version=config.version,
        threshold=config.threshold,
        semantic=config.semantic,
        encoder=_encoder(config),
        encoder_timeout=config.encoder_timeout,
        judge=_judge(config),
        index=config.index,
        synonyms=config.synonyms,
        stop_words=config.stop_words,
        bypass=config.bypass,
        max_bytes=config.max_bytes,
        memory_bytes=config.memory_bytes,
        refresh_ahead=config.refresh_ahead,
        secret=config.secret,
    )


def _encoder(config: Config) -> object:
    if config.encoder_model is None and "://" not in (config.encoder or ""):
        return config.encoder
    from askonce.encoders.endpoint import OpenAIEncoder

    url, model = _endpoint("encoder", config.encoder, config.encoder_model)
    return OpenAIEncoder(model, base_url=url, api_key=config.encoder_key)


def _judge(config: Config) -> object:
    if config.judge is None and config.judge_model is None:
        return None
    from askonce.match.judge.model import ModelJudge

    url, model = _endpoint("judge", config.judge, config.judge_model)
    return ModelJudge(model, url, config.judge_key)


def _endpoint(name: str, url: str | None, model: str | None) -> tuple[str, str]:
    if not (url and model):
        raise SettingError(f"an API as the {name} needs both {name} (its URL) and {name}_model")
    _check_base_url(name, url)
    return url, model
