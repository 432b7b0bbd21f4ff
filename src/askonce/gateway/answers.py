"""Makes the stored value of a given answer, for those who load or correct entries."""

from askonce.gateway.documents import decode_object
from askonce.gateway.protocols.table import protocol_ending, protocol_of


def reworded(value: object, text: str) -> object:
    """An entry's value, in the same protocol, saying this text instead."""
    if not isinstance(value, bytes):
        return text
    protocol = protocol_of(reply := decode_object(value))
    model = str(reply.get(protocol.model_field, ""))
    return protocol.stored(protocol.reply_saying(text, model))


def stored_answer(path: str, model: str, text: str) -> bytes:
    """The value of an entry that answers requests to this path with this text."""
    protocol = protocol_ending(path)
    return protocol.stored(protocol.reply_saying(text, model))
