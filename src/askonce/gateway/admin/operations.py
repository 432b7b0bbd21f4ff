"""The API's routes. The app and the OpenAPI document are both made from this table."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec import Struct

from askonce.base import BaseCache
from askonce.gateway.admin import entries, figures, health, requests
from askonce.gateway.config import Config
from askonce.gateway.diagnosing import current_advice


class Nothing(Struct, forbid_unknown_fields=True):
    pass


class Failure(Struct):
    error: str


class Operation(NamedTuple):
    name: str
    method: str
    summary: str
    takes: type[Struct]  # the query of a GET, or the body of a POST
    gives: type[Struct] | None
    run: Callable[[Any], Struct | None]  # it blocks

    @property
    def path(self) -> str:
        return "/askonce/api/" + self.name


def operations(config: Config, cache: BaseCache) -> list[Operation]:
    engine = cache.engine
    return [
        Operation(
            "stats", "GET", "Totals over all workers, what they saved, and the store's health",
            Nothing, figures.Overview, lambda _: figures.overview(engine, config),
        ),
        Operation(
            "history", "GET", "Hits by tier and misses over time",
            figures.Period, figures.History, partial(figures.history, engine),
        ),
        Operation(
            "upstream", "GET", "Whether the upstream answers",
            Nothing, health.UpstreamHealth, lambda _: health.upstream_health(engine, config),
        ),
        Operation(
            "advice", "GET", "Why known questions missed, and which settings would help",
            Nothing, figures.RankedAdvice,
            lambda _: figures.RankedAdvice(current_advice(engine, config)),
        ),
        Operation(
            "requests", "GET", "Recent requests and their outcomes, newest first",
            requests.Newest, requests.RecentRequests, partial(requests.recent_requests, engine),
        ),
        Operation(
            "hits", "GET", "Recent semantic hits, newest first, with their differences marked",
            requests.Newest, requests.RecentHits, partial(requests.recent_hits, engine),
        ),
        Operation(
            "audits", "GET", "Failed audits, newest first, with both answers",
            requests.Newest, requests.FailedAudits, partial(requests.failed_audits, engine),
        ),
        Operation(
            "wrong", "POST", "Mark a hit wrong, to keep its two questions apart, or undo that",
            requests.WrongMark, None, partial(requests.mark_wrong, engine),
        ),
        # A POST, as the text may be a question, which a URL would carry into logs.
        Operation(
            "search", "POST", "Search the entries",
            entries.Search, entries.SearchResults, partial(entries.search, engine),
        ),
        Operation(
            "entry", "GET", "One entry, whole",
            entries.EntryName, entries.EntryView, partial(entries.read, engine),
        ),
        Operation(
            "correct", "POST", "Replace an entry's answer, for all its wordings",
            entries.NewAnswer, None, partial(entries.correct, engine),
        ),
        Operation(
            "invalidate", "POST", "Retire or erase entries on every node",
            entries.Invalidation, None, partial(entries.invalidate, cache),
        ),
    ]  # fmt: skip
