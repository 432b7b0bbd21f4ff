"""Plays a log through the real cache, with the logged answers as the origin."""

import json
from collections.abc import Callable
from dataclasses import replace
from hashlib import blake2b
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from askonce.cache import Cache
from askonce.diagnosis.diagnoser import Diagnoser, Difference, Missed, Part
from askonce.encoders.managed import load_encoder
from askonce.engine import Miss
from askonce.files.calls import CHAT, ApiCall
from askonce.gateway.answers import stored_answer
from askonce.gateway.asgi import Refused
from askonce.gateway.config import Config
from askonce.gateway.diagnosing import answers_agree, diagnose
from askonce.gateway.planning import Bypass, Plan, Planner
from askonce.kinds import Cause
from askonce.match.judge import Judge, Verdict
from askonce.replay.log import LoggedRequest, LoggedRequests
from askonce.replay.scores import Served
from askonce.replay.vectors import RememberingEncoder
from askonce.replies import AnswerForm, ModelReply
from askonce.result import Result
from askonce.runtime.steps import Steps, run

THRESHOLDS = (0.85, 0.9, 0.93, 0.95, 0.97, 0.99)
BUDGETS = (0.005, 0.01, 0.02, 0.05)
UNKNOWN = "Unknown."  # the judge takes this as evidence of nothing
_FOREVER = 10 * 365 * 86_400.0
_START = 1e9
_MATCHING = ("semantic", "synonyms", "stop_words", "bypass", "history")
_PATIENCE = 600.0  # a busy machine must not change the result


class Setting(NamedTuple):
    """One keyword of `Cache` and its value: an error budget or a threshold."""

    name: str
    value: float

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


def settings_around(chosen: Setting) -> list[Setting]:
    """The chosen setting, and then the others that are worth a comparison."""
    budgets = [Setting("max_error", budget) for budget in BUDGETS]
    thresholds = [Setting("threshold", threshold) for threshold in THRESHOLDS]
    return list(dict.fromkeys([chosen, *budgets, *thresholds]))


class Player:
    """Opens an empty cache for each setting. `advance` is called after each request.

    Of the gateway's `config` it takes what decides a match. It reaches no store and no service.
    """

    def __init__(
        self,
        config: Config,
        encoder: object = None,
        ttl: float | None = None,
        advance: Callable[[], object] = lambda: None,
    ) -> None:
        self.encoder = RememberingEncoder(encoder)
        self.advance = advance
        self._config = config
        self._judge = Judge(load_encoder(encoder))
        self._ttl = _FOREVER if ttl is None else ttl
        self._now = _START

    def open(self, setting: Setting) -> Cache:
        options: dict[str, Any] = {name: getattr(self._config, name) for name in _MATCHING}
        options[setting.name] = setting.value
        cache = Cache(
            ttl=self._ttl,
            encoder=self.encoder,
            encoder_timeout=_PATIENCE,
            refresh_ahead=False,
            clock=lambda: self._now,
            **options,
        )
        cache.flush()
        return cache

    def play(self, queries: LoggedRequests, setting: Setting) -> list[Served]:
        """What became of each request. Each finds the cache done with all that came before."""
        served: list[Served] = []
        sources: dict[str | None, int] = {}
        self._now = queries[0].time or _START
        with self.open(setting) as cache:
            planner = Planner(cache, self._config)
            diagnoser = Diagnoser(answers_agree(cache.engine))
            # A chat's first turn must be asked as its later ones are, or they share no answer.
            has_chats = any(query.call and not query.call.is_opening for query in queries)
            for number, query in enumerate(map(_as_call, queries) if has_chats else queries):
                self._now = query.time or _START + number
                plan = query.call and _plan(planner, query.call, query.scope)
                if isinstance(plan, Cause):
                    served.append(Served(cause=plan))
                elif result := _ask(cache, query, plan):
                    source = sources[result.entry_id]
                    verdict, confidence = self._check(query, queries[source]), result.confidence
                    served.append(Served(result.tier, None, verdict, source, confidence or 0))
                else:
                    found = _diagnose(diagnoser, query, plan, result, self._now)
                    served.append(Served(cause=result.cause, differences=found))
                    if result.entry_id:
                        sources[result.entry_id] = number
                        cache.flush()
                self.advance()
        return served

    def _check(self, asked: LoggedRequest, source: LoggedRequest) -> Verdict | None:
        if asked.label and source.label:
            return Verdict.AGREE if asked.label == source.label else Verdict.DISAGREE
        if not asked.answer or not source.answer:
            return None
        if asked.answer == source.answer:
            return Verdict.AGREE
        wanted, given = (self._judge.sketch(q.answer or "", q.question) for q in (asked, source))
        if wanted is None:
            return Verdict.UNSURE
        return self._judge.compare(wanted, [given]) if given else Verdict.DISAGREE


