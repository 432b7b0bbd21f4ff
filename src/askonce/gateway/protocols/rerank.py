"""Reranking, as Cohere, Jina, Voyage, vLLM and Text Embeddings Inference serve it.

A request is one input, its query, and the documents are part of the scope, in their order. Some
models score the documents together, so a single pair's score can't be cached.
"""

import re
from collections.abc import Sequence

import msgspec

from askonce.gateway.documents import Json, encode
from askonce.gateway.protocols.base import Uncacheable, without, zeroed
from askonce.gateway.protocols.batch import BatchProtocol, Inputs, Outputs
from askonce.gateway.protocols.endpoint import Provider, required, root_of
from askonce.gateway.protocols.openai import OPENAI
from askonce.kinds import Kind

# A document that is only an address may be a picture, whose content the key can't see.
_ADDRESS = re.compile(r"(?:https?|file|s3|gs)://\S+")


class Rerankers(Provider):
    """No one server is the default, so an upstream must be named."""

    incidental_headers = (b"x-fern-.*", b"x-client-name")

    def url(self, upstream: str | None, target: str) -> str:
        if target.startswith("/v2/"):
            return root_of(required(upstream)) + target
        return OPENAI.url(required(upstream), target)

    def error(self, status: int, message: str) -> Json:
        return {"message": message}

    def key_variable(self, path: str) -> str:
        return "CO_API_KEY"


class Rerank(BatchProtocol):
    """The protocol of `/rerank`. An entry's value is the reply, with nothing left to bill."""

    name = "rerank"
    path = re.compile("(?:/v1|/v2)?/rerank")
    provider = Rerankers()
    kind = Kind.RETRIEVAL
    tokens_field = "total_tokens"

    def read(self, request: Json) -> Inputs:
        query, documents = request["query"], request.get("documents") or request["texts"]
        if not (isinstance(query, str) and query and isinstance(documents, list)):
            raise Uncacheable
        texts = tuple(_texts_in(documents))
        if any(map(_ADDRESS.fullmatch, (query, *texts))):
            raise Uncacheable
        return Inputs([query], [query], without(request, "query", "priority"), material=texts)

    def outputs(self, body: bytes) -> Outputs:
        reply = msgspec.json.decode(body)
        results = reply if isinstance(reply, list) else reply.get("results") or reply["data"]
        if not (results and all(isinstance(result["index"], int) for result in results)):
            raise ValueError("no ranking")
        if isinstance(reply, list):
            return Outputs([body], {})
        free = {name: zeroed(reply[name]) for name in ("usage", "meta") if name in reply}
        return Outputs([encode(reply | free)], dict(reply.get("usage") or {}))

    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        return values[0]


def _texts_in(value: object) -> list[str]:
    """A document is a text, or an object with any fields."""
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts_in(item)]
    return [value] if isinstance(value, str) else []
