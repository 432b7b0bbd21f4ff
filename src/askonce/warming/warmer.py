"""Stores an FAQ's answers, and asks the origin for the questions that have none."""

import asyncio
import contextvars
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from askonce.admission.policy import MOMENT, Refusal
from askonce.base import BaseCache, Tags
from askonce.engine import ANY_VERSION, APPROVED_SECONDS, Address, Fulfil, Request, answer_digest
from askonce.errors import AskonceError, SettingError, StoreError, UnsupportedValueError
from askonce.files.columns import RowNote
from askonce.kinds import Cause
from askonce.result import Result
from askonce.runtime.steps import Steps, arun, blocking, run
from askonce.settings import checked_tags, checked_ttl
from askonce.stores.base import Entry
from askonce.warming.faq import Faq, FaqItem, Load, items_of
from askonce.warming.sources import Differences, Wording, compare_rows, compare_unlisted
from askonce.warming.targets import Target

if TYPE_CHECKING:
    from askonce.warming.expansion import Expander

EXPANDED_TAG = "expanded"
MOST_CONCURRENCY = 256
_FAILURES_TO_GIVE_UP = 20
_ANY_QUESTION = "What is this?"  # finds a target's scope, even for an FAQ with no rows left


@dataclass(kw_only=True)
class Warmed(Differences):
    """What warming did, or in a dry run would do. Each wording counts once."""

    stored: int = 0
    cached: int = 0  # questions that were not asked, as they already hit
    updated: int = 0  # wordings of earlier loads that are not listed now, and followed their row
    failed: int = 0  # of those skipped, how many by an error of the origin
    skipped: list[RowNote] = field(default_factory=list)
    brief: list[RowNote] = field(default_factory=list)  # stored, but for a minute at most
    expanded: list[RowNote] = field(default_factory=list)  # a row, and a wording that a model added


class _Job(NamedTuple):
    """One wording, to be stored or asked."""

    where: str
    target: Target
    question: str
    request: Request
    item: FaqItem
    brief: bool


def _row_id(item: FaqItem) -> bytes:
    """Changes when the row's wordings or its answer do."""
    return blake2b(ascii((item.questions, item.answer)).encode(), digest_size=16).digest()


def _shuffled_place(job: _Job) -> bytes:
    """Sorts wordings into an order that looks random, and is the same for any order of the file."""
    return blake2b(job.question.encode(errors="replace"), digest_size=8).digest()


def _successors(
    jobs: list[_Job], before: list[bytes], after: list[bytes]
) -> dict[bytes, Request | None]:
    """For each stored row that this load has replaced, a request of the row that replaces it.

    A row is known by its first question. One that was split up, or only lost a wording to another
    row, has no successor: nobody can tell which answer its other wordings should get.
    """
    current = set(after)
    heirs: dict[bytes, list[Request]] = {row: [] for row in before if row and row not in current}
    for job, old, new in zip(jobs, before, after, strict=True):
        if old in heirs and new and job.question == job.item.questions[0]:
            heirs[old].append(job.request)
    return {row: requests[0] if len(requests) == 1 else None for row, requests in heirs.items()}


