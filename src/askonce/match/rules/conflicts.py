"""Finds the edits in which each question says something that the other excludes.

Loose paraphrases pass through here too. What only one question says (a figure, a "not") is a
conflict only when the two are otherwise the same; in a looser pair it is for the evidence to weigh.
"""

from collections.abc import Iterator
from itertools import combinations, product

from askonce.lang import syntax
from askonce.lang.lexicon import Stance
from askonce.lang.reading import Reading
from askonce.lang.terms import IDENTIFIER, NUMBER, QUOTATION, SYMBOL, TIME, WORD, Term
from askonce.match.rules.diff import Diff
from askonce.match.rules.edits import Change, Edit
from askonce.match.tuning import TUNING

_LITERALS = {NUMBER: Change.NUMBER, IDENTIFIER: Change.IDENTIFIER, QUOTATION: Change.QUOTATION}
_CONTRASTS = {"time": Change.TIME, "unit": Change.UNIT, "opposite": Change.OPPOSITE}


def edits(diff: Diff) -> Iterator[Edit]:
    for find in _literals, _contrasts, _affixes, _one_sided, _directions, _traded_roles, _lists:
        yield from find(diff)


def _literals(diff: Diff) -> Iterator[Edit]:
    """Figures, codes and quotations, and the same figure with another unit of time."""
    ours = [term for term in diff.only_cached if _is_literal(term, diff.asked)]
    theirs = [term for term in diff.only_asked if _is_literal(term, diff.cached)]
    for one, other in product(ours, theirs):
        if one.role is other.role:
            yield _LITERALS[one.role].of(one.text, other.text)
    durations = diff.lexicon.sets["duration"]
    for one in (term for term in diff.only_cached if term.key in durations):
        if diff.cached.having(NUMBER) & diff.shared or len(diff.differing) == 2:
            yield from (
                Change.UNIT.of(one.text, t.text) for t in diff.only_asked if t.key in durations
            )
    if len(diff.differing) <= 2:
        terms = [term for term in diff.only_cached + diff.only_asked if term.key in diff.differing]
        both_have_signs = diff.cached.having(SYMBOL) and diff.asked.having(SYMBOL)
        for term in terms if all(term.role is not WORD for term in terms) else ():
            is_sign = term.role is SYMBOL and (term.text < "\u2600" or both_have_signs)  # or emoji
            if is_sign or term.role is TIME or (term in ours + theirs and term.text != "one"):
                yield Change.PARTICULAR.of(term.text)


def _is_literal(term: Term, other: Reading) -> bool:
    """Whether it is a figure, code or quotation that `other` has in no spelling."""
    if term.role is NUMBER:  # "the 3rd floor" is "floor 3"
        figure = term.key.rstrip("stndrh")
        return not any(key.rstrip("stndrh") == figure for key in other.having(NUMBER))
    if term.role is IDENTIFIER:  # "ios17" is "iOS 17"
        texts = [each.text.lower().replace("-", "") for each in other.terms]
        spellings = *texts, *map(str.__add__, texts, texts[1:])
        return term.key.startswith("-") or term.key.replace("-", "") not in spellings
    return term.role is QUOTATION


def _contrasts(diff: Diff) -> Iterator[Edit]:
    """Listed words that exclude each other, where neither question has both."""
    known = diff.lexicon.stances

    def own(terms: list[Term], other: Reading) -> list[tuple[Stance, Term]]:
        taken = {stance for key in other.keys & known.keys() for stance in known[key]}
        return [(each, t) for t in terms for each in known.get(t.key, ()) if each not in taken]

    sides = own(diff.only_cached, diff.asked), own(diff.only_asked, diff.cached)
    for (ours, one), (theirs, other) in product(*sides):
        is_sure = ours.kind != "opposite"
        if ours.contrast == theirs.contrast and (is_sure or _are_opposed(diff, one, other)):
            yield _CONTRASTS[ours.kind].of(one.text, other.text)


def _affixes(diff: Diff) -> Iterator[Edit]:
    """Words with one root and opposed affixes."""
    ours = syntax.spellings(diff.only_cached, diff.cached, diff.asked)
    theirs = syntax.spellings(diff.only_asked, diff.asked, diff.cached)
    opposites = diff.lexicon.opposites_by_affix
    for spelling, one in ours.items() if theirs else ():
        for opposite in sorted(opposites(spelling).intersection(theirs)):
            other = theirs[opposite]
            # The "not" of 无效 and the tense of "wired" are the affix itself.
            is_sure = not spelling.isascii() or spelling[:3] == opposite[:3]
            if spelling in opposites(opposite) and (is_sure or _are_opposed(diff, one, other)):
                yield Change.OPPOSITE.of(one.text, other.text)


def _are_opposed(diff: Diff, one: Term, other: Term) -> bool:
    """ "Not accepted" agrees with "declined", and "it is locked" with "unlock it"."""
    inflection = diff.cached.language.inflection
    same_tense = (inflection(one.text) == "past") == (inflection(other.text) == "past")
    return same_tense and diff.cached.is_negative == diff.asked.is_negative


def _one_sided(diff: Diff) -> Iterator[Edit]:
    """A negation or a requested form that only one question has."""
    for own, other in diff.both_ways:
        if own.is_negative and not other.is_negative:
            if other.content <= own.content and len(diff.differing) <= 1:
                negated = (w for w in own.placed if w.negated and w.key in other.content)
                yield from (Change.NEGATION.of(word.text) for word in negated)
            if (word := syntax.refused(own)) and word.key in other.content:
                yield Change.REFUSAL.of(word.text)
        formats = diff.lexicon.formats
        for name in syntax.requested_formats(own):
            if name not in map(formats.get, other.keys):
                yield Change.FORMAT.of(name)


def _directions(diff: Diff) -> Iterator[Edit]:
    """From A to B, and from B to A."""
    old, new = syntax.journey(diff.cached), syntax.journey(diff.asked)
    forth, back = old.sources & new.goals, old.goals & new.sources
    one_end_is_enough = not diff.differing and old.says_from != new.says_from
    if (forth and back) or ((forth or back) and one_end_is_enough):
        yield Change.DIRECTION.of()


def _traded_roles(diff: Diff) -> Iterator[Edit]:
    """Two stretches that are exchanged around a fixed middle: A owes B, and B owes A."""
    if diff.differing:
        return
    one, other = syntax.skeleton(diff.cached), syntax.skeleton(diff.asked)
    if len(one) != len(other) or one == other:
        return
    differing = [place for place, (a, b) in enumerate(zip(one, other, strict=True)) if a != b]
    one, other = (keys[differing[0] : differing[-1] + 1] for keys in (one, other))
    for head, tail in product(range(1, syntax.LONGEST_NAME + 1), repeat=2):
        middle = one[head:-tail]
        is_list = not middle or diff.lexicon.sets["coordinator"].intersection(middle)
        if not is_list and other == one[-tail:] + middle + one[:head]:
            yield Change.ROLES.of()


def _lists(diff: Diff) -> Iterator[Edit]:
    """Sorting by status and city, and by city and status."""
    are_close = len(diff.differing) <= TUNING.most_differing_words
    if are_close and (syntax.is_ordered(diff.cached) or syntax.is_ordered(diff.asked)):
        old, new = syntax.list_places(diff.cached), syntax.list_places(diff.asked)
        for one, other in combinations([key for key in old if key in new], 2):
            if old[one] < old[other] and new[one] > new[other]:
                yield Change.LIST_ORDER.of(one, other)
