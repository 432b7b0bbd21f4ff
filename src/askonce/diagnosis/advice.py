"""Ranks the causes of lost hits, each with the setting that would win them back and its risk."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from askonce.diagnosis.diagnoser import Difference, Part

_MAX_ADVICE = 10
_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie|signature|passw|credential|jwt", re.I)
# These say who asks, or what is asked for. To ignore one is to serve another request's answer.
_NEVER_IGNORED = re.compile(
    r"model|n|stop.*|.*tool.*|function.*|response_format|text|output_.*|.*schema.*|modalities"
    r"|anthropic-.*|openai-(organization|project|beta)"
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


class Culprit(Struct):
    """One part of a request that kept it from hitting."""

    part: Part
    name: Annotated[str, Meta(description="A header's or field's name, or a span's pattern.")]


class Advice(Struct):
    """Misses that had the same causes."""

    hits_lost: int
    causes: list[Culprit]
    flags: Annotated[str, Meta(description="For `askonce serve`. Empty if no setting is safe.")]
    risks: list[Risk]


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


def rank(lost: Mapping[tuple[Difference, ...], int], ttl: float) -> list[Advice]:
    """The advice for these counts of diagnosed misses, with the most hits lost first."""
    ranked = [_advice(differences, count, ttl) for differences, count in lost.items()]
    return sorted(ranked, key=lambda advice: (-advice.hits_lost, not advice.flags))[:_MAX_ADVICE]


def _advice(differences: Sequence[Difference], count: int, ttl: float) -> Advice:
    causes = [Culprit(*difference) for difference in differences]
    remedies = [remedy for difference in differences if (remedy := _remedy(difference, ttl))]
    if len(remedies) < len(differences):  # the hits come back only if every cause goes
        return Advice(count, causes, "", [])
    flags = shlex.join(word for words, _ in remedies for word in words)
    return Advice(count, causes, flags, list(dict.fromkeys(risk for _, risk in remedies)))


def _remedy(difference: Difference, ttl: float) -> tuple[list[str], Risk] | None:
    part, name = difference
    ignorable = name and not _NEVER_IGNORED.fullmatch(name.partition(".")[0])
    match part:
        case Part.HEADER if ignorable and not _CREDENTIAL.search(name):
            return ["--ignore-headers", name], Risk.SHARED
        case Part.FIELD if ignorable and not _CREDENTIAL.search(name.replace("tokens", "")):
            return ["--ignore-fields", name], Risk.IGNORED
        case Part.TIME:
            return ["--ignore-text", name], Risk.CLOCK
        case Part.TEXT:
            return ["--ignore-text", name], Risk.IGNORED
        case Part.USER:
            return ["--share-between-users"], Risk.SHARED
        case Part.EXPIRED:
            return ["--ttl", f"{max(4 * ttl, 60):.0f}"], Risk.STALE
    return None


def summary(advice: Advice) -> str:
    """The causes as a clause, such as "the header x-visit differs"."""
    return " and ".join(_CAUSES[c.part].format(c.name or "(unnamed)") for c in advice.causes)


def lines(ranked: Sequence[Advice]) -> Iterator[str]:
    """The advice as plain text."""
    for place, advice in enumerate(ranked, 1):
        yield f"{place}. At least {advice.hits_lost:,} lost because {summary(advice)}."
        if advice.flags:
            yield f"   Setting: {advice.flags}"
            yield "   Risk: " + " ".join(_RISKS[risk] for risk in advice.risks)
