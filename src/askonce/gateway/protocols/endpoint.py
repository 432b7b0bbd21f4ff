"""What all cached endpoints have in common: a provider, a path and a model."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar

from askonce.gateway.asgi import JSON, Headers, Refused, Reply
from askonce.gateway.documents import Json, encode

_VERSION_AT_END = re.compile(r"/v\d\w*$")


class Provider(ABC):
    """A family of endpoints that share a server, a kind of key and a shape of error."""

    # A pattern of the hosts that are known to give every end user the same answers.
    impersonal_hosts: ClassVar[str] = ""
    key_headers: ClassVar[tuple[bytes, ...]] = ()  # besides Authorization
    key_parameters: ClassVar[tuple[str, ...]] = ()  # of the query
    incidental_headers: ClassVar[
        tuple[bytes, ...]
    ] = ()  # patterns; what its clients say of themselves

    def claims(self, path: str, headers: Headers) -> bool:
        """Whether a request that is not cached, such as for a list of models, is its own."""
        return False

    @abstractmethod
    def url(self, upstream: str | None, target: str) -> str:
        """Where a path and query go. `upstream` has no slash at its end. Raises `Refused`."""

    def model(self, request: Json, path: str) -> object:
        """The model that a request names, if any."""
        return request.get("model")

    @abstractmethod
    def error(self, status: int, message: str) -> Json:
        """The body of an error, in the shape that its clients read."""

    def refuses_key(self, status: int, body: bytes) -> bool:
        """Whether an error other than a 401 says that the caller's key is no good."""
        return False

    def client_headers(self, path: str, key: str | None, given: dict[str, str]) -> dict[str, str]:
        """The headers of its SDK that are part of the scope, given those that are known."""
        return {"authorization": f"Bearer {key}"} if key else {}

    @abstractmethod
    def key_variable(self, path: str) -> str:
        """The environment variable from which its SDK takes a key."""

    def refusing(self, refusal: Refused) -> Reply:
        body = self.error(refusal.status, f"askonce: {refusal}")
        return Reply(refusal.status, [JSON], encode(body))


class Endpoint:
    """A path whose replies are cached. Each is listed in `table.py`."""

    name: ClassVar[str]  # for logs and spans
    path: ClassVar[re.Pattern[str]]
    provider: ClassVar[Provider]

    def keyed_url(self, url: str) -> str:
        """The upstream's URL, without what only says how to send the reply."""
        return url


def required(upstream: str | None) -> str:
    if upstream is None:
        raise Refused(404, "This path needs the setting upstream.")
    return upstream


def root_of(upstream: str) -> str:
    """A base URL without a version at its end, for a path that brings its own."""
    return _VERSION_AT_END.sub("", upstream, count=1) if upstream.count("/") > 2 else upstream
