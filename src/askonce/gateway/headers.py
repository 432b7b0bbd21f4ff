"""What a request's headers ask of the cache, and what a reply's headers say about it."""

import re
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from email.utils import formatdate
from functools import lru_cache
from urllib.parse import unquote_to_bytes

from askonce.gateway.asgi import Headers, Refused
from askonce.gateway.protocols.table import PROVIDERS
from askonce.result import Result

# The second form is for proxies that pass on only headers that begin with X-, as LiteLLM does.
_OURS = (b"askonce-", b"x-askonce-")
ENTRY, TICKET = b"askonce-entry", b"askonce-ticket"
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization proxy-connection te trailer "
    b"transfer-encoding upgrade".split()
)
# Any header may carry a credential, so all join the scope but these, which are known not to.
_INCIDENTAL = re.compile(
    rb"accept(-encoding|-charset)?|content-(type|length|encoding)|user-agent|cache-control|pragma"
    rb"|priority|date|dnt|sec-(fetch|ch)-.*|via|forwarded|x-forwarded-(for|port|proto|scheme)"
    rb"|x-real-ip|cdn-loop|cf-(ray|connecting-ip|visitor)|x-envoy-.*"
    rb"|x-stainless-.*|(x-)?idempotency-key|(.*-)?(request|correlation|trace|span)-?id|postman-token"
    rb"|traceparent|tracestate|b3|x-b3-.*|x-datadog-.*|sentry-trace|newrelic|sw8(-.*)?"
    rb"|x-cloud-trace-context|x-request-start|langsmith-trace|x-vercel-id|grpc-trace-bin"
    rb"|x-litellm-(call-id|user_api_key_(\w*spend|budget_reset_at))"
    rb"|x-openwebui-((user-)?message-(parent-)?id|task|user-(id|name|email))"
    + b"".join(b"|" + name for provider in PROVIDERS for name in provider.incidental_headers)
)
# These are no credentials, but say who asks, in which chat, from where or in which language. They
# join the scope unless the upstream is impersonal.
_PERSONAL = re.compile(
    rb"accept-(?!encoding$|charset$).*|origin|referer|x-forwarded-host|cf-ipcountry|baggage"
    rb"|helicone-session-.*|x-(litellm|claude-code)-session-id|x-openwebui-(chat-id|user-role)"
)
# What tracers put into `baggage` for themselves, new with each request.
_TRACERS_BAGGAGE = (b"sentry-", b"langsmith-")
# These name an end user, as the field `user` does.
_END_USER = (b"x-openwebui-user-id", b"x-openwebui-user-email", b"x-openwebui-user-name")
_CREDENTIALS = (b"authorization", *(name for each in PROVIDERS for name in each.key_headers))
_KEY_PARAMETERS = {name for provider in PROVIDERS for name in provider.key_parameters}
_NOT_FORWARDED = _HOP_BY_HOP | {b"host", b"expect"}
_READ_BY_US = (b"cache-control", b"content-encoding", *_END_USER)
_SECONDS = re.compile(r"\d{1,12}(\.\d{1,9})?", re.ASCII)


@dataclass(slots=True)
class Options:
    """What a request's headers ask of the cache."""

    question: str = ""
    tags: list[str] = field(default_factory=list)
    version: str | None = None
    ttl: float | None = None
    namespace: str = ""
    fresh: bool = False
    store: bool = True
    max_age: float | None = None
    only_if_cached: bool = False
    stale_if_error: float | None = None
    users: list[str] = field(default_factory=list)

    def require_upstream(self) -> None:
        """Refuses an `only-if-cached` request. Call it before asking the upstream."""
        if self.only_if_cached:
            raise Refused(504, "No cached reply fits, and the request says only-if-cached.")


def read_options(headers: Headers) -> Options:
    options = Options()
    for name, value in headers:
        if name in (b"cache-control", b"x-askonce-cache-control"):
            _read_cache_control(options, value.decode("latin-1").lower())
        elif name.startswith(_OURS):
            _read_ours(options, name.removeprefix(b"x-").decode("latin-1").title(), value)
        elif name in _END_USER:
            options.users.append(value.decode("latin-1"))
        elif name == b"content-encoding" and value.lower() != b"identity":
            raise Refused(415, "The request body must not be compressed (Content-Encoding).")
    return options


def _read_ours(options: Options, name: str, value: bytes) -> None:
    match name:
        case "Askonce-Question":
            options.question = _text(name, value)
        case "Askonce-Tags":
            options.tags += read_tags(value)
        case "Askonce-Version":
            options.version = _text(name, value)
        case "Askonce-Namespace":
            options.namespace = _text(name, value)
        case "Askonce-Ttl":
            options.ttl = read_seconds("Askonce-TTL", value.decode("latin-1"))
            if not options.ttl:
                raise Refused(400, "Askonce-TTL must be above 0.")
        case _:
            # Ignoring a misspelt namespace would mix what the client meant to keep apart.
            raise Refused(400, f"{name} is not a header that askonce knows.")


def _read_cache_control(options: Options, value: str) -> None:
    for directive in value.split(","):
        name, _, argument = directive.strip().partition("=")
        if name == "no-cache":
            options.fresh = True
        elif name == "no-store":
            options.store = False
        elif name == "only-if-cached":
            options.only_if_cached = True
        elif name == "stale-if-error":
            options.stale_if_error = read_seconds(
                "Cache-Control: stale-if-error", argument.strip('"')
            )
        elif name == "max-age":
            options.max_age = read_seconds("Cache-Control: max-age", argument.strip('"'))
            options.fresh |= not options.max_age


def read_tags(value: bytes) -> list[str]:
    return [_text("Askonce-Tags", tag.strip()) for tag in value.split(b",") if tag.strip()]


