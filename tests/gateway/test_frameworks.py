"""Frameworks on their default settings, with only the base URL changed."""

import asyncio

import pydantic
import pytest

from tests.support.prompts import ANSWER, PASSAGES
from tests.support.replies import Say

QUESTION, REWORDED = "How do I get a refund?", "How can I get a refund?"
ARGUMENTS = '{"advice": "Send the parcel back.", "days": 5}'


class Advice(pydantic.BaseModel):
    advice: str
    days: int


@pytest.fixture(autouse=True)
def _pointed_at_the_gateway(monkeypatch, gateway, key):
    """Tracing is off, since its exporters would reach their makers."""
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, gateway.url + "/v1")
    monkeypatch.setenv("OPENAI_API_KEY", key)
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("as_one_message", [False, True])
def test_langchains_rag_chain(upstream, as_one_message):
    from langchain_classic.chains import RetrievalQA
    from langchain_classic.chains.retrieval_qa.prompt import PROMPT
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.vectorstores import InMemoryVectorStore
    from langchain_openai import ChatOpenAI

    class OneRanking(DeterministicFakeEmbedding):
        """A hit on passages in another order would need evidence first."""

        def embed_query(self, text):
            return super().embed_query(QUESTION)

    retriever = InMemoryVectorStore.from_texts(PASSAGES, OneRanking(size=8))
    chain = RetrievalQA.from_chain_type(
        ChatOpenAI(),
        retriever=retriever.as_retriever(),
        chain_type_kwargs={"prompt": PROMPT} if as_one_message else {},
    )
    upstream.script.append(ANSWER)
    assert [chain.invoke(question)["result"] for question in (QUESTION, REWORDED)] == [ANSWER] * 2
    assert chain.invoke("How do I get a voucher?")["result"] != ANSWER


@pytest.mark.parametrize("engine", ["query", "chat"])
def test_llamaindexs_engines(upstream, engine):
    from llama_index.core import MockEmbedding, VectorStoreIndex
    from llama_index.core.schema import TextNode
    from llama_index.llms.openai import OpenAI

    nodes = [TextNode(text=text, metadata={"file_path": "faq.md"}) for text in PASSAGES]
    index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=8))

    def ask(question):
        return str(getattr(getattr(index, f"as_{engine}_engine")(llm=OpenAI()), engine)(question))

    upstream.script.append(ANSWER)
    assert [ask(QUESTION), ask(REWORDED)] == [ANSWER] * 2
    assert ask("How do I get a voucher?") != ANSWER


@pytest.mark.parametrize("by_id", [False, True])
def test_the_openai_agents_sdk(upstream, by_id):
    import agents
    import openai

    async def converse():
        async with openai.AsyncOpenAI() as sdk:
            agents.set_default_openai_client(sdk, use_for_tracing=False)
            await agents.Runner.run(agent, QUESTION)
            hit = await agents.Runner.run(agent, REWORDED)
            assert (hit.final_output, len(upstream.calls)) == (advice, 1)
            items = [
                *([] if by_id else hit.to_input_list()),
                {"role": "user", "content": "To where?"},
            ]
            previous = hit.last_response_id if by_id else None
            await agents.Runner.run(agent, items, previous_response_id=previous)

    agents.set_trace_processors([])
    agent = agents.Agent(name="support", instructions="Be brief.", output_type=Advice)
    advice = Advice.model_validate_json(ARGUMENTS)
    upstream.script.extend([ARGUMENTS] * 2)
    asyncio.run(converse())
    asked, answered, next_asked = upstream.calls[1].json["input"]
    assert (asked["content"], next_asked["content"]) == (REWORDED, "To where?")
    assert answered["content"][0]["text"] == ARGUMENTS and "id" not in answered


@pytest.mark.parametrize("model", ["openai:gpt-4o", "openai-chat:gpt-4o"])
def test_pydantic_ai(upstream, model):
    from pydantic_ai import Agent

    async def converse():
        first, hit = [await agent.run(question) for question in (QUESTION, REWORDED)]
        assert (hit.output, len(upstream.calls)) == (first.output, 1)
        await agent.run("To where?", message_history=hit.all_messages())

    agent = Agent(model, output_type=Advice, instructions="Be brief.")
    upstream.script.extend([Say(tool="final_result", arguments=ARGUMENTS)] * 2)
    asyncio.run(converse())
    sent = upstream.calls[1].body.decode()
    assert REWORDED in sent and "Send the parcel back." in sent
    assert QUESTION not in sent and "askonce" not in sent
