"""Cached embeddings, a cached retriever and a cached query engine for LlamaIndex."""

import hashlib
from collections.abc import AsyncGenerator, Generator
from dataclasses import replace
from typing import Any

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.embeddings.base import BaseEmbedding, Embedding
from llama_index.core.base.response.schema import (
    RESPONSE_TYPE,
    AsyncStreamingResponse,
    Response,
    StreamingResponse,
)
from llama_index.core.schema import NodeWithScore, QueryBundle
from pydantic import PrivateAttr

from askonce import values
from askonce.decorators.answers import AnswerLayer
from askonce.decorators.decorators import Decorators
from askonce.decorators.documents import documents_in
from askonce.decorators.layer import Call, DecoratorOptions, StorageTerms
from askonce.decorators.wrappers import wrap
from askonce.engine import Miss
from askonce.integrations.naming import name_for
from askonce.kinds import Tier
from askonce.replies import field, for_another_prompt, is_failure, text_of
from askonce.result import Result
from askonce.runtime.steps import Origin, Steps, arun, run


class CachedEmbedding(BaseEmbedding):
    """Caches an embedder, which `scope` names. With `queries`, a query may get a blend."""

    _texts: Any = PrivateAttr()
    _atexts: Any = PrivateAttr()
    _query: Any = PrivateAttr()
    _aquery: Any = PrivateAttr()

    def __init__(
        self,
        embedding: BaseEmbedding,
        cache: Decorators,
        *,
        scope: object,
        queries: bool = False,
        **options: Any,
    ) -> None:
        # The wrapped model cuts what is missing into batches of its own size.
        super().__init__(model_name=embedding.model_name, embed_batch_size=2048)
        name = name_for(embedding, scope)
        texts = cache.embeddings(name=f"{name} texts", scope=scope, **options)
        query = cache.embeddings(name=f"{name} query", scope=scope, queries=queries, **options)
        self._texts = texts(embedding.get_text_embedding_batch)
        self._atexts = texts(embedding.aget_text_embedding_batch)
        self._query = query(embedding.get_query_embedding)
        self._aquery = query(embedding.aget_query_embedding)

    @classmethod
    def class_name(cls) -> str:
        return "CachedEmbedding"

    def _get_query_embedding(self, query: str) -> Embedding:
        return list(self._query(query))

    async def _aget_query_embedding(self, query: str) -> Embedding:
        return list(await self._aquery(query))

    def _get_text_embedding(self, text: str) -> Embedding:
        return self._get_text_embeddings([text])[0]

    async def _aget_text_embedding(self, text: str) -> Embedding:
        return (await self._aget_text_embeddings([text]))[0]

    def _get_text_embeddings(self, texts: list[str]) -> list[Embedding]:
        return list(self._texts(texts))

    async def _aget_text_embeddings(self, texts: list[str]) -> list[Embedding]:
        return list(await self._atexts(texts))


def _is_plain(query: QueryBundle) -> bool:
    """Whether the query is only its text, with no image, vector or other strings to embed."""
    return not (query.image_path or query.custom_embedding_strs) and query.embedding is None


def _settings(retriever: object) -> list[object]:
    """Read for each call, since applications change them between calls."""
    names = ("similarity_top_k", "_filters", "_doc_ids", "_vector_store_query_mode", "_alpha")
    retriever = retriever._retriever if isinstance(retriever, CachedRetriever) else retriever
    return [getattr(retriever, name, None) for name in names]


class CachedRetriever(BaseRetriever):
    """Caches a retriever, which `scope` names. The options are those of `cache.retrieval`."""

    def __init__(
        self, retriever: BaseRetriever, cache: Decorators, *, scope: object, **options: Any
    ) -> None:
        super().__init__(callback_manager=retriever.callback_manager)
        cached = cache.retrieval(name=name_for(retriever, scope), scope=scope, **options)

        def search(query: str, settings: object) -> list[NodeWithScore]:
            return retriever.retrieve(query)

        async def asearch(query: str, settings: object) -> list[NodeWithScore]:
            return await retriever.aretrieve(query)

        self._retriever = retriever
        self._search, self._asearch = cached(search), cached(asearch)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if not _is_plain(query_bundle):
            return self._retriever.retrieve(query_bundle)
        return self._search(query_bundle.query_str, _settings(self._retriever))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        if not _is_plain(query_bundle):
            return await self._retriever.aretrieve(query_bundle)
        return await self._asearch(query_bundle.query_str, _settings(self._retriever))


