"""Finds the edits in the order of two questions' words.

The paired words are grouped into blocks that run unbroken in both questions. Meaning changes when
two blocks trade roles (from A to B, A owes B). It does not when a block moves along with what marks
its role (in Python, ...). So each pair of blocks that changes order needs such a reason, and every
other word must keep its preposition.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from askonce.lang import syntax
from askonce.lang.lexicon import Sets
from askonce.lang.terms import PERSON, QUALIFIER, TIME, Word
from askonce.match.rules.diff import Diff
from askonce.match.rules.edits import Change, Edit


class _Block(NamedTuple):
    cached: Word  # its first word in each question
    asked: Word
    start: int  # in the asked question
    size: int
    last: str  # the key of its last word


def edits(diff: Diff) -> Iterator[Edit]:
    blocks: list[_Block] = []
    settled = []  # the pairs whose link no move explains
    for pair in diff.alignment.pairs:
        if blocks and blocks[-1].start + blocks[-1].size == pair.place:
            blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + 1, last=pair.cached.key)
            settled.append(pair[:2])
        else:
            blocks.append(_Block(*pair, 1, pair.cached.key))
    moved: set[_Block] = set()
    for (place, first), (later, second) in combinations(enumerate(blocks), 2):
        if first.start > second.start:
            touching = later == place + 1 and second.start + second.size == first.start
            crossed = any(second.start < b.start < first.start for b in blocks[place + 1 : later])
            is_free = not crossed and _may_pass(first, second, touching, diff)
            yield (Change.MOVED if is_free else Change.SWAPPED).of(
                first.asked.text, second.asked.text
            )
            moved |= {first, second}
    for one, other in settled + [block[:2] for block in blocks if block not in moved]:
        marks = {word.link or ("," if word.opens_clause else "") for word in (one, other)}
        if not (_same_link(one, other, diff.lexicon.sets) or marks == {"and", ","}):
            yield Change.LINK.of(other.text)


def _same_link(one: Word, other: Word, sets: Sets) -> bool:
    return one.link == other.link or {one.link, other.link} - {""} <= sets["weak_link"]


def _may_pass(first: _Block, second: _Block, touching: bool, diff: Diff) -> bool:
    """Whether two blocks may change order without changing the meaning.

    `first` precedes `second` in the cached question, and follows it in the asked one.
    """
    sets, between = diff.lexicon.sets, {second.cached.link, first.asked.link}
    is_command = syntax.is_command(diff.asked)  # it is carried out in the order given
    leads_alike = touching and _same_link(first.cached, second.asked, sets)
    if len(between) == 1 and "" not in between:  # they trade places around one word
        return (
            leads_alike
            and between <= sets["coordinator"]
            and first.cached.clause == second.cached.clause
            and {first.cached.role, second.cached.role}.isdisjoint((PERSON, QUALIFIER))
            and (first.cached.link in sets["before_properties"] or not is_command)
        )
    if leads_alike and "" in between and between & sets["compounding"]:
        return sets["container"].isdisjoint((first.last, second.last))
    if not all(_same_link(block.cached, block.asked, sets) for block in (first, second)):
        return False
    are_clauses = _are_clauses(first.cached, second.cached) or _are_clauses(
        first.asked, second.asked
    )
    return (
        (are_clauses and not is_command)
        or _moves_freely(first, second, sets)
        or _moves_freely(second, first, sets)
        or (touching and _is_topic(first, second.cached, sets))
        or (touching and _is_topic(second, first.asked, sets))
    )


def _are_clauses(one: Word, other: Word) -> bool:
    return one.clause != other.clause and one.opens_clause and other.opens_clause


def _is_topic(block: _Block, verb: Word, sets: Sets) -> bool:
    """Whether the block stands before its verb only as the topic: 密码怎么改."""
    is_acted_on = block.last in sets["object"] and verb.key in sets["handling"]
    return is_acted_on and (verb.apart or verb.negated) and not verb.link


def _moves_freely(block: _Block, other: _Block, sets: Sets) -> bool:
    """Whether the block is a time or a manner, or carries its own preposition with it."""
    word = block.cached
    floats = word.role is TIME or word.key in sets["floating"]
    if floats if block.size == 1 else word.key in sets["subordinator"]:
        return True
    is_marked = word.link and word.link not in sets["coordinator"] | sets["weak_link"]
    return bool(is_marked) and other.cached.link != word.link
