"""Who may call the API. Its callers write what is served, and no upstream checks their keys."""

import ipaddress
from hashlib import sha256

from askonce.gateway.asgi import Headers, Refused
from askonce.gateway.config import Config
from askonce.gateway.headers import bearer_of

_OF_A_PROXY = frozenset((b"forwarded", b"x-forwarded-for", b"x-real-ip"))


class Access:
    def __init__(self, config: Config) -> None:
        # Comparing digests takes a time that tells nothing of the keys.
        self._keys = {sha256(key.encode()).digest() for key in config.api_keys}
        self._is_local = _is_loopback(config.host)

    def require_reachable(self, headers: Headers) -> None:
        """The part of the check that does not depend on the bearer."""
        if not (self._keys or (self._is_local and _OF_A_PROXY.isdisjoint(dict(headers)))):
            raise Refused(403, "Beyond loopback, or behind a proxy, this needs api_keys to be set.")

    def bearer(self, headers: Headers) -> bytes:
        """The caller's bearer, or `Refused`. A web page can't send one to another origin."""
        self.require_reachable(headers)
        if not (bearer := bearer_of(headers)):
            raise Refused(401, "Send 'Authorization: Bearer KEY'. The key names your own cache.")
        if self._keys and sha256(bearer).digest() not in self._keys:
            raise Refused(401, "The bearer is not one of the api_keys.")
        return bearer


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
