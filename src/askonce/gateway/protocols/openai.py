"""What OpenAI's endpoints share, on its own servers, on Azure and on those that copy them."""

import os
import re
from typing import ClassVar

from askonce.gateway.asgi import Refused
from askonce.gateway.documents import Json
from askonce.gateway.protocols.endpoint import Provider

# What may come before an endpoint's name. All but /v1 are Azure's.
API_ROOT = r"(?:/v1|/openai(?:/v1|/deployments/[^/]+)?)?"
IGNORED = frozenset({
    "stream", "stream_options", "user", "safety_identifier", "metadata", "service_tier",
    "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options",
})  # fmt: skip
PERSONAL = ("metadata", "prompt_cache_key")
# What the SDK sends from its environment, besides the key.
_FROM_VARIABLES = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


def path_of(name: str) -> re.Pattern[str]:
    return re.compile(f"{API_ROOT}/{name}")


class OpenAI(Provider):
    """Its base URLs end in the version, which takes the place of a path's /v1."""

    impersonal_hosts = (
        r"(?:\w+\.)?api\.openai\.com"
        r"|[\w-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)"
    )
    key_headers: ClassVar[tuple[bytes, ...]] = (b"api-key",)
    own_url: ClassVar[str] = "https://api.openai.com/v1"
    # Azure's clients send the part of the base that follows the host.
    mounts: ClassVar[tuple[str, ...]] = ("/openai/v1", "/openai")

    def url(self, upstream: str | None, target: str) -> str:
        if target.startswith("/v1/"):
            return (upstream or self.own_url) + target.removeprefix("/v1")
        if upstream is None:
            raise Refused(404, "Paths outside /v1/ need the setting upstream.")
        for mount in self.mounts:
            if upstream.endswith(mount) and target.startswith(mount + "/"):
                return upstream + target.removeprefix(mount)
        return upstream + target

    def model(self, request: Json, path: str) -> object:
        return request.get("model") or path.partition("/deployments/")[2].partition("/")[0]

    def error(self, status: int, message: str) -> Json:
        kind = "invalid_request_error" if status < 500 else "api_error"
        return {"error": {"type": kind, "message": message, "param": None, "code": None}}

    def key_variable(self, path: str) -> str:
        return "AZURE_OPENAI_API_KEY" if path.startswith("/openai/") else "OPENAI_API_KEY"

    def client_headers(self, path: str, key: str | None, given: dict[str, str]) -> dict[str, str]:
        headers = {name: x for name, source in _FROM_VARIABLES.items() if (x := os.getenv(source))}
        if key and path.startswith("/openai/"):
            return headers | {"api-key": key}
        return headers | super().client_headers(path, key, given)


OPENAI = OpenAI()
