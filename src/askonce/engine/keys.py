"""The keyed hashes that name things in a store.

Scopes hold credentials and user ids, so a store sees only keyed hashes of them. Each name is a
digest (keyed by the user's `secret`, if any) that is then *sealed*: permuted by a four-round
Feistel network under the store's random salt. Sealing can be undone with the salt, which is what
lets an export move entries to another store without knowing their scopes.

These derivations are part of the storage format.
"""

import struct
from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b, sha256, shake_128
from typing import NamedTuple

from msgspec.structs import replace

from askonce import values
from askonce.engine.request import Token
from askonce.stores.base import Entry

_ROUNDS = (0, 1, 2, 3)
_halves = struct.Struct(">QQ")


class ScopeKeys(NamedTuple):
    """The hashes of one scope."""

    scope: bytes
    realm: bytes  # the scope without its version
    pool: bytes
    digest: bytes  # `scope` before sealing


class Keys:
    """Derives the names of one store."""

    def __init__(self, salt: bytes, secret: str, normalizer: str) -> None:
        self.salt = salt
        self._secret = sha256(secret.encode()).digest()
        self._normalizer = sha256(normalizer.encode()).digest()
        self._mixer = blake2b(key=sha256(salt).digest(), digest_size=8)
        self._record_key = sha256(b"records" + self._secret + salt).digest()
        self.of_scope = lru_cache(4096)(self._of_scope)

    def _of_scope(self, scope: Token, version: str, pool: Token) -> ScopeKeys:
        def digest(*parts: object) -> bytes:
            return _digest(self._secret, values.encode(list(parts)))

        versioned = digest("scope", scope, version)
        sealed = self.seal(versioned)
        realm = self.seal(digest("scope", scope, "")) if version else sealed
        shared = realm if pool is None else self.seal(digest("pool", pool))
        return ScopeKeys(sealed, realm, shared, versioned)

    def key(self, digest: bytes, text: str) -> bytes:
        """Names an entry: the text as typed, in the scope that has this `digest`."""
        return self.seal(_digest(digest, text.encode()))

    def alias(self, scope: bytes, wording: bytes) -> bytes:
        """Names a normal form, given by its `wording_id`, in a scope."""
        return _digest(scope + self._normalizer, wording)

    def wording(self, text: str) -> bytes:
        """Names a question in every scope."""
        return self.key(self._secret, text)

    def record(self, name: bytes) -> bytes:
        return self.seal(_digest(self._secret, b"\xff" + name))  # no text starts with this byte

    def encrypt(self, record: bytes) -> bytes:
        """Hide a record whose hashes and vectors would give away the words of a question.

        The record's keyed digest is both its nonce and its check, as in the SIV mode. So the hashes
        inside need no key of their own, and what is learned does not depend on the store's salt.
        """
        nonce = _digest(self._record_key, record)
        return nonce + self._masked(nonce, record)

    def decrypt(self, data: bytes) -> bytes | None:
        """None for what was not encrypted with these keys."""
        record = self._masked(data[:16], data[16:])
        return record if _digest(self._record_key, record) == data[:16] else None

    def _masked(self, nonce: bytes, data: bytes) -> bytes:
        mask = shake_128(self._record_key + nonce).digest(len(data))
        return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))

    def seal(self, digest: bytes) -> bytes:
        return self._permute(digest, _ROUNDS)

    def unseal(self, name: bytes) -> bytes:
        return self._permute(name, _ROUNDS[::-1])

    def _permute(self, block: bytes, rounds: tuple[int, ...]) -> bytes:
        left, right = _halves.unpack(block)
        for label in rounds:
            mixer = self._mixer.copy()
            mixer.update(_halves.pack(label, right))
            left, right = right, left ^ int.from_bytes(mixer.digest())
        return _halves.pack(right, left)


def renamed(entry: Entry, rename: Callable[[bytes], bytes]) -> Entry:
    """The entry with each of its sealed names put through `seal` or `unseal`."""
    names = {field: getattr(entry, field) for field in ("key", "scope", "realm", "pool", "wording")}
    return replace(entry, **{field: rename(name) for field, name in names.items() if name})


def has_own_key(entry: Entry) -> bool:
    """Whether the key of an entry from `Engine.dump` is that of its question."""
    return entry.key == _digest(entry.scope, entry.question.encode())


def _digest(prefix: bytes, data: bytes) -> bytes:
    # Cutting SHA-256 short is what makes a secret prefix a sound key.
    hasher = sha256(prefix)
    hasher.update(data)
    return hasher.digest()[:16]
