"""Differences that rule a hit out, whatever the evidence.

Loose paraphrases pass through here too, so a veto needs a conflict: each question says something
that the other excludes. What only one of them says (a figure, a "not") is a conflict only when the
two are otherwise the same; in a looser pair it is for the evidence to weigh.
"""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import product, takewhile

from askonce.lang.characters import HAN, is_code
from askonce.lang.lexicon import Stance, lexicon, opposites_by_affix, pattern
from askonce.lang.reading import Reading
from askonce.lang.terms import (
    FUNCTION_ROLES,
    IDENTIFIER,
    LINK,
    NUMBER,
    PERSON,
    QUALIFIER,
    QUOTATION,
    SYMBOL,
    TIME,
    WORD,
    Term,
    Word,
)
from askonce.lang.words import split

_LITERALS = {NUMBER: "a number", IDENTIFIER: "an identifier", QUOTATION: "quoted text"}
_CONFLICTS = {"time": "times", "unit": "units", "opposite": "senses"}
_INDENTED = re.compile(r"\n([ \t]+\S.*)")
_STRUCTURE = re.compile(r"[:={(]|- ")
# A word, unless it has only the capital that begins a sentence.
_CASED = re.compile(r"(?:(?<=\w )|\b(?![A-ZÀ-Þ][a-zß-ÿ]))[A-Za-zÀ-ÿ]{2,}\b")
_TITLED = re.compile(r"(?=\b([A-Z][a-z]+ [A-Z][a-z]+))")
_NAME_IN_CODE = re.compile(r"(?<=[=(.{\[])\w+|(?<==\s)\w+|\b\w+(?=\(| ?=)")
_TWO_CHARACTERS = re.compile(f"(?=([{HAN}]{{2}}))")
_REACH = 3  # words in the name of a place or party


def veto(cached: Reading, asked: Reading, *, same_language: bool) -> str | None:
    """A sentence naming a difference that makes one answer wrong for the other question."""
    if same_language and cached.language is not asked.language:
        codes = f"{cached.language.code}, {asked.language.code}"
        return f"The questions are in different languages ({codes})."
    pair = _ReadingPair(cached, asked)
    return (
        (written_apart if cached.content == asked.content else _different_layout)(cached, asked)
        or _different_literals(pair)
        or _different_stances(pair)
        or _opposed_affixes(pair)
        or _different_durations(pair)
        or _one_particular_more(pair)
        or _different_polarity(pair)
        or _different_formats(cached, asked)
        or _reversal(cached, asked)
    )


def unreadable(cached: Reading, asked: Reading) -> str | None:
    """Refuses other words in a language where the vetoes would not see a conflict."""
    if (cached.language.understood and asked.language.understood) or cached.tokens == asked.tokens:
        return None
    return "The wording differs, in a language that the rules can't read."


def written_apart(cached: Reading, asked: Reading) -> str | None:
    """A sentence on a difference that the normal form folds away, and that matters here."""
    if why := _different_layout(cached, asked) or _different_capitals(cached, asked):
        return why
    addresses = lexicon().addresses
    about_words = asked.content - lexicon().sets["about_words"] <= lexicon().formats.keys()
    if asked.content and about_words and split(cached.text) != split(asked.text):
        return "What looks like a greeting may be the subject."  # "Hello, in Japanese?"
    ours, theirs = (
        {stance: phrase for phrase, stance in addresses.items() if phrase in text}
        for text in (cached.text.lower(), asked.text.lower())
    )
    for one, other in product(ours.keys() - theirs, theirs.keys() - ours):
        if one.contrast == other.contrast:
            return f"The questions differ in their greeting: “{ours[one]}” and “{theirs[other]}”."
    fold = cached.language.fold
    if (fold(cached.text) == cached.text) != (fold(asked.text) == asked.text) and (
        matter := re.search(pattern("regional"), fold(asked.text))
    ):
        return f"The questions are in different scripts, and “{matter[0]}” differs by region."
    return None


