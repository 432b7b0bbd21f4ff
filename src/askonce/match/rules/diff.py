"""Aligns the words of two questions."""

from functools import cached_property
from typing import NamedTuple

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading
from askonce.lang.terms import NUMBER, WORD, Word

_MOST_PARTS = 3  # of a word that is typed with spaces in it


class WordPair(NamedTuple):
    """A word of the cached question, and its partner in the asked one."""

    cached: Word
    asked: Word
    place: int  # among the paired words of the asked question


class Alignment(NamedTuple):
    """The pairs in the cached question's order, and each question's words that have no partner."""

    pairs: list[WordPair]
    dropped: list[Word]
    added: list[Word]


class Diff:
    """Two questions side by side. `conflicts` and `rewording` read their edits from it."""

    def __init__(self, cached: Reading, asked: Reading) -> None:
        self.cached, self.asked = cached, asked
        self.both_ways = (cached, asked), (asked, cached)
        self.lexicon = lexicon(cached.language, asked.language)
        self.shared = cached.keys & asked.keys
        self.differing = cached.content ^ asked.content
        self.only_cached = [term for term in cached.terms if term.key not in asked.keys]
        self.only_asked = [term for term in asked.terms if term.key not in cached.keys]

    @cached_property
    def alignment(self) -> Alignment:
        """Equal words pair first, then misspellings and synonyms."""
        ours, theirs = (_joined(own.placed, other.placed) for own, other in self.both_ways)
        partner: dict[int, int] = {}
        free = dict(enumerate(theirs))
        for match in (lambda one, other: one.key == other.key), self._are_alike:
            for place, word in enumerate(ours):
                if place not in partner:
                    found = next((at for at, other in free.items() if match(word, other)), None)
                    if found is not None:
                        partner[place] = found
                        del free[found]
        rank = {place: rank for rank, place in enumerate(sorted(partner.values()))}
        pairs = [WordPair(ours[one], theirs[to], rank[to]) for one, to in sorted(partner.items())]
        dropped = [word for at, word in enumerate(ours) if at not in partner]
        return Alignment(pairs, dropped, list(free.values()))

    def _are_alike(self, one: Word, other: Word) -> bool:
        if one.role is not WORD or other.role is not WORD:
            return False
        if self.cached.language.is_misspelling(one.text, other.text):
            # With a capital, an unknown word is a name.
            return one.text in self.cached.text and other.text in self.asked.text
        sets_apart = not self.lexicon.sets["comparing"].isdisjoint(self.shared)
        return not sets_apart and self.lexicon.are_alike(one.key, other.key, self.shared)


def _joined(words: tuple[Word, ...], others: tuple[Word, ...]) -> list[Word]:
    """Joins neighbours that the other question writes as one word: "data base"."""
    own = {word.key for word in words}
    wanted = {word.text.lower(): word for word in others if word.key not in own}
    joined: list[Word] = []
    for word in words:
        joined.append(word)
        for size in range(2, min(_MOST_PARTS, len(joined)) + 1) if wanted else ():
            parts = joined[-size:]
            whole = wanted.get("".join([part.text for part in parts]).lower())
            if whole and not all(part.role is NUMBER for part in parts):
                joined[-size:] = [parts[0]._replace(key=whole.key, text=whole.text)]
                break
    return joined
