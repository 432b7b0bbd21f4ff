"""An LLM cache, cached embeddings and a cached retriever for LangChain."""

import json
import logging
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import Any, Literal, TypeAlias

from langchain_core import caches
from langchain_core.callbacks import (
    AsyncCallbackManagerForRetrieverRun,
    CallbackManagerForRetrieverRun,
)
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.outputs import ChatGeneration, Generation
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from pydantic import PrivateAttr

from askonce import values
from askonce.base import Tags
from askonce.decorators.arguments import texts_in
from askonce.decorators.decorators import Decorators
from askonce.decorators.layer import scope_tag
from askonce.engine import Miss, Request, Token, Usage, depend_on, token
from askonce.integrations.credentials import calling_account
from askonce.integrations.llm_strings import read_llm_string
from askonce.integrations.naming import name_for
from askonce.integrations.pairing import OpenMisses
from askonce.kinds import Tier
from askonce.prompts.conversation import Conversation, Spot, Turn
from askonce.prompts.ignoring import IgnoredText
from askonce.prompts.parts import PromptParts, read_parts
from askonce.replies import field, for_another_prompt, read_reply, text_of
from askonce.result import Result
from askonce.runtime.steps import Steps, arun, blocking, run
from askonce.settings import checked_words

logger = logging.getLogger("askonce")

_TAG = "langchain"
# What a message carries besides its meaning. LangChain changes some of it on a hit.
_BOOKKEEPING = ("usage_metadata", "response_metadata")
_BARE = "bare"  # marks the message that stands for a prompt of plain text
_ROLES: dict[object, Literal["user", "assistant", "tool"]] = {
    "human": "user",
    "chat": "user",
    "ai": "assistant",
}
_Message: TypeAlias = dict[str, Any]


