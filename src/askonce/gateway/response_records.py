"""What the gateway keeps of the Responses API's conversations, and who may read it.

A hit can't have its first caller's id, which would open that caller's conversation. It gets a
*handle* instead: the name of a record of its own input and output, and a serial number. Repeats of
a request share the record, so a note beside it counts their handles, and it goes with the last.
A miss keeps the provider's id. Its record only lets the next turn be looked up.
"""

import base64
import secrets
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from cachetools import LRUCache, TTLCache

from askonce.admission import privacy
from askonce.base import BaseCache
from askonce.engine import Transcript
from askonce.errors import StoreError
from askonce.gateway.asgi import Headers, sized
from askonce.gateway.documents import Json, decode_object, encode
from askonce.gateway.headers import identifying, read_options
from askonce.gateway.planning import Plan, digest
from askonce.gateway.protocols.base import MISSHAPEN, Uncacheable, echoing, without
from askonce.result import Result
from askonce.stores.base import Position

PREVIOUS = "previous_response_id"
NAME_DIGITS, SERIAL_DIGITS = 32, 12
_HOUR = 3_600
_LIFETIME = 30 * 86_400.0 + _HOUR  # as long as OpenAI keeps a response, for the last repeat too
_SHARED_BYTES = 16 * 2**20
_MOST_REMEMBERED = 10_000
# Another worker must soon know of a handle, unless the record has so many that it will stay.
_URGENT_SERIALS = 8
_SECONDS_TO_ARRIVE = 4
_MARKS_IN_A_READ = 100
# Whom a token is for. Its other claims change when it is refreshed.
_SUBJECT = ("iss", "sub", "aud", "oid", "tid")


class Asked(NamedTuple):
    """A request as its record would hold it."""

    plan: Plan
    body: bytes  # with its earlier turns written out
    began: Position | None  # `Transcripts.position` before its lookup


@dataclass(slots=True)
class SharedRecord:
    """A hit's record, as the worker that hands out its handles holds it."""

    name: str
    transcript: Transcript
    is_private: bool  # it stays in this worker's memory
    issued: int = 0


