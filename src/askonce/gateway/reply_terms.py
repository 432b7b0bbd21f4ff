"""What an upstream's reply says about its own entry: `Askonce-Tags` and `Askonce-TTL`."""

import logging
import math
from typing import NamedTuple

from askonce.base import BaseCache
from askonce.engine import Miss
from askonce.errors import SettingError
from askonce.gateway.asgi import Headers, Refused
from askonce.gateway.headers import read_seconds, read_tags
from askonce.gateway.planning import Envelope
from askonce.gateway.tags import with_own_tags
from askonce.settings import checked_tags, checked_ttl

logger = logging.getLogger("askonce.gateway")


class ReplyTerms(NamedTuple):
    keep: bool = True
    tags: tuple[str, ...] = ()
    ttl: float | None = None

    def apply(self, miss: Miss) -> None:
        """Call it before settling the miss."""
        miss.lineage.tags.update(self.tags)
        miss.request.ttl = self.ttl or miss.request.ttl


def terms_in(headers: Headers, envelope: Envelope, cache: BaseCache) -> ReplyTerms:
    """A lifetime of 0 forbids storing. So does a bad value, as a lost tag could not retire it."""
    tags, lifetimes = [], []
    try:
        for name, value in headers:
            if name == b"askonce-tags":
                tags += read_tags(value)
            elif name == b"askonce-ttl":
                lifetimes.append(read_seconds("Askonce-TTL", value.decode("latin-1")))
        if 0 in lifetimes or not (tags or lifetimes):
            return ReplyTerms(not lifetimes)
        own_tags = with_own_tags(cache, envelope.incoming.bearer, checked_tags(tags))
    except (Refused, SettingError) as error:
        logger.warning("The upstream's reply is not stored: %s", error)
        return ReplyTerms(False)
    if not lifetimes:
        return ReplyTerms(True, own_tags)
    # It takes the setting's place, but can't extend what the request asked for.
    return ReplyTerms(
        True, own_tags, checked_ttl(min(*lifetimes, envelope.options.ttl or math.inf))
    )