def _text(name: str, value: bytes) -> str:
    try:
        return unquote_to_bytes(value).decode()
    except UnicodeDecodeError:
        raise Refused(400, f"{name} must be UTF-8, percent-encoded.") from None


def read_seconds(name: str, value: str) -> float:
    if not _SECONDS.fullmatch(value):
        raise Refused(400, f"{name} must be a number of seconds.")
    return float(value)


def identifying(headers: Headers, ignored: Collection[str]) -> Headers:
    """The headers that may say who asks, or change the answer."""
    unwanted = [name.lower().encode() for name in ignored]
    kept = [pair for pair in headers if _may_identify(pair[0]) and pair[0] not in unwanted]
    return sorted(kept, key=lambda pair: pair[0])


def personal(headers: Headers, ignored: Collection[str]) -> Headers:
    """The headers by which a back end might tell one of a caller's users from another."""
    found = [(name, _telling(name, value)) for name, value in headers if _is_personal(name)]
    unwanted = [name.lower().encode() for name in ignored]
    return sorted(pair for pair in found if pair[1] and pair[0] not in unwanted)


def _telling(name: bytes, value: bytes) -> bytes:
    """The part of a personal header's value that says anything."""
    if name == b"baggage":
        members = map(bytes.strip, value.split(b","))
        return b",".join(member for member in members if not member.startswith(_TRACERS_BAGGAGE))
    return b"" if value == b"*" else value  # Node's fetch accepts any language


def credentials(headers: Headers, query: str = "") -> Headers:
    """The headers, and the parts of a query, in which providers take a key."""
    parts = (part.partition("=") for part in query.lstrip("?").split("&")) if query else ()
    keys = [(name.encode(), key.encode()) for name, _, key in parts if name in _KEY_PARAMETERS]
    return sorted(pair for pair in headers if pair[0] in _CREDENTIALS) + keys


def bearer_of(headers: Headers, query: str = "") -> bytes:
    """The caller's key, wherever its client puts it. Empty if there is none."""
    for name, value in headers:
        if name == b"authorization":
            return value[7:].strip() if value[:7].lower() == b"bearer " else value
    return next((key for _, key in credentials(headers, query)), b"")


def addressed_to_us(headers: Headers) -> Headers:
    return [pair for pair in headers if pair[0].startswith(_OURS) or pair[0] == b"cache-control"]


@lru_cache(256)
def _may_identify(name: bytes) -> bool:
    is_known = name in _NOT_FORWARDED or _INCIDENTAL.fullmatch(name) or _is_personal(name)
    return not (is_known or name.startswith(_OURS))


@lru_cache(256)
def _is_personal(name: bytes) -> bool:
    return _PERSONAL.fullmatch(name) is not None


@lru_cache(256)
def shapes_a_hit(name: bytes) -> bool:
    """Whether two requests that differ only in this header might get different replies."""
    return (
        _may_identify(name) or _is_personal(name) or name.startswith(_OURS) or name in _READ_BY_US
    )


def _named_in_connection(headers: Headers) -> list[bytes]:
    """The headers that are meant for this hop only (RFC 9110, 7.6.1)."""
    values = (value for name, value in headers if name == b"connection")
    return [name.strip() for value in values for name in value.lower().split(b",")]


def for_upstream(headers: Headers, without: Collection[bytes] = ()) -> list[tuple[str, str]]:
    without = {*without, *_named_in_connection(headers)}
    try:
        return [
            (name.decode(), value.decode())
            for name, value in headers
            if name not in _NOT_FORWARDED and name not in without and not name.startswith(_OURS)
        ]
    except UnicodeDecodeError:
        raise Refused(400, "A request header is not UTF-8.") from None


def for_client(headers: Iterable[tuple[bytes, bytes]], without: Collection[bytes] = ()) -> Headers:
    lowered = [(name.lower(), value) for name, value in headers]
    without = {*without, *_named_in_connection(lowered)}
    return [pair for pair in lowered if pair[0] not in _HOP_BY_HOP and pair[0] not in without]


def for_follower(headers: Headers) -> Headers:
    return [pair for pair in headers if pair[0] != b"set-cookie"]


def cache_status(parameters: str) -> tuple[bytes, bytes]:
    """Our `Cache-Status` line (RFC 9211), to follow those of caches nearer the origin."""
    return b"cache-status", b"askonce; " + parameters.encode()


def forwarded(cause: str, status: int, *flags: str) -> tuple[bytes, bytes]:
    reason = _FORWARD_REASONS.get(cause, "miss")
    parameters = [f"fwd={reason}", f"fwd-status={status}", *flags, f"detail={cause}"]
    return cache_status("; ".join(parameters))


_FORWARD_REASONS = {
    "fresh": "request",
    "partial": "partial",
    **dict.fromkeys(("private", "random", "bypassed", "shadow"), "bypass"),
}


def served(result: Result) -> Headers:
    """The headers of a hit, or of an answer that came from waiting for another's miss."""
    entry = [(ENTRY, result.entry_id.encode())] if result.entry_id else []
    age, created, expires = result.age, result.created_at, result.expires_at
    if age is None or created is None or expires is None:
        return [cache_status("fwd=miss; collapsed"), date(time.time()), *entry]
    detail = "blend" if result.blended else "verifier" if result.verified else result.tier
    status = cache_status(f"hit; ttl={int(expires - created - age)}; detail={detail}")
    return [status, (b"age", b"%d" % age), date(created), *entry]


def date(when: float) -> tuple[bytes, bytes]:
    """The `Date` header. A cached reply keeps the date on which it was made (RFC 9111)."""
    return b"date", _http_date(int(when))


@lru_cache(1024)
def _http_date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()
