"""OpenAI's embeddings."""

from collections.abc import Sequence

import msgspec

from askonce.gateway.documents import Json, encode
from askonce.gateway.protocols import openai, vectors
from askonce.gateway.protocols.base import Uncacheable, require_none_of, without
from askonce.gateway.protocols.batch import MOST_INPUTS, BatchProtocol, Inputs, Outputs

# How providers say what a text is embedded for.
_PURPOSE_FIELDS = ("input_type", "task", "task_type")


class _EmbeddingItem(msgspec.Struct, forbid_unknown_fields=True):
    """Further fields, such as a sparse vector, would be lost in an entry."""

    embedding: msgspec.Raw
    index: int = 0  # servers built on protobuf leave out a zero
    object: str = ""


class _EmbeddingList(msgspec.Struct):
    data: list[_EmbeddingItem]
    model: str = ""
    usage: Json | None = None


class Embeddings(BatchProtocol):
    """The protocol of `/embeddings`. Tokens are keyed as text that spells them out."""

    name = "embeddings"
    path = openai.path_of(name)
    provider = openai.OPENAI

    def read(self, request: Json) -> Inputs:
        require_none_of(request, "late_chunking", "output_dtype")  # Jina's and Voyage's
        given, encoding = request["input"], request.get("encoding_format")
        items = [given] if isinstance(given, str) or _is_tokens(given) else given
        if type(items) is not list or not 0 < len(items) <= MOST_INPUTS:
            raise Uncacheable
        as_text = all(isinstance(item, str) and item for item in items)
        if not (as_text or all(map(_is_tokens, items))):
            raise Uncacheable
        if encoding not in (None, "float", "base64"):
            raise Uncacheable
        texts = items if as_text else [str(tokens) for tokens in items]
        keyed = {"text": as_text, "fields": without(request, "input", "user", "encoding_format")}
        is_query = as_text and vectors.is_query(texts, map(request.get, _PURPOSE_FIELDS))
        return Inputs(items, texts, keyed, is_query, encoding)

    def outputs(self, body: bytes) -> Outputs:
        reply = msgspec.json.decode(body, type=_EmbeddingList)
        items = sorted(reply.data, key=lambda item: item.index)
        if [item.index for item in items] != list(range(len(items))):
            raise ValueError("an index is missing")
        values = [vectors.packed(item.embedding, reply.model) for item in items]
        return Outputs(values, reply.usage or {})

    def render(self, values: Sequence[bytes], inputs: Inputs, usage: Json) -> bytes:
        parts = [b'{"object":"list","data":[']
        for index, value in enumerate(values):
            opening = b'{"object":"embedding","index":%d,"embedding":' % index
            parts += b"," * bool(index), opening, _embedding(value, inputs.encoding), b"}"
        model, counts = vectors.model_of(values[0]), {"prompt_tokens": 0, "total_tokens": 0} | usage
        return b"".join([*parts, b'],"model":%b,"usage":%b}' % (encode(model), encode(counts))])


def _is_tokens(item: object) -> bool:
    return type(item) is list and set(map(type, item)) == {int}


def _embedding(value: bytes, encoding: str | None) -> bytes:
    vector = vectors.vector_of(value)
    as_base64 = encoding == "base64"
    return encode(vector.astype("<f4", copy=False).data if as_base64 else vector.tolist())
