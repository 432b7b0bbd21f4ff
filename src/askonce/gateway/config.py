"""The gateway's settings, which other commands read too, so that they open the same cache."""

import difflib
import logging
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin
from urllib.parse import urlsplit

import msgspec

from askonce.errors import SettingError
from askonce.files.text import read_text
from askonce.prompts.ignoring import compile_pattern
from askonce.settings import Settings, about
from askonce.telemetry.prices import Price

if TYPE_CHECKING:
    from askonce.cache import Cache

logger = logging.getLogger("askonce.gateway")

_PREFIX = "ASKONCE_"
_FILE_VARIABLE = _PREFIX + "CONFIG"
# A line up to its value. Copied from a web page, it may hold no-break spaces.
_KEY = re.compile(r"^[\w.\- \xa0]*=[ \xa0]*", re.MULTILINE)
# What Kubernetes sets in every pod for a Service whose name starts with "askonce".
_SERVICE_LINK = re.compile(r"_PORT=(tcp|udp|sctp)://|_SERVICE_(HOST|PORT)|_PORT_\d+_(TCP|UDP|SCTP)")
_ROUTE_PREFIX = re.compile(r"(?!/(?:v1|askonce|metrics|health)(?:/|$))(?:/[\w-]+)+", re.ASCII)
# The advice for text that does not fit a setting's type, unless the setting has its own.
_WANTED: dict[object, str] = {
    bool: "true or false",
    tuple[str, ...]: 'a list such as ["one", "two"]',
    dict[str, str]: 'JSON such as {"pw": "password"}',
    dict[str, Any]: 'JSON such as {"enable_thinking": false}',
    dict[str, Price]: 'JSON such as {"my-model": {"input": 0.25, "output": 2}}',
}


class RouteSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One of the `[[routes]]`: which requests it takes, and its settings for them."""

    model: str | None = None  # these two are patterns in which * stands for anything
    path: str | None = None
    prefix: str | None = None  # of the path, which is taken off it
    upstream: str | None = None
    cache: bool = True
    semantic: bool = True
    ttl: Annotated[float, msgspec.Meta(gt=0)] | None = None
    stale_if_error: Annotated[float, msgspec.Meta(ge=0)] | None = None
    version: str | int | None = None
    bypass: tuple[str, ...] = ()
    ignore_headers: tuple[str, ...] | None = None
    ignore_fields: tuple[str, ...] | None = None
    ignore_text: tuple[str, ...] | None = None
    share_between_users: bool | None = None
    history: Literal["learned", "exact"] | None = None
    shadow: bool | None = None
    blend_queries: bool | None = None


class Config(Settings, frozen=True, kw_only=True):
    """A cache's `Settings`, and the gateway's own.

    Each field with an `about` is a flag of `askonce serve`, an `ASKONCE_*` variable and a key of
    the file.
    """

    upstream: Annotated[str | None, about("The provider's base URL, as its SDK takes it.")] = None
    host: Annotated[str, about("The address to listen on.", min_length=1)] = "127.0.0.1"
    port: Annotated[int, about("The port to listen on; 0 picks one.", ge=0, le=65535)] = 8787
    workers: Annotated[int, about("How many processes serve.", ge=1, le=256)] = 1
    client_timeout: Annotated[float, about("Seconds to wait for a stalled client.", gt=0)] = 30.0
    upstream_timeout: Annotated[float, about("Seconds to wait for a silent upstream.", gt=0)] = (
        600.0
    )
    upload_bytes: Annotated[int, about("A worker's room for large bodies.", ge=2**25)] = 2**27
    api_keys: Annotated[tuple[str, ...], about("The bearers that the HTTP API accepts.")] = ()
    lookup_wait: Annotated[
        float, about("Seconds for which identical lookups wait for a store.", gt=0)
    ] = 10.0
    ticket_ttl: Annotated[float, about("Seconds for which a miss's ticket lasts.", gt=0)] = 600.0
    store: Annotated[str | None, about("A store's URL; SQLite in your cache folder.")] = None
    encoder: Annotated[str | None, about("A model's folder, or an embedding API's URL.")] = None
    encoder_model: Annotated[str | None, about("The model to ask that API for.")] = None
    encoder_key: Annotated[str | None, about("That API's key.")] = None
    judge: Annotated[str | None, about("The base URL of a chat API that compares answers.")] = None
    judge_model: Annotated[str | None, about("The model to ask that API for.")] = None
    judge_key: Annotated[str | None, about("That API's key.")] = None
    judge_extra_body: Annotated[dict[str, Any], about("More fields for it, as JSON.")] = {}
    verifier: Annotated[
        str | None, about("The base URL of a chat API that picks among close cached answers.")
    ] = None
    verifier_model: Annotated[str | None, about("The model to ask that API for.")] = None
    verifier_key: Annotated[str | None, about("That API's key.")] = None
    verifier_extra_body: Annotated[dict[str, Any], about("More fields for it, as JSON.")] = {}
    index: Annotated[str | None, about("A server-side index's URL.")] = None
    synonyms: Annotated[dict[str, str], about("Words and their replacements, as JSON.")] = {}
    stop_words: Annotated[tuple[str, ...], about("Words that never change a question.")] = ()
    bypass: Annotated[tuple[str, ...], about("Patterns of text that is never cached.")] = ()
    ignore_headers: Annotated[tuple[str, ...], about("Headers to leave out of the scope.")] = ()
    ignore_fields: Annotated[tuple[str, ...], about("Body fields to leave out of the scope.")] = ()
    ignore_text: Annotated[
        tuple[str, ...], about("Patterns of prompt text to leave out of the scope.")
    ] = ()
    share_between_users: Annotated[
        bool, about("Let named end users share answers on any upstream.")
    ] = False
    blend_queries: Annotated[bool, about("Estimate the embeddings of single queries.")] = False
    shadow: Annotated[bool, about("Serve nothing from the cache; record what would hit.")] = False
    routes: Annotated[
        list[RouteSettings],
        about(
            "Upstreams and settings by model or path, as JSON.",
            f"tables with the keys {', '.join(RouteSettings.__struct_fields__)}",
        ),
    ] = []
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        about("debug, info, warning or error.", "debug, info, warning or error"),
    ] = "info"
    log_requests: Annotated[bool, about("Log a line for each request.")] = False
    admin_token: Annotated[str | None, about("The admin token; random if not set.")] = None
    prices: Annotated[dict[str, Price], about("Per model and million tokens, as JSON.")] = {}
    currency: Annotated[str, about("The prices' ISO code.", pattern=r"^[A-Z]{3}\Z")] = "USD"


# Each setting that can be given as text: its type, with its `about`.
_TYPES: dict[str, Any] = {
    field.name: field.type
    for field in sorted(msgspec.structs.fields(Config), key=lambda f: f.name != "upstream")
    if get_origin(field.type) is Annotated
}


def described() -> Iterator[tuple[str, Any, str]]:
    """Each setting's name, type and description."""
    for name, annotated in _TYPES.items():
        kind, meta = get_args(annotated)
        yield name, kind, meta.description


def load_config(file: Path | str | None = None, **flags: object) -> Config:
    """Flags that are not None beat variables, which beat the file, or `ASKONCE_CONFIG`'s."""
    file = file or os.environ.get(_FILE_VARIABLE)
    given = [(name, value, f"{name} in {file}") for name, value in _read(file).items()]
    given += _variables()
    given += [(n, v, "--" + n.replace("_", "-")) for n, v in flags.items() if v is not None]
    config = Config(**{name: _converted(name, value, source) for name, value, source in given})
    _check_request_settings(config)
    for route in config.routes:
        _check_route(route)
    if config.admin_token is not None and not re.fullmatch("[!-~]{12,}", config.admin_token):
        raise SettingError("admin_token must be at least 12 ASCII characters, with no spaces")
    if not all(re.fullmatch("[!-~]+", key) for key in config.api_keys):
        raise SettingError("each of the api_keys must be ASCII characters, with no spaces")
    if config.store == "memory://" and config.workers > 1:
        raise SettingError("workers can't share the store memory://: use SQLite or Redis")
    return config


