"""The scopes, besides a request's own, in which an FAQ may hold its answer."""

from collections.abc import Iterator

from askonce.engine.keys import Keys, ScopeKeys
from askonce.engine.request import ANY_VERSION, Request
from askonce.kinds import Kind

# Names the record that some FAQ was loaded for any version. It spares a search on a server.
ANY_VERSION_RECORD = b"any version"


def faq_scopes(request: Request, keys: Keys, any_version: bool) -> Iterator[tuple[ScopeKeys, bool]]:
    """Those for any prompt, any version and both, each with whether it is for any prompt."""
    if request.faq_scope is not None:
        yield keys.of_scope(request.faq_scope, request.version, None), True
    if any_version and request.kind in (Kind.ANSWER, Kind.RETRIEVAL):
        own = request.context.surroundings.first_turn_scope if request.context else request.scope
        yield keys.of_scope(own, ANY_VERSION, request.pool), False
        if request.faq_scope is not None:
            yield keys.of_scope(request.faq_scope, ANY_VERSION, None), True
