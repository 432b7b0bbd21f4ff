"""The word lists, read from the text files in each language's folder.

A file is a list of sections. Commas separate phrases, and `(a/b/)` in a phrase stands for each of
its alternatives, the empty one too. Phrases match in any inflection.

A question is read by its own language's lists. One that borrows words from another language also
gets what that language knows of their meaning, but never its grammar.

| Section | A line | Meaning |
|---|---|---|
| a role, such as `[ask]` | `key = a, b` | The key and the phrases are one term of that role |
| | `a, b` | Each is a term of its own |
| `[rewrite]` | `do not = don't` | A word is spelled out before phrases are looked for |
| `[expand]` | `can not = unable to` | A phrase is read as several terms |
| `[past]`, `[form]`, `[invariant]` | `buy = bought` | Exceptions to the suffix rules |
| `[alike]` | `a, b < c, d` | `a` may stand for `b` in questions that have `c` or `d` |
| `[implied]` | `a, b < c < d ! e` | `a` and `b` add nothing where `c` and `d` are, and no `e` |
| `[contrast KIND]` | `a, b \\| c \\| d` | The sides exclude each other |
| `[address]` | `a, b \\| c` | The same, for greetings |
| `[affixes]` | `a*, *b \\| c*` | The same, for words that share the root `*` |
| `[format]` | `a, b` | One language or layout that an answer can be asked for in |
| `[set NAME]` | `a, b` | Words that a rule treats alike |
| `[pattern NAME]` | a regular expression | One alternative of `pattern(NAME)` |
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from functools import cache, lru_cache
from itertools import permutations, product
from pathlib import Path
from typing import NamedTuple, TypeAlias

from askonce.lang.language import OTHER, Language, languages
from askonce.lang.terms import FUNCTION_ROLES, NUMBER, WORD, Role, Term

_ROLES = {role.value: role for role in Role}
_SHORTEST_ROOT, _LONGEST_AFFIX = 3, 7  # letters
_GRAMMAR = "grammar", "word_classes"  # the files that are never borrowed
_HEADING = re.compile(r"\[([a-z_ ]+)\]")


Sets: TypeAlias = defaultdict[str, set[str]]


class Stance(NamedTuple):
    """One side of a set of words that exclude each other."""

    kind: str
    contrast: int
    side: int


class Condition(NamedTuple):
    """The questions in which a line of the lexicon holds."""

    needs: tuple[frozenset[str], ...]  # a key of each
    bars: frozenset[str]

    def holds(self, keys: Set[str]) -> bool:
        return self.bars.isdisjoint(keys) and not any(need.isdisjoint(keys) for need in self.needs)


class Vocabulary:
    """The words and phrases of one language, filed under their base forms."""

    def __init__(self, language: Language) -> None:
        self.phrases: dict[str, tuple[Term, ...]] = {}
        self._beginnings: set[str] = set()  # of the phrases that have several words
        self.rewrites: dict[str, list[str]] = {}
        self.past: set[str] = set()  # the irregular forms
        self._stem = language.stem
        self._bases: dict[str, str] = {}
        self._function_words: set[str] = set()
        # Forms come first, as phrases are filed under them, and expansions refer to terms.
        entries = [(section, *_entry(line)) for section, line in _listings(language)]
        for section, key, phrases in entries:
            self._learn_forms(section, key, phrases)
        for section, key, phrases in entries:
            if role := _ROLES.get(section):
                for phrase in [key, *phrases] if key else phrases:
                    name = self._filed(key or phrase) if role is WORD else key or phrase
                    self._file(phrase, (Term(name, role, phrase),))
        for section, key, phrases in entries:
            for phrase in phrases if section == "expand" else ():
                self._file(phrase, tuple(map(self.term, key.split())))

    def base(self, word: str) -> str:
        """The form that a word shares with its inflections."""
        if known := self._bases.get(word):
            return known
        base = self._stem(word)
        return word if base in self._function_words else base  # "cans" is no form of "can"

    def key(self, phrase: str) -> str:
        """The key that a phrase is read as."""
        filed = self._filed(phrase)
        return self.phrases[filed][-1].key if filed in self.phrases else filed

    def term(self, phrase: str) -> Term:
        """The term that a phrase is read as. One that is new becomes a word."""
        filed = self._filed(phrase)
        self._file(phrase, (Term(filed, NUMBER if phrase.isdigit() else WORD, phrase),))
        return self.phrases[filed][-1]

    def with_phrases(self, words: list[Term]) -> list[Term]:
        """The words with each listed phrase read as its terms. The longest wins at each place."""
        phrases, beginnings = self.phrases, self._beginnings
        found: list[Term] = []
        start, count = 0, len(words)
        while start < count:
            term = words[start]
            phrase, end = term.key, start + 1
            best, after = phrases.get(phrase), end
            while end < count and phrase in beginnings:
                phrase = f"{phrase} {words[end].key}"
                end += 1
                if phrase in phrases:
                    best, after = phrases[phrase], end
            if best is None:
                found.append(term)
            elif len(best) > 1:
                found += best
            else:
                text = " ".join([word.text for word in words[start:after]])
                found.append(Term(best[0].key, best[0].role, text))
            start = after
        return found

    def _filed(self, phrase: str) -> str:
        return " ".join(map(self.base, phrase.split()))

    def _file(self, phrase: str, terms: tuple[Term, ...]) -> None:
        filed = self._filed(phrase)
        self.phrases.setdefault(filed, terms)
        while " " in filed:
            filed = filed.rpartition(" ")[0]
            self._beginnings.add(filed)

    def _learn_forms(self, section: str, key: str, phrases: list[str]) -> None:
        if section in ("form", "past"):
            self._bases |= dict.fromkeys([key, *phrases], self._stem(key))
            self.past.update(phrases if section == "past" else ())
        elif section == "invariant":
            self._bases |= {word: word for word in phrases}
        elif section == "rewrite":
            self.rewrites |= {word: key.split() for word in phrases}
        elif _ROLES.get(section) in FUNCTION_ROLES:
            words = [word for word in (key, *phrases) if word and " " not in word]
            self._function_words.update(words)
            self._bases |= {word: word for word in words}


class Lexicon:
    """The vocabularies of some languages, and what is known of their keys."""

    def __init__(self, own: Set[Language]) -> None:
        lenders = {language.borrows for language in own}
        chosen = [each for each in languages() if each in own or each.code in lenders]
        self.vocabularies = {language.code: _vocabulary(language) for language in chosen}
        self.alike: dict[str, list[int]] = {}  # the lines that a key is in
        self.implied: dict[str, list[int]] = {}  # the same, by wording
        self.stances: dict[str, list[Stance]] = {}
        self.addresses: dict[str, Stance] = {}
        self.affixes: dict[str, list[str]] = {}  # those that each is opposed to
        self.formats: dict[str, str] = {}
        self.sets: Sets = defaultdict(set)  # wordings and their keys
        self._conditions: dict[int, Condition] = {}
        self._patterns: dict[str, list[str]] = {}
        self.opposites_by_affix = lru_cache(1 << 12)(self._opposites_by_affix)
        lines = [(each, *line) for each in chosen for line in _lines(each, each in own)]
        for number, (language, section, line) in enumerate(lines):
            if section.startswith("pattern "):
                self._patterns.setdefault(section.removeprefix("pattern "), []).append(line)
            else:
                self._learn(self.vocabularies[language.code], section, line, number)

    def pattern(self, name: str) -> str:
        """A regular expression for any line under `[pattern NAME]`."""
        return f"(?:{'|'.join(self._patterns.get(name, ['(?!)']))})"

    def are_alike(self, one: str, other: str, context: Set[str]) -> bool:
        """Whether one key may stand for the other among the keys of `context`."""
        shared = set(self.alike.get(one, ())).intersection(self.alike.get(other, ()))
        return any(self._conditions[line].holds(context) for line in shared)

    def is_implied(self, wording: str, context: Set[str]) -> bool:
        """Whether a word adds nothing to a question that has the keys of `context`."""
        return any(self._conditions[line].holds(context) for line in self.implied.get(wording, ()))

    def _opposites_by_affix(self, word: str) -> frozenset[str]:
        """The word's opposites, whether they exist or not: "unlock" and "lockless" for "lock"."""
        found: list[str] = []
        if not re.match(self.pattern("no_affix"), word):
            longest = len(word) - (_SHORTEST_ROOT if word.isascii() else 1)
            for size in range(min(longest, _LONGEST_AFFIX) + 1):
                end = len(word) - size
                for affix, root in (f"{word[:size]}*", word[size:]), (f"*{word[end:]}", word[:end]):
                    found += [opposed.replace("*", root) for opposed in self.affixes.get(affix, ())]
        return frozenset(found)

    def _learn(self, words: Vocabulary, section: str, line: str, number: int) -> None:
        kind, _, name = section.partition(" ")
        if kind in ("alike", "implied"):
            line, _, bars = line.partition(" ! ")
            line, *needs = line.split(" < ")
            keys = [frozenset(map(words.key, _phrases(listing))) for listing in (bars, *needs)]
            self._conditions[number] = Condition(tuple(keys[1:]), keys[0])
        if kind == "affixes":
            for one, other in permutations(line.split(" | "), 2):
                for affix in _phrases(one):
                    self.affixes.setdefault(affix, []).extend(_phrases(other))
        for side, listing in enumerate(line.split(" | ")):
            for phrase in _phrases(listing):
                if kind == "alike":
                    self.alike.setdefault(words.term(phrase).key, []).append(number)
                elif kind == "implied":
                    self.implied.setdefault(phrase, []).append(number)
                elif kind == "contrast":
                    stances = self.stances.setdefault(words.term(phrase).key, [])
                    stances += {Stance(name, number, side)}.difference(stances)
                elif kind == "address":
                    self.addresses[phrase] = Stance(kind, number, side)
                elif kind == "format":
                    self.formats[words.term(phrase).key] = line.split(",")[0]
                elif kind == "set":
                    self.sets[name] |= {phrase, words.key(phrase)}


