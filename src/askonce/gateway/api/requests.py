"""Turns a lookup into the engine's request, and a value into the terms on which it is stored."""

from typing import Any, NamedTuple

from askonce import values
from askonce.base import BaseCache
from askonce.decorators.documents import documents_in
from askonce.engine import Request, token
from askonce.gateway.api.schema import LARGEST_SCOPE, Lookup, parsed, require_within
from askonce.gateway.asgi import Headers
from askonce.gateway.headers import read_options
from askonce.gateway.planning import digest
from askonce.gateway.tags import namespace_tags, with_own_tags
from askonce.kinds import Kind
from askonce.replies import is_failure, read_reply
from askonce.settings import checked_version


class Asked(NamedTuple):
    """A lookup, read."""

    request: Request
    wait: bool
    reporter: bytes  # names its caller and scope, whose reports have one allowance


class Terms(NamedTuple):
    """How a value is stored."""

    keep: bool
    tags: tuple[str, ...] = ()
    exact_only: bool = False


def read_lookup(cache: BaseCache, bearer: bytes, headers: Headers, body: bytes) -> Asked:
    """Its scope is a list, so it is never that of a provider's path, which is a digest."""
    options, given = read_options(headers), parsed(body, Lookup)
    require_within("scope", given.scope, LARGEST_SCOPE)
    require_within("pool", given.pool, LARGEST_SCOPE)
    kind = Kind(given.kind or Kind.ANSWER)
    caller = digest("api", bearer, options.namespace, kind)
    history = [{"role": turn.role, "content": turn.content} for turn in given.history or ()]
    request = cache.request_in_context(
        given.question,
        [caller, given.scope],
        history or None,
        given.passages or None,
        pool=[caller, given.scope if given.pool is None else given.pool],
        ttl=options.ttl,
        tags=options.tags,
        kind=kind,
        exact_only=kind is Kind.TOOL,
        fresh=options.fresh,
        store=options.store,
        max_age=options.max_age,
        stale_if_error=options.stale_if_error,
        instructions=given.scope,
        anonymous=given.scope is None and not options.namespace,
    )
    own_tags = with_own_tags(cache, bearer, request.tags)
    request.tags = (*own_tags, *namespace_tags(cache, options.namespace))
    if kind is Kind.RETRIEVAL:
        request.comparable = _document_ids
    if (version := options.version if given.version is None else given.version) is not None:
        request.version = checked_version(version)
    return Asked(request, given.wait, digest(caller, token(given.scope)))


def terms_of(kind: Kind | None, value: Any) -> Terms:
    """As under the library's decorators, no failure is kept, and no retrieval that is empty."""
    values.encode(value)  # refuses what can't be stored
    if is_failure(value):
        return Terms(False)
    if kind is Kind.RETRIEVAL:
        documents = documents_in(value)
        return Terms(bool(documents), tuple(name for each in documents for name in each.names))
    reply = read_reply(value) if kind is Kind.ANSWER else None
    return Terms(reply.is_whole, (), reply.is_bound) if reply else Terms(True)


def _document_ids(value: Any) -> tuple[str, ...]:
    return tuple(document.id for document in documents_in(value))
