"""The cache itself, behind `Engine`. Other packages import only the names below."""

from askonce.engine.engine import Engine
from askonce.engine.flow import Fulfil, computing
from askonce.engine.keys import has_own_key
from askonce.engine.lineage import Lineage
from askonce.engine.miss import Miss, Ride
from askonce.engine.request import Address, Request, Token, Usage, token

__all__ = [
    "Address",
    "Engine",
    "Fulfil",
    "Lineage",
    "Miss",
    "Request",
    "Ride",
    "Token",
    "Usage",
    "computing",
    "has_own_key",
    "token",
]