def _different_layout(cached: Reading, asked: Reading) -> str | None:
    """Finds other indentation, which is part of the meaning of code and of YAML."""
    if "\n" not in cached.text + asked.text:
        return None
    ours, theirs = (
        [line.rstrip() for line in _INDENTED.findall(text)] if _STRUCTURE.search(text) else []
        for text in (cached.text, asked.text)
    )
    return None if ours == theirs else "The questions differ in their indented lines."


def _different_capitals(cached: Reading, asked: Reading) -> str | None:
    """Finds capitals that change a word, as in REST and rest.

    Someone who types no capitals at all may mean a name: "a zoom call".
    """
    texts = cached.text, asked.text
    if all(map(is_code, texts)):
        ours, theirs = (set(_NAME_IN_CODE.findall(text)) for text in texts)
        twins = {word.lower() for word in ours - theirs} & {word.lower() for word in theirs - ours}
        if twins:
            return f"The code differs in the capitals of “{min(twins)}”."
    if any(text.isupper() or (text.count(" ") > 1 and _is_headline(text)) for text in texts):
        return None
    ours, theirs = (set(_CASED.findall(text)) for text in texts)
    is_casual = any(map(str.islower, texts)) and len(asked.content) > 1
    # Two words in a row are no chance twin of a name: "Machine Learning" is "machine learning".
    for own, other_text in texts, texts[::-1]:
        for phrase in _TITLED.findall(own):
            if phrase.lower() in other_text.replace("-", " "):
                ours -= {*phrase.split(), *phrase.lower().split()}
    lowered = {word.lower(): word for word in theirs - ours}
    for word in sorted(ours - theirs):
        other = lowered.get(word.lower())
        if other is None or (is_casual and not (word.isupper() or other.isupper())):
            continue
        if cached.language.capital_matters(min(word, other)):
            return f"“{word}” and “{other}” may be different words."
    return None


def _is_headline(text: str) -> bool:
    return all(word[0].isupper() or not word[0].isalpha() for word in text.split())


class _ReadingPair:
    """Two readings, and the terms that only one of them has."""

    __slots__ = ("asked", "cached", "only_asked", "only_cached")

    def __init__(self, cached: Reading, asked: Reading) -> None:
        self.cached, self.asked = cached, asked
        ours, theirs = cached.keys, asked.keys
        self.only_cached = [term for term in cached.terms if term.key not in theirs]
        self.only_asked = [term for term in asked.terms if term.key not in ours]


def _conflict(what: str, one: Term, other: Term) -> str:
    return f"The questions differ in {what}: “{one.text}” and “{other.text}”."


def _different_literals(pair: _ReadingPair) -> str | None:
    ours = [term for term in pair.only_cached if term.role in _LITERALS]
    theirs = [term for term in pair.only_asked if term.role in _LITERALS] if ours else []
    conflicting = {term.role: term for term in theirs if _is_literal(term, pair.cached)}
    for one in ours:
        if one.role in conflicting and _is_literal(one, pair.asked):
            return _conflict(_LITERALS[one.role], one, conflicting[one.role])
    return None


def _is_literal(term: Term, other: Reading) -> bool:
    """Whether it is a figure, code or quotation that `other` has in no spelling."""
    if term.role is NUMBER:  # "the 3rd floor" is "floor 3"
        figure = term.key.rstrip("stndrh")
        return not any(key.rstrip("stndrh") == figure for key in other.having(NUMBER))
    if term.role is IDENTIFIER:  # "ios17" is "iOS 17"
        return not _is_spaced_out(term.key, other)
    return term.role is QUOTATION


def _is_spaced_out(identifier: str, reading: Reading) -> bool:
    texts = [term.text.lower() for term in reading.terms]
    spellings = (text.replace("-", "") for text in (*texts, *map(str.__add__, texts, texts[1:])))
    return not identifier.startswith("-") and identifier.replace("-", "") in spellings