def _as_call(query: LoggedRequest) -> LoggedRequest:
    body = {"model": query.model or "", "messages": [{"role": "user", "content": query.question}]}
    return query if query.call else replace(query, call=ApiCall(CHAT, {}, body))


def _ask(cache: Cache, query: LoggedRequest, plan: Plan | None) -> Result:
    """Serves one request, with the logged answer as the origin's. No answer teaches nothing."""
    answer = query.answer or (query.label and _answer_for(query.label))
    value: object = answer or UNKNOWN
    if plan and query.call:
        request, form = plan.request, plan.form
        value = stored_answer(query.call.path, plan.envelope.model, answer or UNKNOWN)
    else:
        request, form = cache.request(query.question, (query.scope, query.model)), AnswerForm()
    if not answer and query.reply is None:
        if result := run(cache.engine.get(request)):
            return result
        stored = run(cache.engine.put(replace(request, teach=False), value))
        return msgspec.structs.replace(stored, cause=result.cause)
    reply = query.reply or ModelReply(answer or "")
    # Only the text of a plain row or a label is known, so its form can't be held against it.
    is_whole = query.reply or (query.call and query.answer)
    keep = not is_whole or reply.is_worth_keeping(form)

    def settle(miss: Miss) -> Steps[Result]:
        return miss.settle(value, keep=keep, exact_only=reply.is_exact_only(form, request.question))

    return run(cache.engine.fetch(request, settle))


def _diagnose(
    diagnoser: Diagnoser, query: LoggedRequest, plan: Plan | None, miss: Result, now: float
) -> tuple[Difference, ...]:
    """How a missed request differs from an earlier one with the same question."""
    if miss.cause is None or miss.cause in (Cause.PRIVATE, Cause.RANDOM, Cause.BYPASSED):
        return ()
    if plan:
        return diagnose(diagnoser, plan, miss.cause, now, miss.expires_at, miss.entry_id)
    parts = {
        Difference(Part.NAMESPACE): query.scope or "",
        Difference(Part.FIELD, "model"): query.model or "",
    }
    scope = query.scope, query.model
    found = diagnoser.diagnose(Missed(query.question, scope, "", parts, now, miss.expires_at))
    return () if miss.cause is Cause.AUDIT else found


def _plan(planner: Planner, call: ApiCall, scope: str | None) -> Plan | Cause:
    """What the gateway would make of a logged call, or why it would pass it through."""
    named = call.headers | ({"askonce-namespace": quote(scope)} if scope else {})
    headers = [
        (name.encode(), text.strip().encode(errors="replace")) for name, text in named.items()
    ]
    try:
        plan = planner.plan(call.path, headers, json.dumps(call.body).encode())
    except Refused:
        return Cause.BYPASSED
    if isinstance(plan, Plan):
        return plan
    return plan.cause if isinstance(plan, Bypass) else Cause.BYPASSED


def _answer_for(label: str) -> str:
    """A label's made-up answer. It is opaque, so that like labels don't get like answers."""
    return f"See article x{blake2b(label.encode(), digest_size=8).hexdigest()}0."
