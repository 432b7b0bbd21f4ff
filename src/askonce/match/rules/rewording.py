"""Finds every edit that turns one question into a close rewording of it.

A word that has no partner must be implied by the rest. Partners must have the same form, determiner
and negation, and be arranged alike.
"""

from collections import Counter
from collections.abc import Iterator

from askonce.lang import syntax
from askonce.lang.characters import is_emoji
from askonce.lang.reading import Reading
from askonce.lang.terms import ASK, MODAL, PERSON, SYMBOL, Word
from askonce.match.rules import arrangement
from askonce.match.rules.diff import Diff
from askonce.match.rules.edits import Change, Edit
from askonce.match.tuning import TUNING


def edits(diff: Diff) -> Iterator[Edit]:
    cached, asked = diff.cached, diff.asked
    if cached.language is not asked.language:
        yield Change.LANGUAGE.of()
    elif not (cached.language.understood and cached.content and asked.content):
        if not cached.terms or [t.key for t in cached.terms] != [t.key for t in asked.terms]:
            yield Change.WORDING.of()
    elif len(diff.differing) > TUNING.most_differing_words:
        terms = diff.only_asked + diff.only_cached + asked.terms + cached.terms
        yield Change.MANY_WORDS.of(next(t.text for t in terms if t.key in diff.differing))
    else:
        is_about_words = diff.lexicon.sets["about_words"] & (cached.keys | asked.keys)
        if is_about_words and syntax.mentioned(cached) != syntax.mentioned(asked):
            yield Change.SUBJECT.of()
        for find in _unpaired, _paired, arrangement.edits:
            yield from find(diff)


def _unpaired(diff: Diff) -> Iterator[Edit]:
    ours = list(_spare(diff.alignment.dropped, diff.cached, diff.asked))
    theirs = list(_spare(diff.alignment.added, diff.asked, diff.cached))
    yield from (Change.IMPLIED.of(text) for text, is_implied in ours + theirs if is_implied)
    dropped, added = (
        [text for text, is_implied in each if not is_implied] for each in (ours, theirs)
    )
    yield from map(Change.REPLACED.of, dropped, added)
    yield from map(Change.DROPPED.of, dropped[len(added) :])
    yield from map(Change.ADDED.of, added[len(dropped) :])


def _spare(words: list[Word], own: Reading, other: Reading) -> Iterator[tuple[str, bool]]:
    """What only `own` has, with whether `other` implies it: words, question words and modals."""
    yield from ((word.text, _is_implied(word, own, other)) for word in words)
    theirs = Counter(other.tokens)
    for key, role, text in own.terms:
        theirs[key] -= 1
        if role in (ASK, MODAL) and theirs[key] < 0:
            yield text, own.lexicon.is_implied(text, other.keys)


def _is_implied(word: Word, own: Reading, other: Reading) -> bool:
    if word.role is SYMBOL:  # a picture at the end is decoration, unless both have one
        return bool(is_emoji(word.text)) and word is own.placed[-1] and not other.having(SYMBOL)
    if word.role is PERSON and (word.link or not word.opens_clause or other.having(PERSON)):
        return False
    return not word.negated and own.lexicon.is_implied(word.text, other.keys)


def _paired(diff: Diff) -> Iterator[Edit]:
    cached, asked, pairs = diff.cached, diff.asked, diff.alignment.pairs
    if not pairs or cached.tokens.count("not") != asked.tokens.count("not"):
        yield Change.POLARITY.of()
    old_modals, new_modals = (syntax.modals(reading, diff.shared) for reading in (cached, asked))
    for one, other, _ in pairs:
        if one.negated != other.negated:
            yield Change.NEGATION.of(other.text)
        if not cached.language.same_determiner(one, other, cached, asked):
            yield Change.DETERMINER.of(other.text)
        if one.text != other.text:
            is_same = cached.language.same_form(one, other, cached, asked)
            yield (Change.SYNONYM if is_same else Change.FORM).of(one.text, other.text)
        # "I was ill, I am tired" is not "I am ill, I was tired".
        if (
            len(old_modals) == len(new_modals)
            and old_modals[one.clause] != new_modals[other.clause]
        ):
            yield Change.MODAL.of(other.text)
    old, new = syntax.focus(cached), syntax.focus(asked)
    if old != new and ((old and new) or len(cached.content) == 1):
        yield Change.FOCUS.of()
