"""Finds two things that have traded roles: from A to B, and from B to A."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import takewhile

from askonce.lang.reading import Reading, Word
from askonce.lang.terms import PERSON, keys

_TOWARDS = keys(
    "到 至 去 往 飞 给 比 转 换 兑 兑换 转换 转到 转入 转成 转为 换成 变成 改成 改为 成 传到 导入 "
    "寄到"
)
_DIRECTING = _TOWARDS | {"from", "to", "than", "从"}
_REACH = 3
_SYMMETRIC = frozenset(("and", "or", "vs"))


def reversal(cached: Reading, asked: Reading) -> str | None:
    same_words = cached.content == asked.content
    if not (_DIRECTING.isdisjoint(cached.keys) or _DIRECTING.isdisjoint(asked.keys)):
        (sources, goals), (new_sources, new_goals) = _ends(cached), _ends(asked)
        forth, back = sources & new_goals, goals & new_sources
        one_end = same_words and ("from" in cached.keys) != ("from" in asked.keys)
        if (forth and back) or ((forth or back) and one_end):
            return "The questions run in opposite directions."
    if same_words and _roles_traded(cached.placed, asked.placed):
        return "The questions have the same words in opposite roles."
    return None


@lru_cache(1024)
def _ends(reading: Reading) -> tuple[set[str], set[str]]:
    """The words of the place that something comes from, and of the place that it goes to."""
    sources, goals = set[str](), set[str]()
    words = [word for word in reading.placed if word.role is not PERSON]
    for place, word in enumerate(words):
        if word.link in ("from", "从"):
            sources.update(_phrase(words[place:]))
        elif word.link in ("to", "than") or word.key in _TOWARDS:
            goals.update(_phrase(words[place + (word.key in _TOWARDS) :]))
            if "from" not in reading.keys:
                sources.update(_phrase_before(words[max(place - _REACH, 0) : place]))
    return sources - goals - _TOWARDS, goals - sources - _TOWARDS


def _phrase(words: list[Word]) -> Iterable[str]:
    rest = takewhile(lambda word: not (word.apart or word.key in _TOWARDS), words[1:_REACH])
    return [word.key for word in (*words[:1], *rest)]


def _phrase_before(words: list[Word]) -> Iterable[str]:
    for word in reversed(words):
        yield word.key
        if word.apart:
            return


def _roles_traded(ours: tuple[Word, ...], theirs: tuple[Word, ...]) -> bool:
    """Whether one arrangement is the other with two stretches exchanged around a fixed middle."""
    one, other = _with_links(ours), _with_links(theirs)
    if len(one) != len(other):
        return False
    differing = [place for place, (a, b) in enumerate(zip(one, other, strict=True)) if a != b]
    if not differing:
        return False
    one, other = (keys[differing[0] : differing[-1] + 1] for keys in (one, other))
    for head in range(1, min(_REACH, len(one) - 2) + 1):
        for tail in range(1, min(_REACH, len(one) - head - 1) + 1):
            middle = one[head:-tail]
            if other == one[-tail:] + middle + one[:head] and _SYMMETRIC.isdisjoint(middle):
                return True
    return False


def _with_links(words: tuple[Word, ...]) -> list[str]:
    return [key for word in words for key in (word.link, word.key) if key not in ("", "的", "是")]
