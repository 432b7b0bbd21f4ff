"""What an operator does to a cache: invalidate, correct, inspect. All of it may block."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import msgspec

from askonce.admission.policy import LONGEST_INEXACT_QUESTION
from askonce.engine.counters import Counters
from askonce.engine.keys import Keys
from askonce.engine.lookup import Lookup
from askonce.engine.neighbours import Neighbourhood
from askonce.engine.replica import Replica
from askonce.engine.request import Request, Token
from askonce.engine.tier import MemoryTier
from askonce.engine.writer import Write, Writer
from askonce.errors import SettingError, StoreError
from askonce.match.decision import Ask, Candidate
from askonce.match.learner.corrections import EVERY_SCOPE, Corrections
from askonce.match.question import wording_id
from askonce.result import Pair
from askonce.settings import Settings
from askonce.stats import Stats
from askonce.stores.base import (
    EVERYTHING,
    RECORDS_KEPT,
    Entry,
    Store,
    Topic,
    key_mark,
    scope_mark,
    tag_mark,
)

# Kills nothing: it tells every process to read the new corrections before its next hit.
CORRECTIONS_MARK = "corrections"
_MOST_EQUIVALENTS = 1_000


def _renamed(entry: Entry, rename: Callable[[bytes], bytes]) -> Entry:
    names = {field: getattr(entry, field) for field in ("key", "scope", "realm", "pool", "wording")}
    return msgspec.structs.replace(entry, **{f: rename(name) for f, name in names.items() if name})


class Admin:
    def __init__(
        self,
        store: Store,
        settings: Settings,
        replica: Replica,
        tier: MemoryTier,
        lookup: Lookup,
        around: Neighbourhood,
        writer: Writer,
        counters: Counters,
        settle: Callable[[], object],
    ) -> None:
        """`settle` waits for the model, the index and what has been learned."""
        self._settle = settle
        self._settled = False
        self._store = store
        self._settings = settings
        self._replica = replica
        self._tier = tier
        self._lookup = lookup
        self._around = around
        self._writer = writer
        self._counters = counters

    def keys(self) -> Keys:
        return self._replica.view().keys

    def invalidate_tags(self, tags: Iterable[str]) -> None:
        self._mark([tag_mark(tag) for tag in tags])

    def invalidate_entry(self, entry_id: str) -> None:
        try:
            key = bytes.fromhex(entry_id)
        except (TypeError, ValueError):
            key = b""
        if len(key) != 16:
            raise SettingError(f"an entry id is 32 hexadecimal digits, not {entry_id!r}")
        self._mark([key_mark(key)])

    def invalidate_scope(self, scope: Token) -> None:
        """In every version."""
        self._mark([scope_mark(self.keys().place(scope, "", None).realm)])

    def invalidate_wording(self, question: str) -> None:
        """In every scope and version.

        Finding all the other wordings that would serve it means searching every scope. So those
        that lately did are retired, and the rest are barred from serving it.
        """
        keys = self.keys()
        self._mark([key_mark(keys.wording(text)) for text in self._forms(question)])
        if len(question) <= LONGEST_INEXACT_QUESTION:
            read = self._around.reader.question
            asked = read(question)
            served = (hit for hit in self.recent_hits() if read(hit.asked).normal == asked.normal)
            sources = {key_mark(hit.key) for hit in served}
            self._bar(question, EVERY_SCOPE, *sources)

    def invalidate_answers_to(self, request: Request) -> None:
        """Every entry of the request's scope that would serve it.

        A search can't find those that are still being computed or indexed, so they are barred.
        """
        keys = self.keys()
        place = keys.place(request.scope, request.version, None)
        aliases = [keys.alias(place.scope, wording_id(t)) for t in self._forms(request.question)]
        self._mark([key_mark(key) for key in (keys.key(place.digest, request.question), *aliases)])
        if request.exact_only or len(request.question) > LONGEST_INEXACT_QUESTION:
            return
        self._bar(request.question, place.scope)
        if not self._settled:
            self._settle()
            self._settled = True
        for _ in range(_MOST_EQUIVALENTS):
            key = self._lookup.source(request)
            if key is None:
                return
            self._mark([key_mark(key)])

    def _bar(self, question: str, scope: bytes, *marks: str) -> None:
        """Follows a mark, which has moved the position past every computation begun so far."""
        asked, now = self._around.reader.question(question), self._replica.view().position
        self._correct(Corrections.retirement(asked, scope, now), *marks)

    def _forms(self, question: str) -> set[str]:
        if len(question) > LONGEST_INEXACT_QUESTION:
            return {question}
        return {question, self._around.reader.question(question).normal}

    def clear(self) -> None:
        """Entries and everything learned from them. The counts stay."""
        self._writer.worker.drain()
        self._counters.send()
        for topic in Topic:
            self._store.journal.erase(topic)
        self._mark([EVERYTHING])
        indexer = self._around.indexer
        if indexer and indexer.index.shared:
            indexer.index.clear()

    def _mark(self, marks: list[str]) -> None:
        try:
            self._store.invalidate(marks)
            self._replica.catch_up()
        except StoreError:
            # The caller learns that it failed. This process at least must not serve on.
            self._replica.distrust()
            raise

    def mark_wrong(self, pair: Pair) -> None:
        reader, matcher = self._around.reader, self._around.matcher
        ask = Ask(reader.question(pair.asked), pair.kind, pair.scope, pair.pool)
        candidate = Candidate(pair.key, reader.question(pair.matched), str)
        self._correct(matcher.correct(ask, candidate))

    def _correct(self, record: bytes, *marks: str) -> None:
        self._store.journal.append(Topic.CORRECTIONS, [record])
        self._around.matcher.absorb_corrections([record])
        self._mark([CORRECTIONS_MARK, *marks])

    def strike(self, pair: Pair) -> None:
        """Mark one of the recent hits wrong, and let the list say so."""
        self.mark_wrong(pair)
        self._counters.show(msgspec.structs.replace(pair, wrong=True))
        self._counters.send()

    def recent_hits(self) -> list[Pair]:
        """Semantic hits of all processes, newest first."""
        self._counters.send()
        kept = RECORDS_KEPT[Topic.HITS]
        records = self._store.journal.read(Topic.HITS, 0, 20 * kept)[-kept:]
        return [msgspec.msgpack.decode(record, type=Pair) for _, record in reversed(records)]

    def entries(self) -> Iterator[Entry]:
        self._writer.worker.drain()
        now = self._settings.clock()
        return (entry for entry in self._store.scan() if entry.expires > now)

    def dump(self) -> Iterator[Entry]:
        unseal = self.keys().unseal
        return (_renamed(entry, unseal) for entry in self.entries())

    def load(self, entries: Iterable[Entry]) -> tuple[int, int]:
        keys, clock = self.keys(), self._settings.clock
        live = (_renamed(entry, keys.seal) for entry in entries if entry.expires > clock())
        stored = outdated = 0
        while batch := list(islice(live, 256)):
            for entry, held in zip(batch, self._store.get([e.key for e in batch]), strict=True):
                if entry.alias is not None:
                    wording = self._around.reader.question(entry.question).wording
                    entry = msgspec.structs.replace(entry, alias=keys.alias(entry.scope, wording))
                if held and held.created > entry.created and held.expires > clock():
                    outdated += 1
                elif self.restore(entry):
                    stored += 1
                else:
                    raise StoreError("the store could not keep up with the import")
        return stored, outdated

    def restore(self, entry: Entry) -> bool:
        """Write an entry as of now, waiting for room."""
        position = self._replica.view().position
        entry = msgspec.structs.replace(entry, epoch=position.epoch, stamp=position.number)
        self._writer.worker.wait_for_room()
        offered = self._writer.offer(Write(entry))
        self._tier.rewritten(entry.key, entry.revision)
        return offered

    def stats(self) -> Stats:
        self._tier.report(self._counters)
        counts, store_ok = self._counters.totals()
        wrong = self._around.matcher.estimate()
        return Stats.from_counts(counts, wrong, self._settings.max_error, store_ok)
