"""Ways to turn text into vectors. Pass one as `Cache(encoder=...)`."""

from askonce.encoders.adapters import CallableEncoder, SentenceTransformerEncoder
from askonce.encoders.base import Encoder
from askonce.encoders.endpoint import OpenAIEncoder

__all__ = ["CallableEncoder", "Encoder", "OpenAIEncoder", "SentenceTransformerEncoder"]
