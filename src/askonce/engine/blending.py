"""Turns a blend of cached vectors into a hit."""

from collections.abc import Sequence

from msgspec.structs import replace

from askonce.engine.request import Request, pass_on
from askonce.match.blend import Blend
from askonce.result import Result
from askonce.stores.base import Entry


def blended(hit: Result, request: Request, blend: Blend, sources: Sequence[Entry]) -> Result:
    """Put a blend into the hit on its main source, with the tags and times of all its sources."""
    tags = tuple(sorted({tag for entry in sources for tag in entry.tags}))
    created = min(entry.created for entry in sources)
    expires = min(entry.expires for entry in sources)
    pass_on(tags, expires)
    assert request.with_vector is not None
    return replace(
        hit,
        value=request.with_vector(hit.value, blend.vector),
        blended=True,
        tags=tags,
        created_at=created,
        expires_at=expires,
    )