class _QueryEngineLayer(AnswerLayer):
    """Caches a query engine's responses.

    A stream is handed over at once, and stored as a whole response once it has been read.
    """

    def comparable(self, value: Response) -> str:
        return text_of(value.response)

    def tailored(self, result: Result) -> Result:
        if result.tier not in (None, Tier.EXACT):
            result.value.response = for_another_prompt(result.value.response)
        return result

    def examine(self, value: Response) -> StorageTerms:
        names = (name for document in documents_in(value.source_nodes) for name in document.names)
        # LlamaIndex gives these words, without asking the model, when it has found nothing.
        if value.response == "Empty Response" or is_failure(value.response):
            return StorageTerms(False)
        return super().examine(value.response)._replace(tags=tuple(names))

    def fulfil(self, call: Call, miss: Miss) -> Steps[Result]:
        with self.collecting(call, miss.lineage):
            response = yield Origin(self.origin(call))
        if isinstance(response, StreamingResponse):
            response.response_gen = self._recorded(replace(response), miss)
        elif isinstance(response, AsyncStreamingResponse):
            response.response_gen = self._arecorded(replace(response), miss)
        else:
            return (yield from self.settle(miss, response))
        return Result(False, response)

    def _recorded(self, stream: StreamingResponse, miss: Miss) -> Generator[str, None, None]:
        chunks = []
        for chunk in stream.response_gen:
            chunks.append(chunk)
            yield chunk
        run(self.settle(miss, Response("".join(chunks), stream.source_nodes, stream.metadata)))

    async def _arecorded(
        self, stream: AsyncStreamingResponse, miss: Miss
    ) -> AsyncGenerator[str, None]:
        chunks = []
        async for chunk in stream.response_gen:
            chunks.append(chunk)
            yield chunk
        whole = Response("".join(chunks), stream.source_nodes, stream.metadata)
        await arun(self.settle(miss, whole))

    def may_refresh(self, call: Call) -> bool:
        return not call.others["streams"]


class CachedQueryEngine(BaseQueryEngine):
    """Caches a query engine, which `scope` names. Answers are tagged with their sources."""

    def __init__(
        self, engine: BaseQueryEngine, cache: Decorators, *, scope: object, **options: Any
    ) -> None:
        super().__init__(engine.callback_manager)
        settings = DecoratorOptions(name_for(engine, scope), scope, **options)

        def query(question: str, settings: bytes, streams: bool) -> RESPONSE_TYPE:
            return engine.query(question)

        async def aquery(question: str, settings: bytes, streams: bool) -> RESPONSE_TYPE:
            return await engine.aquery(question)

        self._engine = engine
        self._ask = wrap(_QueryEngineLayer(cache, query, settings))
        self._aask = wrap(_QueryEngineLayer(cache, aquery, settings))

    def _get_prompt_modules(self) -> dict[str, Any]:
        return self._engine._get_prompt_modules()

    def _get_prompts(self) -> dict[str, Any]:
        return self._engine._get_prompts()

    def _update_prompts(self, prompts: dict[str, Any]) -> None:
        self._engine._update_prompts(prompts)

    def _settings(self) -> tuple[bytes, bool]:
        """A hash of the prompts, the model and the retriever's settings, and whether it streams."""
        engine = self._engine
        synthesizer = field(engine, "_response_synthesizer")
        llm = field(synthesizer, "_llm")
        settings = [
            {name: prompt.get_template() for name, prompt in engine.get_prompts().items()},
            [name_for(part, "") for part in (synthesizer, llm)],
            field(llm, "system_prompt"),
            _settings(field(engine, "retriever")),
        ]
        digest = hashlib.sha256(values.encode(settings, canonical=True)).digest()
        return digest, bool(field(synthesizer, "_streaming"))

    def _query(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        if not _is_plain(query_bundle):
            return self._engine.query(query_bundle)
        settings, streams = self._settings()
        response: RESPONSE_TYPE = self._ask(query_bundle.query_str, settings, streams)
        if streams and isinstance(response, Response):
            text = (chunk for chunk in [str(response)])
            return StreamingResponse(text, response.source_nodes, response.metadata)
        return response

    async def _aquery(self, query_bundle: QueryBundle) -> RESPONSE_TYPE:
        if not _is_plain(query_bundle):
            return await self._engine.aquery(query_bundle)
        settings, streams = self._settings()
        response: RESPONSE_TYPE = await self._aask(query_bundle.query_str, settings, streams)
        if streams and isinstance(response, Response):
            text = _one_chunk(str(response))
            return AsyncStreamingResponse(text, response.source_nodes, response.metadata)
        return response


async def _one_chunk(text: str) -> AsyncGenerator[str, None]:
    yield text