def _different_stances(pair: _ReadingPair) -> str | None:
    known = lexicon().stances
    ours = [(stance, term) for term in pair.only_cached for stance in known.get(term.key, ())]
    for other in pair.only_asked if ours else ():
        for theirs in known.get(other.key, ()):
            for stance, one in ours:
                if stance.contrast != theirs.contrast:
                    continue
                if _takes(pair.asked, stance) or _takes(pair.cached, theirs):
                    continue
                if stance.kind != "opposite" or _are_opposed(pair, one, other):
                    return _conflict(_CONFLICTS[stance.kind], one, other)
    return None


def _takes(reading: Reading, stance: Stance) -> bool:
    known = lexicon().stances
    return any(stance in known[key] for key in reading.keys if key in known)


def _are_opposed(pair: _ReadingPair, one: Term, other: Term) -> bool:
    """Whether two opposite words really conflict here.

    "Not accepted" agrees with "declined", and "it is locked" with "unlock it".
    """
    if ("not" in pair.cached.keys) != ("not" in pair.asked.keys):
        return False
    inflection = pair.cached.language.inflection
    return (inflection(one.text) == "past") == (inflection(other.text) == "past")


def _opposed_affixes(pair: _ReadingPair) -> str | None:
    ours, theirs = (
        _spellings(terms, own.normal, other.normal)
        for terms, own, other in (
            (pair.only_cached, pair.cached, pair.asked),
            (pair.only_asked, pair.asked, pair.cached),
        )
    )
    for spelling, one in ours.items() if theirs else ():
        for opposite in sorted(opposites_by_affix(spelling).intersection(theirs)):
            other = theirs[opposite]
            # The "not" of 无效 and the tense of "wired" are the affix itself.
            is_sure = not spelling.isascii() or spelling[:3] == opposite[:3]
            if spelling in opposites_by_affix(opposite) and (
                is_sure or _are_opposed(pair, one, other)
            ):
                return _conflict("senses", one, other)
    return None


def _spellings(terms: list[Term], own: str, other: str) -> dict[str, Term]:
    """The words that only `own` has. In Chinese, where cuts vary, any two characters are one."""
    found = {each: t for t in terms if t.role is WORD for each in (t.key, t.text) if each.isascii()}
    for two in () if own.isascii() else _TWO_CHARACTERS.findall(own):
        if two not in other:
            found[two] = Term(two, WORD, two)
    return found


def _different_durations(pair: _ReadingPair) -> str | None:
    """The same figure with another unit: 3 days and 3 weeks."""
    cached, asked, durations = pair.cached, pair.asked, lexicon().sets["duration"]
    if durations.isdisjoint(cached.keys):
        return None
    ours = [term for term in pair.only_cached if term.key in durations]
    theirs = [term for term in pair.only_asked if term.key in durations]
    if (
        ours
        and theirs
        and (cached.having(NUMBER) & asked.keys or len(cached.content ^ asked.content) == 2)
    ):
        return _conflict("units", ours[0], theirs[0])
    return None


def _one_particular_more(pair: _ReadingPair) -> str | None:
    differing = pair.cached.content ^ pair.asked.content
    if not 0 < len(differing) <= 2:
        return None
    terms = [term for term in pair.only_cached + pair.only_asked if term.key in differing]
    if any(term.role is WORD for term in terms):
        return None
    for term in terms:
        other = pair.asked if term in pair.only_cached else pair.cached
        if _is_particular(term, other):
            return f"Only one of the questions has “{term.text}”."
    return None


def _is_particular(term: Term, other: Reading) -> bool:
    if term.role is SYMBOL:
        return term.text < "\u2600" or bool(other.having(SYMBOL))  # from there on, pictures
    return term.role is TIME or (_is_literal(term, other) and term.text != "one")


def _different_polarity(pair: _ReadingPair) -> str | None:
    cached, asked = pair.cached, pair.asked
    if ("not" in cached.keys) == ("not" in asked.keys):
        return None
    negative, positive = (cached, asked) if "not" in cached.keys else (asked, cached)
    if len(positive.content - negative.content) > 0 or len(negative.content - positive.content) > 1:
        return None
    for word in negative.placed:
        if word.negated and word.key in positive.content:
            return f"Only one of the questions negates “{word.text}”."
    return None


