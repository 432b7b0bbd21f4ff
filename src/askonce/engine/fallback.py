"""Finds a cached answer for a request whose origin has failed.

Such a request may have missed only because it was picked for an audit. With `stale-if-error`
(RFC 5861) it may also take an entry that has expired, on the exact and normalized tiers. An
invalidated entry is never served, since the store does not return it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from askonce.admission.policy import Admission
from askonce.engine.counters import Counters
from askonce.engine.reading import Lookup
from askonce.engine.request import Request, pass_on
from askonce.result import Result
from askonce.runtime.steps import Steps, blocking
from askonce.settings import Settings


@dataclass(slots=True)
class Fallback:
    """`live` is the engine's search. `stale` reads expired entries too, and remembers none."""

    live: Callable[[Request], Steps[object]]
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
        found = yield from self.live(again)
        if grace and not isinstance(found, Result):
            found = yield from blocking(self._expired, again, grace)
        if not isinstance(found, Result):
            return None
        self.counters.add("fallbacks")
        pass_on(found.tags, found.expires_at or 0.0)
        return found

    def _expired(self, request: Request, grace: float) -> Result | None:
        """An answer about the moment is never served late, nor one that an operator let lapse."""
        admission = self.admit(request)
        if not isinstance(admission, Admission) or admission.brief:
            return None
        (found,) = self.stale.search(
            [replace(request, exact_only=bool(admission.exact_only))], False
        )
        if not isinstance(found, Result) or found.curated:
            return None
        return found if self.settings.clock() <= (found.expires_at or 0.0) + grace else None
