import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_core.language_models import BaseChatModel, FakeListChatModel, FakeListLLM
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult, Generation
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_openai import ChatOpenAI
from pydantic import Field

from askonce import SettingError
from askonce.integrations.langchain import CachedEmbeddings, CachedRetriever, LLMCache
from tests.support.prompts import ANSWER, REFUNDS, SHIPPING, VOUCHERS, WARRANTY, filled
from tests.support.upstream import MockUpstream

QUESTION, REWORDED = "How do I reset my password?", "How can I reset my password?"
TOOL_CALL = {"name": "lookup", "args": {}, "id": "call-1"}


class Model(BaseChatModel):
    calls: list = Field(default_factory=list)
    reply: Any = lambda: AIMessage("Use the link on the sign-in page.")

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        self.calls.append(messages)
        message = self.reply()
        message.usage_metadata = {"input_tokens": 7, "output_tokens": 3, "total_tokens": 10}
        return ChatResult(generations=[ChatGeneration(message=message)])

    _llm_type = property(lambda self: "test")
    _identifying_params = property(lambda self: {"model": "m"})


class Nameless(Model):
    """Like ChatOllama, it tells the cache nothing of its settings."""

    _identifying_params = property(lambda self: {})


@pytest.fixture
def model(cache):
    return Model(cache=LLMCache(cache))


def test_a_chat_model_hits_on_a_rewording_but_not_a_look_alike(cache, model):
    first = model.invoke(QUESTION)
    cache.flush()
    hits = [model.invoke(QUESTION), model.invoke(REWORDED), asyncio.run(model.ainvoke(REWORDED))]
    assert {hit.content for hit in hits} == {first.content}
    assert all(hit.id != first.id for hit in hits)
    assert len(model.calls) == 1
    assert sum(cache.stats().input_tokens_saved.values()) == 21
    model.invoke("How do I reset my router?")
    assert len(model.calls) == 2


def test_everything_but_the_question_must_match(model):
    def image(name):
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{name}"}}
        return [HumanMessage([{"type": "text", "text": QUESTION}, picture])]

    prompts = [[SystemMessage(f"Reply in {x}."), HumanMessage(QUESTION)] for x in ("Thai", "Urdu")]
    prompts += [[HumanMessage(x), AIMessage("OK."), HumanMessage(QUESTION)] for x in ("TV", "PC")]
    for _ in range(2):
        for prompt in [*prompts, image("red"), image("blue")]:
            model.invoke(prompt)
        model.invoke(QUESTION, seed=1)
        model.invoke(QUESTION, seed=2)
    assert len(model.calls) == 8


@pytest.mark.parametrize("repeats", [1, 200])
def test_questions_about_one_context_stay_apart(cache, model, repeats):
    context = "The lease between Ann and the city runs for ten years. " * repeats
    for question in ("Who signed it?", "When does it end?"):
        model.invoke(f"Context: {context}\n\nQuestion: {question}")
        cache.flush()
    assert len(model.calls) == 2


def test_a_rag_prompt_is_read_as_the_gateway_reads_it(cache):
    model = Model(cache=LLMCache(cache, ignore_text="Customer: .*"))
    model.reply = lambda: AIMessage(ANSWER)

    def calls(question, name, *passages):
        system, message = filled("rules", question, passages)
        model.invoke([SystemMessage(f"{system}\nCustomer: {name}"), HumanMessage(message)])
        cache.flush()
        return len(model.calls)

    assert calls(QUESTION, "Dana", REFUNDS, SHIPPING) == 1
    assert calls(REWORDED, "Dana", REFUNDS, SHIPPING) == 1
    assert calls(REWORDED, "Luis", SHIPPING, REFUNDS) == 2
    assert calls(QUESTION, "Mei", REFUNDS, SHIPPING) == 2
    assert calls(REWORDED, "Mei", SHIPPING, REFUNDS.replace("5", "9")) == 3


def test_hits_across_passages_are_audited_and_stop_when_wrong(cache, model):
    def hits(question, answer, *passages):
        before, model.reply = len(model.calls), lambda: AIMessage(answer)
        model.invoke(filled("no label", question, passages)[1])
        cache.flush()
        return len(model.calls) == before

    crossed = []
    for number in range(100, 160):
        question, answer = f"How long does refund {number} take?", f"{ANSWER} Quote R{number}."
        for others in [SHIPPING], [WARRANTY], [VOUCHERS]:
            hits(question, answer, REFUNDS, *others)
        changed = "Never: you get a voucher in 9 days."
        crossed.append(hits(question, changed, REFUNDS, SHIPPING, WARRANTY))
    assert crossed[0] and not any(crossed[-15:])