def _different_formats(cached: Reading, asked: Reading) -> str | None:
    """Finds a format that only one question asks for: "as JSON", "in one sentence"."""
    formats, sets = lexicon().formats, lexicon().sets
    for own, other in (cached, asked), (asked, cached):
        if formats.keys().isdisjoint(own.keys):
            continue
        mentioned = {formats[key] for key in other.keys if key in formats}
        small = FUNCTION_ROLES - {LINK} | {NUMBER}
        keys = ["", *(term.key for term in own.terms if term.role not in small), ""]
        for before, key, after in zip(keys, keys[1:], keys[2:], strict=False):
            is_asked_for = before in sets["before_format"] or after in sets["after_format"]
            is_format = key in formats and (key != "word" or own.having(NUMBER))
            if is_asked_for and is_format and formats[key] not in mentioned:
                return f"Only one of the questions asks for the form “{formats[key]}”."
    return None


def _reversal(cached: Reading, asked: Reading) -> str | None:
    """Finds two things that have traded roles: from A to B, and from B to A."""
    same_words, starts = cached.content == asked.content, lexicon().sets["from"]
    (sources, goals), (new_sources, new_goals) = _ends(cached), _ends(asked)
    forth, back = sources & new_goals, goals & new_sources
    one_end = same_words and starts.isdisjoint(cached.keys) != starts.isdisjoint(asked.keys)
    if (forth and back) or ((forth or back) and one_end):
        return "The questions run in opposite directions."
    if same_words and _roles_traded(cached.placed, asked.placed):
        return "The questions have the same words in opposite roles."
    return None


@lru_cache(1024)
def _ends(reading: Reading) -> tuple[set[str], set[str]]:
    """The words of the place that something comes from, and of the place that it goes to."""
    starts, towards = lexicon().sets["from"], lexicon().sets["towards"]
    sources, goals = set[str](), set[str]()
    if starts.isdisjoint(reading.keys) and towards.isdisjoint(reading.keys):
        return sources, goals
    words = [word for word in reading.placed if word.role not in (PERSON, QUALIFIER)]
    for place, word in enumerate(words):
        if word.link in starts:
            sources.update(_phrase(words[place:]))
        elif word.link in towards or word.key in towards:
            goals.update(_phrase(words[place + (word.key in towards) :]))
            if starts.isdisjoint(reading.keys):
                sources.update(_phrase_before(words[max(place - _REACH, 0) : place]))
    return sources - goals - towards, goals - sources - towards


def _phrase(words: list[Word]) -> Iterable[str]:
    towards = lexicon().sets["towards"]
    rest = takewhile(lambda word: not (word.apart or word.key in towards), words[1:_REACH])
    return [word.key for word in (*words[:1], *rest)]


def _phrase_before(words: list[Word]) -> Iterable[str]:
    for word in reversed(words):
        yield word.key
        if word.apart:
            return


def _roles_traded(ours: Sequence[Word], theirs: Sequence[Word]) -> bool:
    """Whether one arrangement is the other with two stretches exchanged around a fixed middle."""
    sets = lexicon().sets
    one, other = (
        [
            key
            for word in words
            for key in (word.link, word.key)
            if key and key not in sets["weak_link"]
        ]
        for words in (ours, theirs)
    )
    if len(one) != len(other) or one == other:
        return False
    differing = [place for place, (a, b) in enumerate(zip(one, other, strict=True)) if a != b]
    one, other = (keys[differing[0] : differing[-1] + 1] for keys in (one, other))
    for head in range(1, min(_REACH, len(one) - 2) + 1):
        for tail in range(1, min(_REACH, len(one) - head - 1) + 1):
            middle = one[head:-tail]
            if other == one[-tail:] + middle + one[:head] and sets["coordinator"].isdisjoint(
                middle
            ):
                return True
    return False
