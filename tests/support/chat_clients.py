"""Real chat clients that search before they answer, and a model that plays its part in each.

A client is a function of a base URL, a key and a search. It returns `converse`, which holds one
conversation: it asks each question in turn, and returns the answers.
"""

import asyncio
import json
from functools import partial

from tests.support.replies import Say

ROLE = "You are the support assistant of a shop."
GROUNDED = ROLE + " Use the following context to answer the question.\n\n{context}"
REWRITE = "Given the chat so far, write the user's last message as a standalone question."


def model(call, question, answer):
    """What a model replies while the user's question is this one. It may come to the answer."""
    if b"standalone question" in call.body.lower():
        return question
    turns = call.json.get("messages") or call.json["input"]
    if call.json.get("tools") and turns[-1].get("role") == "user":
        return Say(tool="search", arguments=json.dumps({"query": question}))
    return answer


def langchain(url, key, search):
    from langchain_classic.chains import create_history_aware_retriever, create_retrieval_chain
    from langchain_classic.chains.combine_documents import create_stuff_documents_chain
    from langchain_core.documents import Document
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnableLambda
    from langchain_openai import ChatOpenAI

    def prompt(system):
        turns = [("system", system), ("placeholder", "{chat_history}"), ("human", "{input}")]
        return ChatPromptTemplate(turns)

    llm = ChatOpenAI(base_url=url, api_key=key)
    retriever = RunnableLambda(lambda query: list(map(Document, search(query))))
    chain = create_retrieval_chain(
        create_history_aware_retriever(llm, retriever, prompt(REWRITE)),
        create_stuff_documents_chain(llm, prompt(GROUNDED)),
    )

    def converse(questions):
        history = []
        for question in questions:
            answer = chain.invoke({"input": question, "chat_history": history})["answer"]
            history += [("human", question), ("ai", answer)]
        return [answer for _, answer in history[1::2]]

    return converse


def llamaindex(url, key, search, mode):
    from llama_index.core import chat_engine
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode
    from llama_index.llms.openai import OpenAI

    class Retriever(BaseRetriever):
        def _retrieve(self, query_bundle):
            return [NodeWithScore(node=TextNode(text=t)) for t in search(query_bundle.query_str)]

    llm, source = OpenAI("gpt-4o-mini", api_base=url, api_key=key), Retriever()
    if mode == "CondenseQuestion":
        source = RetrieverQueryEngine.from_args(source, llm=llm)

    def converse(questions):
        engine = getattr(chat_engine, f"{mode}ChatEngine").from_defaults(source, llm=llm)
        return [str(engine.chat(question)) for question in questions]

    return converse


def openai_agents(url, key, search, api):
    import agents
    import openai

    @agents.function_tool(name_override="search")
    def tool(query: str) -> str:
        """Searches the help centre."""
        return "\n\n".join(search(query))

    async def converse(questions):
        async with openai.AsyncOpenAI(base_url=url, api_key=key) as sdk:
            llm = getattr(agents, f"OpenAI{api}Model")("gpt-4o-mini", sdk)
            agent = agents.Agent("support", instructions=ROLE, tools=[tool], model=llm)
            items, answers = [], []
            for question in questions:
                items.append({"role": "user", "content": question})
                run = await agents.Runner.run(agent, items)
                items = run.to_input_list()
                answers.append(run.final_output)
        return answers

    # Traces would go to OpenAI.
    agents.set_trace_processors([])
    agents.set_tracing_disabled(True)
    return lambda questions: asyncio.run(converse(questions))


CLIENTS = {
    "langchain": langchain,
    "llamaindex-context": partial(llamaindex, mode="Context"),
    "llamaindex-condense-question": partial(llamaindex, mode="CondenseQuestion"),
    "llamaindex-condense-plus-context": partial(llamaindex, mode="CondensePlusContext"),
    "agents-responses": partial(openai_agents, api="Responses"),
    "agents-chat": partial(openai_agents, api="ChatCompletions"),
}
