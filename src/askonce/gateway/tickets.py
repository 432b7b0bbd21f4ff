"""Tickets: what a lookup hands its caller, to bring back with a value or with feedback.

A ticket holds all that is needed to honour it, so any worker can, and a hit writes nothing. Its
text is the encrypted content, a serial number, and a signature over both and the caller's bearer.
The keys come from the store's salt and the setting `secret`.
"""

import hmac
import itertools
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from typing import TypeAlias

import msgspec
from msgspec import Struct

from askonce.engine import Engine, Keys, Start
from askonce.gateway.asgi import Headers, Refused
from askonce.result import Result

# Gives a new ticket with the same content at each call, always of the same length.
Issuer: TypeAlias = Callable[[], bytes]

# Stands for a ticket before the store has first been reached, when nothing can be stored.
BLANK = b"blank"
FEEDBACK_SECONDS = 7 * 86_400.0
_SIGNATURE_BYTES, _SERIAL_DIGITS = 16, 16
# Proxies allow about 4 KB for all of a reply's headers.
_LONGEST_QUESTION = 1_024


class HitTicket(Struct, array_like=True, tag=0):
    at: float
    entry: bytes  # the key of the entry that was served
    asked: str | None  # the question, if the hit was inexact
    reporter: bytes  # a digest of the caller and its end user


class MissTicket(Struct, array_like=True, tag=1):
    at: float
    start: Start | None  # None if the value won't be stored, and then the rest is empty
    body: bytes = b""  # of the lookup, compressed
    headers: Headers = []  # those that are addressed to the cache
    version: str = ""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(HitTicket | MissTicket).decode


class Tickets:
    """Issues and reads tickets. It never waits."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._serials = itertools.count(secrets.randbits(63))
        self._signer = lru_cache(1_024)(_signer)

    def issuer(self, bearer: bytes, content: HitTicket | MissTicket) -> Issuer:
        if (keys := self._engine.handover.keys()) is None:
            return lambda: BLANK
        text = urlsafe_b64encode(keys.encrypt(_encode(content))).rstrip(b"=")
        signer, serials = self._signer(keys, bearer).copy(), self._serials
        signer.update(text)

        def issue() -> bytes:
            serial, own = b"%016x" % next(serials), signer.copy()
            own.update(serial)
            return text + serial + own.hexdigest().encode()

        return issue

    def for_hit(self, bearer: bytes, hit: Result, reporter: bytes) -> Issuer:
        """A report on a very long question is taken as one on the entry."""
        asked = hit.pair.asked if hit.pair else None
        asked = asked if asked and len(asked.encode()) <= _LONGEST_QUESTION else None
        now, entry = self._engine.settings.clock(), bytes.fromhex(hit.entry_id or "")
        return self.issuer(bearer, HitTicket(now, entry, asked, reporter))

    def read(self, bearer: bytes, ticket: bytes) -> HitTicket | MissTicket:
        """Raises `Refused`, unless this cache gave the ticket to this bearer."""
        if (keys := self._engine.handover.keys()) is None:
            raise Refused(503, "The store can't be reached, so no ticket can be checked.")
        signed, signature = ticket[: -2 * _SIGNATURE_BYTES], name_of(ticket)
        signer = self._signer(keys, bearer).copy()
        signer.update(signed)
        if hmac.compare_digest(signer.hexdigest().encode(), signature) and (
            data := keys.decrypt(urlsafe_b64decode(signed[:-_SERIAL_DIGITS] + b"=="))
        ):
            content: HitTicket | MissTicket = _decode(data)
            return content
        raise Refused(403, "The ticket is not one that this cache gave to this bearer.")


def name_of(ticket: bytes) -> bytes:
    """A short name that no other ticket has."""
    return ticket[-2 * _SIGNATURE_BYTES :]


def _signer(keys: Keys, bearer: bytes) -> blake2b:
    return blake2b(key=keys.record(b"tickets of " + bearer), digest_size=_SIGNATURE_BYTES)
