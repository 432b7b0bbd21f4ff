"""The scopes, besides a request's own, in which an FAQ may hold its answer."""

from collections.abc import Iterator

from askonce.engine.keys import Keys, ScopeKeys
from askonce.engine.request import ANY_VERSION, Request
from askonce.kinds import Kind

# Names the record that some FAQ was loaded for any version. It spares a search on a server.
ANY_VERSION_RECORD = b"any version"


def faq_scopes(request: Request, keys: Keys, any_version: bool) -> Iterator[ScopeKeys]:
    """Those for any prompt, for any version, and for both. The narrowest comes first."""
    if request.faq_scope is not None:
        yield keys.of_scope(request.faq_scope, request.version, None)
    if any_version and request.kind in (Kind.ANSWER, Kind.RETRIEVAL):
        own = (request.context and request.context.scope) or request.scope
        yield keys.of_scope(own, ANY_VERSION, request.pool)
        if request.faq_scope is not None:
            yield keys.of_scope(request.faq_scope, ANY_VERSION, None)