class ResponseRecords:
    """Makes and finds the records. Those that take a handle or an id block."""

    def __init__(self, cache: BaseCache, ignored_headers: Collection[str], *, alone: bool) -> None:
        """A worker that is `alone` gets all requests, so its memory can stand in for the store."""
        self.alone = alone
        self._engine = cache.engine
        self._ignored_headers = ignored_headers
        self._lock = threading.Lock()
        self._shared: TTLCache[bytes, SharedRecord] = TTLCache(
            _SHARED_BYTES, _HOUR, getsizeof=lambda shared: shared.transcript.size()
        )
        self._screened = LRUCache[bytes, bool](_MOST_REMEMBERED)
        self._continuing = LRUCache[bytes, None](_MOST_REMEMBERED)  # callers who use a miss's id

    def may_store(self, asked: Asked) -> bool:
        """Whether the request's whole input passes admission, and the store can take it."""
        plan = asked.plan
        if not (plan.request.store and self._engine.transcripts.takes(len(asked.body))):
            return False
        with self._lock:
            verdict = self._screened.get(name := digest(asked.body))
        if verdict is None:
            text = privacy.readable(decode_object(asked.body)["input"])
            # What is ignored differs between users, so it is screened as their own words are.
            spans = (span for span in plan.parts.ignored if span in text)
            verdict = not (
                privacy.is_private_document(text) or any(map(privacy.is_private_message, spans))
            )
            with self._lock:
                self._screened[name] = verdict
        return verdict

    def keep_hit(self, asked: Asked, result: Result, reply: Json, own_items: bool) -> SharedRecord:
        """The record for a hit. Raises `Uncacheable` if its handle could not be continued."""
        plan, transcripts = asked.plan, self._engine.transcripts
        headers = plan.envelope.incoming.headers
        now = int(self._engine.settings.clock())
        asker = self._credential(headers), plan.request.tags, plan.request.store
        same = digest(
            asked.body, encode(reply), own_items, asker, transcripts.edition(), now // _HOUR
        )
        with self._lock:
            shared = self._shared.get(same)
        if shared and not shared.transcript.was_lost:
            return shared
        if (is_private := not self.may_store(asked)) and not self.alone:
            raise Uncacheable
        name = f"{now:08x}{secrets.token_hex(12)}"
        record = {
            "input": input_items(decode_object(asked.body)["input"]),
            "response": _without_the_request(reply, plan),
            "own_items": own_items,
            "namespace": plan.envelope.options.namespace,
            "credential": self._credential(headers),
        }
        values = {self._key("response", name, headers): encode(record)}
        for item in () if own_items else reply["output"]:
            kept = {"type": "reasoning"} if item["type"] == "reasoning" else item
            values[self._key("item", str(item.get("id")), headers)] = encode(kept)
        transcript = transcripts.make(values, _LIFETIME, asked.began, plan.request, result)
        shared = SharedRecord(name, transcript, is_private)
        with self._lock, suppress(ValueError):  # it may be too large
            self._shared[same] = shared
        return shared

    def next_handle(self, shared: SharedRecord) -> str:
        with self._lock:
            shared.issued = serial = shared.issued + 1
            shared.transcript.notes = {digest("issued", shared.name): b"%d" % serial}
        if shared.is_private:
            self._engine.transcripts.hold(shared.transcript)
        else:
            self._engine.transcripts.save(shared.transcript, urgent=serial <= _URGENT_SERIALS)
        return _handle(shared.name, serial)

    async def keep_miss(self, asked: Asked, result: Result, reply: Json) -> None:
        with suppress(StoreError, *MISSHAPEN):
            await sized(len(asked.body), self._keep_miss, asked, result, reply)

    def _keep_miss(self, asked: Asked, result: Result, reply: Json) -> None:
        """Keep a stored miss's turns for an hour, under the provider's id.

        Unless its caller is known to use such ids, they may hold only what the entry does.
        """
        plan, items = asked.plan, input_items(decode_object(asked.body)["input"])
        is_bare = len(items) == 1 and items[0].get("content") == plan.request.question
        headers, transcripts = plan.envelope.incoming.headers, self._engine.transcripts
        if (is_bare or self._key("", "", headers) in self._continuing) and self.may_store(asked):
            record = {"input": items, "response": {"output": reply["output"]}}
            record["namespace"] = plan.envelope.options.namespace
            values = {self._key("miss", str(reply["id"]), headers): encode(record)}
            transcript = transcripts.make(values, _HOUR, asked.began, plan.request, result)
            transcripts.save(transcript, urgent=True)

    def find(self, handle: str, headers: Headers) -> Json | None:
        """A handle's record. Raises `NotYet` if another worker may be about to write it."""
        name = handle[:NAME_DIGITS]
        names = self._key("response", name, headers), digest("issued", name), _deleted(handle)
        data, issued, is_deleted = self._engine.transcripts.get(*names)
        age = self._engine.settings.clock() - int(name[:8], 16)
        if not (data or issued or is_deleted) and abs(age) < _SECONDS_TO_ARRIVE:
            with self._lock:
                if all(shared.name != name for shared in self._shared.values()):
                    raise NotYet
        return None if is_deleted else _opened(data, headers)

    def find_miss(self, response_id: str, headers: Headers) -> Json | None:
        with self._lock:
            self._continuing[self._key("", "", headers)] = None
        [data] = self._engine.transcripts.get(self._key("miss", response_id, headers))
        return _opened(data, headers)

    def find_item(self, item_id: str, headers: Headers) -> Json | None:
        """An item that a hit gave this caller under the provider's own id."""
        [data] = self._engine.transcripts.get(self._key("item", item_id, headers))
        return decode_object(data) if data else None

    def was_made_with(self, record: Json, headers: Headers) -> bool:
        """Whether the caller has the very credential of the hit, and not a refreshed one."""
        return record.get("credential") in (None, self._credential(headers))

    def delete(self, handle: str, headers: Headers) -> None:
        """Make a handle unusable, and remove the record if that was its last."""
        name, transcripts = handle[:NAME_DIGITS], self._engine.transcripts
        key, count = self._key("response", name, headers), digest("issued", name)
        self._engine.records.put(_deleted(handle), b"1", _LIFETIME)
        with self._lock:  # later repeats start a record of their own
            for same in [same for same, shared in self._shared.items() if shared.name == name]:
                del self._shared[same]
        [issued] = transcripts.get(count)
        if issued and self._all_deleted(name, int(issued)):
            transcripts.remove(key, unless=lambda: transcripts.get(count) != [issued])

    def delete_miss(self, response_id: str, headers: Headers) -> None:
        self._engine.transcripts.remove(self._key("miss", response_id, headers))

    def _all_deleted(self, name: str, issued: int) -> bool:
        pages = (
            range(top, max(top - _MARKS_IN_A_READ, 0), -1)
            for top in range(issued, 0, -_MARKS_IN_A_READ)
        )
        get = self._engine.records.get
        return all(all(get(*(_deleted(_handle(name, n)) for n in page))) for page in pages)

    def _key(self, kind: str, name: str, headers: Headers) -> bytes:
        """A record's name covers who asks, so nobody else finds it."""
        named = identifying(headers, self._ignored_headers)
        return digest(kind, name, [(header, _subject(value)) for header, value in named])

    def _credential(self, headers: Headers) -> str:
        named = identifying(headers, self._ignored_headers)
        return self._engine.transcripts.keyed(digest("credential", named)).hex()


class NotYet(Exception):
    """The record of a new handle has not reached the store."""


def input_items(given: str | list[Any]) -> list[Any]:
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _handle(name: str, serial: int) -> str:
    return f"{name}{serial:0{SERIAL_DIGITS}x}"


def _deleted(handle: str) -> bytes:
    return digest("deleted", handle)


def _opened(data: bytes | None, headers: Headers) -> Json | None:
    record = decode_object(data) if data else None
    return (
        record if record and read_options(headers).namespace in ("", record["namespace"]) else None
    )


def _without_the_request(reply: Json, plan: Plan) -> Json:
    """The reply without the prompt and tools that it repeats, nor any personal data."""
    echo = without(plan.reply_options.echo, "instructions")
    if privacy.is_private_message(privacy.readable(without(echo, PREVIOUS))):
        echo = dict.fromkeys(echo)
    return echoing(reply, echo | {"instructions": None, "tools": []})


def _subject(value: bytes) -> object:
    """Whom a header's JSON Web Token names, or else the value itself."""
    if value.count(b".") == 2:
        with suppress(*MISSHAPEN):
            claims = decode_object(base64.urlsafe_b64decode(value.split(b".")[1] + b"=="))
            if claims["iss"] and claims["sub"]:
                return [claims.get(name) for name in _SUBJECT]
    return value
