"""Pairs off the content words of two questions.

Equal words pair first, with those written together or apart. Then come misspellings and adverbs,
and last a few near synonyms.
"""

from collections.abc import Callable
from typing import NamedTuple

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading, Word
from askonce.lang.spelling import is_adverb_of, is_known, is_misspelling
from askonce.lang.terms import NUMBER, PERSON, WORD

_MOST_REPLACEMENTS = 2  # each synonym shifts the sense a little
_MOST_PARTS = 3


class Pair(NamedTuple):
    cached: Word
    asked: Word
    place: int  # among the paired words of the asked question


class Alignment:
    def __init__(self, cached: Reading, asked: Reading, *, synonyms: bool) -> None:
        self._cached, self._asked = cached, asked
        ours, theirs = _comparable(cached, asked), _comparable(asked, cached)
        self._ours = _joined(ours, theirs)
        self._theirs = _joined(theirs, ours)
        self._partner: dict[int, int] = {}  # place among ours to place among theirs
        self._pair_equals()
        self._pair(self._respelled, len(self._ours))
        if synonyms:
            self._pair(self._synonymous, _MOST_REPLACEMENTS)

    def pairs(self) -> list[Pair]:
        """In the order of the cached question."""
        rank = {place: rank for rank, place in enumerate(sorted(self._partner.values()))}
        return [
            Pair(self._ours[ours], self._theirs[theirs], rank[theirs])
            for ours, theirs in sorted(self._partner.items())
        ]

    def spare(self) -> tuple[list[Word], list[Word]]:
        """The words without a partner, of the cached question and of the asked one."""
        ours, theirs = self._unpaired()
        return [self._ours[place] for place in ours], [self._theirs[place] for place in theirs]

    def _respelled(self, one: Word, other: Word) -> bool:
        if len(one.key) == 1:
            return one.key.lower() == other.key.lower()
        if one.role is not WORD or other.role is not WORD:
            return False
        if is_adverb_of(one.text, other.text):
            return True
        return is_misspelling(one.text, other.text) and not any(
            word.text in reading.names and not is_known(word.text)
            for word, reading in ((one, self._cached), (other, self._asked))
        )

    def _synonymous(self, one: Word, other: Word) -> bool:
        return lexicon().are_alike(one.key, other.key, self._cached.keys & self._asked.keys)

    def _pair_equals(self) -> None:
        places: dict[str, list[int]] = {}
        for place, word in enumerate(self._theirs):
            places.setdefault(word.key, []).append(place)
        for place, word in enumerate(self._ours):
            if places.get(word.key):
                self._partner[place] = places[word.key].pop(0)

    def _pair(self, match: Callable[[Word, Word], bool], most: int) -> None:
        if len(self._partner) == min(len(self._ours), len(self._theirs)):
            return
        ours, theirs = self._unpaired()
        for place in ours:
            word = self._ours[place]
            partner = next((p for p in theirs if match(word, self._theirs[p])), None)
            if partner is not None and most:
                self._partner[place] = partner
                theirs.remove(partner)
                most -= 1

    def _unpaired(self) -> tuple[list[int], list[int]]:
        taken = set(self._partner.values())
        return (
            [place for place in range(len(self._ours)) if place not in self._partner],
            [place for place in range(len(self._theirs)) if place not in taken],
        )


def _comparable(reading: Reading, other: Reading) -> list[Word]:
    """A pronoun takes part only if each question has it once."""
    return [
        word
        for word in reading.placed
        if word.role is not PERSON
        or reading.tokens.count(word.key) == other.tokens.count(word.key) == 1
    ]


def _joined(words: list[Word], others: list[Word]) -> list[Word]:
    """Joins neighbours that the other question writes as one word: "data base", 北京 大学."""
    own = {word.key for word in words}
    wanted = {word.text.lower(): word for word in others if word.key not in own}
    unspaced = "".join([word.text for word in words]).lower()
    if not any(text in unspaced for text in wanted):
        return words
    joined: list[Word] = []
    for word in words:
        joined.append(word)
        for size in range(2, min(_MOST_PARTS, len(joined)) + 1):
            parts = joined[-size:]
            whole = wanted.get("".join([part.text for part in parts]).lower())
            if whole and not all(part.role is NUMBER for part in parts):
                joined[-size:] = [parts[0]._replace(key=whole.key, text=whole.text)]
                break
    return joined
