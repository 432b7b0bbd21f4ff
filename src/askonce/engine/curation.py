"""Changes curated answers: those of an FAQ, and those that an operator has approved or corrected.

The entries of one answer, one for each wording, share a `faq_row` id. A wording that can't be
given a new answer is at least retired. Every method may block, and raises `StoreError` if the
store did not record the change.
"""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from askonce import values
from askonce.admission.policy import screen_reply
from askonce.engine.answers import answer_digest, answer_of, is_prose, is_shared_by_chance
from askonce.engine.coherence import LiveEntries, LogFollower
from askonce.engine.faqs import ANY_VERSION_RECORD
from askonce.engine.invalidation import Invalidator, key_of
from askonce.engine.learning import LearnerWorker
from askonce.engine.reading import Lookup
from askonce.engine.records import Records
from askonce.engine.request import ANY_VERSION, Request
from askonce.engine.topics import Topics
from askonce.engine.writing import Writer
from askonce.errors import AnswerRefusedError, SettingError, StoreError
from askonce.kinds import Kind
from askonce.stores.base import Entry, Position, Store, key_tombstone, source_tombstone

# Gives a stored value the new answer. It raises `SettingError` if the answer does not fit it.
Rewrite: TypeAlias = Callable[[object], object]

APPROVED_SECONDS = 30 * 86_400
_BATCH = 256
_MOST_SIMILAR = 30
_MOST_REVIEWED = 2000  # half of the examples that a risk model keeps
_MOST_REPLACED_ANSWERS = 16  # that a correction remembers; the rarer ones seldom come again


class Changed(NamedTuple):
    """How many entries got the answer, and how many were retired as they could not take it."""

    rewritten: int
    retired: int


