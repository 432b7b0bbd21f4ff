"""The search through the tiers: exact, normalized, semantic."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress

from askonce import values
from askonce.admission.policy import (
    LONGEST_INEXACT_QUESTION,
    MOMENT,
    Admission,
    Refusal,
    admit,
    excluded,
)
from askonce.engine import lineage
from askonce.engine.counters import Counters
from askonce.engine.keys import Place
from askonce.engine.neighbours import Neighbourhood, Neighbours
from askonce.engine.replica import Replica, View
from askonce.engine.request import Request
from askonce.engine.searches import Searches
from askonce.engine.tier import MemoryTier, Slot
from askonce.errors import EncoderError, UnsupportedValueError
from askonce.kinds import Cause, Tier
from askonce.match.decision import Ask, Decision
from askonce.result import Pair, Result
from askonce.settings import Settings, bypass_tests
from askonce.stores.base import Entry


@dataclass(slots=True)
class Site:
    """Where a request's entry belongs."""

    view: View
    place: Place
    key: bytes


@dataclass(slots=True)
class Gap:
    """A search that found nothing, with what it takes to store the origin's answer."""

    request: Request
    cause: Cause = Cause.NEW
    why: str = "Nothing like it is cached in this scope."
    admission: Admission | None = None  # None for a request that bypasses the cache
    site: Site | None = None  # None while the store is away
    ask: Ask | None = None  # None for a request that matches only exactly
    decision: Decision | None = None

    def because(self, cause: Cause, why: str) -> "Gap":
        self.cause, self.why = cause, why
        return self

    def result(self, value: object = None, entry: Entry | None = None) -> Result:
        closest = self.decision.candidate if self.decision else None
        return Result(
            False,
            value,
            None,
            self.why,
            self.cause,
            closest.question.text if closest else None,
            self.decision.confidence if self.decision and closest else None,
            entry.key.hex() if entry else None,
            entry.created if entry else None,
            entry.expires if entry else None,
            entry.tags if entry else (),
        )


