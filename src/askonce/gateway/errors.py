"""The gateway's own errors, in the shape that each provider's SDK reads."""

from askonce.gateway.asgi import JSON, Refused, Reply
from askonce.gateway.documents import Json, encode

_ANTHROPIC_KINDS = {404: "not_found_error", 413: "request_too_large", 504: "timeout_error"}


def error_reply(refusal: Refused, anthropic: bool) -> Reply:
    kind = "invalid_request_error" if refusal.status < 500 else "api_error"
    error: Json = {"type": kind, "message": f"askonce: {refusal}"}
    if anthropic:
        error["type"] = _ANTHROPIC_KINDS.get(refusal.status, kind)
        document: Json = {"type": "error", "error": error, "request_id": None}
    else:
        document = {"error": error | {"param": None, "code": None}}
    return Reply(refusal.status, [JSON], encode(document))
