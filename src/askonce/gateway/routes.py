"""Where a request goes, and under which settings."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from askonce.gateway.asgi import Headers, Refused
from askonce.gateway.config import Config, RouteSettings
from askonce.gateway.protocols.table import provider_at
from askonce.prompts.ignoring import IgnoredText, compile_pattern

# Some servers decode a path twice, take a backslash for a slash, or drop ";parameters".
_DOT_SEGMENT = re.compile(r"[/\\]\.\.?(?:[/\\;]|$)")


class MatchedRoute(NamedTuple):
    """The settings in force for a request: those of its route, over the gateway's own."""

    settings: RouteSettings  # `ttl` and `version` stay None where the cache's own apply
    ignored_text: IgnoredText | None
    bypass: tuple[Callable[[bytes], Any], ...]  # besides the cache's own rules


class Router:
    """Finds the first of the `routes` that matches a request."""

    def __init__(self, config: Config) -> None:
        self._routes = [_route(given, config) for given in (*config.routes, RouteSettings())]
        self.prefixes = [given.prefix for given in config.routes if given.prefix]
        self.reads_models = any(given.model for given in config.routes)
        self.ignored_headers = {n for r in self._routes for n in r.settings.ignore_headers or ()}

    def split(self, target: str) -> tuple[str, str]:
        """The route's prefix that a path starts with, if any, and the rest."""
        for prefix in self.prefixes:
            if target.startswith(prefix + "/"):
                return prefix, target.removeprefix(prefix)
        return "", target

    def find(self, target: str, model: str) -> MatchedRoute:
        prefix, path = self.split(target.partition("?")[0])
        for route in self._routes:
            wanted = route.settings
            if (
                wanted.prefix in (None, prefix)
                and (wanted.path is None or fnmatchcase(path, wanted.path))
                and (wanted.model is None or fnmatchcase(model, wanted.model))
            ):
                return route
        raise AssertionError("the last route matches all")

    def url(self, route: MatchedRoute, target: str, headers: Headers) -> str:
        return upstream_url(route.settings.upstream, self.split(target)[1], headers)


def _route(given: RouteSettings, config: Config) -> MatchedRoute:
    names = (
        "upstream",
        "ignore_headers",
        "ignore_fields",
        "ignore_text",
        "share_between_users",
        "shadow",
        "history",
        "stale_if_error",
        "blend_queries",
    )
    inherited = {name: getattr(config, name) for name in names if getattr(given, name) is None}
    settings = msgspec.structs.replace(given, **inherited)
    return MatchedRoute(
        settings,
        IgnoredText(settings.ignore_text) if settings.ignore_text else None,
        tuple(compile_pattern("bypass", rule, ignore_case=True).search for rule in given.bypass),
    )


def upstream_url(upstream: str | None, target: str, headers: Headers) -> str:
    """`target` is the path and query as they were sent."""
    path = target.partition("?")[0]
    if not path.startswith("/") or _DOT_SEGMENT.search(unquote(unquote(path))):
        raise Refused(400, "The path must start with a slash and have no dot segments.")
    return provider_at(path, headers).url(upstream and upstream.rstrip("/"), target)
