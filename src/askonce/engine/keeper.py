"""Turns an origin's answer into an entry, if the rules allow, and sends it on its way."""

import random
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias

from askonce.admission.policy import LONGEST_INEXACT_QUESTION, MOMENT, screen_reply
from askonce.engine.counters import Counters
from askonce.engine.lineage import Lineage
from askonce.engine.lookup import Gap, Lookup, Site
from askonce.engine.neighbours import Neighbourhood, Neighbours
from askonce.engine.request import Usage
from askonce.engine.tier import MemoryTier, Slot
from askonce.engine.writer import Write, Writer
from askonce.kinds import Kind
from askonce.match.decision import Ask, Outcome
from askonce.settings import Settings
from askonce.stores.base import Entry

# Whether no later call of this process has stored its answer first.
Claim: TypeAlias = Callable[[], bool] | None

LARGEST_VALUE = 32 * 2**20
# Entries made together would otherwise expire together.
_JITTER = 0.1
# A revision's other bits tell which process made it.
_SERIAL_BITS = 32


@dataclass(slots=True)
class Answer:
    """What the origin gave, and on what terms."""

    value: object
    data: bytes | None  # the value encoded; None if it is not data
    lineage: Lineage
    seconds: float = 0.0
    usage: Usage = field(default_factory=Usage)
    exact_only: bool = False
    curated: bool = False  # given to `put`
    secret: bool = False  # set by `Keeper.keep`


class Keeper:
    def __init__(
        self,
        settings: Settings,
        tier: MemoryTier,
        lookup: Lookup,
        around: Neighbourhood,
        writer: Writer,
        counters: Counters,
    ) -> None:
        self._settings = settings
        self._tier = tier
        self._lookup = lookup
        self._around = around
        self._writer = writer
        self._counters = counters
        self._in_order = threading.Lock()
        self._random = random.Random()
        self._signature = self._random.getrandbits(63 - _SERIAL_BITS)

    @property
    def largest_value(self) -> int:
        return min(LARGEST_VALUE, self._settings.max_bytes // 2)

    def terms(self, gap: Gap, lineage: Lineage) -> None:
        """Add the request's own tags, lifetime and "do not store" to what it inherited."""
        request = gap.request
        ttl = request.ttl or self._settings.ttl
        if gap.admission and gap.admission.brief:
            ttl = min(ttl, MOMENT)
        expires = self._settings.clock() + ttl * (1 - _JITTER * self._random.random())
        storable = request.store and gap.admission is not None
        lineage.inherit(request.tags, expires, storable)

    def keep(
        self, gap: Gap, answer: Answer, done: Future[None] | None, claim: Claim
    ) -> Entry | None:
        """Does no I/O. `done` is set once the returned entry's write has been tried."""
        unfit = None
        if answer.data is not None:
            unfit = screen_reply(gap.request, answer.value, curated=answer.curated)
            answer.secret = unfit == "secret"
        if gap.admission is None:
            return None
        if unfit and answer.lineage.storable:
            answer.lineage.storable = False
            self._counters.add("skipped." + unfit)
            return None
        kept = self._keep(gap, answer, done, claim)
        if isinstance(kept, Entry):
            return kept
        self._counters.add("skipped." + kept)
        return None

    def _keep(
        self, gap: Gap, answer: Answer, done: Future[None] | None, claim: Claim
    ) -> Entry | str:
        """The entry, or why there is none."""
        if not answer.lineage.storable:
            return "do_not_store"
        if answer.data is None:
            return "not_data"
        if len(answer.data) > self.largest_value:
            return "too_large"
        if gap.site is None:
            return "store_unavailable"
        ask = None if answer.exact_only else gap.ask
        entry = self._entry(gap, gap.site, ask, answer, answer.data)
        if entry.expires <= entry.created:
            return "expired"
        if self._tier.invalidated(entry):
            return "invalidated"
        try:
            result = self._lookup.hit(gap.request, entry)
        except Exception:  # it would not come back as it went in
            return "not_data"
        teaches = ask is not None and gap.request.teach
        outcome = partial(self._outcome, gap, gap.site, ask, entry) if ask and teaches else None
        overtaken = None if gap.request.fresh else partial(self._overtaken, gap.site)
        with self._in_order:
            if (overtaken and overtaken()) or (claim and not claim()):
                answer.lineage.storable = False
                return "superseded"
            if not self._writer.offer(Write(entry, outcome, done, overtaken)):
                return "queue_full"
            self._tier.rewritten(entry.key, entry.revision)
            self._lookup.remember(gap.request, gap.site, Slot(entry.key, entry, result, 0, 0))
        return entry

    def _overtaken(self, site: Site) -> bool:
        """Whether another process has stored this key since the origin was called."""
        revision = self._tier.revision_since(site.key, site.view.position)
        return revision is not None and revision >> _SERIAL_BITS != self._signature

    def _entry(self, gap: Gap, site: Site, ask: Ask | None, answer: Answer, data: bytes) -> Entry:
        request, keys, place = gap.request, site.view.keys, site.place
        # A document's text is no question, and it would double what its vector takes up.
        is_document = request.kind is Kind.EMBEDDING and ask is None
        return Entry(
            key=site.key,
            scope=place.scope,
            value=data,
            created=self._settings.clock(),
            expires=answer.lineage.expires,
            epoch=site.view.position.epoch,
            stamp=site.view.position.number,
            revision=self._signature << _SERIAL_BITS | self._random.getrandbits(_SERIAL_BITS),
            kind=request.kind.value,
            question="" if is_document else request.question[:LONGEST_INEXACT_QUESTION],
            alias=keys.alias(place.scope, ask.question.wording) if ask else None,
            pool=place.pool,
            tags=tuple(sorted(answer.lineage.tags)),
            seconds=answer.seconds,
            model=answer.usage.model,
            input_tokens=answer.usage.input_tokens,
            output_tokens=answer.usage.output_tokens,
            realm=place.realm if request.version else b"",
            wording=keys.wording(ask.question.normal if ask else request.question),
        )

    def _outcome(self, gap: Gap, site: Site, ask: Ask, entry: Entry) -> Outcome:
        neighbours = Neighbours(self._around, site.view.keys, gap.request, ask, entry.key)
        return Outcome(ask, entry.key, neighbours.gist_of(entry), gap.decision, neighbours)
