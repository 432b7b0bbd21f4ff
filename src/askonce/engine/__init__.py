"""The cache itself, behind `Engine`. Other packages import only the names below.

docs/architecture.md follows a request and an invalidation through these files.
"""

from askonce.engine.engine import Engine
from askonce.engine.excerpting import Note
from askonce.engine.flights import Fulfil, Miss
from askonce.engine.keys import has_own_key
from askonce.engine.nesting import depend_on, is_nested
from askonce.engine.origins import computing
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
    "depend_on",
    "has_own_key",
    "is_nested",
    "token",
]
