"""The rule for when there is no evidence: every difference must be harmless in every domain.

The words are paired off, and one that is left over must be implied by the rest. The pairs must have
the same form, determiner and negation, and be arranged alike. No similarity score has a say, since
the most dangerous differences score highest.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from askonce.lang.characters import is_emoji
from askonce.lang.lexicon import lexicon, pattern
from askonce.lang.reading import Reading, read
from askonce.lang.terms import ASK, BREAK, MODAL, PERSON, SYMBOL, WORD, Word
from askonce.match.question import Question
from askonce.match.rules.alignment import WordPair, align, rearranged
from askonce.match.rules.plurals import is_any_number

_MOST_DIFFERING_WORDS = 4


def unexplained(cached: Question, asked: Question) -> str | None:
    """A sentence on the first difference that may matter, or None if there is none."""
    one, other = cached.reading, asked.reading
    why = _differs(one, other)
    if why and any(not _differs(read(one.text, part), other) for part in _parts(one.normal)):
        return None
    return why


def _parts(normal: str) -> Iterator[str]:
    """Narrower questions that its answer covers, since it only adds reasons or a definition."""
    if more := re.search(pattern("and_more"), normal):
        yield normal[: more.start()]
    if both := re.match(pattern("defined_first"), normal):
        head, tail = both["head"], normal[both.end() :]
        yield f"{head}{' of ' * (both.end('head') == both.end())}{both['topic']}{tail}"


def _differs(one: Reading, other: Reading) -> str | None:
    if one.language is not other.language:
        return "The questions are in different languages."
    if not (one.language.understood and one.content and other.content):
        same = [term.key for term in one.terms] == [term.key for term in other.terms]
        return None if same and one.terms else "The wording differs."
    differing = one.content ^ other.content
    if len(differing) > _MOST_DIFFERING_WORDS:
        example = next(term.text for term in other.terms + one.terms if term.key in differing)
        return f"The questions differ in “{example}” and many other words."
    is_about_words = not lexicon().sets["about_words"].isdisjoint(one.keys | other.keys)
    if is_about_words and _wording(one) != _wording(other):
        return "The questions are about different wordings."
    return _word_for_word(one, other)


def _wording(reading: Reading) -> list[str]:
    """The words as typed, for a question in which words themselves are the subject."""
    sets = lexicon().sets
    around = sets["about_words"] | sets["around_a_mention"]
    return sorted(t.text for t in reading.terms if t.role is not ASK and t.key not in around)


def _word_for_word(cached: Reading, asked: Reading) -> str | None:
    pairs, *spare = align(cached.placed, asked.placed, partial(_are_alike, cached, asked))
    ours, theirs = _unimplied(spare[0], cached, asked), _unimplied(spare[1], asked, cached)
    if ours and theirs:
        return f"The cached question has “{ours[0]}”, and the new one “{theirs[0]}”."
    if ours or theirs:
        return f"Only the {'cached' if ours else 'new'} question has “{(ours or theirs)[0]}”."
    if not pairs or cached.tokens.count("not") != asked.tokens.count("not"):
        return "The questions differ in what they affirm."
    for pair in pairs:
        if why := _mispaired(pair, cached, asked):
            return why
    if not _same_focus(cached, asked):
        return "The questions ask about different words."
    return rearranged(pairs) or _moved_modal(pairs, cached, asked)


def _are_alike(cached: Reading, asked: Reading, one: Word, other: Word) -> bool:
    """Whether one is a misspelling of the other, or a synonym here."""
    if one.role is not WORD or other.role is not WORD:
        return False
    if cached.language.is_misspelling(one.text, other.text):
        # With a capital, an unknown word is a name.
        return one.text in cached.text and other.text in asked.text
    shared = cached.keys & asked.keys
    sets_apart = not lexicon().sets["comparing"].isdisjoint(shared)
    return not sets_apart and lexicon().are_alike(one.key, other.key, shared)


def _unimplied(spare: list[Word], own: Reading, other: Reading) -> list[str]:
    """The spare words, question words and modal verbs of `own` that `other` does not imply."""
    found = [word.text for word in spare if not _is_implied(word, own, other)]
    theirs = Counter(other.tokens)
    for key, role, text in own.terms:
        theirs[key] -= 1
        if role in (ASK, MODAL) and theirs[key] < 0 and not lexicon().is_implied(text, other.keys):
            found.append(text)
    return found


def _is_implied(word: Word, own: Reading, other: Reading) -> bool:
    if word.role is SYMBOL:  # a picture at the end is decoration, unless both have one
        return bool(is_emoji(word.text)) and word is own.placed[-1] and not other.having(SYMBOL)
    if word.role is PERSON and (word.link or not word.opens_clause or other.having(PERSON)):
        return False
    return not word.negated and lexicon().is_implied(word.text, other.keys)


def _mispaired(pair: WordPair, cached: Reading, asked: Reading) -> str | None:
    one, other, _ = pair
    if one.negated != other.negated:
        return f"Only one of the questions negates “{other.text}”."
    if not _same_determiner(one, other, cached, asked):
        return f"“{other.text}” stands for different things."
    if one.text != other.text and not _same_form(one, other, cached, asked):
        return f"“{one.text}” and “{other.text}” are different forms."
    return None


def _same_determiner(one: Word, other: Word, cached: Reading, asked: Reading) -> bool:
    determiners = {one.determiner, other.determiner}
    if len(determiners) == 1:
        return True
    if "a" in determiners:  # "cold" is not "a cold", nor "Visa" "a visa"
        is_name = any(one.text.capitalize() in reading.text[1:] for reading in (cached, asked))
        has_two_senses = is_name or one.key in lexicon().sets["counted_otherwise"]
        return "" in determiners and not has_two_senses
    shared = cached.keys & asked.keys
    return all(lexicon().is_implied(word, shared) for word in determiners - {""})


def _same_form(one: Word, other: Word, cached: Reading, asked: Reading) -> bool:
    language = cached.language
    if one.role is not WORD or language.is_misspelling(one.text, other.text):
        return True
    short, long = sorted((one.text, other.text), key=len)
    forms = {language.inflection(short), language.inflection(long)}
    if forms == {"", "plural"}:
        return is_any_number(one, cached) and is_any_number(other, asked)
    return len(forms) == 1 and short + "e" != long  # silicon is not silicone


def _same_focus(cached: Reading, asked: Reading) -> bool:
    """Whether "which" picks among the same things: 什么狗吃肉 is not 狗吃什么肉."""
    one, other = (
        {after.key for term, after in pairwise(reading.terms) if term.key == "what"}
        & reading.content
        for reading in (cached, asked)
    )
    return one == other or (not (one and other) and len(cached.content) > 1)


def _moved_modal(pairs: list[WordPair], cached: Reading, asked: Reading) -> str | None:
    """Finds modal verbs that traded clauses: "I was ill, I am tired" and its reverse."""
    ours, theirs = (_modals(reading, cached.keys & asked.keys) for reading in (cached, asked))
    for one, other, _ in pairs if len(ours) == len(theirs) else ():
        if ours[one.clause] != theirs[other.clause]:
            return f"The questions say different things of “{other.text}”."
    return None


def _modals(reading: Reading, keys: frozenset[str]) -> list[list[str]]:
    """The modal verbs of each clause that are among `keys`."""
    clauses: list[list[str]] = [[]]
    for key, role, _ in reading.terms:
        if role is BREAK:
            clauses.append([])
        elif role is MODAL and key in keys:
            clauses[-1].append(key)
    return clauses
