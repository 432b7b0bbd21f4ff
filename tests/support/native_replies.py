"""Replies in the shapes of Gemini, Ollama and the rerankers, written without the gateway's code."""

import json

from tests.support.replies import TOKENS_IN, TOKENS_OUT, pieces, vector


def gemini(request, say, number):
    parts = [{"text": say.reasoning, "thought": True}] * bool(say.reasoning)
    parts += [{"text": say.text}] * bool(say.text)
    if say.tool:
        call = {"name": say.tool, "args": json.loads(say.arguments)}
        parts.append({"functionCall": call, "thoughtSignature": "c2lnbmVk"})
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    return {
        "candidates": [candidate | {"finishReason": "MAX_TOKENS" if say.cut_short else "STOP"}],
        "usageMetadata": {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT},
        "modelVersion": "m",
        "responseId": f"reply-{number}",
        "novelty": {"kept": True},
    }


def gemini_events(reply):
    [candidate] = reply["candidates"]
    parts = [
        part | ({"text": piece} if piece else {})
        for part in candidate["content"]["parts"]
        for piece in pieces(part.get("text", "")) or [""]
    ]
    begun = [{"content": {"role": "model", "parts": [part]}, "index": 0} for part in parts]
    ending = candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}
    usage = {"usageMetadata": {"promptTokenCount": TOKENS_IN}}
    return [reply | usage | {"candidates": [c]} for c in begun] + [reply | {"candidates": [ending]}]


def gemini_stream(request, reply):
    events = (json.dumps(event, ensure_ascii=False) for event in gemini_events(reply))
    return [f"data: {event}\r\n\r\n".encode() for event in events]


def _ollama(request, say, said):
    ending = {"done": True, "done_reason": "length" if say.cut_short else "stop"}
    counts = {"prompt_eval_count": TOKENS_IN, "eval_count": TOKENS_OUT, "novelty": {"kept": True}}
    head = {"model": request.get("model"), "created_at": "2026-01-01T00:00:00Z"}
    return head | said | ending | counts


def ollama_chat(request, say, number):
    message = {"role": "assistant", "content": say.text}
    message |= {"thinking": say.reasoning} if say.reasoning else {}
    if say.tool:
        call = {"name": say.tool, "arguments": json.loads(say.arguments)}
        message["tool_calls"] = [{"function": call}]
    return _ollama(request, say, {"message": message})


def ollama_generate(request, say, number):
    said = {"response": say.text, "context": list(request["prompt"].encode())}
    return _ollama(request, say, said | ({"thinking": say.reasoning} if say.reasoning else {}))


def ollama_stream(request, reply):
    said, text = (reply["message"], "content") if "message" in reply else (reply, "response")
    deltas = [{name: piece} for name in ("thinking", text) for piece in pieces(said.get(name, ""))]
    deltas += [{"tool_calls": [call]} for call in said.get("tool_calls", ())]

    def saying(delta):
        return {"message": {"role": "assistant", text: ""} | delta} if said is not reply else delta

    head = {"model": reply["model"], "created_at": reply["created_at"], "done": False}
    last = {name: value for name, value in reply.items() if name != "thinking"} | saying({text: ""})
    lines = [*(head | saying(delta) for delta in deltas), last]
    return [json.dumps(line, ensure_ascii=False).encode() + b"\n" for line in lines]


def _gemini_vector(item):
    return {"values": vector(item["content"]["parts"][0]["text"])}


def _prediction(item):
    return {"embeddings": {"values": vector(item["content"]), "statistics": {"token_count": 2}}}


def ollama_embed(request):
    texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
    return {"model": "e", "embeddings": [*map(vector, texts)], "prompt_eval_count": len(texts)}


def rerank(request):
    """Shorter documents rank higher."""
    documents = request.get("documents") or request["texts"]
    order = sorted(range(len(documents)), key=lambda index: len(str(documents[index])))
    if "texts" in request:
        return [{"index": index, "score": 1 / (2 + rank)} for rank, index in enumerate(order)]
    results = [{"index": index, "relevance_score": 1 / (2 + n)} for n, index in enumerate(order)]
    meta = {"api_version": {"version": "2"}, "billed_units": {"search_units": 1}}
    return {"id": "ranking", "results": results[: request.get("top_n")], "meta": meta}


# By the end of the path: the plain reply, and the frames that stream it.
PROTOCOLS = {
    "generateContent": (gemini, gemini_stream),
    "streamGenerateContent": (gemini, gemini_stream),
    "chat": (ollama_chat, ollama_stream),
    "generate": (ollama_generate, ollama_stream),
}
BATCHES = {
    "batchEmbedContents": lambda body: {"embeddings": [*map(_gemini_vector, body["requests"])]},
    "embedContent": lambda body: {"embedding": _gemini_vector(body)},
    "predict": lambda body: {"predictions": [*map(_prediction, body["instances"])]},
    "embed": ollama_embed,
    "rerank": rerank,
}
