"""Deals sampled hits to a reviewer, and takes the verdicts."""

from typing import Annotated

from msgspec import Meta, Struct

from askonce.engine import Engine, Sample
from askonce.estimate import WrongRate
from askonce.gateway.admin.differences import Stretch, differences
from askonce.gateway.asgi import Refused


class Deal(Struct, forbid_unknown_fields=True):
    limit: Annotated[int, Meta(ge=1, le=500)] = 20


class SampledHit(Struct):
    """An inexact hit, with the answer that it was served."""

    id: str
    at: float
    asked: list[Stretch]
    matched: list[Stretch]
    answer: str
    entry: str
    namespace: str
    curated: bool
    verified: bool
    shadow: bool


class Dealt(Struct):
    """Judge the hits in this order: picking among them would bias the rate."""

    hits: list[SampledHit]
    waiting: int
    rate: WrongRate


class Verdict(Struct, forbid_unknown_fields=True):
    id: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}$", max_length=16)]
    wrong: Annotated[bool | None, Meta(description="Null takes a verdict back.")]


def deal(engine: Engine, wanted: Deal) -> Dealt:
    waiting = engine.review.deal()
    return Dealt([*map(_shown, waiting[: wanted.limit])], len(waiting), engine.stats().by_review)


def judge(engine: Engine, verdict: Verdict) -> Dealt:
    if not engine.review.judge(bytes.fromhex(verdict.id), verdict.wrong):
        raise Refused(404, "That hit is no longer kept.")
    return deal(engine, Deal())


def _shown(sample: Sample) -> SampledHit:
    pair = sample.pair
    return SampledHit(
        sample.id.hex(), sample.at, *differences(pair.asked, pair.matched), sample.answer,
        pair.key.hex(), sample.namespace, sample.curated, sample.verified, sample.shadow,
    )  # fmt: skip
