import asyncio
import zlib

import numpy as np
import pytest
from llama_index.core import PromptTemplate, VectorStoreIndex
from llama_index.core.embeddings import BaseEmbedding
from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.schema import NodeRelationship, QueryBundle, RelatedNodeInfo, TextNode
from pydantic import Field

from askonce.integrations.llamaindex import CachedEmbedding, CachedQueryEngine, CachedRetriever

QUESTION, REWORDED = "How do I reset my password?", "How can I reset my password?"


class Embedder(BaseEmbedding):
    seen: list = Field(default_factory=list)

    def _get_text_embedding(self, text):
        self.seen.append(text)
        return np.random.default_rng(zlib.crc32(text.encode())).random(4).tolist()

    def _get_query_embedding(self, query):
        return self._get_text_embedding(f"query: {query}")

    async def _aget_query_embedding(self, query):
        return self._get_query_embedding(query)


class Model(CustomLLM):
    prompts: list = Field(default_factory=list)
    thought: str = ""
    metadata = property(lambda self: LLMMetadata())

    def complete(self, prompt, formatted=False, **kwargs):
        self.prompts.append(prompt)
        return CompletionResponse(text=self.thought + "Use the link.")

    def stream_complete(self, prompt, formatted=False, **kwargs):
        self.prompts.append(prompt)
        return (CompletionResponse(text="", delta=part) for part in ("Use ", "the link."))


@pytest.fixture
def embedder():
    return Embedder()


@pytest.fixture
def index(embedder):
    source = {NodeRelationship.SOURCE: RelatedNodeInfo(node_id="faq")}
    nodes = [TextNode(id_=name, text=f"On {name}.", relationships=source) for name in "abc"]
    index = VectorStoreIndex(nodes, embed_model=embedder)
    embedder.seen.clear()
    return index


def test_embeddings_keep_queries_and_texts_apart(cache, embedder):
    cached = CachedEmbedding(embedder, cache, scope="model", queries=True)
    one = cached.get_text_embedding(QUESTION)
    batch = asyncio.run(cached.aget_text_embedding_batch(["a", QUESTION, "a"]))
    query = cached.get_query_embedding(QUESTION)
    cache.flush()
    assert asyncio.run(cached.aget_query_embedding(REWORDED)) == query != one == batch[1]
    VectorStoreIndex([TextNode(text="a"), TextNode(text="b")], embed_model=cached)
    assert embedder.seen == [QUESTION, "a", f"query: {QUESTION}", "b"]


def test_a_retriever_hits_until_one_of_its_documents_changes(cache, embedder, index):
    inner = index.as_retriever(similarity_top_k=2)
    retriever = CachedRetriever(inner, cache, scope="faq")
    found = retriever.retrieve(QUESTION)
    cache.flush()
    assert retriever.retrieve(REWORDED) == asyncio.run(retriever.aretrieve(QUESTION)) == found
    assert len(embedder.seen) == 1
    for document in (found[0].node_id, "faq"):
        cache.invalidate(document=document)
        retriever.retrieve(QUESTION)
    assert len(embedder.seen) == 3
    retriever.retrieve(QueryBundle(QUESTION, custom_embedding_strs=["something else"]))
    assert embedder.seen[-1] == "query: something else"
    inner.similarity_top_k = 3
    assert len(retriever.retrieve(QUESTION)) == 3


def test_only_an_exact_hit_has_the_reasoning(cache, index):
    model = Model(thought="<think>They sound anxious.</think>")
    engine = CachedQueryEngine(index.as_query_engine(llm=model), cache, scope="faq")
    answers = [str(engine.query(question)) for question in [QUESTION, QUESTION.lower()] * 3]
    assert answers == [model.thought + "Use the link.", "Use the link."] * 3
    assert len(model.prompts) == 1


def test_a_query_engine_hits_until_a_source_or_its_prompt_changes(cache, index):
    model = Model()
    engine = CachedQueryEngine(index.as_query_engine(llm=model), cache, scope="faq")
    first = engine.query(QUESTION)
    cache.flush()
    assert engine.query(REWORDED) == asyncio.run(engine.aquery(QUESTION)) == first
    assert len(model.prompts) == 1
    cache.invalidate(document="faq")
    engine.query(QUESTION)
    name = "response_synthesizer:text_qa_template"
    engine.update_prompts({name: PromptTemplate("In Thai: {context_str} {query_str}")})
    engine.query(QUESTION)
    assert len(model.prompts) == 3


def test_a_streaming_engine_stores_only_what_was_read_to_its_end(cache, index):
    model = Model()
    engine = CachedQueryEngine(index.as_query_engine(llm=model, streaming=True), cache, scope="faq")
    next(engine.query(QUESTION).response_gen)
    whole = engine.query(QUESTION)
    assert "".join(whole.response_gen) == "Use the link."
    hit = engine.query(QUESTION)
    assert (list(hit.response_gen), hit.source_nodes) == (["Use the link."], whole.source_nodes)

    async def text(question):
        return "".join([x async for x in (await engine.aquery(question)).async_response_gen()])

    for question in (QUESTION, "What does it cost?", "What does it cost?"):
        assert asyncio.run(text(question)) == "Use the link."
    assert len(model.prompts) == 3


def test_an_empty_response_is_not_stored(cache, embedder):
    index = VectorStoreIndex([], embed_model=embedder)
    engine = CachedQueryEngine(index.as_query_engine(llm=Model()), cache, scope="faq")
    engine.query(QUESTION)
    assert list(cache.engine.entries()) == []