class Curator:
    """Gives all the wordings of a question one answer."""

    def __init__(
        self,
        store: Store,
        follower: LogFollower,
        entries: LiveEntries,
        records: Records,
        lookup: Lookup,
        writer: Writer,
        learner: LearnerWorker,
        invalidator: Invalidator,
        topics: Topics,
    ) -> None:
        self._store = store
        self._follower = follower
        self._entries = entries
        self._records = records
        self._lookup = lookup
        self._writer = writer
        self._learner = learner
        self._invalidator = invalidator
        self._topics = topics

    # FAQs

    def held(self, requests: Sequence[Request]) -> list[Entry | None]:
        """For each request, its entry if that is curated."""
        found = self._held(requests)
        return [replace(e, answer=answer_of(e)) if e and e.faq_row else None for e in found]

    def loaded_from(self, source: str, requests: Iterable[Request]) -> list[Entry]:
        """What this source has put into the scopes of these requests, for their version."""
        self._writer.worker.drain()
        keys, now = self._follower.current_view().keys, self._follower.now()
        names, scopes, any_version = set(), set(), False
        for request in requests:
            scope = request.context.surroundings.scope if request.context else request.scope
            names.add(source_tombstone(keys.of_scope(scope, "", None).realm, source))
            scopes |= {keys.of_scope(scope, v, None).scope for v in (request.version, ANY_VERSION)}
            any_version |= request.version == ANY_VERSION
        found = self._store.bearers([*names])
        return [e for e in found if e.expires > now and (any_version or e.scope in scopes)]

    def announce_any_version(self, ttl: float) -> None:
        """Has every process look for FAQs that serve any version, for at least this long."""
        self._records.put(ANY_VERSION_RECORD, b"1", max(ttl, 12 * APPROVED_SECONDS))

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
        found = zip(named, self.held(list(named.values())), strict=True)
        heirs = {row: entry for row, entry in found if entry}
        left = []
        with suppress(StoreError):  # they are then retired with their rows
            for entry in self._bearers(map(key_tombstone, heirs)):
                heir = heirs[entry.faq_row]
                # A file's tags pass to the row's other wordings, but not to a user's own entry.
                tags = entry.tags if entry.seconds else tuple(sorted({*entry.tags, *heir.tags}))
                left.append(_following(replace(entry, tags=tags), heir))
        self._write(began, left, retiring=successors)
        return len(left)

    def remove(self, names: Iterable[bytes]) -> None:
        """Retires the entries that have these keys or row ids, and no others."""
        if tombstones := [key_tombstone(name) for name in names]:
            self._follower.invalidate(tombstones)

    # Operators' actions

    def correct_entry(self, entry_id: str, rewrite: Rewrite) -> Changed:
        """Rewrites an entry, its other wordings, and those of its scope that say the same."""
        self._topics.catch_up()
        began = self._follower.current_view().position
        (entry,) = self._entries.get([key_of(entry_id)])
        if entry is None or entry.kind != Kind.ANSWER:
            raise SettingError("there is no such answer; it may have expired")
        same = self._topics.saying_the_same(entry)
        alike = (e for e in self._lookup.served_by(entry) if e.faq_row in (b"", entry.faq_row))
        sure = {each.key: each for each in (entry, *alike)}
        # The same JSON, such as a label, may be right for the other questions that got it.
        prose = is_prose(answer_of(entry))
        sure |= {e.key: e for e in same if prose or _is_one_question(e, entry)}
        doubtful = [e.key for e in same if e.key not in sure]
        return self._rewrite(began, list(sure.values()), rewrite, None, doubtful, remember=prose)

    def similar(self, topic: Sequence[Entry]) -> list[Entry]:
        """Entries outside a topic that may belong to it, less those that an operator has placed.

        The judge keeps answers apart when it is unsure, so one subject can lie in several topics.
        """
        near = []
        with suppress(StoreError):  # a topic must open while a server-side index is away
            near = [e for e in self._lookup.near_all(topic, _MOST_SIMILAR) if not e.faq_row]
        return [entry for entry in near if not self._topics.apart(entry)]

    def correct_topic(
        self, began: Position, entries: Sequence[Entry], rewrite: Rewrite, ttl: float | None,
        *, whole: bool,
    ) -> Changed:  # fmt: skip
        """Gives one answer to entries that were read after `began`. The first must take it.

        If they are a `whole` topic, the answers that this replaces are not cached again.
        """
        return self._rewrite(began, entries, rewrite, ttl, [], remember=whole)

    def retire(self, entries: Sequence[Entry], *, whole: bool) -> int:
        """Retires entries, and returns how many. A `whole` topic's answers in progress go too."""
        self._invalidator.only(entries, with_their_answers=whole)
        return len(entries)

    def take_out(self, own: Sequence[Entry]) -> None:
        """Retires the entries of one wording, and keeps it out of every topic from now on."""
        self._invalidator.set_apart(own[0])
        self._invalidator.only(own)

    def uphold(self, new: Sequence[Entry]) -> None:
        """Keeps the origin from bringing back an answer that an operator has corrected.

        A new entry with that very text gets the correction. One that only agrees with it, by the
        judge, is retired. For the learner's thread, once it has placed the entries.
        """
        new = [entry for entry in new if not (entry.faq_row or is_shared_by_chance(entry.answer))]
        pools = list({entry.pool for entry in new})
        marks = self._records.get(*map(_corrected_name, pools)) if pools else []
        corrected = {pool for pool, mark in zip(pools, marks, strict=True) if mark}
        for entry in (each for each in new if each.pool in corrected):
            names = [entry.answer, repr(self._topics.group_of(entry)).encode()]
            by_text, by_group = self._records.get(*(_corrected_name(entry.pool, n) for n in names))
            if self._topics.apart(entry) or not (key := by_text or by_group):
                continue
            began = self._follower.current_view().position
            right, held = self._entries.get([key, entry.key])
            if not (right and right.corrected and held and held.revision == entry.revision):
                continue
            if by_text and right.scope == entry.scope and right.answer != entry.answer:
                self._write(began, [_following(held, right)], retiring=[])
            elif right.answer != entry.answer:
                self.remove([entry.key])

    def _rewrite(
        self,
        began: Position,
        entries: Sequence[Entry],
        rewrite: Rewrite,
        ttl: float | None,
        retiring: list[bytes],
        *,
        remember: bool,
    ) -> Changed:
        now, row, new = self._follower.now(), secrets.token_bytes(16), []
        terms = {"faq_row": row, "created": now, "expires": now + (ttl or APPROVED_SECONDS)}
        rewritten = cache(partial(self._rewritten, rewrite))
        self._screen(entries[0], rewritten(entries[0].value)[0])
        for entry in entries:
            try:
                data, answer = rewritten(entry.value)
            except SettingError:
                retiring.append(entry.key)
                continue
            corrected = entry.corrected or answer != answer_of(entry)
            made = replace(entry, value=data, answer=answer, corrected=corrected, **terms)
            new.append(_following(entry, made))
        self._write(began, new, retiring, replacing=True)
        if remember and new[0].answer != answer_of(entries[0]):
            self._remember(entries, new[0])
        return Changed(len(new), len(retiring))

    def _rewritten(self, rewrite: Rewrite, old: bytes) -> tuple[bytes, bytes]:
        value = rewrite(values.decode(old))
        return values.encode(value), answer_digest(value)

    def _screen(self, entry: Entry, data: bytes) -> None:
        if len(data) > self._writer.largest_value:
            raise AnswerRefusedError(
                "too_large", f"the answer is over {self._writer.largest_value} bytes"
            )
        if screen_reply(Request(entry.question), values.decode(data), curated=True):
            raise AnswerRefusedError("secret", "the answer holds a secret")

    def _remember(self, old: Sequence[Entry], right: Entry) -> None:
        """Notes for `uphold` which answers, and which group's, were replaced."""
        answers = Counter(map(answer_of, old)).most_common(_MOST_REPLACED_ANSWERS)
        groups = {self._topics.group_of(entry) for entry in old[:_MOST_REPLACED_ANSWERS]} - {None}
        ttl = right.expires - right.created
        for name in [*(answer for answer, _ in answers), *(repr(g).encode() for g in groups)]:
            self._records.put(_corrected_name(right.pool, name), right.key, ttl)
        self._records.put(_corrected_name(right.pool), b"1", max(ttl, APPROVED_SECONDS))

    def _held(self, requests: Sequence[Request]) -> Iterator[Entry | None]:
        keys = self._follower.current_view().keys
        for start in range(0, len(requests), _BATCH):
            batch = requests[start : start + _BATCH]
            scopes = [keys.of_scope(each.scope, each.version, None).digest for each in batch]
            names = map(keys.key, scopes, (each.question for each in batch))
            yield from self._entries.get(list(names))

    def _bearers(self, tombstones: Iterable[str]) -> list[Entry]:
        if not (names := list(tombstones)):
            return []
        self._writer.worker.drain()
        now = self._follower.now()
        return [entry for entry in self._store.bearers(names) if entry.expires > now]

    def _write(
        self,
        began: Position,
        entries: Sequence[Entry],
        retiring: Iterable[bytes],
        replacing: bool = False,
    ) -> None:
        """Stores entries, then retires these keys or rows."""
        lost, stored = self._writer.lost, False
        try:
            for entry in entries:
                self._writer.write_as_of(began, entry)
            self._writer.worker.drain()
            stored = self._writer.lost == lost
        finally:
            self.remove([*retiring, *(e.key for e in entries if replacing and not stored)])
        if not stored:
            raise StoreError("the store lost the new answers, so the old ones were only retired")


def _corrected_name(pool: bytes, replaced: bytes = b"") -> bytes:
    return b"corrected" + pool + replaced


def _is_one_question(one: Entry, other: Entry) -> bool:
    same_row = bool(one.faq_row) and one.faq_row == other.faq_row
    return same_row or (one.alias is not None and one.alias == other.alias)


def _following(wording: Entry, new: Entry) -> Entry:
    """A wording's entry with another entry's answer, row and lifetime. It keeps its own tags."""
    taken = ("value", "answer", "corrected", "faq_row", "created", "expires")
    fields = {name: getattr(new, name) for name in taken}
    return replace(wording, revision=secrets.randbits(63), **fields)
