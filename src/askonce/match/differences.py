"""The rule for when there is no evidence: every difference must be explained as harmless.

The content words of the two questions are paired off: equal ones first, then those written
together or apart, misspelt, derived or synonymous. A word left over must be implied by the rest of
its question. Then the pairs must be arranged alike, and the questions framed alike. No similarity
score has a say, since the most dangerous differences score highest.
"""

from collections import Counter
from collections.abc import Callable

from askonce.match.frames import reframed
from askonce.match.question import Question
from askonce.match.word_order import Pair, rearranged
from askonce.text.characters import is_emoji
from askonce.text.lexicon import lexicon
from askonce.text.reading import Reading, Word
from askonce.text.spelling import is_derived, is_misspelling
from askonce.text.terms import Role

_LANGUAGES = ("en", "zh")
_MOST_REPLACEMENTS = 2  # each synonym shifts the sense a little
_MOST_PARTS = 3


def unexplained(cached: Question, asked: Question) -> str | None:
    """A sentence on the first difference that may matter, or None if there is none."""
    one, other = cached.reading, asked.reading
    if one.language != other.language:
        return "The questions are in different languages."
    if one.language not in _LANGUAGES or not (one.content and other.content):
        same = [term.text for term in one.terms] == [term.text for term in other.terms]
        return None if same and one.terms else "The wording differs."
    return _Alignment(one, other).unexplained()


class _Alignment:
    def __init__(self, cached: Reading, asked: Reading) -> None:
        self._cached, self._asked = cached, asked
        ours, theirs = _comparable(cached, asked), _comparable(asked, cached)
        self._ours = _joined(ours, theirs)
        self._theirs = _joined(theirs, ours)
        self._partner: dict[int, int] = {}  # place among ours to place among theirs

    def unexplained(self) -> str | None:
        self._pair_equals()
        self._pair(_respelled, len(self._ours))
        self._pair(_synonymous, _MOST_REPLACEMENTS)
        ours, theirs = self._unpaired()
        spare = [(self._ours[place], self._cached, self._asked) for place in ours]
        spare += [(self._theirs[place], self._asked, self._cached) for place in theirs]
        for word, own, other in spare:
            if not _is_implied(word, own, other) or not self._partner:
                side = "cached" if own is self._cached else "new"
                return f"Only the {side} question has “{word.text}”."
        pairs = self._pairs()
        negations = self._cached.tokens.count("not"), self._asked.tokens.count("not")
        if negations[0] != negations[1] or any(a.negated != b.negated for a, b, _ in pairs):
            return "The questions differ in what is negated."
        implied = lexicon().implied
        kinds = {key for key in _KINDS if any(word.key in implied[key] for word, _, _ in spare)}
        if "how_much" in implied and implied["how_much"] & self._cached.content:
            kinds.add("how_much")
        return rearranged(pairs, self._cached.language) or reframed(
            self._cached, self._asked, kinds
        )

    def _pair_equals(self) -> None:
        places: dict[str, list[int]] = {}
        for place, word in enumerate(self._theirs):
            places.setdefault(word.key, []).append(place)
        for place, word in enumerate(self._ours):
            if places.get(word.key):
                self._partner[place] = places[word.key].pop(0)

    def _pair(self, match: Callable[[Word, Word], bool], most: int) -> None:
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

    def _pairs(self) -> list[Pair]:
        rank = {place: rank for rank, place in enumerate(sorted(self._partner.values()))}
        return [
            (self._ours[ours], self._theirs[theirs], rank[theirs])
            for ours, theirs in sorted(self._partner.items())
        ]


_KINDS = ("how_much", "why", "how", "where", "when")


def _comparable(reading: Reading, other: Reading) -> list[Word]:
    """A pronoun takes part only if both questions have it equally often."""
    people = Counter(word.key for word in reading.placed if word.role is Role.PERSON)
    uneven = {key for key, count in people.items() if other.tokens.count(key) != count}
    return [word for word in reading.placed if word.key not in uneven]


def _joined(words: list[Word], others: list[Word]) -> list[Word]:
    """Joins neighbours that the other question writes as one word: "data base", 北京 大学."""
    own = {word.key for word in words}
    wanted = {word.text.lower(): word for word in others if word.key not in own}
    joined: list[Word] = []
    for word in words:
        joined.append(word)
        for size in range(2, min(_MOST_PARTS, len(joined)) + 1) if wanted else ():
            parts = joined[-size:]
            whole = wanted.get("".join([part.text for part in parts]).lower())
            if whole and not all(part.role is Role.NUMBER for part in parts):
                joined[-size:] = [parts[0]._replace(key=whole.key, text=whole.text)]
                break
    return joined


def _respelled(one: Word, other: Word) -> bool:
    if one.role is not Role.WORD or other.role is not Role.WORD:
        return False
    if len(one.key) == 1:
        return one.key.lower() == other.key.lower()
    return is_derived(one.text, other.text) or is_misspelling(one.text, other.text)


def _synonymous(one: Word, other: Word) -> bool:
    alike = lexicon().alike
    return one.key in alike and not alike[one.key].isdisjoint(alike.get(other.key, ()))


def _is_implied(word: Word, own: Reading, other: Reading) -> bool:
    if word.negated:
        return False
    if word.role is Role.SYMBOL:  # a picture at the end is decoration, unless both have one
        return is_emoji(word.text) and word is own.placed[-1] and not other.having(Role.SYMBOL)
    if word.key == "1" and word.text == "one":
        return not word.link
    return not lexicon().implied.get(word.key, frozenset()).isdisjoint(other.keys)
