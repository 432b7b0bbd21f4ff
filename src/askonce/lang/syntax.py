"""What one question's words say beyond themselves: a direction, a list, a refusal, a format.

These read any language, by the word sets in its folder.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from askonce.lang.characters import HAN
from askonce.lang.reading import Reading
from askonce.lang.terms import (
    ASK,
    BREAK,
    FUNCTION_ROLES,
    LINK,
    MODAL,
    NUMBER,
    PERSON,
    QUALIFIER,
    WORD,
    Denial,
    Term,
    Word,
)

LONGEST_NAME = 3  # words in the name of a place or party
_TWO_CHARACTERS = re.compile(f"(?=([{HAN}]{{2}}))")
_BESIDE_A_FORMAT = FUNCTION_ROLES - {LINK} | {NUMBER}


class Journey(NamedTuple):
    """The words of the place that something comes from, and of the place that it goes to."""

    sources: Set[str]
    goals: Set[str]
    says_from: bool


@lru_cache(1024)
def journey(reading: Reading) -> Journey:
    starts, towards = reading.lexicon.sets["from"], reading.lexicon.sets["towards"]
    sources, goals, says_from = set[str](), set[str](), not starts.isdisjoint(reading.keys)
    if not says_from and towards.isdisjoint(reading.keys):
        return Journey(sources, goals, False)
    words = [word for word in reading.placed if word.role not in (PERSON, QUALIFIER)]
    for place, word in enumerate(words):
        if word.link in starts:
            sources.update(_name(words[place:], towards))
        elif word.link in towards or word.key in towards:
            goals.update(_name(words[place + (word.key in towards) :], towards))
            if not says_from:
                sources.update(_name_before(words[max(place - LONGEST_NAME, 0) : place]))
    return Journey(sources - goals - towards, goals - sources - towards, says_from)


def _name(words: list[Word], towards: Set[str]) -> Iterable[str]:
    rest = takewhile(lambda word: not (word.apart or word.key in towards), words[1:LONGEST_NAME])
    return [word.key for word in (*words[:1], *rest)]


def _name_before(words: list[Word]) -> Iterator[str]:
    for word in reversed(words):
        yield word.key
        if word.apart:
            return


def skeleton(reading: Reading) -> list[str]:
    """The words and the links between them, in order."""
    weak = reading.lexicon.sets["weak_link"]
    keys = (key for word in reading.placed for key in (word.link, word.key))
    return [key for key in keys if key and key not in weak]


def is_ordered(reading: Reading) -> bool:
    """Whether the order of its lists is part of what it asks: "sort …", "by status and city"."""
    sets, inflection = reading.lexicon.sets, reading.language.inflection
    if not sets["ordered"].isdisjoint(reading.keys):
        return True
    has_keys = not sets["before_keys"].isdisjoint(reading.keys)
    return has_keys and all(inflection(term.text) != "past" for term in reading.terms)


def list_places(reading: Reading) -> dict[str, int]:
    """For each content word that occurs once, how many commas, "and"s and "then"s precede it."""
    separators, counts = reading.lexicon.sets["in_a_list"], Counter(reading.tokens)
    places, place = {}, 0
    for key, role, _ in reading.terms:
        if role is BREAK or key in separators:
            place += 1
        elif role not in FUNCTION_ROLES and counts[key] == 1:
            places[key] = place
    return places


def is_command(reading: Reading) -> bool:
    """Whether it neither asks, states nor compares: "show the name and city"."""
    sets, inflection = reading.lexicon.sets, reading.language.inflection
    return not any(
        role is ASK or key in sets["no_command"] or inflection(text) == "past"
        for key, role, text in reading.terms
    )


def refused(reading: Reading) -> Word | None:
    """The action that the asker does not want, unless the question speaks of it again."""
    wishing = reading.lexicon.sets["wishing"]
    for word in reading.placed:
        if word.denial is Denial.REFUSED and word.key not in wishing:
            # Who doesn't want "this account" may well want to close it.
            is_action = word.role is WORD and not word.determiner
            return word if is_action and reading.tokens.count(word.key) == 1 else None
    return None


def requested_formats(reading: Reading) -> Iterator[str]:
    """The forms that the answer is asked for in: "as JSON", "in one sentence"."""
    formats, sets = reading.lexicon.formats, reading.lexicon.sets
    if formats.keys().isdisjoint(reading.keys):
        return
    keys = ["", *(term.key for term in reading.terms if term.role not in _BESIDE_A_FORMAT), ""]
    for before, key, after in zip(keys, keys[1:], keys[2:], strict=False):
        is_asked_for = before in sets["before_format"] or after in sets["after_format"]
        if is_asked_for and key in formats and (key != "word" or reading.having(NUMBER)):
            yield formats[key]


def mentioned(reading: Reading) -> list[str]:
    """The words as typed, for a question in which words themselves are the subject."""
    around = reading.lexicon.sets["about_words"] | reading.lexicon.sets["around_a_mention"]
    return sorted(t.text for t in reading.terms if t.role is not ASK and t.key not in around)


def focus(reading: Reading) -> set[str]:
    """The things that "which" picks among: 什么狗吃肉 is not 狗吃什么肉."""
    picked = {after.key for term, after in pairwise(reading.terms) if term.key == "what"}
    return picked & reading.content


def modals(reading: Reading, keys: Set[str]) -> list[list[str]]:
    """The modal verbs of each clause that are among `keys`."""
    clauses: list[list[str]] = [[]]
    for key, role, _ in reading.terms:
        if role is BREAK:
            clauses.append([])
        elif role is MODAL and key in keys:
            clauses[-1].append(key)
    return clauses


def spellings(terms: list[Term], own: Reading, other: Reading) -> dict[str, Term]:
    """The words that only `own` has. In Chinese, where cuts vary, any two characters are one."""
    found = {each: t for t in terms if t.role is WORD for each in (t.key, t.text) if each.isascii()}
    for two in () if own.normal.isascii() else _TWO_CHARACTERS.findall(own.normal):
        if two not in other.normal:
            found[two] = Term(two, WORD, two)
    return found
