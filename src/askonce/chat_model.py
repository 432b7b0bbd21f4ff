"""Asks a chat model that the user has named: as a judge, as a verifier, or for more wordings."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from askonce.endpoint import Endpoint, EndpointError
from askonce.errors import SettingError

# The endpoint may be a cache, which must not answer with its reply to similar data.
_UNCACHED = {"Cache-Control": "no-cache, no-store"}


class _Part(msgspec.Struct):
    type: str = "text"
    text: str | None = None


class _Message(msgspec.Struct):
    content: str | list[_Part | str] | None = None

    @property
    def text(self) -> str:
        parts = self.content if isinstance(self.content, list) else [self.content or ""]
        said = (p if isinstance(p, str) else p.type.endswith("text") and p.text for p in parts)
        return "".join(text for text in said if text)


class _CompletionChoice(msgspec.Struct):
    message: _Message


class _CompletionUsage(msgspec.Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_CompletionChoice]
    usage: _CompletionUsage | None = None


class ChatReply(NamedTuple):
    """What the model said after any thinking, and the tokens that it took."""

    text: str
    input_tokens: int
    output_tokens: int

    @property
    def word(self) -> str:
        """A one-word reply in capitals, without the marks that models put around it."""
        return " ".join(self.text.split()).strip(" .。*`\"'").upper()


class ChatModel:
    """A model on an OpenAI-compatible endpoint."""

    def __init__(
        self,
        name: str,
        base_url: str,
        api_key: str | None,
        timeout: float,
        extra_body: Mapping[str, object] | None = None,
    ) -> None:
        """`extra_body` has further fields for each request, such as `enable_thinking`."""
        if not isinstance(extra_body, Mapping | None) or {"messages", "stream"} & {
            *(extra_body or ())
        }:
            raise SettingError(
                "extra_body must map fields to values, and not set messages or stream"
            )
        self.name = name
        self._fields = {"model": name, **(extra_body or {})}
        self._endpoint = Endpoint(base_url, "chat/completions", api_key, timeout, _UNCACHED)

    def ask(self, instructions: str, data: object) -> ChatReply:
        """Send the data as JSON in a message of its own, so that it can't pass for instructions."""
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": msgspec.json.encode(data).decode()},
        ]
        body = self._endpoint.post({**self._fields, "messages": messages}, data)
        try:
            completion = msgspec.json.decode(body, type=_Completion)
            text = completion.choices[0].message.text
        except (msgspec.DecodeError, IndexError):
            raise EndpointError("its reply is no chat completion") from None
        usage = completion.usage or _CompletionUsage()
        tokens = max(usage.prompt_tokens or 0, 0), max(usage.completion_tokens or 0, 0)
        return ChatReply(text.rpartition("</think>")[2], *tokens)
