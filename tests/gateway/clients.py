"""The official SDKs behind one face, so that a test can run on each protocol."""

import re
from dataclasses import dataclass

import anthropic
import httpx2
import openai

http = httpx2.Client(timeout=60, trust_env=False, limits=httpx2.Limits(max_connections=None))


@dataclass
class Answer:
    text: str
    reply: dict  # the whole reply, as the SDK put it together
    headers: httpx2.Headers

    @property
    def outcome(self):
        return outcome(self)


def outcome(response):
    """The tier of a hit, or else "miss", "bypass", "request" or "partial"."""
    status = response.headers["cache-status"].rpartition("askonce; ")[2]
    return re.search(r"detail=(\w+)" if status.startswith("hit") else r"fwd=(\w+)", status)[1]


def _plain(model):
    def cleaned(value):
        if isinstance(value, dict):
            added = ("index", "obfuscation", "parsed", "parsed_arguments", "parsed_output")
            return {k: cleaned(v) for k, v in value.items() if v is not None and k not in added}
        return [cleaned(item) for item in value] if isinstance(value, list) else value

    return cleaned(model.model_dump(warnings=False))


class Client:
    def __init__(self, url, key):
        self.url, self.key = url, key
        self.sdk = self.connect(api_key=key, max_retries=0, http_client=http)
        own = {n: v for n, v in self.sdk.default_headers.items() if n.startswith("anthropic-")}
        self.headers = {"authorization": f"Bearer {key}", **own}

    def connect(self, **options):
        return openai.OpenAI(base_url=self.url + "/v1", **options)

    def ask(self, question, *, stream=False, headers=None, **fields):
        """`question` may be a list of messages. A stream goes through the SDK's helper."""
        arguments = self.body(question, **fields) | {"extra_headers": headers}
        if stream:
            reply, text, response = self.streamed(arguments)
            assert text == self.text(reply)
        else:
            response = self.api.with_raw_response.create(**arguments)
            reply = response.parse()
        return Answer(self.text(reply), _plain(reply), response.headers)

    def body(self, question, *, system=None, **fields):
        turns = [{"role": "user", "content": question}] if isinstance(question, str) else question
        return {"model": "m"} | self.conversation(turns, system) | fields

    def open(self, question, *, headers=None, **fields):
        """A bare streamed request, for tests that read or leave at their own pace."""
        body = self.body(question, stream=True, **fields)
        headers = self.headers | (headers or {})
        request = http.build_request("POST", self.url + self.path, json=body, headers=headers)
        return http.send(request, stream=True)

    def post(self, content=None, *, headers=None, **options):
        headers = self.headers | (headers or {})
        return http.post(self.url + self.path, content=content, headers=headers, **options)


class Chat(Client):
    path = "/v1/chat/completions"
    api = property(lambda self: self.sdk.chat.completions)

    def conversation(self, turns, system):
        return {"messages": [{"role": "system", "content": system}] * bool(system) + turns}

    def streamed(self, arguments):
        with self.api.stream(**arguments, stream_options={"include_usage": True}) as stream:
            text = "".join(event.delta for event in stream if event.type == "content.delta")
            return stream.current_completion_snapshot, text, stream._response

    def text(self, reply):
        return reply.choices[0].message.content or ""


class Responses(Client):
    path = "/v1/responses"
    api = property(lambda self: self.sdk.responses)

    def conversation(self, turns, system):
        return {"input": turns, "store": False} | ({"instructions": system} if system else {})

    def streamed(self, arguments):
        with self.api.stream(**arguments) as stream:
            events = list(stream)
        text = "".join(e.delta for e in events if e.type == "response.output_text.delta")
        return events[-1].response, text, stream._response

    def text(self, reply):
        return reply.output_text


class Messages(Client):
    path = "/v1/messages"
    api = property(lambda self: self.sdk.messages)

    def connect(self, **options):
        return anthropic.Anthropic(base_url=self.url, **options)

    def conversation(self, turns, system):
        return {"messages": turns, "max_tokens": 100} | ({"system": system} if system else {})

    def streamed(self, arguments):
        with self.api.stream(**arguments) as stream:
            text = "".join(stream.text_stream)
            return stream.get_final_message(), text, stream.response

    def text(self, reply):
        return "".join(block.text for block in reply.content if block.type == "text")


DIALECTS = {"chat": Chat, "responses": Responses, "messages": Messages}