def test_a_plain_prompt_and_a_greeting_are_read_too(cache, model):
    llm = FakeListLLM(responses=["First.", "Second."], cache=LLMCache(cache))
    prompts = [filled("no label", text, [REFUNDS])[1] for text in (QUESTION, QUESTION.lower())]
    assert [llm.invoke(prompt) for prompt in prompts] == ["First.", "First."]
    model.reply = lambda: AIMessage(ANSWER)
    opening = [HumanMessage("Hi"), AIMessage("Hello! How can I help?")]
    for turns, question in ([], QUESTION), (opening, QUESTION), (opening, REWORDED), ([], REWORDED):
        model.invoke([*turns, HumanMessage(question)])
        cache.flush()
    assert len(model.calls) == 2


def test_only_an_exact_hit_says_anything_of_the_first_question(cache, model):
    model.reply = lambda: AIMessage(
        "Use the link.",
        additional_kwargs={"reasoning_content": f"They ask: {QUESTION}"},
        response_metadata={"prompt_token_ids": [4438, 656]},
    )
    model.invoke(QUESTION)
    hits = [repr(model.invoke(question)) for question in (QUESTION, QUESTION.lower())]
    assert [(QUESTION in hit, "4438, 656" in hit) for hit in hits] == [(True, True), (False, False)]
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("options", "calls"),
    [
        ({"extra_body": {"enable_search": True}}, 2),
        ({"web_search": {"enable": True}}, 2),
        ({"tools": [{"google_search": {}}]}, 2),
        ({"model": "sonar-pro"}, 2),
        ({"extra_body": {"enable_search": False}, "stop": ["sonar"]}, 1),
        ({"tools": [{"name": "search", "parameters": {"search": {"type": "string"}}}]}, 1),
    ],
)
def test_a_providers_search_is_not_cached(model, options, calls):
    for _ in range(2):
        model.invoke(QUESTION, **options)
    assert len(model.calls) == calls


def test_a_second_run_of_a_conversation_makes_no_call(model):
    for _ in range(2):
        history = [HumanMessage(QUESTION)]
        history += [model.invoke(history), HumanMessage("And then?")]
        model.invoke(history)
    assert len(model.calls) == 2


def test_tool_calls_match_exactly_and_are_not_repeated_after_their_result(cache, model):
    model.reply = lambda: AIMessage("", tool_calls=[TOOL_CALL])
    call = model.invoke(QUESTION)
    cache.flush()
    assert model.invoke(QUESTION).tool_calls == call.tool_calls
    model.reply = lambda: AIMessage("Done.")
    result = ToolMessage("found", tool_call_id="call-1")
    assert model.invoke([HumanMessage(QUESTION), call, result]).content == "Done."
    assert model.invoke(REWORDED).content == "Done."


def test_cut_off_replies_and_private_prompts_are_not_stored(model):
    for _ in range(2):
        model.invoke([HumanMessage("I am bob@corp.com"), AIMessage("Hi."), HumanMessage(QUESTION)])
    model.reply = lambda: AIMessage("Use the", response_metadata={"finish_reason": "length"})
    for _ in range(2):
        model.invoke(QUESTION)
    assert len(model.calls) == 4


def test_a_model_that_langchain_does_not_name_needs_a_scope(cache, caplog):
    shared = LLMCache(cache)
    for size in ("small", "large"):
        model = Nameless(cache=shared, reply=lambda size=size: AIMessage(size))
        assert model.invoke(QUESTION).content == size
    assert caplog.text.count("scope=") == 1
    model = Nameless(cache=LLMCache(cache, scope="small"))
    model.invoke(QUESTION)
    model.invoke(QUESTION)
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("message", "options"),
    [
        (AIMessage("Sure: {'a': 1}"), {"response_format": {"type": "json_object"}}),
        (AIMessage('{"steps": ["open'), {}),
        (AIMessage("", invalid_tool_calls=[{"name": "f", "args": "{", "id": "1"}]), {}),
        (AIMessage("I'm sorry, but I can't assist with that."), {}),
        (AIMessage("", additional_kwargs={"refusal": "No."}), {}),
        (AIMessage("Use the", response_metadata={"finish_reason": "abort"}), {}),
        (AIMessage("Use the link."), {"temperature": 1.2}),
        (AIMessage("Use the link."), {"model": "openai/gpt-4o:online"}),
    ],
)
def test_a_retry_reaches_the_model(model, message, options):
    model.reply = lambda: message
    for _ in range(2):
        model.invoke(QUESTION, **options)
    assert len(model.calls) == 2


