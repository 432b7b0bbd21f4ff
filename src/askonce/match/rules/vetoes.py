"""Differences that rule a hit out, whatever the evidence.

Loose paraphrases pass through here too, so a veto needs a conflict: each question says something
that the other excludes. What only one of them says (a figure, a "not") is a conflict only when the
two are otherwise the same; in a looser pair it is for the evidence to weigh.
"""

import re

from askonce.lang.formats import requested_formats
from askonce.lang.lexicon import Stance, lexicon
from askonce.lang.literals import SURNAMES, literals
from askonce.lang.reading import Reading
from askonce.lang.terms import GLUE, IDENTIFIER, NUMBER, QUOTATION, SYMBOL, TIME, WORD, Term
from askonce.match.rules.direction import reversal

_DURATIONS = frozenset(("ms", "sec", "minute", "hour", "day", "week", "month", "year", "月", "岁"))
_REVERSING_PREFIXES = ("un", "dis", "de", "in", "im", "anti")
_NOT_REVERSED = re.compile(r"un(?:til|it|less)|dis(?:c|pl)|de(?:p|f|s|t|li)|in[cfpqs]|im(?:pr|por)")
_LITERALS = {NUMBER: "a number", IDENTIFIER: "an identifier", QUOTATION: "quoted text"}
_NO_NAMES = frozenset(("please", "thanks", "thank", "team", "hi", "hello"))
_CONFLICTS = {"time": "times", "unit": "units", "opposite": "senses"}


def veto(cached: Reading, asked: Reading, *, same_language: bool) -> str | None:
    """A sentence naming a difference that makes one answer wrong for the other question."""
    if same_language and cached.language != asked.language:
        return f"The questions are in different languages ({cached.language}, {asked.language})."
    pair = _Pair(cached, asked)
    return (
        _different_literals(pair)
        or _different_stances(pair)
        or _different_durations(pair)
        or _one_particular_more(pair)
        or _different_polarity(pair)
        or _different_formats(cached, asked)
        or reversal(cached, asked)
    )


def echo_veto(cached: Reading, asked: Reading, answer: str) -> str | None:
    """A sentence naming what the answer repeats from its own question, and the new one lacks."""
    new_text = asked.text.lower()
    particulars = [
        name for name in cached.names - _NO_NAMES if lexicon().key(name) not in asked.keys
    ]
    particulars += [
        term.text.lower()
        for term in cached.terms
        if term.role in (IDENTIFIER, QUOTATION) and term.key not in asked.keys
    ]
    for particular in sorted(particulars):
        # A long name may be run together with its neighbour; a short one hides in other words.
        kept = particular in new_text if len(particular) > 3 else _mentions(new_text, particular)
        if not kept and any(_mentions(answer, form) for form in _forms_of_address(particular)):
            return f"The answer repeats “{particular}”, which the new question lacks."
    # Single digits turn up in any answer.
    figures = {key for key in cached.having(NUMBER) - asked.keys if len(key) > 1}
    if figures and (repeated := figures & literals(answer).numbers):
        return f"The answer repeats {min(repeated)}, which the new question lacks."
    return None


def _forms_of_address(name: str) -> list[str]:
    """王小明 is also 王先生 and 小明."""
    if len(name) not in (2, 3) or name[0] not in SURNAMES:
        return [name]
    return [name[-2:], *(name[0] + title for title in ("先生", "女士", "小姐"))]


def _mentions(text: str, phrase: str) -> bool:
    whole_phrase = rf"(?<![a-z0-9]){re.escape(phrase)}(?![a-z0-9])"
    text = text.lower()
    return phrase in text and re.search(whole_phrase, text) is not None


class _Pair:
    """Two readings, and the terms that only one of them has."""

    __slots__ = ("asked", "cached", "only_asked", "only_cached")

    def __init__(self, cached: Reading, asked: Reading) -> None:
        self.cached, self.asked = cached, asked
        ours, theirs = cached.keys, asked.keys
        self.only_cached = [term for term in cached.terms if term.key not in theirs]
        self.only_asked = [term for term in asked.terms if term.key not in ours]


def _conflict(what: str, one: Term, other: Term) -> str:
    return f"The questions differ in {what}: “{one.text}” and “{other.text}”."


def _different_literals(pair: _Pair) -> str | None:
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


def _different_stances(pair: _Pair) -> str | None:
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
    return _reversed_by_prefix(pair)


def _takes(reading: Reading, stance: Stance) -> bool:
    known = lexicon().stances
    return any(stance in known[key] for key in reading.keys if key in known)


def _are_opposed(pair: _Pair, one: Term, other: Term) -> bool:
    """Mind that "not accepted" agrees with "declined", and "it is locked" with "unlock it"."""
    if ("not" in pair.cached.keys) != ("not" in pair.asked.keys):
        return False
    if one.role is GLUE or other.role is GLUE:
        return len(pair.cached.content ^ pair.asked.content) <= 1
    return _is_state(one) == _is_state(other)


def _is_state(term: Term) -> bool:
    return term.text.endswith(("ed", "zen", "den"))


def _reversed_by_prefix(pair: _Pair) -> str | None:
    for ours, theirs in (pair.only_cached, pair.only_asked), (pair.only_asked, pair.only_cached):
        for one in ours:
            if one.role is not WORD or not one.text.startswith(_REVERSING_PREFIXES):
                continue
            for other in theirs:
                prefix = one.text[: -len(other.text)] if one.text.endswith(other.text) else ""
                reverses = prefix in _REVERSING_PREFIXES and not _NOT_REVERSED.match(one.text)
                if reverses and other.role is WORD and _are_opposed(pair, one, other):
                    return _conflict("senses", one, other)
    return None


def _different_durations(pair: _Pair) -> str | None:
    """The same figure with another unit: 3 days and 3 weeks."""
    cached, asked = pair.cached, pair.asked
    if _DURATIONS.isdisjoint(cached.keys):
        return None
    ours = [term for term in pair.only_cached if term.key in _DURATIONS]
    theirs = [term for term in pair.only_asked if term.key in _DURATIONS]
    if (
        ours
        and theirs
        and (cached.having(NUMBER) & asked.keys or len(cached.content ^ asked.content) == 2)
    ):
        return _conflict("units", ours[0], theirs[0])
    return None


def _one_particular_more(pair: _Pair) -> str | None:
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


def _different_polarity(pair: _Pair) -> str | None:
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
    formats = lexicon().formats
    for own, other in (cached, asked), (asked, cached):
        if formats.keys().isdisjoint(own.keys):
            continue
        mentioned = {formats[key] for key in other.keys if key in formats}
        if missing := requested_formats(own) - mentioned:
            return f"Only one of the questions asks for the form “{min(missing)}”."
    return None
