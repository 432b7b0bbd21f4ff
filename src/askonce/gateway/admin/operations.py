"""The API's routes. The app and the OpenAPI document are both made from this table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from askonce.base import BaseCache
from askonce.gateway.admin import entries, figures, health, report, requests, review, topics
from askonce.gateway.config import Config
from askonce.gateway.diagnosing import current_advice


class Nothing(Struct, forbid_unknown_fields=True):
    pass


class Failure(Struct, omit_defaults=True):
    error: str
    code: Annotated[str, Meta(description="Why an answer was refused, for programs.")] = ""
    detail: str = ""


@dataclass
class Download:
    """A file to save."""

    name: str
    media: str
    data: bytes

    STATUS = "200"


class Operation(NamedTuple):
    name: str
    method: str
    summary: str
    takes: type[Struct]  # the query of a GET, or the body of a POST
    gives: type[Struct] | type[Download] | type[entries.Counted] | None
    run: Callable[[Any], Struct | Download | entries.Counted | None]  # it blocks

    @property
    def path(self) -> str:
        return "/askonce/api/" + self.name


def operations(config: Config, cache: BaseCache) -> list[Operation]:
    engine = cache.engine
    dated = partial(report.dated, engine, config)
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
            "correct", "POST", "Replace an answer in every entry of its scope that gives it",
            entries.NewAnswer, entries.Counted, partial(entries.correct, engine),
        ),
        Operation(
            "invalidate", "POST", "Retire or erase entries on every node",
            entries.Invalidation, entries.Counted, partial(entries.invalidate, cache),
        ),
        Operation(
            "topics", "GET", "What people ask, busiest first",
            topics.Listing, topics.TopicList, partial(topics.listed, engine),
        ),
        Operation(
            "topics/search", "POST", "The topics whose questions have some words",
            topics.TopicSearch, topics.TopicList, partial(topics.listed, engine),
        ),
        Operation(
            "topic", "GET", "One topic, with its wordings and answers",
            topics.TopicName, topics.TopicView, partial(topics.read, engine),
        ),
        Operation(
            "topics/approve", "POST", "Make one of a topic's answers that of all its entries",
            topics.Approval, topics.Outcome, partial(topics.approve, engine),
        ),
        Operation(
            "topics/correct", "POST", "Give all of a topic's entries a new answer",
            topics.Correction, topics.Outcome, partial(topics.correct, engine),
        ),
        Operation(
            "topics/retire", "POST", "Retire all of a topic's entries",
            topics.Action, topics.Outcome, partial(topics.retire, engine),
        ),
        Operation(
            "topics/remove-wording", "POST", "Take a wording out of its topic",
            topics.Parting, topics.Outcome, partial(topics.remove_wording, engine),
        ),
        Operation(
            "faq.json", "GET", "The approved topics, as an FAQ file that warm reads",
            topics.OfApplication, Download,
            lambda wanted: Download("faq.json", "application/json", topics.faq(engine, wanted)),
        ),
        Operation(
            "review", "GET", "A random sample of inexact hits that wait for a verdict",
            review.Deal, review.Dealt, partial(review.deal, engine),
        ),
        Operation(
            "verdict", "POST", "Say whether a sampled hit was wrong, and get the next ones",
            review.Verdict, review.Dealt, partial(review.judge, engine),
        ),
        Operation(
            "report", "GET", "Traffic, money and wrong hits, by day and namespace",
            report.Days, report.Report, dated,
        ),
        Operation(
            "report.csv", "GET", "The same, for a spreadsheet",
            report.Days, Download,
            lambda days: Download(report.csv_name(days), "text/csv", report.as_csv(dated(days))),
        ),
    ]  # fmt: skip