class Warmer:
    """Loads one FAQ into a target."""

    def __init__(
        self,
        cache: BaseCache,
        target: Target,
        ttl: float | None,
        tags: Tags,
        concurrency: int,
        load: Load,
        ask: bool = True,
        expander: "Expander | None" = None,
    ) -> None:
        if type(concurrency) is not int or not 1 <= concurrency <= MOST_CONCURRENCY:
            raise SettingError(f"concurrency must be 1 to {MOST_CONCURRENCY}, not {concurrency!r}")
        self._cache = cache
        self._target = target
        self._ttl = None if ttl is None else checked_ttl(ttl)
        self._tags = checked_tags(tags)
        self._concurrency = concurrency
        self._load = load
        self._may_ask = ask
        self._expander = expander
        self._report = Warmed()
        self._failures_in_a_row = 0

    def warm(self, faq: Faq) -> Steps[Warmed]:
        jobs = yield from blocking(self._jobs, faq)
        answered = [job for job in jobs if job.item.answer is not None]
        answered, unlisted = yield from blocking(self._compared, answered)
        if self._load.dry_run:
            return self._report
        if self._expander:
            answered += yield from blocking(self._expanded, self._expander, answered)
        yield from self._put_all(answered, unlisted)
        questions = iter([job for job in jobs if job.item.answer is None])
        askers = [self._ask_each(questions) for _ in range(self._concurrency)]
        yield _Together(askers, self._target.is_async)
        if not (yield from blocking(self._cache.engine.flush)):
            raise StoreError("the store lost some of the warmed entries")
        return self._report

    def _jobs(self, faq: Faq) -> list[_Job]:
        """Builds every request first, so that a mistake stores nothing and sends nothing."""
        self._cache.engine.ping()  # raises if the store is away
        jobs: dict[Address, _Job] = {}
        for item, target in self._placed(items_of(faq)):
            row_id = b"" if item.answer is None else _row_id(item)
            for question in item.questions:
                job = self._job(item, target, question, row_id)
                first = job and jobs.setdefault(job.request.address, job)
                if first and first.item.answer != item.answer:
                    why = f"The same question has another answer in {first.where}."
                    self._skip(item.where, why)
        return list(jobs.values())

    def _compared(self, jobs: list[_Job]) -> tuple[list[_Job], list[Entry]]:
        """Notes the differences. Returns the jobs that are in no conflict, and what to retire."""
        curator, load, report = self._cache.engine.curator, self._load, self._report
        held = curator.held([job.request for job in jobs])
        rows = {job.where: job for job in jobs}.items()
        said = {at: answer_digest(j.target.prepare(j.question, j.item.answer)[0]) for at, j in rows}
        pairs = list(zip(jobs, held, strict=True))
        wordings = (Wording(job.where, job.question, said[job.where], e) for job, e in pairs)
        left = compare_rows(wordings, load.overwrite, report)
        unlisted = []
        if load.source and not load.add:
            requests = [self._placed_request(self._target, _ANY_QUESTION)]
            requests += {job.request.scope: job.request for job in jobs}.values()
            listed = {name for entry in held if entry for name in (entry.key, entry.faq_row)}
            for entry in curator.loaded_from(load.source, requests):
                # A model's wordings are in no file, so they stay for as long as their row does.
                if (entry.faq_row if EXPANDED_TAG in entry.tags else entry.key) not in listed:
                    unlisted.append(entry)
        retired = compare_unlisted(unlisted, load.overwrite, report)
        asked = {job.question for job in jobs}  # these have only moved to another version
        report.removed = [question for question in report.removed if question not in asked]
        return [job for job in jobs if job.where not in left], retired

    def _placed_request(self, target: Target, question: str) -> Request:
        request = target.request(question)
        if self._load.any_version:
            request.version = ANY_VERSION
        return request

    def _expanded(self, expander: "Expander", jobs: list[_Job]) -> list[_Job]:
        """Jobs for the model's wordings. Only questions that may be cached are sent to it."""
        rows: dict[str, list[_Job]] = defaultdict(list)
        for job in jobs:
            rows[job.where].append(job)
        wordings = [[job.question for job in row] for row in rows.values()]
        expansions, added = expander.expand(wordings, self._concurrency), []
        for (first, *_), (kept, dropped, error) in zip(rows.values(), expansions, strict=True):
            if error:
                self._fail(first, f"It got no more wordings, as the model failed: {error}.")
            for _ in range(dropped):
                self._skip(first.where, "A wording by the model might need another answer.")
            item = first.item._replace(tags=(*first.item.tags, EXPANDED_TAG))
            for wording in kept:
                if new := self._job(item, first.target, wording, first.request.faq_row):
                    added.append(new)
                    self._report.expanded.append(RowNote(first.where, wording))
        return added

    def _placed(self, rows: list[FaqItem | RowNote]) -> Iterator[tuple[FaqItem, Target]]:
        """Each item with its target. A logged answer holds only for the context that it had."""
        prompts = Counter(
            row.call.system if row.call else "" for row in rows if isinstance(row, FaqItem)
        )
        usual = max(prompts, key=prompts.__getitem__, default="")
        for row in rows:
            if isinstance(row, RowNote):
                self._skip(*row)
            elif not row.questions:
                self._skip(row.where, "It has no question.")
            elif row.call and (own := self._target.for_call(row.call)):
                yield row, own
            elif row.call and not row.call.is_opening:
                self._skip(row.where, "Its answer depends on earlier turns or an attachment.")
            elif row.call and row.call.system not in (usual, ""):
                self._skip(row.where, "Its system prompt is not that of most rows.")
            else:
                yield row, self._target

    def _job(self, item: FaqItem, target: Target, question: str, row_id: bytes) -> _Job | None:
        try:
            request = self._placed_request(target, question) if row_id else target.request(question)
        except SettingError as error:
            if target is self._target:
                raise
            self._skip(item.where, f"Its request can't be used: {error}.")
            return None
        # A logged call is a user's text and the origin's answer, so the usual rules hold for it.
        is_operators = bool(row_id) and item.call is None
        request.ttl = self._ttl or request.ttl or (APPROVED_SECONDS if is_operators else None)
        request.faq_row = row_id if is_operators else b""
        request.tags = checked_tags((*request.tags, *self._tags, *item.tags))
        admission = self._cache.engine.admit(request)
        request.faq_row, request.source = row_id, self._load.source if row_id else ""
        if isinstance(admission, Refusal):
            self._skip(item.where, admission.why)
            return None
        if admission.exact_only and request.faq_scope and request.scope == request.faq_scope:
            self._skip(item.where, f"It can't be served under any prompt. {admission.exact_only}")
            return None
        if admission.exact_only and request.version == ANY_VERSION:
            self._skip(item.where, f"It can't be served under any version. {admission.exact_only}")
            return None
        if admission.brief:
            request.ttl = min(request.ttl or MOMENT, MOMENT)
        return _Job(item.where, target, question, request, item, admission.brief)

    def _put_all(self, jobs: list[_Job], unlisted: list[Entry]) -> Steps[None]:
        """Stores the answers, retires what is `unlisted`, and updates the rows' other wordings."""
        # An FAQ runs topic by topic, and traffic does not. The learner must see a fair sample.
        jobs = sorted(jobs, key=_shuffled_place)
        curator, requests = self._cache.engine.curator, [job.request for job in jobs]
        before = yield from blocking(self._rows, requests)
        names = {entry.key for entry in unlisted} | {entry.faq_row for entry in unlisted}
        if self._load.any_version:
            yield from blocking(curator.announce_any_version, self._ttl or 0.0)
        # First, so that a load that fails midway leaves no removed answer serving.
        yield from blocking(curator.remove, names - set(before))
        for job in jobs:
            yield from self._put(job)
        new = [request for request, row in zip(requests, before, strict=True) if not row]
        yield from blocking(curator.review, new)
        if any(before):
            after = yield from blocking(self._rows, requests)
            if successors := _successors(jobs, before, after):
                self._report.updated = yield from blocking(curator.replace_rows, successors)

    def _rows(self, requests: list[Request]) -> list[bytes]:
        """For each request, the row id of its entry. It is empty if that is not curated."""
        return [e.faq_row if e else b"" for e in self._cache.engine.curator.held(requests)]

    def _put(self, job: _Job) -> Steps[None]:
        request = job.request
        value, verdict = job.target.prepare(job.question, job.item.answer)
        if not verdict.keep:
            return self._skip(job.where, "The function's own rules keep this answer out.")
        request.tags += verdict.tags
        request.exact_only |= verdict.exact_only
        try:
            result = yield from self._cache.engine.put(request, value)
        except UnsupportedValueError as error:
            return self._skip(job.where, f"The answer can't be stored: {error}.")
        return self._count(job, result, "The answer holds a secret.")

    def _ask_each(self, jobs: Iterator[_Job]) -> Steps[None]:
        for job in jobs:
            fulfil = job.target.fulfil(job.question)
            if fulfil is None:
                self._skip(job.where, "It has no answer, and there is no origin to ask.")
            elif not self._may_ask:
                self._skip(job.where, "It has no answer. With --ask, the origin would give one.")
            elif self._failures_in_a_row >= _FAILURES_TO_GIVE_UP:
                self._fail(job, "Not asked, since the origin keeps failing.")
            else:
                yield from self._ask(job, fulfil)

    def _ask(self, job: _Job, fulfil: Fulfil) -> Steps[None]:
        try:
            result = yield from self._cache.engine.fetch(job.request, fulfil)
        except Exception as error:
            self._failures_in_a_row += 1
            # Other people's messages may quote the question or a key.
            why = error if isinstance(error, AskonceError) else type(error).__name__
            return self._fail(job, f"The origin failed: {why}.")
        self._failures_in_a_row = 0
        return self._count(job, result, "The origin's answer is not one that may be stored.")

    def _count(self, job: _Job, result: Result, otherwise: str) -> None:
        if result.hit:
            self._report.cached += 1
        elif result.entry_id:
            self._report.stored += 1
            if job.brief:
                self._report.brief.append(RowNote(job.where, "The answer depends on the moment."))
        elif result.cause in (Cause.STORE_UNAVAILABLE, Cause.BYPASSED):
            self._skip(job.where, result.reason)
        else:
            self._skip(job.where, otherwise)

    def _fail(self, job: _Job, why: str) -> None:
        self._report.failed += 1
        self._skip(job.where, why)

    def _skip(self, where: str, why: str) -> None:
        self._report.skipped.append(RowNote(where, why))


class _Together(NamedTuple):
    """An effect: runs all the steps at once."""

    each: list[Steps[None]]
    needs_loop: bool

    def now(self) -> None:
        with ThreadPoolExecutor(len(self.each), "askonce-warm") as threads:
            if self.needs_loop:
                started = [threads.submit(asyncio.run, self.awaited())]
            else:
                started = [
                    threads.submit(contextvars.copy_context().run, run, s) for s in self.each
                ]
            for future in started:
                future.result()

    async def awaited(self) -> None:
        await asyncio.gather(*map(arun, self.each))
