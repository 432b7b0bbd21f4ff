"""Ranks the causes of lost hits, each with the setting that would win them back and its risk."""

import json
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from askonce.diagnosis.diagnoser import AGREED, DIFFERED, Difference, Part

_MAX_ADVICE = 10
_MOST_DIFFERED = 0.02  # for each pair of answers that agreed; the judge itself errs that often
_LEAST_SHARE_OF_TTL = 0.8  # that an entry lives, given its jitter and a rounded lifetime
_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie|signature|passw|credential|jwt", re.I)
# These say who asks, or what is asked for. To ignore one is to serve another request's answer.
_NEVER_IGNORED = re.compile(
    r"model|n|stop.*|.*tool.*|function.*|response_format|text|output_.*|.*schema.*|modalities"
    r"|format|suffix|generation_?[cC]onfig|.*-(version|beta|organization|project|workspace-id)"
    r"|.*-user-profile-id"
)


class Risk(StrEnum):
    """What can go wrong once a piece of advice is followed."""

    SHARED = "shared"
    IGNORED = "ignored"
    CLOCK = "clock"
    STALE = "stale"


class LostHits(Struct):
    """Misses of one moment that had the same diagnosis, as the store keeps them."""

    at: float
    count: int
    differences: tuple[Difference, ...]
    route: str = ""  # names the one that the requests took


class InForce(NamedTuple):
    """The settings that advice adds to: the gateway's, or a route's where it has its own."""

    ignore_headers: Sequence[str] = ()
    ignore_fields: Sequence[str] = ()
    ignore_text: Sequence[str] = ()
    share_between_users: bool = False
    route: str = ""


class Culprit(Struct):
    """One part of a request that kept it from hitting."""

    part: Part
    name: Annotated[str, Meta(description="A header's or field's name, or a span's pattern.")]


class Advice(Struct):
    """Misses that had the same causes."""

    hits_lost: int
    causes: list[Culprit]
    flags: Annotated[str, Meta(description="The whole new value. Empty if no setting is safe.")]
    risks: list[Risk]
    route: Annotated[str, Meta(description="If set, `flags` is TOML for this route.")] = ""
    agreed: Annotated[int, Meta(description="Misses whose answer agreed with the earlier.")] = 0
    differed: int = 0


SETTINGS = {
    Part.HEADER: "ignore_headers",
    Part.FIELD: "ignore_fields",
    Part.TIME: "ignore_text",
    Part.TEXT: "ignore_text",
    Part.USER: "share_between_users",
    Part.EXPIRED: "ttl",
}
_LISTS = (Part.HEADER, Part.FIELD, Part.TIME, Part.TEXT)
_RISK_OF = {
    Part.HEADER: Risk.SHARED,
    Part.FIELD: Risk.IGNORED,
    Part.TIME: Risk.CLOCK,
    Part.TEXT: Risk.IGNORED,
    Part.USER: Risk.SHARED,
    Part.EXPIRED: Risk.STALE,
}
_CAUSES = {
    Part.HEADER: "the header {} differs",
    Part.FIELD: "the field {} differs",
    Part.TIME: "the prompt holds the time",
    Part.TEXT: "a short span of the prompt differs",
    Part.INSTRUCTIONS: "the instructions differ",
    Part.PASSAGES: "the passages differ",
    Part.HISTORY: "the earlier turns differ",
    Part.USER: "the end user differs",
    Part.NAMESPACE: "the namespace differs",
    Part.VERSION: "the version differs",
    Part.URL: "the path or query differs",
    Part.EXPIRED: "the entry had expired",
    Part.REMOVED: "the entry was invalidated or evicted",
    Part.NOT_STORED: "the earlier reply was not fit to store",
}
_RISKS = {
    Risk.SHARED: "If the upstream tells users apart by it, one user gets another's answer.",
    Risk.IGNORED: "If it changes the answer, a request gets an answer meant for another value.",
    Risk.CLOCK: "An answer that depends on the time, without quoting it, may be served later.",
    Risk.STALE: "An outdated answer is served for longer.",
}


