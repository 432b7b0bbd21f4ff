"""Plays a log through the real cache, with the logged answers as the origin."""

from collections.abc import Callable, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from askonce.cache import Cache
from askonce.encoders.managed import load_encoder
from askonce.kinds import Kind
from askonce.match.judge import Judge, Verdict
from askonce.replay.log import Query
from askonce.replay.scores import Served
from askonce.replay.vectors import RememberingEncoder
from askonce.result import Result

THRESHOLDS = (0.85, 0.9, 0.93, 0.95, 0.97, 0.99)
BUDGETS = (0.005, 0.01, 0.02, 0.05)
UNKNOWN = "Unknown."  # the judge takes this as evidence of nothing
_FOREVER = 10 * 365 * 86_400.0
_START = 1e9
_PATIENCE = 600.0  # a busy machine must not change the result


class Setting(NamedTuple):
    """One keyword of `Cache`."""

    name: str
    value: float

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


def settings_around(chosen: Setting) -> list[Setting]:
    budgets = [Setting("max_error", budget) for budget in BUDGETS]
    thresholds = [Setting("threshold", threshold) for threshold in THRESHOLDS]
    return list(dict.fromkeys([chosen, *budgets, *thresholds]))


class Player:
    """`advance` is called after each request."""

    def __init__(
        self,
        encoder: object = None,
        ttl: float | None = None,
        advance: Callable[[], object] = lambda: None,
    ) -> None:
        self.encoder = RememberingEncoder(encoder)
        self.advance = advance
        self._judge = Judge(load_encoder(encoder))
        self._ttl = _FOREVER if ttl is None else ttl
        self._now = _START

    def open(self, setting: Setting) -> Cache:
        chosen: dict[str, Any] = {setting.name: setting.value}
        cache = Cache(
            ttl=self._ttl,
            encoder=self.encoder,
            encoder_timeout=_PATIENCE,
            refresh_ahead=False,
            clock=lambda: self._now,
            **chosen,
        )
        cache.flush()
        return cache

    def play(self, queries: Sequence[Query], setting: Setting) -> list[Served]:
        served: list[Served] = []
        sources: dict[str | None, int] = {}
        self._now = queries[0].time or _START
        with self.open(setting) as cache:
            for number, query in enumerate(queries):
                self._now = query.time or _START + number
                result, entry = _ask(cache, query)
                if result.hit:
                    source = sources[result.entry_id]
                    verdict = self._check(query, queries[source])
                    served.append(
                        Served(result.tier, None, verdict, source, result.confidence or 0)
                    )
                else:
                    sources[entry] = number
                    served.append(Served(cause=result.cause))
                    cache.flush()
                self.advance()
        return served

    def _check(self, asked: Query, source: Query) -> Verdict | None:
        if asked.label and source.label:
            return Verdict.AGREE if asked.label == source.label else Verdict.DISAGREE
        if not asked.answer or not source.answer:
            return None
        if asked.answer == source.answer:
            return Verdict.AGREE
        wanted, given = (self._judge.sketch(Kind.ANSWER, a) for a in (asked.answer, source.answer))
        if wanted is None:
            return Verdict.UNSURE
        return self._judge.compare(wanted, [given]) if given else Verdict.DISAGREE


def _ask(cache: Cache, query: Query) -> tuple[Result, str | None]:
    """The result, and the entry that a miss made. A row with no answer teaches nothing."""
    answer = query.answer or (query.label and _answer_for(query.label))
    if answer:
        result = cache.get_or_compute(query.question, lambda _: answer, scope=query.scope)
        return result, result.entry_id
    if result := cache.get(query.question, scope=query.scope):
        return result, None
    return result, cache.put(query.question, UNKNOWN, scope=query.scope, teach=False)


def _answer_for(label: str) -> str:
    """Opaque, so that labels with like names do not look like one answer."""
    return f"See article x{blake2b(label.encode(), digest_size=8).hexdigest()}0."
