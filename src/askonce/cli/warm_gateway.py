"""Warms the gateway, by making the very request that one of its clients would make."""

import importlib
import json
import logging
import os
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from askonce.base import BaseCache
from askonce.decorators.layer import StorageTerms
from askonce.engine import Fulfil, Miss, Request
from askonce.errors import AskonceError, SettingError
from askonce.files.calls import ApiCall
from askonce.files.text import read_text
from askonce.gateway import routes
from askonce.gateway.answering import ask_upstream
from askonce.gateway.answers import stored_answer
from askonce.gateway.config import Config
from askonce.gateway.planning import Plan, Planner
from askonce.gateway.protocols.base import without
from askonce.gateway.upstream import Upstream
from askonce.result import Result
from askonce.runtime.steps import Steps

logger = logging.getLogger("askonce")

_PLACEHOLDER = "{question}"
# What OpenAI's SDK sends from its environment, besides the key.
_OPENAI_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


class Template:
    """A client's request, but for its question."""

    def __init__(
        self,
        model: str | None,
        system: str | None,
        file: Path | None,
        path: str | None,
        api_key: str | None,
        headers: list[str],
        any_prompt: bool,
    ) -> None:
        self.any_prompt = any_prompt
        self.path = path or "/v1/chat/completions"
        self.endpoint = routes.last_endpoint(self.path)
        if self.endpoint not in routes.PROTOCOLS:
            raise SettingError(f"{self.path} is not a path that answers questions")
        given = dict(map(_header, headers))
        self.headers = {"content-type": "application/json"} | self._usual(api_key, given) | given
        body = without(_read(file), "stream", "stream_options") | (
            {"model": model} if model else {}
        )
        self.model = body.get("model")
        if not isinstance(self.model, str):
            raise SettingError("give the --model that the gateway's clients ask for")
        self.names_a_prompt = bool(system or file or any_prompt)
        self._body = json.dumps(self._completed(body, system), ensure_ascii=False)

    def _usual(self, key: str | None, given: dict[str, str]) -> dict[str, str]:
        """The headers of the provider's SDK that are part of the scope."""
        headers = {
            name: x for name, variable in _OPENAI_HEADERS.items() if (x := os.getenv(variable))
        }
        name, prefix, variable = "authorization", "Bearer ", "OPENAI_API_KEY"
        if self.endpoint == "messages":
            variable = "ANTHROPIC_API_KEY"
            headers = {"anthropic-version": given.get("anthropic-version") or _anthropic_version()}
        elif self.path.startswith("/openai/"):
            name, prefix, variable = "api-key", "", "AZURE_OPENAI_API_KEY"
        if not key and given.keys() & {"authorization", "x-api-key", "api-key"}:
            return headers
        if key := key or os.getenv(variable):
            return headers | {name: prefix + key}
        logger.warning("With no --api-key or %s, only clients that send no key will hit.", variable)
        return headers

    def _completed(self, body: dict[str, Any], system: str | None) -> dict[str, Any]:
        field = "input" if self.endpoint == "responses" else "messages"
        if _PLACEHOLDER not in json.dumps(body):
            if not isinstance(turns := body.get(field, []), list):
                raise SettingError(f"put {_PLACEHOLDER} in --request where the question goes")
            asked = [*turns, {"role": "user", "content": _PLACEHOLDER}]
            body[field] = _PLACEHOLDER if field == "input" and not turns else asked
        if system and self.endpoint == "chat/completions":
            body[field] = [{"role": "system", "content": system}, *body.get(field, [])]
        elif system:
            body["instructions" if field == "input" else "system"] = system
        if self.endpoint == "responses":
            body.setdefault("store", False)  # null in the file stands for the default
        if self.endpoint == "messages" and "max_tokens" not in body and not self.any_prompt:
            raise SettingError("give a --request file with the max_tokens that the clients send")
        return body

    def body(self, question: str) -> bytes:
        before, _, after = self._body.rpartition(_PLACEHOLDER)
        return (before + json.dumps(question, ensure_ascii=False)[1:-1] + after).encode()


def _anthropic_version() -> str:
    """The `anthropic-version` header that the installed SDK sends."""
    try:
        client = importlib.import_module("anthropic").Anthropic(api_key="unused")
    except ImportError:
        raise SettingError("give the --header 'anthropic-version: ...' that clients send") from None
    with client:
        return str(client.default_headers["anthropic-version"])


def _header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    if not (colon and name.strip()):
        raise SettingError("write a --header as 'Name: value'")
    return name.strip().lower(), value.strip()


def _read(file: Path | None) -> dict[str, Any]:
    try:
        body = json.loads(read_text(file)) if file else {}
    except (ValueError, RecursionError) as error:
        raise SettingError(f"{file} is not JSON: {error}") from None
    if not isinstance(body, dict):
        raise SettingError(f"{file} must hold a request's body, which is a JSON object")
    return body


class GatewayTarget:
    """Where the gateway looks for the answers to the template's requests."""

    is_async = True

    def __init__(self, cache: BaseCache, config: Config, template: Template) -> None:
        self._planner, self._template = Planner(cache, config), template
        self._body: Callable[[str], bytes] = template.body
        self._upstream = lru_cache(1)(Upstream)  # made on first use, in the running event loop

    def for_call(self, call: ApiCall) -> "GatewayTarget | None":
        """A logged request is warmed as it was sent, unless the command gives a prompt."""
        template = self._template
        if template.names_a_prompt or routes.endpoint(call.path) != template.endpoint:
            return None
        target, model = copy(self), {"model": template.model}
        target._body = lambda question: json.dumps(call.asking(question) | model).encode()
        return target

    def request(self, question: str) -> Request:
        request = self._plan(question).request
        if not self._template.any_prompt:
            return request
        return replace(request, scope=request.faq_scope, pool=None, context=None)

    def _plan(self, question: str) -> Plan:
        template = self._template
        return self._planner.plan_for(template.path, template.headers, self._body(question))

    def prepare(self, question: str, answer: object) -> tuple[object, StorageTerms]:
        template = self._template
        return stored_answer(template.path, str(template.model), str(answer)), StorageTerms(True)

    def fulfil(self, question: str) -> Fulfil:
        return partial(self._fulfil, question)

    def _fulfil(self, question: str, miss: Miss) -> Steps[Result]:
        plan = self._plan(question)
        plan.reply_options = plan.reply_options._replace(stream=False, usage=True)
        head = yield from ask_upstream(self._upstream(), plan, miss)
        if head is None or head.status != 200:
            raise AskonceError(f"status {head.status if head else 502}")
        return Result(False, entry_id=head.entry_id)

    async def close(self) -> None:
        if self._upstream.cache_info().currsize:
            await self._upstream().close()