def rank(
    lost: Mapping[tuple[Difference, ...], int], ttl: float, held: InForce | None = None
) -> list[Advice]:
    """The advice for these counts of diagnosed misses, with the most hits lost first.

    What the settings in force have dealt with is left out.
    """
    held = held or InForce()
    tallies: dict[tuple[Difference, ...], Counter[Difference | None]] = defaultdict(Counter)
    for differences, count in lost.items():
        if not any(_is_dealt_with(difference, ttl, held) for difference in differences):
            evidence = next((d for d in differences if d.part is Part.ANSWERS), None)
            tallies[causes_of(differences)][evidence] += count
    return foremost(_advice(causes, tally, ttl, held) for causes, tally in tallies.items())


def foremost(advice: Iterable[Advice]) -> list[Advice]:
    return sorted(advice, key=lambda each: (-each.hits_lost, not each.flags))[:_MAX_ADVICE]


def causes_of(differences: Iterable[Difference]) -> tuple[Difference, ...]:
    """A diagnosis without what only serves to weigh it."""
    causes = (each for each in differences if each.part is not Part.ANSWERS)
    return tuple(Difference(each.part) if each.part is Part.EXPIRED else each for each in causes)


def _is_dealt_with(difference: Difference, ttl: float, held: InForce) -> bool:
    part, name = difference
    if part is Part.EXPIRED:  # a shorter life was given by an earlier setting, or by no setting
        return bool(name) and float(name) < _LEAST_SHARE_OF_TTL * ttl
    if part is Part.USER:
        return held.share_between_users
    return part in _LISTS and name in getattr(held, SETTINGS[part])


def _advice(
    differences: Sequence[Difference], tally: Counter[Difference | None], ttl: float, held: InForce
) -> Advice:
    agreed, differed = tally[AGREED], tally[DIFFERED]
    causes = [Culprit(*difference) for difference in differences]
    advice = Advice(tally.total(), causes, "", [], held.route, agreed, differed)
    # The hits come back only if every cause goes.
    if not all(map(_has_remedy, differences)):
        advice.agreed = advice.differed = 0
    elif tally[None] or (agreed and differed <= _MOST_DIFFERED * agreed):
        advice.flags = _written(_values(differences, ttl, held), in_route=bool(held.route))
        advice.risks = list(dict.fromkeys(_RISK_OF[part] for part, _ in differences))
    return advice


def _has_remedy(difference: Difference) -> bool:
    part, name = difference
    if part not in (Part.HEADER, Part.FIELD):
        return part in SETTINGS
    is_secret = _CREDENTIAL.search(name.replace("tokens", "") if part is Part.FIELD else name)
    return bool(name) and not (is_secret or _NEVER_IGNORED.fullmatch(name.partition(".")[0]))


def _values(differences: Sequence[Difference], ttl: float, held: InForce) -> dict[str, Any]:
    """Each setting's whole new value, since one that is given replaces the old."""
    values: dict[str, Any] = {}
    for part, name in differences:
        setting = SETTINGS[part]
        if part in _LISTS:
            values.setdefault(setting, list(getattr(held, setting))).append(name)
        else:
            values[setting] = round(max(4 * ttl, 60)) if part is Part.EXPIRED else True
    return values


def _written(values: Mapping[str, Any], in_route: bool) -> str:
    if in_route:  # JSON's strings, lists and booleans are TOML's too
        return "\n".join(f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values.items())
    words = []
    for setting, value in values.items():
        flag = "--" + setting.replace("_", "-")
        for each in value if isinstance(value, list) else [value]:
            words += [flag] if each is True else [flag, str(each)]
    return shlex.join(words)


def summary(advice: Advice) -> str:
    """The causes as a clause, such as "the header x-visit differs"."""
    return " and ".join(_CAUSES[c.part].format(c.name or "(unnamed)") for c in advice.causes)


def lines(ranked: Sequence[Advice]) -> Iterator[str]:
    """The advice as plain text."""
    for place, advice in enumerate(ranked, 1):
        yield f"{place}. At least {advice.hits_lost:,} lost because {summary(advice)}."
        if compared := advice.agreed + advice.differed:
            withheld = "" if advice.flags else ", so no setting is advised"
            yield f"   The answers agreed in {advice.agreed:,} of {compared:,} cases{withheld}."
        if advice.flags:
            where = f" of the route with {advice.route}" if advice.route else ""
            yield from (f"   Setting{where}: {line}" for line in advice.flags.split("\n"))
            yield "   Risk: " + " ".join(_RISKS[risk] for risk in advice.risks)
