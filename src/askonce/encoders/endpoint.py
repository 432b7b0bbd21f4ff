"""An encoder behind an OpenAI-compatible `/embeddings` endpoint."""

import msgspec

from askonce.encoders.adapters import CallableEncoder
from askonce.endpoint import Endpoint, EndpointError
from askonce.errors import EncoderError

# DashScope takes no more in one request.
_MOST_INPUTS = 10


class _EmbeddingRow(msgspec.Struct):
    embedding: list[float]
    index: int = 0  # servers built on protobuf leave out a zero


class _Embeddings(msgspec.Struct):
    data: list[_EmbeddingRow]


class OpenAIEncoder(CallableEncoder):
    """Sends questions to an embedding API. `base_url` is as the OpenAI SDK takes it."""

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
        super().__init__(self._embed, max_bytes=max_bytes)
        self._endpoint = Endpoint(base_url, "embeddings", api_key, timeout)
        self._fields = {"model": model} | ({"dimensions": dimensions} if dimensions else {})

    def _recognize(self) -> str:
        # Hosted models are noisy, so few bits: enough to notice another model behind the name.
        return f"endpoint-{self._fields['model']}-{self._signature(bits=12)}"

    def _embed(self, texts: list[str]) -> list[list[float]]:
        starts = range(0, len(texts), _MOST_INPUTS)
        return [row for at in starts for row in self._embed_batch(texts[at : at + _MOST_INPUTS])]

    def _embed_batch(self, texts: list[str]) -> list[list[float]]:
        try:
            reply = self._endpoint.post({**self._fields, "input": texts}, texts)
        except EndpointError as error:
            raise EncoderError(f"the embedding endpoint failed: {error}") from None
        rows = msgspec.json.decode(reply, type=_Embeddings).data
        return [row.embedding for row in sorted(rows, key=lambda row: row.index)]
