"""The steps before a search: the bypass rules, where a request's entry belongs, and admission."""

from collections.abc import Sequence

from askonce.admission.policy import Admission, Refusal, admit, excluded
from askonce.encoders.managed import ManagedEncoder
from askonce.engine.coherence import LogFollower, View
from askonce.engine.counters import Counters
from askonce.engine.memory import MemoryTier
from askonce.engine.request import Request, token
from askonce.engine.search import Location, LookupMiss
from askonce.errors import EncoderError, UnsupportedValueError
from askonce.kinds import Cause
from askonce.match.decision import Query
from askonce.match.question import Reader
from askonce.settings import Settings, bypass_tests


class Screener:
    """Turns a request into a `LookupMiss` that says how far it may be looked up and stored."""

    def __init__(
        self,
        settings: Settings,
        follower: LogFollower,
        memory: MemoryTier,
        reader: Reader,
        encoder: ManagedEncoder | None,
        counters: Counters,
    ) -> None:
        self._bypass = bypass_tests(settings.bypass)
        self._follower = follower
        self._memory = memory
        self._reader = reader
        self._encoder = encoder
        self._counters = counters

    def admit(self, request: Request) -> Admission | Refusal:
        return excluded(request, self._bypass) or admit(request, self._encoder)

    def locate(self, requests: Sequence[Request]) -> list[LookupMiss]:
        """Apply the bypass rules, and work out where each request's entry belongs."""
        misses, view = [LookupMiss(request) for request in requests], None
        allowed = [miss for miss in misses if not self._excludes(miss)]
        try:
            for miss in allowed:
                view = view or self._follower.current_view()
                miss.location = location_of(miss.request, view)
                if miss.location is None:
                    miss.excluded = True
                    miss.because(Cause.BYPASSED, "The request is not valid Unicode.")
        except Exception as error:
            for miss in allowed:
                self.failed(miss, error)
        return misses

    def admitted(self, miss: LookupMiss, auditable: bool) -> LookupMiss:
        """Apply admission.

        It sets `admission` on a miss that may be stored, and `query` on one that may match other
        texts.
        """
        request = miss.request
        if miss.excluded:
            return miss
        try:
            miss.location = miss.location and widened(request, miss.location)
            admission = admit(request, self._encoder)
            if isinstance(admission, Refusal):
                miss.because(*admission)
                return miss
            miss.admission = admission
            if miss.location and admission.exact_only:
                miss.because(Cause.EXACT_ONLY, admission.exact_only)
            elif miss.location:
                auditable &= request.store and not request.fresh
                miss.query = self.query(request, miss.location, auditable)
                miss.query.repeats = self._memory.inexact_hits(request.address)
        except Exception as error:
            self.failed(miss, error)
        return miss

    def query(self, request: Request, location: Location, auditable: bool) -> Query:
        """The request as the matcher takes it, in the location's scope."""
        question, keys = self._reader.question(request.question), location.scope_keys
        items = request.context.items if request.context else None
        structured = request.schema is not None
        return Query(
            question,
            request.kind,
            keys.scope,
            keys.pool,
            auditable,
            items=items,
            structured=structured,
        )

    def failed(self, miss: LookupMiss, error: Exception) -> None:
        """Count a failure of the cache, and make it the reason for the miss."""
        if miss.excluded:
            return
        cause = self._counters.failed(error)
        if cause is Cause.STORE_UNAVAILABLE:
            miss.location = None
        part = "encoder" if isinstance(error, EncoderError) else "cache"
        miss.because(cause, f"The {part} failed: {type(error).__name__}.")

    def _excludes(self, miss: LookupMiss) -> bool:
        try:
            refusal = excluded(miss.request, self._bypass)
        except Exception as error:  # the user's own rule
            refusal = Refusal(self._counters.failed(error), "A bypass rule failed.")
        if refusal:
            miss.excluded = True
            miss.because(*refusal)
        return miss.excluded


def widened(request: Request, location: Location) -> Location:
    """The location in the scope of the inexact tiers, which leaves the context items out."""
    if request.context is None:
        return (
            location.in_scope(request, request.scope, request.pool)
            if request.given_scope
            else location
        )
    around = request.context.surroundings
    # Evidence about one history must not mix with that about first turns.
    pool = token([request.pool, around.scope]) if around.history else request.pool
    return location.in_scope(request, around.scope, pool)


def location_of(request: Request, view: View) -> Location | None:
    """Where a request's entry belongs. None if the request is not valid Unicode."""
    try:
        keys = view.keys.of_scope(request.scope, request.version, request.pool)
        key = view.keys.key(keys.digest, request.question)
        return Location(view, keys, key)
    except (UnicodeEncodeError, UnsupportedValueError):
        return None
