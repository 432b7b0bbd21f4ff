"""The interface of a language, the default that implements it, and the choice among them."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from askonce.lang.characters import VERBATIM, may_hold_verbatim
from askonce.lang.features import PRESENT, Feature, in_tense
from askonce.lang.terms import WORD, Term, Word

if TYPE_CHECKING:
    from askonce.lang.reading import Reading


class Language:
    """What the rules need to know of a language. As it stands, it serves all unknown ones.

    The default fails closed: each word is content and equals only itself, and since `understood`
    is false, no rule takes the absence of a known conflict for agreement.
    """

    code = "other"
    understood = False
    borrows = "en"  # the language whose words, units and abbreviations turn up in this one
    script = re.compile(r"\w")  # only a text that has such a character is offered to `claim`

    def claim(self, prose: str) -> float:
        """How surely the text is in this language. The highest claim above zero wins."""
        return 0.0

    def fold(self, text: str) -> str:
        """The text with this language's script in the variant that the normal form uses."""
        return text

    def stem(self, word: str) -> str:
        """The form that a lower-case word shares with its regular inflections."""
        return word

    def terms(self, letters: str) -> Sequence[Term]:
        """Reads a run of letters that has no space in it."""
        # Python lowers the Turkish İ to two characters.
        key = (letters[0].replace("İ", "i") + letters[1:]).lower()
        return (Term(key, WORD, letters),)

    def in_context(self, terms: list[Term]) -> list[Term]:
        """Joins set phrases, and settles the role of words that have several."""
        return terms

    def features(self, reading: "Reading") -> Iterable[Feature]:
        """What the grammar says of each word: its tense, who does it, and whose it is."""
        return [in_tense(key, PRESENT) for key in reading.words]

    def figures(self, text: str) -> Iterable[str]:
        """The numbers that a text spells out in words, in digits."""
        return ()

    def inflection(self, word: str) -> str:
        """One of "past", "ongoing" and "plural", or empty for a word's plain form."""
        return ""

    def same_form(self, one: Word, other: Word, cached: "Reading", asked: "Reading") -> bool:
        """Whether two wordings of one word have the same tense and number, as far as it matters."""
        return True

    def same_determiner(self, one: Word, other: Word, cached: "Reading", asked: "Reading") -> bool:
        """Whether a word stands for the same thing in both questions."""
        shared = cached.keys & asked.keys
        differing = {one.determiner} ^ {other.determiner}
        return all(cached.lexicon.is_implied(word, shared) for word in differing - {""})

    def narrower(self, normal: str) -> Iterable[str]:
        """The questions that this one only adds to, by asking for reasons or a definition."""
        return ()

    def capital_matters(self, word: str) -> bool:
        """Whether a word that is typed with capitals may be another word without them."""
        return True

    def is_misspelling(self, one: str, other: str) -> bool:
        """Whether one of the two is surely a slip for the other."""
        return False

    def corrections(self, word: str) -> Sequence[str]:
        """What may have been meant by a word that does not exist."""
        return ()

    def mentions(self, word: str) -> Iterable[str]:
        """Pieces of text that give the word away, whatever stands around them."""
        # Endings vary, and many scripts put no space between words.
        return (word[: max(len(word) - 2, 4)],) if len(word) > 3 or not word.isascii() else ()


OTHER = Language()


@cache
def languages() -> tuple[Language, ...]:
    """The `LANGUAGE` of each folder beside this module."""
    folders = sorted(path.parent.name for path in Path(__file__).parent.glob("*/__init__.py"))
    return tuple(import_module(f"{__package__}.{name}").LANGUAGE for name in folders)


def language_of(text: str) -> Language:
    """The language that a text is in. Quotations and links have no say."""
    prose = VERBATIM.sub(" ", text) if may_hold_verbatim(text) else text
    best, highest = OTHER, 0.0
    for language in languages():
        if language.script.search(prose) and (claim := language.claim(prose)) > highest:
            best, highest = language, claim
    return best