class LLMCache(caches.BaseCache):
    """Caches a LangChain model's replies: give it to `set_llm_cache`, or as `cache=`.

    `scope` may be a function of no arguments.
    """

    def __init__(
        self,
        cache: Decorators,
        *,
        scope: object = None,
        ttl: float | None = None,
        tags: Tags = (),
        ignore_text: str | Iterable[str] = (),
    ) -> None:
        patterns = checked_words("ignore_text", ignore_text)
        self._ignored = IgnoredText(patterns) if patterns else None
        self._cache = cache
        self._scope = scope
        self._terms = cache.request("", ttl=ttl, tags=tags)
        self._open = OpenMisses()
        self._warned = False

    def lookup(self, prompt: str, llm_string: str) -> Sequence[Generation] | None:
        return run(self._lookup(prompt, llm_string))

    async def alookup(self, prompt: str, llm_string: str) -> Sequence[Generation] | None:
        return await arun(self._lookup(prompt, llm_string))

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        run(self._update(prompt, llm_string, return_val))

    async def aupdate(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        await arun(self._update(prompt, llm_string, return_val))

    def clear(self, **kwargs: Any) -> None:
        """Retires what LangChain's models have stored, and nothing else in the store."""
        self._cache.engine.invalidate(tags=[_TAG])

    async def aclear(self, **kwargs: Any) -> None:
        await arun(blocking(self.clear))

    def _lookup(self, prompt: str, llm_string: str) -> Steps[list[Generation] | None]:
        if not self._may_cache(llm_string):
            self._cache.engine.count_bypass()
            return None
        # LangChain does not say when a call fails, so nobody may wait for this one.
        request = self._request(prompt, llm_string)
        found = yield from self._cache.engine.begin(request, share=False)
        if isinstance(found, Result):
            if found.tier is Tier.EXACT and not (request.context and self._ignored):
                return list(found.value)
            keeps = found.tier is Tier.EXACT and any(map(_calls_a_tool, found.value))
            return list(found.value if keeps else map(for_another_prompt, found.value))
        assert isinstance(found, Miss)
        self._open.add(found, len(prompt))
        return None

    def _may_cache(self, llm_string: str) -> bool:
        settings = read_llm_string(llm_string)
        if settings.names_model or self._scope is not None:
            return not settings.varies
        if not self._warned:
            self._warned = True
            logger.warning(
                "LangChain does not say which model this is, so its answers are not cached. "
                "Give the model its own cache=LLMCache(cache, scope=<the model's name>)."
            )
        return False

    def _update(self, prompt: str, llm_string: str, given: Sequence[Generation]) -> Steps[None]:
        if not self._may_cache(llm_string):
            return
        request, form = self._request(prompt, llm_string), read_llm_string(llm_string).form
        generations = list(map(_without_id, given))
        replies = list(filter(None, map(read_reply, generations)))
        keep = bool(replies) and all(reply.is_worth_keeping(form) for reply in replies)
        calls = any(reply.is_exact_only(form, request.question) for reply in replies)
        miss = self._open.take(request.address)
        context = (miss.request if miss else request).context
        if context:  # a call is served with its reasoning
            reasoned = (g for g in generations if for_another_prompt(g) != g)
            context.rests_on_all = any(map(_calls_a_tool, reasoned))
        if miss:
            yield from miss.settle(generations, keep=keep, usage=_usage(given), exact_only=calls)
        elif keep and not self._open.lost_any:  # a caller is filling the cache
            request.exact_only |= calls
            yield from self._cache.engine.put(request, generations)

    def _request(self, prompt: str, llm_string: str) -> Request:
        own = self._scope() if callable(self._scope) else self._scope
        messages = _messages(prompt) or [{"type": "human", "content": prompt, _BARE: True}]
        results = _said(messages, "tool", "function")
        if conversation := _conversation(messages):
            conversation.material = list(results)
            parts = read_parts(conversation, ignored=self._ignored)
        else:
            parts = PromptParts(Conversation(), instructions=list(_said(messages, "system")))
            parts.screened = {
                "exact_only": True,
                "instructions": "\n".join(parts.instructions),
                "history": _said(messages, "human", "chat"),
                "material": results,
            }

        account = calling_account()
        if callable(self._scope):
            depend_on(own)

        def scope() -> Token:
            return token([_TAG, own, llm_string, _keyed(messages), *filter(None, [account])])

        pool = [_TAG, own, llm_string, parts.instructions]
        request = self._cache.request(
            parts.question,
            pool=pool,
            ttl=self._terms.ttl,
            tags=[_TAG, *self._terms.tags, *([] if own is None else [scope_tag(self._cache, own)])],
            comparable=_comparable,
            anonymous=own is None,
            **parts.screened,
        )
        request.scope = scope()
        form = read_llm_string(llm_string).form
        request.schema = llm_string if form.json or form.forced else None
        settings = self._cache.engine.settings
        keyed_pool = sha256(values.encode([settings.secret, request.pool]))
        request.context = parts.context(
            scope, keyed_pool.digest(), across_chats=settings.history == "learned"
        )
        return request


def _messages(prompt: str) -> list[_Message]:
    """A chat model's prompt is its messages as JSON. Any other prompt gives none."""
    try:
        parsed = json.loads(prompt)
        if not all(item["id"][-1].endswith(("Message", "MessageChunk")) for item in parsed):
            return []
        return [{k: x for k, x in m["kwargs"].items() if k not in _BOOKKEEPING} for m in parsed]
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return []


def _conversation(messages: list[_Message]) -> Conversation | None:
    """None unless it ends in a user's message of one text, or in the results of tools after one."""
    conversation = Conversation(messages)
    for message in messages:
        content, role = message.get("content"), _ROLES.get(message.get("type"), "tool")
        blocks = content if isinstance(content, list) else []
        spots = [Spot(block, "text") for block in blocks if _is_text(block)]
        only_text = len(spots) == len(blocks) and not message.get("tool_calls")
        spots += [Spot(message, "content")] if isinstance(content, str) else []
        if message.get("type") == "system":
            conversation.instructions += spots
        else:
            conversation.turns.append(Turn(role, message, spots, only_text))
    asking = [turn for turn in conversation.turns if turn.role == "user"]
    last = asking[-1] if asking and messages[-1].get("type") in ("human", "tool") else None
    asks = last and last.only_text and len(last.texts) == 1 and last.texts[0].text
    return conversation if asks else None


def _is_text(block: object) -> bool:
    return field(block, "type") == "text" and isinstance(field(block, "text"), str)


def _keyed(messages: list[_Message]) -> list[_Message]:
    """The messages as a scope holds them. A message that was only the question has no content."""
    *earlier, last = messages
    match last.get("content"):
        case ["", ""] | [{"type": "text", "text": ["", ""]}]:
            last = {name: value for name, value in last.items() if name != "content"}
            return [] if _BARE in last else [*earlier, last]
    return messages


def _comparable(generations: Sequence[Generation]) -> str:
    return "\n".join(map(text_of, generations))


def _said(messages: list[_Message], *roles: str) -> tuple[str, ...]:
    return tuple(texts_in([m.get("content") for m in messages if m.get("type") in roles]))


def _without_id(generation: Generation) -> Generation:
    """The generation without its message's id.

    In a conversation's state, a message replaces an earlier one that has the same id.
    """
    if not isinstance(generation, ChatGeneration):
        return generation
    message = generation.message.model_copy(update={"id": None})
    return generation.model_copy(update={"message": message})


def _calls_a_tool(generation: Generation) -> bool:
    return bool(field(field(generation, "message"), "tool_calls"))


def _usage(generations: Sequence[Generation]) -> Usage:
    message = field(generations[0], "message") if generations else None
    counts = field(message, "usage_metadata") or {}
    model = field(field(message, "response_metadata"), "model_name", "model") or ""
    return Usage(str(model), counts.get("input_tokens", 0), counts.get("output_tokens", 0))


class CachedEmbeddings(Embeddings):
    """Caches an embedder, which `scope` names. With `queries`, a query may get a blend."""

    def __init__(
        self,
        embeddings: Embeddings,
        cache: Decorators,
        *,
        scope: object,
        queries: bool = False,
        **options: Any,
    ) -> None:
        self.embeddings = embeddings
        name = name_for(embeddings, scope)
        documents = cache.embeddings(name=f"{name} documents", scope=scope, **options)
        query = cache.embeddings(name=f"{name} query", scope=scope, queries=queries, **options)
        self._embed_documents = documents(embeddings.embed_documents)
        self._aembed_documents = documents(embeddings.aembed_documents)
        self._embed_query = query(embeddings.embed_query)
        self._aembed_query = query(embeddings.aembed_query)

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self._embed_documents(texts)

    async def aembed_documents(self, texts: list[str]) -> list[list[float]]:
        return await self._aembed_documents(texts)

    def embed_query(self, text: str) -> list[float]:
        return self._embed_query(text)

    async def aembed_query(self, text: str) -> list[float]:
        return await self._aembed_query(text)


class CachedRetriever(BaseRetriever):
    """Caches a retriever, which `scope` names. The options are those of `cache.retrieval`."""

    _retriever: BaseRetriever = PrivateAttr()
    _search: Any = PrivateAttr()
    _asearch: Any = PrivateAttr()

    def __init__(
        self, retriever: BaseRetriever, cache: Decorators, *, scope: object, **options: Any
    ) -> None:
        super().__init__()
        name = name_for(retriever, scope)
        cached = cache.retrieval(name=name, scope=scope, ignore="config", **options)

        def search(query: str, settings: object, config: RunnableConfig, **more: Any) -> Any:
            return retriever.invoke(query, config, **more)

        async def asearch(query: str, settings: object, config: RunnableConfig, **more: Any) -> Any:
            return await retriever.ainvoke(query, config, **more)

        self._retriever, self._search, self._asearch = retriever, cached(search), cached(asearch)

    def _settings(self) -> list[object]:
        """Read for each call, since applications change `search_kwargs` between calls."""
        return [
            getattr(self._retriever, name, None) for name in ("search_type", "search_kwargs", "k")
        ]

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **more: Any
    ) -> list[Document]:
        config = {"callbacks": run_manager.get_child()}
        return list(self._search(query, self._settings(), config, **more))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **more: Any
    ) -> list[Document]:
        config = {"callbacks": run_manager.get_child()}
        return list(await self._asearch(query, self._settings(), config, **more))