def test_an_invalidation_between_lookup_and_update_wins(cache, model):
    started, finish = threading.Event(), threading.Event()

    def old():
        started.set()
        assert finish.wait(30)
        return AIMessage("Old.")

    model.reply = old
    with ThreadPoolExecutor(1) as thread:
        thread.submit(model.invoke, QUESTION)
        assert started.wait(30)
        model.cache.clear()
        model.reply = lambda: AIMessage("New.")
        model.invoke(QUESTION)
        finish.set()
    cache.flush()
    assert model.invoke(QUESTION).content == "New."


def test_a_failed_call_holds_up_nobody(cache, model):
    model.reply = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        model.invoke(QUESTION)
    model.cache.clear()
    model.reply = lambda: AIMessage("Fine.")
    assert model.invoke(QUESTION).content == model.invoke(QUESTION).content == "Fine."
    assert len(model.calls) == 2


def test_hits_are_audited(cache, model):
    model.invoke(QUESTION)
    cache.flush()
    for _ in range(600):
        model.invoke(REWORDED)
        if len(model.calls) > 1:
            break
    assert cache.stats().by_cause.get("audit") == 1


def test_text_models_and_direct_updates(cache):
    adapter = LLMCache(cache, scope="tenant-a")
    llm = FakeListLLM(responses=["one", "two", "three"], cache=adapter)
    assert [llm.invoke(text) for text in (QUESTION, QUESTION, "[1]")] == ["one", "one", "two"]
    cache.put("Not LangChain's", "kept")
    adapter.update("prompt", "model", [Generation(text="given")])
    assert adapter.lookup("prompt", "model") == [Generation(text="given")]
    assert LLMCache(cache, scope="tenant-b").lookup("prompt", "model") is None
    asyncio.run(adapter.aclear())
    assert adapter.lookup("prompt", "model") is None
    assert cache.get("Not LangChain's").hit


class Embedder(DeterministicFakeEmbedding):
    seen: list = Field(default_factory=list)

    def embed_documents(self, texts):
        self.seen += texts
        return super().embed_documents(texts)

    def embed_query(self, text):
        self.seen.append(f"query: {text}")
        return super().embed_query(text)


def test_embeddings_keep_queries_documents_and_models_apart(cache):
    inner = Embedder(size=4)
    cached = CachedEmbeddings(inner, cache, scope="model", queries=True)
    cached.embed_documents(["b"])
    vectors = asyncio.run(cached.aembed_documents([QUESTION, "b", QUESTION]))
    query = cached.embed_query(QUESTION)
    cache.flush()
    assert asyncio.run(cached.aembed_query(REWORDED)) == query
    assert inner.seen == ["b", QUESTION, f"query: {QUESTION}"]
    assert vectors == inner.embed_documents([QUESTION, "b", QUESTION])
    assert len(CachedEmbeddings(Embedder(size=6), cache, scope="model").embed_query(QUESTION)) == 6
    with pytest.raises(SettingError, match="scope="):
        CachedEmbeddings(inner, cache, scope=None)


def test_a_retriever_hits_until_one_of_its_documents_changes(cache):
    embedder = Embedder(size=4)
    store = InMemoryVectorStore(embedder)
    store.add_documents([Document(x, id=x, metadata={"source": "faq.md"}) for x in "abc"])
    inner = store.as_retriever(search_kwargs={"k": 2})
    retriever = CachedRetriever(inner, cache, scope="faq")
    embedder.seen.clear()
    found = retriever.invoke(QUESTION)
    cache.flush()
    assert retriever.invoke(REWORDED) == asyncio.run(retriever.ainvoke(QUESTION)) == found
    assert len(embedder.seen) == 1
    for document in (found[1].id, "faq.md"):
        cache.invalidate(document=document)
        retriever.invoke(QUESTION)
    assert len(embedder.seen) == 3
    assert len(retriever.invoke(QUESTION, k=1)) == 1
    inner.search_kwargs["k"] = 3
    assert len(retriever.invoke(QUESTION)) == 3


@pytest.mark.parametrize("awaited", [False, True])
def test_each_api_key_has_its_own_answers(cache, awaited):
    def ask(key):
        model = ChatOpenAI(model="m", base_url=upstream.url, api_key=key, cache=shared)
        question = "Which plans are there?"
        return (asyncio.run(model.ainvoke(question)) if awaited else model.invoke(question)).content

    shared = LLMCache(cache)
    with MockUpstream() as upstream:
        first, second, again = map(ask, ["key-a", "key-b", "key-a"])
    assert first == again != second


def test_an_answer_built_on_one_users_reply_is_not_stored_for_all(cache):
    users = iter(["alice", "alice", "bob", "bob"])  # read at the lookup, and at the update
    model = FakeListChatModel(responses=["A", "B"], cache=LLMCache(cache, scope=users.__next__))
    ask = cache.answers()(lambda question: model.invoke(question).content)
    assert [ask("Which plans are there?") for _ in "12"] == ["A", "B"]
