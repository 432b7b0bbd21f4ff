"""One path of an OpenAI-compatible API that the user has named."""

import os
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec

from askonce.errors import SettingError


class Endpoint:
    def __init__(
        self,
        base_url: str,
        path: str,
        api_key: str | None,
        timeout: float,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        if urlsplit(base_url).scheme not in ("http", "https"):
            raise SettingError("base_url must begin with http:// or https://")
        self._url = f"{base_url.rstrip('/')}/{path}"
        self._headers = {"Content-Type": "application/json", **(headers or {})}
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key}"
        self._timeout = timeout
        # One for each process: a forked child must not use its parent's connections.
        self._clients: dict[int, Any] = {}

    def post(self, body: object) -> Any:
        """The HTTP reply, whatever its status."""
        import httpx2

        process = os.getpid()
        if process not in self._clients:
            self._clients[process] = httpx2.Client(headers=self._headers, timeout=self._timeout)
        return self._clients[process].post(self._url, content=msgspec.json.encode(body))