def _check_request_settings(settings: Config | RouteSettings) -> None:
    if settings.upstream is not None:
        _check_base_url("upstream", settings.upstream)
    for pattern in settings.ignore_text or ():
        compile_pattern("ignore_text", pattern)
    for name in settings.ignore_fields or ():
        if not all(name.split(".")) or name.split(".")[0] in ("messages", "input"):
            raise SettingError(
                f"ignore_fields can't name {name!r}: give a field such as seed or extra.trace. "
                "For text in the prompt, use ignore_text"
            )


def _check_route(route: RouteSettings) -> None:
    _check_request_settings(route)
    if not (route.model or route.path or route.prefix):
        raise SettingError("each of the routes needs a model, a path or a prefix to match")
    if route.path is not None and not route.path.startswith(("/", "*")):
        raise SettingError(f"a route's path must start with / or *, unlike {route.path!r}")
    if route.prefix is not None and not _ROUTE_PREFIX.fullmatch(route.prefix):
        raise SettingError(
            f"a route's prefix must be like /deepseek, and not a path that is in use, "
            f"unlike {route.prefix!r}"
        )
    for pattern in route.bypass:
        compile_pattern("bypass", pattern)


def _read(file: Path | str | None) -> dict[str, Any]:
    try:
        text = re.sub(r"\r\n?", "\n", read_text(Path(file))) if file else ""
        return tomllib.loads(_KEY.sub(lambda key: key[0].replace("\xa0", " "), text))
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
    return difflib.get_close_matches(name, _TYPES, 1, 0.75)


def _converted(name: str, value: object, source: str) -> Any:
    if name not in _TYPES:
        hint = "".join(f"; did you mean {near}?" for near in _closest(name))
        raise SettingError(f"{source} is not a setting{hint}")
    kind, meta = get_args(_TYPES[name])
    if isinstance(value, str) and (name == "currency" or get_origin(kind) is Literal):
        keyword = unicodedata.normalize("NFKC", value).strip(" .")
        value = keyword.upper() if name == "currency" else keyword.lower()
    try:
        if isinstance(value, str) and get_origin(kind) in (tuple, list, dict):
            return msgspec.json.decode(value, type=_TYPES[name])
        return msgspec.convert(value, _TYPES[name], strict=False)
    except msgspec.DecodeError as error:
        wanted = meta.extra["wanted"] or _WANTED.get(kind)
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

    given = {name: getattr(config, name) for name in Settings.__struct_fields__}
    given.update(store=store_url(config), encoder=_encoder(config), judge=_judge(config))
    given.update(verifier=_verifier(config))
    return Cache(**given)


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
    return ModelJudge(model, url, config.judge_key, extra_body=config.judge_extra_body)


def _verifier(config: Config) -> object:
    if config.verifier is None and config.verifier_model is None:
        return None
    from askonce.match.verifier import ModelVerifier

    url, model = _endpoint("verifier", config.verifier or config.upstream, config.verifier_model)
    return ModelVerifier(
        model,
        url,
        config.verifier_key,
        timeout=config.verifier_timeout,
        extra_body=config.verifier_extra_body,
    )


def _endpoint(name: str, url: str | None, model: str | None) -> tuple[str, str]:
    if not (url and model):
        raise SettingError(f"an API as the {name} needs both {name} (its URL) and {name}_model")
    _check_base_url(name, url.partition("?")[0])  # Azure's have a query
    return url, model
