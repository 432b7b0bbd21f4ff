"""Decides whether a request says who asks. A key alone does not, as an application has one."""

import re
from collections.abc import Iterable

from askonce.gateway.documents import Json

_NAMES_AN_ASKER = re.compile(
    r"user(?![-_]?(?:agent|role))|customer|account|member|employee|patient|e-?mail|cookie|session"
    r"|chat|conversation|thread|subject|prompt_cache_key",
    re.IGNORECASE,
)


def names_an_asker(headers: Iterable[tuple[bytes, bytes]], fields: Json) -> bool:
    """Whether any of these keyed headers or fields is called like an id of a person or a chat."""
    names = [name.decode("latin-1") for name, _ in headers]
    names += [*fields, *(key for x in fields.values() if isinstance(x, dict) for key in x)]
    return any(map(_NAMES_AN_ASKER.search, names))
