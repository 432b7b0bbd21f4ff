"""The official SDKs behind one face, so that a test can run on each protocol."""

import json
import re
import threading
from dataclasses import dataclass
from functools import cache

import anthropic
import httpx
import httpx2
import ollama
import openai
from google import genai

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
    stream_path = property(lambda self: self.path)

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
        request = http.build_request(
            "POST", self.url + self.stream_path, json=body, headers=headers
        )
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


class _Tap(httpx.HTTPTransport, threading.local):
    """Adds what an SDK has no argument for, and keeps the reply that it doesn't show."""

    def __init__(self):
        super().__init__(verify=False)  # it reaches only 127.0.0.1, without TLS

    def handle_request(self, request):
        body, headers = json.loads(request.content) | self.fields, dict(request.headers)
        del headers["content-length"]
        sent = httpx.Request("POST", request.url, json=body, headers=headers | self.headers)
        self.response = super().handle_request(sent)
        self.response.read()
        return self.response


_tap = _Tap()


class NativeClient(Client):
    """A client whose SDK has no helper that puts a stream together."""

    response = property(lambda self: _tap.response)  # the last in this thread

    def __init__(self, url, key):
        self.url, self.key, self.headers = url, key, {self.key_header: key}

    def ask(self, question, *, stream=False, headers=None, extra_body=None, model="m", **fields):
        conversation = self.body(question, system=fields.pop("system", None))
        _tap.fields, _tap.headers = fields | (extra_body or {}), headers or {}
        reply = self.reply(model, conversation, stream)
        last = json.loads(_tap.response.text.strip().splitlines()[-1].removeprefix("data:"))
        reply["novelty"] = last.get("novelty")
        return Answer(reply["text"], reply, _tap.response.headers)


@cache
def _gemini_sdk(url):
    options = {"base_url": url, "httpx_client": httpx.Client(transport=_tap, trust_env=False)}
    return genai.Client(api_key="replaced", http_options=options)


class Gemini(NativeClient):
    path = "/v1/models/m:generateContent"
    stream_path = "/v1/models/m:streamGenerateContent?alt=sse"
    key_header = "x-goog-api-key"

    def body(self, question, *, system=None, stream=None, **fields):
        turns = [{"role": "user", "content": question}] if isinstance(question, str) else question
        roles = {"user": "user", "assistant": "model"}
        contents = [{"role": roles[t["role"]], "parts": [{"text": t["content"]}]} for t in turns]
        instructions = {"systemInstruction": {"parts": [{"text": system}]}} if system else {}
        return {"contents": contents} | instructions | fields

    def reply(self, model, body, stream):
        models, manual = _gemini_sdk(self.url).models, {"disable": True}
        config = {"automatic_function_calling": manual, "http_options": {"headers": self.headers}}
        config["system_instruction"] = body.get("systemInstruction")
        call = models.generate_content_stream if stream else models.generate_content
        reply = call(model=model, contents=body["contents"], config=config)
        chunks = list(reply) if stream else [reply]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        return {
            "text": "".join(part.text or "" for part in parts if not part.thought),
            "thoughts": "".join(part.text for part in parts if part.thought),
            "calls": [part.to_json_dict() for part in parts if part.function_call],
            "ending": chunks[-1].candidates[0].finish_reason,
            "usage": chunks[-1].usage_metadata.to_json_dict(),
        }


class Ollama(NativeClient):
    path = "/api/chat"
    key_header = "authorization"

    def conversation(self, turns, system):
        return Chat.conversation(self, turns, system) | {"stream": False}

    def reply(self, model, body, stream):
        sdk = ollama.Client(self.url, headers=self.headers, transport=_tap, trust_env=False)
        reply = sdk.chat(model, body["messages"], stream=stream)
        lines = list(reply) if stream else [reply]
        messages = [line.message for line in lines]
        return {
            "text": "".join(message.content for message in messages),
            "thoughts": "".join(message.thinking or "" for message in messages),
            "calls": [call.model_dump() for each in messages for call in each.tool_calls or ()],
            "ending": lines[-1].done_reason,
            "usage": [lines[-1].prompt_eval_count, lines[-1].eval_count],
        }


class Api:
    """A service that uses the HTTP API."""

    def __init__(self, url, key):
        self.url, self.key = url, key

    def call(self, name, headers=None, **fields):
        headers = {"authorization": f"Bearer {self.key}"} | (headers or {})
        return http.post(f"{self.url}/askonce/v1/{name}", json=fields, headers=headers)

    def lookup(self, question, **fields):
        return self.call("lookup", question=question, **fields).raise_for_status().json()

    def fetch(self, question, value, tags=None, ttl=None, **fields):
        """The cached value, or else this one, which is then stored."""
        if (found := self.lookup(question, **fields))["hit"]:
            return found["value"]
        stored = {"ticket": found["ticket"], "value": value, "tags": tags, "ttl": ttl}
        self.call("store", fields.get("headers"), **stored).raise_for_status()
        return value


DIALECTS = {
    "chat": Chat, "responses": Responses, "messages": Messages, "gemini": Gemini, "ollama": Ollama,
}  # fmt: skip
