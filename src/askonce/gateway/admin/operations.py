"""The API's routes. The app and the OpenAPI document are both made from this table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import Struct

from askonce.engine import Engine
from askonce.gateway.admin import entries, figures, hits
from askonce.gateway.config import Config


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
    run: Callable[[Engine, Any], Struct | None]  # it blocks

    @property
    def path(self) -> str:
        return "/askonce/api/" + self.name


def operations(config: Config) -> list[Operation]:
    return [
        Operation(
            "stats",
            "GET",
            "Totals over all workers, what they saved, and the store's health",
            Nothing,
            figures.Overview,
            lambda engine, _: figures.overview(engine, config),
        ),
        Operation(
            "history",
            "GET",
            "Hits by tier and misses over time",
            figures.Period,
            figures.History,
            figures.history,
        ),
        Operation(
            "hits",
            "GET",
            "Recent semantic hits, with their differences marked",
            hits.Newest,
            hits.Hits,
            hits.recent_hits,
        ),
        Operation(
            "wrong",
            "POST",
            "Mark a hit wrong, so that its two questions never match again",
            hits.Correction,
            None,
            hits.mark_wrong,
        ),
        Operation(
            "search",
            "POST",  # the text may be a question, which a URL would carry into logs
            "Search the entries",
            entries.Search,
            entries.Found,
            entries.search,
        ),
        Operation(
            "invalidate",
            "POST",
            "Retire entries on every node",
            entries.Invalidation,
            None,
            entries.invalidate,
        ),
    ]
