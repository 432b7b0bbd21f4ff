"""Labelled pairs of questions, each played in a scope of its own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from askonce.errors import SettingError
from askonce.files.columns import Record, RowNote, quoted
from askonce.files.rows import CellFinder, UserFile
from askonce.files.tables import NoHeaderError
from askonce.kinds import Cause, Tier
from askonce.match.judge import Verdict
from askonce.replay.log import is_sentence
from askonce.replay.player import UNKNOWN, Player, Setting
from askonce.replay.scores import Served

_STEMS = ("question", "sentence", "text", "query", "q", "问题", "句子")
COLUMNS = {
    "first": ("first", "cached", *(stem + end for stem in _STEMS for end in "1a")),
    "second": ("second", "asked", *(stem + end for stem in _STEMS for end in "2b")),
    "same": ("same", "label", "is duplicate", "duplicate", "match", "标签", "是否相同"),
}
_SAME = ("1", "1.0", "true", "yes", "y", "same", "duplicate", "是", "相同")
_DIFFERENT = ("0", "0.0", "false", "no", "n", "different", "否", "不同")
_THRESHOLDS = [hundredths / 100 for hundredths in range(80, 100)]


class LabelledPair(NamedTuple):
    first: str
    second: str
    same: bool


def read_pairs(file: UserFile, order: Sequence[str] = ()) -> list[LabelledPair] | None:
    """Reads a file of labelled pairs. None if it is another kind of file."""
    if order:
        return _pairs(file, order) if {"first", "second"} <= set(order) else None
    with suppress(NoHeaderError):
        first = next((each for each in file.records(COLUMNS) if isinstance(each, Record)), None)
        if first and {"first", "second"} <= CellFinder(COLUMNS).names(first.fields).keys():
            return _pairs(file, ())
    # With no header, two sentences and a yes or no in every row can be nothing else.
    try:
        pairs = _pairs(file, (*COLUMNS, "note"))
    except SettingError:
        return None
    sentences = sum(is_sentence(pair.first) and is_sentence(pair.second) for pair in pairs)
    return pairs if 2 * sentences > len(pairs) else None


def _pairs(file: UserFile, order: Sequence[str]) -> list[LabelledPair]:
    pairs, finder = [], CellFinder(COLUMNS)
    for record in file.records(COLUMNS, order):
        if isinstance(record, RowNote):
            raise SettingError(f"{file.path}: {record.where} holds no pairs. {record.why}")
        _, where, fields = record
        cells = finder.texts(fields)
        label = cells.get("same", "")
        if not {"first", "second"} <= cells.keys():
            raise SettingError(f"{file.path}: {where} lacks a question; add it or drop the row")
        if label.casefold() not in _SAME + _DIFFERENT:
            raise SettingError(
                f"{file.path}: {where} has the label {quoted(label)}; in a column named same, "
                "write 1 if one answer serves both questions, or else 0"
            )
        pairs.append(LabelledPair(cells["first"], cells["second"], label.casefold() in _SAME))
    return pairs


def play_pairs(
    player: Player, pairs: Sequence[LabelledPair], budget: Setting
) -> dict[Setting, list[Served]]:
    """What becomes of each pair under the budget, and under each threshold.

    Two passes: what a higher threshold serves is a part of what the lowest does.
    """
    served = {budget: _play(player, pairs, budget)}
    loosest = _play(player, pairs, Setting("threshold", _THRESHOLDS[0]))
    cosines = [
        _cosine(player, pair) if hit.tier is Tier.SEMANTIC else 1.0
        for pair, hit in zip(pairs, loosest, strict=True)
    ]
    for threshold in _THRESHOLDS:
        served[Setting("threshold", threshold)] = [
            hit if cosine >= threshold else Served(cause=Cause.NEW)
            for hit, cosine in zip(loosest, cosines, strict=True)
        ]
    return served


def _cosine(player: Player, pair: LabelledPair) -> float:
    first, second = player.encoder.encode([pair.first, pair.second])
    return float(first @ second)


def _play(player: Player, pairs: Sequence[LabelledPair], setting: Setting) -> list[Served]:
    served = []
    with player.open(setting) as cache:
        for scope, pair in enumerate(pairs):
            cache.put(pair.first, UNKNOWN, scope=scope, teach=False)
            cache.flush()
            result = cache.get(pair.second, scope=scope)
            verdict = Verdict.AGREE if pair.same else Verdict.DISAGREE
            served.append(Served(result.tier, result.cause, verdict if result.hit else None))
            player.advance()
    return served
