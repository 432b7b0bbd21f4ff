"""What is known of English and Chinese words, read from the text files beside this module.

A file is a list of sections. Commas separate phrases, and `(a/b/)` in a phrase stands for each of
its alternatives, the empty one too. English phrases match in any inflection.

| Section | A line | Meaning |
|---|---|---|
| a role, such as `[ask]` | `key = a, b` | The key and the phrases are one term of that role |
| | `a, b` | Each is a term of its own |
| `[rewrite]` | `do not = don't` | A word is spelled out before phrases are looked for |
| `[expand]` | `can not = 无法` | A phrase is read as several terms |
| `[past]`, `[form]`, `[invariant]` | `buy = bought` | Exceptions to the English suffix rules |
| `[counter]`, `[final]`, `[suffix]` | `a, b` | Chinese words that are glue in one place only |
| `[alike]` | `a, b` | Either may stand for the other, all else being equal |
| | `a, b < c, d` | The same, in questions that have `c` or `d` |
| | `a, b ! c, d` | The same, except in questions that have `c` or `d` |
| `[implied]` | `a < b, c` | `a` adds nothing to a question that has `b` or `c` |
| | `a < b < c, d` | The same, for one that has `b`, and `c` or `d` |
| `[unlike]` | `a, b \\| c` | Harmless to add or drop, but not to exchange across the bar |
| `[contrast KIND]` | `a, b \\| c \\| d` | The sides exclude each other |
| `[format]` | `a, b` | One language or layout that an answer can be asked for in |
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Set
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from askonce.lang.characters import has_han
from askonce.lang.inflection import strip_inflection
from askonce.lang.terms import FUNCTION_ROLES, NUMBER, WORD, Role, Term

_ROLES = {role.value: role for role in Role}
_PLACES = ("counter", "final", "suffix")


class Stance(NamedTuple):
    """One side of a set of words that exclude each other."""

    kind: str
    contrast: int
    side: int


class Setting(NamedTuple):
    """The questions in which a line of the lexicon holds."""

    needs: tuple[frozenset[str], ...]  # a key of each
    bars: frozenset[str]

    def fits(self, keys: Set[str]) -> bool:
        return self.bars.isdisjoint(keys) and not any(need.isdisjoint(keys) for need in self.needs)


class Lexicon:
    def __init__(self, lines: list[tuple[str, str]]) -> None:
        self.phrases: dict[str, tuple[Term, ...]] = {}
        self.beginnings: set[str] = set()  # of the English phrases of several words
        self.rewrites: dict[str, list[str]] = {}
        self.sometimes_glue: dict[str, set[str]] = {place: set() for place in _PLACES}
        self.alike: defaultdict[str, set[int]] = defaultdict(set)
        self.implied: dict[str, Setting] = {}
        self.unlike: dict[str, tuple[int, int]] = {}  # a wording's line and side
        self.stances: defaultdict[str, list[Stance]] = defaultdict(list)
        self.formats: dict[str, str] = {}
        self._settings: dict[int, Setting] = {}
        self._bases: dict[str, str] = {}
        self._irregular: set[str] = set()
        self._function_words: set[str] = set()
        # Forms come first, as phrases are filed under them, and what refers to terms comes last.
        for section, line in lines:
            self._learn_forms(section, line)
        for section, line in lines:
            if section in _ROLES:
                self._learn_terms(_ROLES[section], line)
        for number, (section, line) in enumerate(lines):
            self._learn_relations(section, line, number)

    def base(self, word: str) -> str:
        """The form that an English word shares with its inflections."""
        if known := self._bases.get(word):
            return known
        base = strip_inflection(word)
        return word if base in self._function_words else base  # "cans" is no form of "can"

    def is_past(self, word: str) -> bool:
        """Whether an English word is a past tense or participle."""
        return word in self._irregular or (word.endswith("ed") and self.base(word) != word)

    def key(self, phrase: str) -> str:
        """The key that a phrase is read as."""
        filed = self._filed(phrase)
        return self.phrases[filed][-1].key if filed in self.phrases else filed

    def are_alike(self, one: str, other: str, context: Set[str]) -> bool:
        """Whether one key may stand for the other among the keys of `context`."""
        shared = self.alike.get(one, set()) & self.alike.get(other, set())
        return any(self._settings[line].fits(context) for line in shared)

    def _filed(self, phrase: str) -> str:
        return phrase if has_han(phrase) else " ".join(map(self.base, phrase.split()))

    def _file(self, phrase: str, terms: tuple[Term, ...]) -> None:
        filed = self._filed(phrase)
        self.phrases.setdefault(filed, terms)
        while " " in filed:
            filed = filed.rpartition(" ")[0]
            self.beginnings.add(filed)

    def _learn_forms(self, section: str, line: str) -> None:
        key, phrases = _entry(line)
        if section in ("form", "past"):
            self._bases |= dict.fromkeys([key, *phrases], strip_inflection(key))
            self._irregular.update(phrases if section == "past" else ())
        elif section == "invariant":
            self._bases |= {word: word for word in phrases}
        elif section == "rewrite":
            self.rewrites |= {word: key.split() for word in phrases}
        elif section in _PLACES:
            self.sometimes_glue[section].update(phrases)
        elif _ROLES.get(section) in FUNCTION_ROLES:
            words = [word for word in (key, *phrases) if word and " " not in word]
            self._function_words.update(words)
            self._bases |= {word: word for word in words}

    def _learn_terms(self, role: Role, line: str) -> None:
        key, phrases = _entry(line)
        for phrase in [key, *phrases] if key else phrases:
            filed = self._filed(key or phrase) if role is WORD else key or phrase
            self._file(phrase, (Term(filed, role, phrase),))

    def _learn_relations(self, section: str, line: str, number: int) -> None:
        if section == "expand":
            key, phrases = _entry(line)
            for phrase in phrases:
                self._file(phrase, tuple(map(self._term, key.split())))
        elif section in _PLACES:
            for phrase in _phrases(line):
                self._term(phrase)
        elif section == "alike":
            words, self._settings[number] = self._with_setting(line)
            for phrase in _phrases(words):
                self.alike[self._term(phrase).key].add(number)
        elif section == "implied":
            word, setting = self._with_setting(line)
            self.implied[self.key(word)] = setting
        elif section == "unlike":
            for side, names in enumerate(line.split(" | ")):
                self.unlike |= dict.fromkeys(_phrases(names), (number, side))
        elif section == "format":
            self.formats |= {self._term(name).key: line.split(",")[0] for name in _phrases(line)}
        elif section.startswith("contrast "):
            for side, names in enumerate(line.split(" | ")):
                for key in {self._term(name).key for name in _phrases(names)}:
                    self.stances[key].append(Stance(section.split()[1], number, side))

    def _with_setting(self, line: str) -> tuple[str, Setting]:
        line, _, bars = line.partition(" ! ")
        words, *needs = line.split(" < ")
        return words, Setting(tuple(map(self._keys, needs)), self._keys(bars))

    def _keys(self, listing: str) -> frozenset[str]:
        return frozenset(map(self.key, _phrases(listing))) - {""}

    def _term(self, phrase: str) -> Term:
        if phrase.isdigit():
            return Term(phrase, NUMBER, phrase)
        filed = self._filed(phrase)
        self._file(phrase, (Term(filed, WORD, phrase),))
        return self.phrases[filed][-1]


def _phrases(listing: str) -> Iterator[str]:
    for pattern in listing.split(", "):
        choices = [
            part[1:-1].split("/") if part.startswith("(") else [part]
            for part in re.split(r"(\(.*?\))", pattern)
        ]
        yield from (" ".join("".join(choice).split()) for choice in product(*choices))


def _entry(line: str) -> tuple[str, list[str]]:
    key, _, listing = line.rpartition(" = ")
    return key, list(_phrases(listing))


def _lines() -> Iterator[tuple[str, str]]:
    for file in sorted(files(__name__).iterdir(), key=lambda file: file.name):
        section = ""
        for line in file.read_text("utf-8").splitlines() if file.name.endswith(".txt") else ():
            if line.startswith("["):
                section = line.strip("[]")
            elif line and not line.startswith("#"):
                yield section, line


@cache
def lexicon() -> Lexicon:
    return Lexicon(list(_lines()))
