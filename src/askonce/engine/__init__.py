"""The cache itself, behind `Engine`. Other packages import only the names below.

The README.md in this folder follows a request and an invalidation through these files.
"""

from askonce.engine.answers import answer_digest
from askonce.engine.curation import APPROVED_SECONDS
from askonce.engine.engine import Engine
from askonce.engine.excerpting import Note
from askonce.engine.flights import Fulfil, Miss
from askonce.engine.handover import Start
from askonce.engine.keys import Keys, has_own_key
from askonce.engine.migration import answer_text
from askonce.engine.nesting import depend_on, is_nested
from askonce.engine.origins import computing
from askonce.engine.request import ANY_VERSION, Address, Lineage, Request, Token, Usage, token
from askonce.engine.review import Sample
from askonce.engine.topics import TopicSummary
from askonce.engine.transcripts import Transcript

__all__ = [
    "ANY_VERSION",
    "APPROVED_SECONDS",
    "Address",
    "Engine",
    "Fulfil",
    "Keys",
    "Lineage",
    "Miss",
    "Note",
    "Request",
    "Sample",
    "Start",
    "Token",
    "TopicSummary",
    "Transcript",
    "Usage",
    "answer_digest",
    "answer_text",
    "computing",
    "depend_on",
    "has_own_key",
    "is_nested",
    "token",
]