def _phrases(listing: str) -> Iterator[str]:
    for phrase in listing.split(", "):
        if "(" not in phrase:
            yield phrase
            continue
        parts = re.split(r"\((.*?)\)", phrase)  # the choices are at the odd places
        choices = [part.split("/") if place % 2 else [part] for place, part in enumerate(parts)]
        yield from (" ".join("".join(choice).split()) for choice in product(*choices))


def _entry(line: str) -> tuple[str, list[str]]:
    key, _, listing = line.rpartition(" = ")
    return key, list(_phrases(listing))


def _listings(language: Language) -> list[tuple[str, str]]:
    return [line for line in _lines(language) if not line[0].startswith("pattern ")]


def _lines(language: Language, with_grammar: bool = True) -> Iterator[tuple[str, str]]:
    """Each line of a language's files, after the heading of its section."""
    for file in sorted((Path(__file__).parent / language.code).glob("*.txt")):
        if file.stem in _GRAMMAR and not with_grammar:
            continue
        section = ""
        for line in file.read_text("utf-8").splitlines():
            if heading := _HEADING.fullmatch(line):
                section = heading[1]
            elif line and not line.startswith("#"):
                yield section, line


@cache
def pattern(name: str) -> str:
    """A regular expression for any line under `[pattern NAME]`, for a text in any language."""
    lines = (line for language in (*languages(), OTHER) for line in _lines(language))
    return f"(?:{'|'.join(line for section, line in lines if section == f'pattern {name}')})"


@cache
def lexicon(*own: Language) -> Lexicon:
    """The lexicon of these languages. With none, of all: for a text that may be in any."""
    return _lexicon(frozenset(own or languages()))


_lexicon = cache(Lexicon)
_vocabulary = cache(Vocabulary)
