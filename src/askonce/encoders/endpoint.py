"""An encoder behind an OpenAI-compatible `/embeddings` endpoint."""

import os
from typing import Any
from urllib.parse import urlsplit

import msgspec

from askonce.encoders.adapters import CallableEncoder
from askonce.errors import EncoderError, SettingError


class _Row(msgspec.Struct):
    index: int
    embedding: list[float]


class _Reply(msgspec.Struct):
    data: list[_Row]


class OpenAIEncoder(CallableEncoder):
    """`base_url` is as the OpenAI SDK takes it. Questions and answers are sent there."""

    def __init__(
        self,
        model: str,
        *,
        base_url: str,
        api_key: str | None = None,
        dimensions: int | None = None,
        max_bytes: int = 512,
        timeout: float = 10.0,
    ) -> None:
        if urlsplit(base_url).scheme not in ("http", "https"):
            raise SettingError("base_url must begin with http:// or https://")
        super().__init__(self._embed, max_bytes=max_bytes)
        self._url = f"{base_url.rstrip('/')}/embeddings"
        self._fields = {"model": model} | ({"dimensions": dimensions} if dimensions else {})
        self._headers = {"Content-Type": "application/json"}
        if api_key:
            self._headers["Authorization"] = f"Bearer {api_key}"
        self._timeout = timeout
        self._clients: dict[int, Any] = {}

    def _recognize(self) -> str:
        # Hosted models are noisy, so few bits: enough to notice another model behind the name.
        return f"endpoint-{self._fields['model']}-{self._signature(bits=12)}"

    def _embed(self, texts: list[str]) -> list[list[float]]:
        body = msgspec.json.encode({**self._fields, "input": texts})
        reply = self._client().post(self._url, content=body)
        if not reply.is_success:
            raise EncoderError(f"the embedding endpoint answered with status {reply.status_code}")
        rows = {row.index: row for row in msgspec.json.decode(reply.content, type=_Reply).data}
        return [rows[index].embedding for index in range(len(texts))]

    def _client(self) -> Any:
        """One for each process: a forked child must not use its parent's connections."""
        import httpx2

        process = os.getpid()
        if process not in self._clients:
            self._clients[process] = httpx2.Client(headers=self._headers, timeout=self._timeout)
        return self._clients[process]
