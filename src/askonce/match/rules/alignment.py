"""Pairs off the words of two questions, and decides whether their order matters.

The paired words are grouped into blocks that run unbroken in both questions. Meaning changes when
two blocks trade roles (from A to B, A owes B). It does not when a block moves along with what marks
its role (in Python, ...), or when the two sides of "and" swap. So each pair of blocks that changes
order needs such a reason, and every other word must keep its preposition.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

from askonce.lang.lexicon import lexicon
from askonce.lang.terms import NUMBER, PERSON, QUALIFIER, TIME, Word

_MOST_PARTS = 3


class WordPair(NamedTuple):
    """A word of the cached question, and its partner in the asked one."""

    cached: Word
    asked: Word
    place: int  # among the paired words of the asked question


class _Block(NamedTuple):
    cached: Word  # its first word in each question
    asked: Word
    start: int  # in the asked question
    size: int
    last: str  # the key of its last word


def align(
    cached: Sequence[Word], asked: Sequence[Word], alike: Callable[[Word, Word], bool]
) -> tuple[list[WordPair], list[Word], list[Word]]:
    """The pairs in the cached question's order, and each question's words that have no partner.

    Equal words pair first, then those that are `alike`.
    """
    ours, theirs = _joined(cached, asked), _joined(asked, cached)
    partner: dict[int, int] = {}
    free = dict(enumerate(theirs))
    for match in (lambda one, other: one.key == other.key), alike:
        for place, word in enumerate(ours):
            if place not in partner:
                found = next((at for at, other in free.items() if match(word, other)), None)
                if found is not None:
                    partner[place] = found
                    del free[found]
    rank = {place: rank for rank, place in enumerate(sorted(partner.values()))}
    pairs = [WordPair(ours[one], theirs[to], rank[to]) for one, to in sorted(partner.items())]
    return pairs, [word for at, word in enumerate(ours) if at not in partner], list(free.values())


def _joined(words: Sequence[Word], others: Sequence[Word]) -> list[Word]:
    """Joins neighbours that the other question writes as one word: "data base"."""
    own = {word.key for word in words}
    wanted = {word.text.lower(): word for word in others if word.key not in own}
    joined: list[Word] = []
    for word in words:
        joined.append(word)
        for size in range(2, min(_MOST_PARTS, len(joined)) + 1) if wanted else ():
            parts = joined[-size:]
            whole = wanted.get("".join([part.text for part in parts]).lower())
            if whole and not all(part.role is NUMBER for part in parts):
                joined[-size:] = [parts[0]._replace(key=whole.key, text=whole.text)]
                break
    return joined


def rearranged(pairs: Sequence[WordPair]) -> str | None:
    """A sentence on a word whose part has changed, or None if the arrangement changes nothing."""
    blocks: list[_Block] = []
    settled = []  # the pairs whose link no move explains
    for pair in pairs:
        if blocks and blocks[-1].start + blocks[-1].size == pair.place:
            blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + 1, last=pair.cached.key)
            settled.append(pair[:2])
        else:
            blocks.append(_Block(*pair, 1, pair.cached.key))
    if len(blocks) > 1 and any(pair.cached.key in lexicon().sets["ordered"] for pair in pairs):
        return "The order of the words matters here."
    moved: set[_Block] = set()
    for (place, first), (later, second) in combinations(enumerate(blocks), 2):
        if first.start < second.start:
            continue
        touching = later == place + 1 and second.start + second.size == first.start
        crossed = any(second.start < b.start < first.start for b in blocks[place + 1 : later])
        if crossed or not _may_pass(first, second, touching):
            return f"“{first.asked.text}” and “{second.asked.text}” have changed places."
        moved |= {first, second}
    for one, other in settled + [block[:2] for block in blocks if block not in moved]:
        marks = {word.link or ("," if word.opens_clause else "") for word in (one, other)}
        if not (_fit(one.link, other.link) or marks == {"and", ","}):
            return f"“{other.text}” has another part in the question."
    return None


def _fit(one: str, other: str) -> bool:
    return one == other or {one, other} - {""} <= lexicon().sets["weak_link"]


def _may_pass(first: _Block, second: _Block, touching: bool) -> bool:
    """Whether two blocks may change order without changing the meaning.

    `first` precedes `second` in the cached question, and follows it in the asked one.
    """
    sets = lexicon().sets
    between = {second.cached.link, first.asked.link}
    leads_alike = touching and _fit(first.cached.link, second.asked.link)
    if len(between) == 1 and "" not in between:  # they trade places around one word
        roles = {first.cached.role, second.cached.role}
        return (
            leads_alike
            and between <= sets["coordinator"]
            and first.cached.clause == second.cached.clause
            and roles.isdisjoint((PERSON, QUALIFIER))
        )
    if leads_alike and "" in between and between & sets["compounding"]:
        return sets["container"].isdisjoint((first.last, second.last))
    if not all(_fit(block.cached.link, block.asked.link) for block in (first, second)):
        return False
    return (
        _are_clauses(first.cached, second.cached)
        or _are_clauses(first.asked, second.asked)
        or _moves_freely(first, second)
        or _moves_freely(second, first)
        or (touching and _is_object(first, second.cached))
        or (touching and _is_object(second, first.asked))
    )


def _are_clauses(one: Word, other: Word) -> bool:
    return one.clause != other.clause and one.opens_clause and other.opens_clause


def _is_object(block: _Block, verb: Word) -> bool:
    """Whether the block stands before its verb only as the topic: 密码怎么改."""
    sets = lexicon().sets
    is_acted_on = block.last in sets["object"] and verb.key in sets["handling"]
    return is_acted_on and (verb.apart or verb.negated) and not verb.link


def _moves_freely(block: _Block, other: _Block) -> bool:
    """Whether the block is a time or a manner, or carries its own preposition with it."""
    sets, word = lexicon().sets, block.cached
    floats = word.role is TIME or word.key in sets["floating"]
    if floats if block.size == 1 else word.key in sets["subordinator"]:
        return True
    is_marked = word.link and word.link not in sets["coordinator"] | sets["weak_link"]
    return bool(is_marked) and other.cached.link != word.link
