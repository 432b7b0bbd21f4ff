"""Caches answers."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from askonce.admission.classifiers import instruction_labels
from askonce.base import BaseCache
from askonce.decorators.arguments import texts_in
from askonce.decorators.layer import Call, DecoratorOptions, Layer, StorageTerms
from askonce.engine import Request
from askonce.errors import SettingError
from askonce.kinds import Kind, Tier
from askonce.replies import (
    HIGHEST_TEMPERATURE,
    AnswerForm,
    ModelReply,
    field,
    for_another_prompt,
    read_reply,
    text_of,
)
from askonce.result import Result
from askonce.runtime.steps import Steps

_EARLIER_TURNS = ("history", "chat_history", "messages")
_ANSWER_FIELDS = ("answer", "response", "reply", "result", "output", "text")
_NOT_THE_ASKER = {*_EARLIER_TURNS, "model", "temperature", "max_tokens", "stream", "k", "top_k"}


class AnswerLayer(Layer):
    """A function under `@cache.answers`."""

    kind = Kind.ANSWER

    def __init__(
        self,
        cache: BaseCache,
        function: Callable[..., Any],
        options: DecoratorOptions,
        min_confidence: float | None = None,
    ) -> None:
        super().__init__(cache, function, options)
        if not isinstance(min_confidence, int | float | None):
            raise SettingError(f"min_confidence must be a number, not {min_confidence!r}")
        self._min_confidence = min_confidence

    def variant(self) -> object:
        return [super().variant(), self._min_confidence]

    @cached_property
    def _orders(self) -> list[str]:
        """The function's prompts, led by any of its texts that bears on admission."""
        prompts = self.identity.prompts
        telling = [
            text for text in (*self.identity.texts, *prompts.texts) if instruction_labels(text)
        ]
        return [*telling[:1], *prompts.instructions]

    def start_afresh(self) -> None:
        super().start_afresh()
        vars(self).pop("_orders", None)

    def request(self, call: Call, fresh: bool = False) -> Request:
        request = super().request(call, fresh)
        orders = [*self._orders, *texts_in(call.own_scope), *request.material]
        request.instructions = "\n".join(orders)
        request.history = tuple(texts_in([call.others.get(name) for name in _EARLIER_TURNS]))
        request.anonymous = call.own_scope is None and self._given(call).keys() <= _NOT_THE_ASKER
        temperature = call.others.get("temperature")
        if isinstance(temperature, int | float) and temperature > HIGHEST_TEMPERATURE:
            request.fresh, request.store = True, False
        return request

    def serve(self, call: Call, fresh: bool = False) -> Steps[Result]:
        return self.tailored((yield from super().serve(call, fresh)))

    def tailored(self, result: Result) -> Result:
        """A hit for another wording loses what it says about the first, such as its reasoning."""
        if result.tier in (None, Tier.EXACT) or read_reply(result.value) is None:
            return result
        return replace(result, value=for_another_prompt(result.value))

    def comparable(self, value: Any) -> str:
        return text_of(value)

    def examine(self, value: Any) -> StorageTerms:
        if value is None or not self._is_confident(value):
            return StorageTerms(False)
        if (reply := read_reply(value)) is None:
            return self._examine_record(value)
        return StorageTerms(reply.is_worth_keeping(AnswerForm()), exact_only=reply.is_bound)

    def _examine_record(self, value: Any) -> StorageTerms:
        """An answer that comes with its sources is judged like one that comes alone."""
        answer = value[0] if type(value) is tuple and value else field(value, *_ANSWER_FIELDS)
        if not (isinstance(answer, str) and answer):
            return StorageTerms(True)
        reply = ModelReply(answer)
        # Reasoning can't be cut out of a record of the user's own.
        is_bound = reply.is_bound or for_another_prompt(answer) != answer
        return StorageTerms(reply.is_worth_keeping(AnswerForm()), exact_only=is_bound)

    def _is_confident(self, value: Any) -> bool:
        if self._min_confidence is None:
            return True
        confidence = field(value, "confidence")
        if confidence is None:
            raise SettingError("min_confidence needs a `confidence` key or attribute; use when=")
        return bool(confidence >= self._min_confidence)
