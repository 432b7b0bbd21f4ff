"""Reads a mistyped word as the word that was meant, where other questions show which that is."""

import re
from collections.abc import Callable, Container

from askonce.lang.reading import Reading, read
from askonce.lang.terms import FUNCTION_ROLES, NEGATION
from askonce.lang.words import split

_MOST_WORDS = 2  # that are checked for a slip, as each takes hundreds of look-ups
_FEWEST_USES = 2  # of the word that was meant, since one question may have it by chance


def corrected(reading: Reading, new: Container[str], uses: Callable[[str], int]) -> Reading:
    """The question with at most one of its `new` words put right.

    `uses` says how many of the other questions have a word.
    """
    # With capitals, an unknown word is a name: USPS is no slip for "uses".
    unknown = [text for key, _, text in reading.terms if key in new and text in reading.text]
    for typed in unknown[:_MOST_WORDS]:
        fitting = []
        for meant in reading.language.corrections(typed):
            terms = split(meant, reading.language)
            if any(
                role is NEGATION or (key in reading.lexicon.stances and not uses(key))
                for key, role, _ in terms
            ):
                return reading  # "ulock" may be "lock", but also "unlock"
            counts = [uses(key) for key, role, _ in terms if role not in FUNCTION_ROLES]
            fitting.append((min(counts, default=_FEWEST_USES), meant))
        if fitting and max(fitting)[0] >= _FEWEST_USES:
            return read(reading.text, re.sub(rf"\b{typed}\b", max(fitting)[1], reading.normal))
    return reading
