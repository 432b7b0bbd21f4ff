"""Warms the gateway, by making the very request that one of its clients would make."""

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
from askonce.gateway.answers import stored_answer
from askonce.gateway.calls import ask_upstream
from askonce.gateway.config import Config
from askonce.gateway.headers import credentials
from askonce.gateway.planning import Plan, Planner
from askonce.gateway.protocols.base import without
from askonce.gateway.protocols.table import endpoint_at, protocol_ending
from askonce.gateway.upstream import Upstream
from askonce.result import Result
from askonce.runtime.steps import Steps

logger = logging.getLogger("askonce")

_PLACEHOLDER = "{question}"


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
        self.protocol = protocol_ending(self.path)
        given = dict(map(_header, headers))
        self.headers = {"content-type": "application/json"} | self._usual(api_key, given) | given
        body = without(_read(file), "stream", "stream_options") | (
            {"model": model} if model else {}
        )
        self.model = self.protocol.provider.model(body, self.path)
        if not (self.model and isinstance(self.model, str)):
            raise SettingError("give the --model that the gateway's clients ask for")
        self.names_a_prompt = bool(system or file or any_prompt)
        self._body = json.dumps(self._completed(body, system), ensure_ascii=False)

    def _usual(self, key: str | None, given: dict[str, str]) -> dict[str, str]:
        """The headers of the provider's SDK that are part of the scope."""
        provider = self.protocol.provider
        if not key and not credentials([(name.encode(), b"") for name in given]):
            variable = provider.key_variable(self.path)
            if not (key := os.getenv(variable)):
                advice = "With no --api-key or %s, only clients that send no key will hit."
                logger.warning(advice, variable)
        return provider.client_headers(self.path, key, given)

    def _completed(self, body: dict[str, Any], system: str | None) -> dict[str, Any]:
        if _PLACEHOLDER not in json.dumps(body):
            if not isinstance(body.get(self.protocol.conversation_field, []), list):
                raise SettingError(f"put {_PLACEHOLDER} in --request where the question goes")
            body = self.protocol.asking(body, _PLACEHOLDER)
        if system:
            body = self.protocol.instructed(body, system)
        return self.protocol.as_clients_send(body, exactly=not self.any_prompt)

    def body(self, question: str) -> bytes:
        before, _, after = self._body.rpartition(_PLACEHOLDER)
        return (before + json.dumps(question, ensure_ascii=False)[1:-1] + after).encode()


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
        self._cache = cache
        self._planner, self._template = Planner(cache, config), template
        self._body: Callable[[str], bytes] = template.body
        self._upstream = lru_cache(1)(Upstream)  # made on first use, in the running event loop

    def for_call(self, call: ApiCall) -> "GatewayTarget | None":
        """A logged request is warmed as it was sent, unless the command gives a prompt."""
        template = self._template
        if template.names_a_prompt or endpoint_at(call.path) is not template.protocol:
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
        head = yield from ask_upstream(self._cache, self._upstream(), plan, miss)
        if head is None or head.status != 200:
            raise AskonceError(f"status {head.status if head else 502}")
        return Result(False, entry_id=head.entry_id)

    async def close(self) -> None:
        if self._upstream.cache_info().currsize:
            await self._upstream().close()
