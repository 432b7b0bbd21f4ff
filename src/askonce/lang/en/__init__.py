"""English: words first, then set phrases, then what a word's place makes of it."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from askonce.lang.en import frames, spelling
from askonce.lang.en.plurals import is_any_number
from askonce.lang.features import Feature
from askonce.lang.language import Language
from askonce.lang.lexicon import Sets, Vocabulary, lexicon
from askonce.lang.terms import (
    ASK,
    BREAK,
    EDGE,
    FUNCTION_ROLES,
    GLUE,
    IDENTIFIER,
    LINK,
    MODAL,
    NEGATION,
    NUMBER,
    PERSON,
    QUALIFIER,
    TIME,
    WORD,
    YES_OR_NO,
    Term,
    Word,
)

if TYPE_CHECKING:
    from askonce.lang.reading import Reading

_WORD = re.compile(r"[^\W\d_]{2,}")
_IF = Term("if", LINK, "when")
_MAY_BE_CONTENT = FUNCTION_ROLES - {BREAK}
_PARTICLE_REACH = 5  # words
_ROOT, _SHORTEST_ROOT = 5, 4  # letters


class English(Language):
    code = "en"
    understood = True
    script = re.compile("[A-Za-z0-9]")

    @cached_property
    def _words(self) -> Vocabulary:
        return lexicon(self).vocabularies[self.code]

    def claim(self, prose: str) -> float:
        """The dictionary has many foreign words too, so a bare majority of them is not enough."""
        words, sets = _WORD.findall(prose.lower()), _sets()
        english = sum(map(sets["english"].__contains__, words))
        foreign = sum(map(sets["not_english"].__contains__, words))
        if english != foreign:
            return float(english > foreign)
        phrases, names = self._words.phrases, sets["caseless"]
        known = sum(word in phrases or word in names or spelling.is_known(word) for word in words)
        return float(not foreign and 3 * known >= 2 * len(words))

    def stem(self, word: str) -> str:
        return spelling.stem(word)

    def terms(self, letters: str) -> Sequence[Term]:
        words, lower = self._words, letters.lower()
        if len(letters) == 1 and letters not in "aiIu" and letters.isascii():
            return (
                Term(letters if lower == "a" else lower, IDENTIFIER, letters),
            )  # Model Y, vitamin D
        if lower != letters != "I" and (
            letters in words.phrases or (letters.isupper() and self.is_function_word(lower))
        ):
            return (Term(letters, WORD, letters),)  # Mb, US, IT
        if lower.endswith("'s") and lower not in words.rewrites:
            return (*self.terms(letters[:-2]), Term("'s", WORD, "'s"))
        return [Term(words.base(part), WORD, part) for part in words.rewrites.get(lower, [lower])]

    def is_function_word(self, key: str) -> bool:
        terms = self._words.phrases.get(key)
        return terms is not None and terms[0].role in FUNCTION_ROLES

    def in_context(self, terms: list[Term]) -> list[Term]:
        self._rejoin_particles(terms)
        found, auxiliaries = self._words.with_phrases(terms), _sets()["auxiliary"]
        if [term.key for term in found[-2:]] == ["or", "not"] and found[0].key in auxiliaries:
            del found[-2:]
        result: list[Term] = []
        opening, has_verb = True, False
        for term, after in zip(found, [*found[1:], EDGE], strict=False):
            before = result[-1] if result else EDGE
            if term.text in ("may", "one", "got"):
                term = _as_function_word(before, term, after)
            elif term.role in _MAY_BE_CONTENT:
                term = _function_word(before, term, after, has_verb)
            if term.key == "and" and any(map(_is_difference_between, result[-6:])):
                term = Term("vs", LINK, term.text)
            if term.key in auxiliaries:
                if opening and after.role is not NEGATION:
                    result.append(YES_OR_NO)
                opening, has_verb = False, True
            elif term.role is BREAK:
                opening, has_verb = True, False
            elif term.role is not GLUE and term.key != "and":
                opening = False
            result.append(term)
        return result

    def _rejoin_particles(self, words: list[Term]) -> None:
        """Makes "turn notifications off" read as "turn off notifications"."""
        particles = _sets()["particle"]
        for place, term in enumerate(words):
            if term.key not in particles:
                continue
            after = words[place + 1].key if place + 1 < len(words) else ","
            if term.key in ("on", "in") and after not in (",", "on", "in", "for"):
                continue  # a preposition
            for verb in range(place - 1, max(place - _PARTICLE_REACH, 0) - 1, -1):
                if f"{words[verb].key} {term.key}" in self._words.phrases:
                    words.insert(verb + 1, words.pop(place))
                    break

    def features(self, reading: "Reading") -> Iterable[Feature]:
        return frames.features(reading)

    def figures(self, text: str) -> Iterable[str]:
        # "One" is mostly a pronoun.
        for word in _sets()["cardinal"].intersection(_WORD.findall(text.lower())) - {"one"}:
            yield self._words.key(word)

    def inflection(self, word: str) -> str:
        return _inflection(word, self._words)

    def same_form(self, one: Word, other: Word, cached: "Reading", asked: "Reading") -> bool:
        if one.role is not WORD or self.is_misspelling(one.text, other.text):
            return True
        short, long = sorted((one.text, other.text), key=len)
        forms = {self.inflection(short), self.inflection(long)}
        if forms == {"", "plural"}:
            return is_any_number(one, cached) and is_any_number(other, asked)
        return len(forms) == 1 and short + "e" != long  # silicon is not silicone

    def same_determiner(self, one: Word, other: Word, cached: "Reading", asked: "Reading") -> bool:
        differing = {one.determiner} ^ {other.determiner}
        if "a" not in differing:
            return super().same_determiner(one, other, cached, asked)
        # "Cold" is not "a cold", nor "Visa" "a visa".
        is_name = any(one.text.capitalize() in reading.text[1:] for reading in (cached, asked))
        return "" in differing and not (is_name or one.key in _sets()["counted_otherwise"])

    def narrower(self, normal: str) -> Iterable[str]:
        if more := re.search(lexicon(self).pattern("and_more"), normal):
            yield normal[: more.start()]
        if both := re.match(lexicon(self).pattern("defined_first"), normal):
            head, tail = both["head"], normal[both.end() :]
            yield f"{head}{' of ' * (both.end('head') == both.end())}{both['topic']}{tail}"

    def capital_matters(self, word: str) -> bool:
        """For an ordinary word, such as REST or Zoom. "Hi Can I pay" only begins anew."""
        lower = word.lower()
        role = terms[0].role if (terms := self._words.phrases.get(lower)) else WORD
        may_be_name = role in (WORD, NEGATION) or (word.isupper() and role in FUNCTION_ROLES)
        is_ordinary = lower in spelling.dictionary() and lower not in _sets()["caseless"]
        names_no_other = word.istitle() and re.fullmatch(
            lexicon(self).pattern("never_a_name"), lower
        )
        return may_be_name and is_ordinary and not names_no_other

    def is_misspelling(self, one: str, other: str) -> bool:
        return spelling.is_misspelling(one, other)

    def corrections(self, word: str) -> Sequence[str]:
        is_listed = word in _sets()["caseless"] or self._words.base(word) in self._words.phrases
        return () if is_listed else spelling.corrections(word)

    def mentions(self, word: str) -> Iterable[str]:
        """A word is also found by its start: "diabetic" in "diabetes", "deaf" in "deafness"."""
        if not word.isascii():
            return (word,)
        if len(word) < _SHORTEST_ROOT or not word.isalpha():
            return ()
        # A short root turns up inside unrelated words, so it must start one.
        root = word[: max(len(word) - 3, _ROOT)]
        return (root,) if len(root) > _ROOT else (f" {root}",)


def _sets() -> Sets:
    return lexicon(LANGUAGE).sets


@lru_cache(1 << 14)
def _inflection(phrase: str, words: Vocabulary) -> str:
    for word in phrase.split():
        if word in words.past:
            return "past"
        if (base := words.base(word)) != word:
            for ending, name in ("ed", "past"), ("ing", "ongoing"), ("s", "plural"):
                if word.endswith(ending) and not word.endswith(("ss", "eed")):
                    return name
            if spelling.stem(word) != base:
                return "plural"  # children, feet
    return ""


def _is_difference_between(term: Term) -> bool:
    return term.text in ("difference between", "differences between")


def _as_function_word(before: Term, term: Term, after: Term) -> Term:
    """Settles the content words that can also be function words."""
    text = term.text
    if text == "may" and before.role not in (LINK, NUMBER) and after.role is not NUMBER:
        return Term("may", MODAL, text)
    if text == "one" and (before.key in ("the", "that", "this", "do", "can") or after.key == "of"):
        return Term(text, PERSON, text)
    if text == "got" and after.text.endswith("ed"):
        return Term("was", MODAL, text)
    return term


def _adds_nothing(before: Term, text: str, after: Term) -> bool:
    """As in "But why?", "does it really exist" and "a joke that you know"."""
    if text == "really":
        return before.role is not NEGATION and after.text in _sets()["ungradable"]
    if text in ("that", "which"):
        return before.role is WORD and after.key in ("i", "you", "we")
    return text == "but" and before.role is BREAK


def _function_word(before: Term, term: Term, after: Term, has_verb: bool) -> Term:
    """Settles the function words that have two roles."""
    text = term.text
    if text == "am" and before.role is NUMBER:
        return Term("a.m", TIME, text)
    if term.key == "is" and before.role is PERSON:
        return term._replace(role=MODAL)  # "I am hurt" is not "I hurt"
    if _adds_nothing(before, text, after):
        return term._replace(role=GLUE)
    if term.key == "do" and has_verb and after.role is not NEGATION and before.role is not ASK:
        return Term("do something", WORD, text)
    if text in ("which", "who") and before.role is WORD:
        return Term("that", QUALIFIER, text)
    if text == "when" and after.role is not BREAK and after.key not in _sets()["auxiliary"]:
        is_condition = before.role is WORD or after.role is PERSON or after.text.endswith("ing")
        return _IF if is_condition else term
    # "What is it for", "vitamin a", "a for loop", "my will".
    stranded = after.role is BREAK and (term.role is LINK or text == "a" or before.key == "use")
    if stranded or (before.key in ("a", "the", "my") and term.role in (LINK, MODAL, GLUE)):
        return Term(text.upper(), WORD, text)
    return term


LANGUAGE = English()
