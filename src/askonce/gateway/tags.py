"""The tags that the gateway adds to an entry, besides those that it is given."""

from collections.abc import Iterable

from askonce.base import BaseCache
from askonce.decorators.layer import scope_tag
from askonce.stats import NAMESPACE_LABEL

_LONGEST_NAME = 200


def namespace_tags(cache: BaseCache, namespace: str) -> tuple[str, ...]:
    """A hash by which the namespace is erased, and its name for people to read."""
    if not namespace:
        return ()
    return scope_tag(cache, namespace), NAMESPACE_LABEL + namespace[:_LONGEST_NAME]


def own_tag(cache: BaseCache, bearer: bytes, tag: str) -> str:
    """What a tag is called within one caller's cache, where that caller may invalidate it."""
    return scope_tag(cache, [bearer, tag]).replace("scope:", "caller:")


def with_own_tags(cache: BaseCache, bearer: bytes, tags: Iterable[str]) -> tuple[str, ...]:
    """Each tag as an operator names it, and as its caller's own."""
    return tuple(name for tag in tags for name in (tag, own_tag(cache, bearer, tag)))