class Lookup:
    """Its methods may block. None of them raises for a failure of the cache."""

    def __init__(
        self,
        settings: Settings,
        replica: Replica,
        tier: MemoryTier,
        around: Neighbourhood,
        counters: Counters,
        searches: Searches,
    ) -> None:
        self._rules = bypass_tests(settings.bypass)
        self._clock = settings.clock
        self._replica = replica
        self._tier = tier
        self._around = around
        self._counters = counters
        self._searches = searches

    def search(self, request: Request, auditable: bool) -> Result | Gap:
        gap = Gap(request)
        if not self._allowed(gap):
            return gap
        return self._exact([gap])[0] or self._inexact(gap, auditable)

    def search_many(self, requests: Sequence[Request], auditable: bool) -> list[Result | Gap]:
        """The exact tier takes one trip to the store for all."""
        gaps = [Gap(request) for request in requests]
        allowed = [self._allowed(gap) for gap in gaps]
        exact = iter(self._exact(list(compress(gaps, allowed))))
        return [
            next(exact) or self._inexact(gap, auditable) if ok else gap
            for gap, ok in zip(gaps, allowed, strict=True)
        ]

    def admit(self, request: Request) -> Admission | Refusal:
        encoder = self._around.reader.encoder if self._around.indexer else None
        return excluded(request, self._rules) or admit(request, encoder)

    def again(self, gap: Gap) -> Result | None:
        """The exact entry, if someone has stored it since the search."""
        return self._exact([gap])[0] if gap.site else None

    def created(self, gap: Gap) -> float | None:
        """When the exact entry was made. This one raises `StoreError`."""
        entry = self._around.entries.get([gap.site.key])[0] if gap.site else None
        return entry.created if entry else None

    def source(self, request: Request) -> bytes | None:
        """The key of an entry that would serve the request inexactly. Nothing is counted."""
        gap = Gap(request)
        site = self._locate(gap, self._replica.view())
        if site is None or len(request.question) > LONGEST_INEXACT_QUESTION:
            return None
        question = self._around.reader.question(request.question)
        ask = Ask(question, request.kind, site.place.scope, site.place.pool)
        neighbours = Neighbours(self._around, site.view.keys, request, ask, site.key)
        decision = self._decide(gap, ask, neighbours)[1]
        return (
            decision.candidate.key
            if decision and decision.candidate and not decision.cause
            else None
        )

    def _allowed(self, gap: Gap) -> bool:
        try:
            refusal = excluded(gap.request, self._rules)
        except Exception as error:  # the user's own rule
            refusal = Refusal(self._counters.failed(error), "A bypass rule failed.")
        if refusal:
            gap.because(*refusal)
        return refusal is None

    def _exact(self, gaps: list[Gap]) -> list[Result | None]:
        try:
            view = self._replica.view()
            keys = [
                s.key for gap in gaps if (s := self._locate(gap, view)) and not gap.request.fresh
            ]
            found = self._around.entries.get(keys)
        except Exception as error:
            for gap in gaps:
                self._failed(gap, error)
            return [None] * len(gaps)
        entries = iter(found)
        return [
            self._exact_hit(gap.request, gap.site, next(entries))
            if gap.site and not gap.request.fresh
            else None
            for gap in gaps
        ]

    def _exact_hit(self, request: Request, site: Site, entry: Entry | None) -> Result | None:
        if entry is None or entry.created < self._made_since(request):
            return None
        try:
            return self._serve(request, site, entry)
        except Exception as error:  # such as a value whose class has changed
            self._counters.failed(error)
            return None

    def _locate(self, gap: Gap, view: View) -> Site | None:
        request = gap.request
        try:
            place = view.keys.place(request.scope, request.version, request.pool)
            gap.site = Site(view, place, view.keys.key(place.digest, request.question))
        except (UnicodeEncodeError, UnsupportedValueError):
            gap.because(Cause.BYPASSED, "The request is not valid Unicode.")
        return gap.site

    def _made_since(self, request: Request) -> float:
        return 0.0 if request.max_age is None else self._clock() - request.max_age

    def _inexact(self, gap: Gap, auditable: bool) -> Result | Gap:
        request = gap.request
        if gap.cause is Cause.BYPASSED:
            return gap
        try:
            admission = admit(
                request, self._around.reader.encoder if self._around.indexer else None
            )
            if isinstance(admission, Refusal):
                return gap.because(*admission)
            gap.admission = admission
            if gap.site is None:
                return gap
            if admission.exact_only:
                gap.because(Cause.EXACT_ONLY, admission.exact_only)
            else:
                question = self._around.reader.question(request.question)
                place, repeats = gap.site.place, self._tier.repeats(request.address)
                auditable &= request.store
                gap.ask = Ask(question, request.kind, place.scope, place.pool, auditable, repeats)
            if request.fresh:
                return gap.because(Cause.FRESH, "The caller asked for a fresh answer.")
            return (gap.ask and self._match(gap, gap.site, gap.ask, admission.brief)) or gap
        except Exception as error:
            return self._failed(gap, error)

    def _match(self, gap: Gap, site: Site, ask: Ask, brief: bool) -> Result | None:
        request, learned = gap.request, self._around.matcher.generation
        # A question about the moment takes only an answer that was itself stored as brief.
        ending_by = self._clock() + MOMENT if brief else float("inf")
        neighbours = Neighbours(
            self._around,
            site.view.keys,
            request,
            ask,
            site.key,
            self._made_since(request),
            ending_by,
            self._around.matcher.least_stamp(ask, site.view.position.epoch),
        )
        tier, decision = self._decide(gap, ask, neighbours)
        if decision is None:
            return None
        if decision.cause is None and decision.candidate is not None:
            entry = neighbours.seen[decision.candidate.key]
            return self._serve(request, site, entry, tier, decision, learned, ask.repeats)
        if ask.repeats:
            self._tier.discard(request.address)
        gap.decision = decision
        gap.because(decision.cause or Cause.NEW, decision.why)
        return None

    def _decide(self, gap: Gap, ask: Ask, neighbours: Neighbours) -> tuple[Tier, Decision | None]:
        matcher = self._around.matcher
        if same := neighbours.worded([ask.question.wording]):
            return Tier.NORMALIZED, matcher.check_normalized(ask, same[0])
        if not self._may_be_near(gap, ask):
            return Tier.SEMANTIC, None
        return Tier.SEMANTIC, self._searches.run(partial(matcher.find, ask, neighbours))

    def _may_be_near(self, gap: Gap, ask: Ask) -> bool:
        indexer, encoder = self._around.indexer, self._around.reader.encoder
        if indexer is None:
            return False
        pending = self._around.entries.newest_pending(ask.scope)
        if not encoder.ready:
            encoder.start()
            if pending or indexer.starved or indexer.index.shared:
                state = "could not be loaded" if encoder.failed else "is still loading"
                gap.because(Cause.ENCODER_UNAVAILABLE, f"The encoder {state}.")
            return False
        if not (pending or indexer.holds(ask.scope)):
            return False
        if not encoder.fits(ask.question.text):
            gap.because(Cause.EXACT_ONLY, "The text is longer than the encoder reads.")
            return False
        return True

    def _failed(self, gap: Gap, error: Exception) -> Gap:
        cause = self._counters.failed(error)
        if cause is Cause.STORE_UNAVAILABLE:
            gap.site = None
        part = "encoder" if isinstance(error, EncoderError) else "cache"
        return gap.because(cause, f"The {part} failed: {type(error).__name__}.")

    def _serve(
        self,
        request: Request,
        site: Site,
        entry: Entry,
        tier: Tier = Tier.EXACT,
        decision: Decision | None = None,
        learned: int = 0,
        repeats: int = 0,
    ) -> Result:
        pair = None
        if decision is not None:
            pair = Pair(
                request.question, entry.question, decision.confidence, self._clock(),
                request.kind, entry.key, entry.scope, site.place.pool,
            )  # fmt: skip
        result = self.hit(request, entry, tier, decision, pair)
        self.remember(request, site, Slot(site.key, entry, result, learned, repeats + 1))
        self._counters.hit(tier, entry)
        if pair and tier is Tier.SEMANTIC and not repeats and request.store:
            self._counters.show(pair)
        lineage.pass_on(entry.tags, entry.expires)
        return result

    def hit(
        self,
        request: Request,
        entry: Entry,
        tier: Tier = Tier.EXACT,
        decision: Decision | None = None,
        pair: Pair | None = None,
    ) -> Result:
        return Result(
            True,
            values.decode(entry.value),
            tier,
            f'Matches "{entry.question}". {decision.why}'
            if decision
            else "The same text is cached.",
            None,
            entry.question if decision else request.question,
            decision.confidence if decision else 1.0,
            entry.key.hex(),
            entry.created,
            entry.expires,
            entry.tags,
            pair,
            self._clock,
        )

    def remember(self, request: Request, site: Site, slot: Slot) -> None:
        self._tier.keep(request.address, slot, site.view.position, self._around.entries.superseded)
