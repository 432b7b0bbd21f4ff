"""Stored values, for those who show or load them."""

from contextlib import suppress

from askonce.errors import SettingError
from askonce.gateway.documents import decode_object
from askonce.gateway.protocols.base import MISSHAPEN
from askonce.gateway.routes import PROTOCOLS, last_endpoint
from askonce.replies import read_reply


def answer_text(value: object) -> str | None:
    """What the reply says, or None for a value that is not one of the gateway's answers."""
    if isinstance(value, bytes):
        with suppress(*MISSHAPEN):
            reply = read_reply(decode_object(value))
            return reply.content if reply else None
    return None


def stored_answer(path: str, model: str, text: str) -> bytes:
    """The value of an entry that answers requests to this path with this text."""
    protocol = PROTOCOLS.get(last_endpoint(path))
    if protocol is None:
        raise SettingError(f"{path} is not a path that answers questions")
    return protocol.stored(protocol.reply_saying(text, model))
