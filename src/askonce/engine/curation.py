"""Changes curated answers: those of an FAQ, and those that an operator has corrected.

The entries of one answer, one for each wording, share a `faq_row` id. A new answer gets a new id,
and the old id is then invalidated, so a wording that could not be rewritten is at least retired.
Every method may block, and raises `StoreError` if the store did not record the change.
"""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from msgspec.structs import replace

from askonce import values
from askonce.admission.policy import screen_reply
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.invalidation import key_of
from askonce.engine.learning import LearnerWorker
from askonce.engine.reading import Lookup
from askonce.engine.request import Request
from askonce.engine.writing import Writer
from askonce.errors import SettingError, StoreError
from askonce.kinds import Kind
from askonce.stores.base import Entry, Position, Store, key_tombstone

_BATCH = 256
_MOST_REVIEWED = 2000  # half of the examples that a risk model keeps


class Curator:
    """Gives all the wordings of a question one new answer."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        entries: LiveEntries,
        lookup: Lookup,
        writer: Writer,
        learner: LearnerWorker,
    ) -> None:
        self._store = store
        self._follower = follower
        self._entries = entries
        self._lookup = lookup
        self._writer = writer
        self._learner = learner

    def rows_of(self, requests: Sequence[Request]) -> list[bytes]:
        """For each request, the row id of its entry. It is empty if that is not curated."""
        return [entry.faq_row if entry else b"" for entry in self._held(requests)]

    def review(self, requests: Sequence[Request]) -> None:
        """Has the learner test itself on a sample of these new wordings, once it has them all."""
        self._writer.worker.drain()
        misses = map(self._lookup.prepare, requests[:_MOST_REVIEWED])
        self._learner.review([miss.query for miss in misses if miss.query])

    def replace_rows(self, successors: Mapping[bytes, Request | None]) -> int:
        """Gives what is left of each old row the answer of a request's entry, or retires it.

        Returns how many wordings got a new answer.
        """
        began = self._follower.current_view().position
        named = {row: request for row, request in successors.items() if request}
        found = zip(named, self._held(list(named.values())), strict=True)
        heirs = {row: entry for row, entry in found if entry and entry.faq_row}
        left = [_following(entry, heirs[entry.faq_row]) for entry in self._wordings(heirs)]
        self._write(began, left, retiring=successors)
        return len(left)

    def replace_answer(self, entry_id: str, rewrite: Callable[[object], object]) -> int:
        """Rewrites an entry's value, for it and its other wordings. Returns how many there are."""
        began = self._follower.current_view().position
        (entry,) = self._entries.get([key_of(entry_id)])
        if entry is None or entry.kind != Kind.ANSWER:
            raise SettingError("there is no such answer; it may have expired")
        value = rewrite(values.decode(entry.value))
        data = values.encode(value)
        if len(data) > self._writer.largest_value:
            raise SettingError(f"the answer is over {self._writer.largest_value} bytes")
        if screen_reply(Request(entry.question), value, curated=True):
            raise SettingError("the answer holds a secret")
        now, rows = self._follower.now(), [entry.faq_row] if entry.faq_row else []
        lifetime = {"created": now, "expires": now + entry.expires - entry.created}
        new = replace(entry, value=data, faq_row=secrets.token_bytes(16), **lifetime)
        alike = (e for e in self._lookup.served_by(entry) if e.faq_row in (b"", entry.faq_row))
        wordings = {each.key: each for each in (*self._wordings(rows), *alike, entry)}
        if entry.alias and not rows:  # other spellings, which a search may not find
            began = self._follower.invalidate([key_tombstone(entry.alias)]).position
        self._write(began, [_following(each, new) for each in wordings.values()], retiring=rows)
        return len(wordings)

    def _held(self, requests: Sequence[Request]) -> Iterator[Entry | None]:
        keys = self._follower.current_view().keys
        for start in range(0, len(requests), _BATCH):
            batch = requests[start : start + _BATCH]
            scopes = [keys.of_scope(each.scope, each.version, None).digest for each in batch]
            names = map(keys.key, scopes, (each.question for each in batch))
            yield from self._entries.get(list(names))

    def _wordings(self, rows: Iterable[bytes]) -> list[Entry]:
        """The live entries of these rows. If the scan fails, they are left to be retired."""
        wanted, now = set(rows), self._follower.now()
        if wanted:
            self._writer.worker.drain()
            with suppress(StoreError):
                return [e for e in self._store.scan() if e.faq_row in wanted and e.expires > now]
        return []

    def _write(self, began: Position, entries: Sequence[Entry], retiring: Iterable[bytes]) -> None:
        lost = self._writer.lost
        for entry in entries:
            self._writer.write_as_of(began, entry)
        self._writer.worker.drain()
        if tombstones := [key_tombstone(row) for row in retiring]:
            self._follower.invalidate(tombstones)
        if self._writer.lost != lost:
            raise StoreError("the store lost some of the new answers")


def _following(wording: Entry, new: Entry) -> Entry:
    """A wording's entry with another entry's answer, row and lifetime."""
    return replace(
        wording,
        value=new.value,
        faq_row=new.faq_row,
        created=new.created,
        expires=new.expires,
        tags=tuple(sorted({*wording.tags, *new.tags})),
        revision=secrets.randbits(63),
    )
