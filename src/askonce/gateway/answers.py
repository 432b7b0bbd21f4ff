"""Makes the stored value of a given answer, for those who load or correct entries."""

from askonce.errors import SettingError
from askonce.gateway.documents import decode_object
from askonce.gateway.routes import PROTOCOLS, last_endpoint


def reworded(value: object, text: str) -> object:
    """An entry's value, in the same protocol, saying this text instead."""
    if not isinstance(value, bytes):
        return text
    reply = decode_object(value)
    name = "chat/completions" if "choices" in reply else "responses" if "output" in reply else None
    return stored_answer(f"/v1/{name or 'messages'}", str(reply.get("model", "")), text)


def stored_answer(path: str, model: str, text: str) -> bytes:
    """The value of an entry that answers requests to this path with this text."""
    protocol = PROTOCOLS.get(last_endpoint(path))
    if protocol is None:
        raise SettingError(f"{path} is not a path that answers questions")
    return protocol.stored(protocol.reply_saying(text, model))
