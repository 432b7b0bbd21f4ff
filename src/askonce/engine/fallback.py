"""Finds a cached answer for a request whose origin has failed.

Such a request may have missed only because it was picked for an audit. With `stale-if-error`
(RFC 5861) it may also take an entry that has expired, on the exact and normalized tiers. An
invalidated entry is never served, since the store does not return it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from askonce.admission.policy import Admission
from askonce.engine.counters import Counters
from askonce.engine.reading import Lookup
from askonce.engine.request import Request, pass_on
from askonce.engine.search import LookupMiss
from askonce.kinds import Cause
from askonce.result import Result
from askonce.runtime.steps import Steps, blocking
from askonce.settings import Settings

# Takes a request, and whether it may be picked for an audit.
Search: TypeAlias = Callable[[Request, bool], Steps[Result | LookupMiss]]


@dataclass(slots=True)
class Fallback:
    """`live` is the engine's search. `stale` reads expired entries too, and remembers none."""

    live: Search
    stale: Lookup
    admit: Callable[[Request], object]
    counters: Counters
    settings: Settings

    def guard(self, request: Request, fetch: Steps[Result]) -> Steps[Result]:
        """Run the steps that serve a request. Their error is raised only if nothing is found."""
        try:
            return (yield from fetch)
        except Exception:
            if found := (yield from self.find(request)):
                return found
            raise

    def find(self, request: Request) -> Steps[Result | None]:
        """An entry may be `stale_if_error` past its end, or past the request's `max_age`."""
        if request.fresh or request.must_miss or request.shadow:
            return None
        grace = (
            self.settings.stale_if_error
            if request.stale_if_error is None
            else request.stale_if_error
        )
        # The request has been counted as a miss, and a shadow request's hit is not counted.
        max_age = None if request.max_age is None else request.max_age + grace
        again = replace(request, shadow=True, max_age=max_age)
        found = yield from _unaudited(self.live, again)
        if grace and found is None:
            found = yield from self._expired(again, grace)
        if found is None:
            return None
        self.counters.add("fallbacks")
        pass_on(found.tags, found.expires_at or 0.0)
        return found

    def _expired(self, request: Request, grace: float) -> Steps[Result | None]:
        """An answer about the moment is never served late, nor one that an operator let lapse."""
        admission = yield from blocking(self.admit, request)
        if not isinstance(admission, Admission) or admission.brief:
            return None
        request = replace(request, exact_only=bool(admission.exact_only))
        found = yield from _unaudited(self.stale.search_one, request)
        if found is None or found.curated:
            return None
        return found if self.settings.clock() <= (found.expires_at or 0.0) + grace else None


def _unaudited(search: Search, request: Request) -> Steps[Result | None]:
    """A hit, even if an audit holds it back. Searching with no audits would waive doubts too."""
    found = yield from search(request, True)
    if isinstance(found, LookupMiss) and found.cause is Cause.AUDIT:
        found = yield from search(request, False)
    return found if isinstance(found, Result) else None
