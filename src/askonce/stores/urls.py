"""Reads a server's URL. No error quotes a part of it that could be a password."""

import math
import re
import ssl
from collections.abc import Collection
from urllib.parse import parse_qsl, unquote, urlsplit

from askonce.errors import SettingError

Address = tuple[str, int]

TLS_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_check_hostname")
_FORMAT_VERSION = 1
_TIMEOUT = 0.15
_ESCAPING = "special characters in a password must be percent-encoded"


class ServerUrl:
    """A server's URL, split into its parts and checked."""

    def __init__(self, url: str, known: Collection[str]) -> None:
        """`known` names the options that are allowed besides `prefix` and `timeout`."""
        self.scheme, _, rest = url.partition("://")
        rest, _, query = rest.partition("?")
        authority, _, path = rest.partition("/")
        credentials, _, self.hosts = authority.rpartition("@")
        self.username, _, self.password = map(unquote, credentials.partition(":"))
        self.path = unquote(path)
        self.options = dict(parse_qsl(query, keep_blank_values=True))
        allowed = sorted({"prefix", "timeout", *known})
        if unknown := sorted(self.options.keys() - allowed):
            named = "" if "@" in query else f" {unknown[0]!r}"
            raise SettingError(
                f"unknown option{named} in a {self.scheme}:// URL, which takes {', '.join(allowed)}"
            )
        prefix = self.options.get("prefix", "askonce")
        if not re.fullmatch(r"[\w.:-]{1,100}", prefix, re.ASCII):
            raise SettingError("prefix takes 1 to 100 letters, digits and the marks _ . : -")
        self.prefix = f"{prefix}:{_FORMAT_VERSION}:"
        self.timeout = self.seconds("timeout", _TIMEOUT)

    def seconds(self, name: str, default: float) -> float:
        try:
            value = float(self.options.get(name, default))
        except ValueError:
            value = math.nan
        if not 0 < value <= 3600:
            raise SettingError(f"{name} must be a number of seconds, above 0 and up to 3600")
        return value

    def flag(self, name: str, default: bool) -> bool:
        value = self.options.get(name, str(default)).lower()
        if value not in ("true", "false"):
            raise SettingError(f"{name} must be true or false")
        return value == "true"

    def addresses(self, default_port: int) -> list[Address]:
        try:
            parts = [urlsplit("//" + host) for host in self.hosts.split(",")]
            found = [(part.hostname or "", part.port or default_port) for part in parts]
            if all(host.encode("idna") for host, _ in found) and "#" not in self.hosts:
                return found
        except ValueError:
            pass
        raise SettingError(f"a {self.scheme}:// URL needs HOST or HOST:PORT; {_ESCAPING}")

    def tls(self, wanted: bool) -> ssl.SSLContext | None:
        option = self.options.get
        if not wanted:
            if given := [name for name in TLS_OPTIONS if name in self.options]:
                raise SettingError(f"{given[0]} is set, but this {self.scheme}:// URL has TLS off")
            return None
        if option("ssl_keyfile") and not option("ssl_certfile"):
            raise SettingError("ssl_keyfile needs ssl_certfile")
        try:
            context = ssl.create_default_context(cafile=option("ssl_ca_certs"))
            if certificate := option("ssl_certfile"):
                # With no password given, OpenSSL would prompt for one on the terminal.
                context.load_cert_chain(certificate, option("ssl_keyfile"), password="")
        except OSError as error:
            raise SettingError(f"a TLS file named in the URL can't be used: {error}") from None
        context.check_hostname = self.flag("ssl_check_hostname", True)
        return context
