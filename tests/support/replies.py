"""Replies in each provider's own shapes, written without the gateway's code."""

import base64
import hashlib
import json
import struct
from dataclasses import dataclass

TOKENS_IN, TOKENS_OUT = 11, 7
ARGUMENTS = '{"city": "北京", "days": 2}'


@dataclass
class Say:
    """What the model says. A plain string stands for `Say(text)`."""

    text: str = ""
    reasoning: str = ""
    tool: str = ""  # the name of a tool to call
    cut_short: bool = False
    arguments: str = ARGUMENTS


def pieces(text):
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def frame(event, named=True):
    name = f"event: {event['type']}\n" if named else ""
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def chat(request, say, number):
    message = {"role": "assistant", "content": say.text or None}
    if say.reasoning:
        message["reasoning_content"] = say.reasoning
    if say.tool:
        function = {"name": say.tool, "arguments": say.arguments}
        message["tool_calls"] = [{"id": f"call_{number}", "type": "function", "function": function}]
    reason = "length" if say.cut_short else "tool_calls" if say.tool else "stop"
    return {
        "id": f"chatcmpl-{number}",
        "object": "chat.completion",
        "created": 1_700_000_000,
        "model": request.get("model"),
        "novelty": {"kept": True},
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": TOKENS_IN,
            "completion_tokens": TOKENS_OUT,
            "total_tokens": TOKENS_IN + TOKENS_OUT,
        },
    }


def chat_stream(request, reply):
    [choice] = reply["choices"]
    message = choice["message"]
    deltas = [{"role": "assistant"}]
    deltas += [{"reasoning_content": p} for p in pieces(message.get("reasoning_content", ""))]
    deltas += [{"content": piece} for piece in pieces(message["content"] or "")]
    for index, call in enumerate(message.get("tool_calls", [])):
        opening = {**call, "index": index, "function": {**call["function"], "arguments": ""}}
        arguments = pieces(call["function"]["arguments"])
        rest = [{"index": index, "function": {"arguments": piece}} for piece in arguments]
        deltas += [{"tool_calls": [part]} for part in [opening, *rest]]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    common = {**reply, "object": "chat.completion.chunk", "usage": None, "obfuscation": "xx"}
    chunks = [{**common, "choices": [choice]} for choice in choices]
    if (request.get("stream_options") or {}).get("include_usage"):
        chunks.append({**common, "choices": [], "usage": reply["usage"]})
    return [frame(chunk, named=False) for chunk in chunks] + [b"data: [DONE]\n\n"]


def responses(request, say, number):
    output = []
    if say.reasoning:
        summary = [{"type": "summary_text", "text": say.reasoning}]
        output.append({"id": f"rs_{number}", "type": "reasoning", "summary": summary})
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
        output.append({**message, "status": "completed", "content": content})
    if say.tool:
        call = {"id": f"fc_{number}", "type": "function_call", "call_id": f"call_{number}"}
        output.append({**call, "name": say.tool, "arguments": say.arguments, "status": "completed"})
    return {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1_700_000_000,
        "status": "incomplete" if say.cut_short else "completed",
        "model": request.get("model"),
        "novelty": {"kept": True},
        "output": output,
        "instructions": request.get("instructions"),
        "previous_response_id": request.get("previous_response_id"),
        "user": request.get("user"),
        "metadata": request.get("metadata", {}),
        "usage": {
            "input_tokens": TOKENS_IN,
            "output_tokens": TOKENS_OUT,
            "total_tokens": TOKENS_IN + TOKENS_OUT,
        },
    }


def responses_stream(request, reply):
    begun = {**reply, "status": "in_progress", "output": [], "usage": None}
    events = [("created", {"response": begun})]
    for index, item in enumerate(reply["output"]):
        blank = {"content": []} if item["type"] == "message" else {}
        events.append(("output_item.added", {"output_index": index, "item": item | blank}))
        for part in item.get("content", []):
            place = {"item_id": item["id"], "output_index": index, "content_index": 0}
            events.append(("content_part.added", {**place, "part": {**part, "text": ""}}))
            deltas = [{**place, "delta": piece, "logprobs": []} for piece in pieces(part["text"])]
            events += [("output_text.delta", delta) for delta in deltas]
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append((reply["status"], {"response": reply}))
    return [
        frame({"type": f"response.{kind}", "sequence_number": number, **fields})
        for number, (kind, fields) in enumerate(events)
    ]


def messages(request, say, number):
    content = []
    if say.reasoning:
        content.append({"type": "thinking", "thinking": say.reasoning, "signature": "c2lnbmVk+/=="})
    if say.text:
        content.append({"type": "text", "text": say.text})
    if say.tool:
        call = {"type": "tool_use", "id": f"toolu_{number}", "name": say.tool}
        content.append({**call, "input": json.loads(say.arguments)})
    return {
        "id": f"msg_{number}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "novelty": {"kept": True},
        "content": content,
        "stop_reason": "max_tokens" if say.cut_short else "tool_use" if say.tool else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT},
    }


def _block_stream(block):
    if block["type"] == "tool_use":
        arguments = pieces(json.dumps(block["input"], ensure_ascii=False))
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
        return {**block, "input": {}}, deltas
    kind = block["type"]
    deltas = [{"type": f"{kind}_delta", kind: piece} for piece in pieces(block[kind])]
    if kind == "thinking":
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    return {**dict.fromkeys(block, ""), "type": kind}, deltas


def messages_stream(request, reply):
    usage = {"input_tokens": TOKENS_IN, "output_tokens": 1}
    begun = {**reply, "content": [], "stop_reason": None, "usage": usage}
    events = [{"type": "message_start", "message": begun}, {"type": "ping"}]
    for index, block in enumerate(reply["content"]):
        blank, deltas = _block_stream(block)
        events.append({"type": "content_block_start", "index": index, "content_block": blank})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": reply["stop_reason"], "stop_sequence": None}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": TOKENS_OUT}})
    return [frame(event) for event in [*events, {"type": "message_stop"}]]


def vector(item, dimensions=8):
    """Numbers that float32 holds exactly."""
    noise = hashlib.shake_128(repr(item).encode()).digest(dimensions)
    return [(byte - 127.5) / 128 for byte in noise]


def embeddings(request):
    """The rows come in reverse, as nothing forbids."""
    given = request["input"]
    items = [given] if isinstance(given, str) or isinstance(given[0], int) else given
    rows = []
    for index, item in reversed(list(enumerate(items))):
        numbers = vector(item, request.get("dimensions", 8))
        if request.get("encoding_format") == "base64":
            numbers = base64.b64encode(struct.pack(f"<{len(numbers)}f", *numbers)).decode()
        rows.append({"object": "embedding", "index": index, "embedding": numbers})
    usage = {"prompt_tokens": len(items), "total_tokens": len(items)}
    return {"object": "list", "data": rows, "model": request.get("model"), "usage": usage}


# By the last part of the path: the plain reply, and the frames that stream it.
PROTOCOLS = {
    "completions": (chat, chat_stream),
    "responses": (responses, responses_stream),
    "messages": (messages, messages_stream),
}
