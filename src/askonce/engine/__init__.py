"""The cache itself, behind `Engine`. Other packages import only the names below.

docs/architecture.md follows a request and an invalidation through these files.
"""

from askonce.engine.engine import Engine
from askonce.engine.excerpting import Note
from askonce.engine.flights import Fulfil, Miss, computing
from askonce.engine.keys import has_own_key
from askonce.engine.request import Address, Lineage, Request, Token, Usage, token

__all__ = [
    "Address",
    "Engine",
    "Fulfil",
    "Lineage",
    "Miss",
    "Note",
    "Request",
    "Token",
    "Usage",
    "computing",
    "has_own_key",
    "token",
]
