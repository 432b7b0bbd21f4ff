"""The rule for when there is no evidence: every difference must be explained as harmless.

The content words of the two questions are paired off: equal ones first, then those written
together or apart, misspelt, derived or synonymous. A word left over must be implied by the rest of
its question. Then the pairs must be arranged alike, and the questions framed alike. No similarity
score has a say, since the most dangerous differences score highest.
"""

from collections.abc import Callable

from askonce.match.frames import focus, reframed
from askonce.match.question import Question
from askonce.match.word_order import Pair, rearranged
from askonce.text.characters import is_emoji
from askonce.text.lexicon import lexicon
from askonce.text.reading import Reading, Word
from askonce.text.spelling import is_adverb_of, is_known, is_misspelling
from askonce.text.terms import (
    ASK,
    BREAK,
    MODAL,
    NUMBER,
    PERSON,
    SYMBOL,
    WORD,
)

_LANGUAGES = ("en", "zh")
_MOST_REPLACEMENTS = 2  # each synonym shifts the sense a little
_MOST_DIFFERING_WORDS = 6
_MOST_PARTS = 3
_ABOUT_WORDS = frozenset(
    [
        "say",
        "mean",
        "spell",
        "pronounc",
        "synonym",
        "antonym",
        "rhyme",
        "意思",
        "字",
        "词",
        "组词",
        "成语",
        "近义词",
        "反义词",
        "拼音",
        "造句",
        "读音",
    ]
)
_COMPARING = frozenset(("differenc", "vs", "区别"))
_AROUND_A_MENTION = frozenset(
    [
        "a",
        "an",
        "the",
        "is",
        "do",
        "it",
        "of",
        "by",
        "的",
        "是",
        "啊",
        "呀",
        "呢",
        "了",
        "到底",
        "究竟",
        "这",
        "这个",
        "will",
    ]
)


def unexplained(cached: Question, asked: Question) -> str | None:
    """A sentence on the first difference that may matter, or None if there is none."""
    one, other = cached.reading, asked.reading
    if one.language != other.language:
        return "The questions are in different languages."
    if one.language not in _LANGUAGES or not (one.content and other.content):
        same = [term.text for term in one.terms] == [term.text for term in other.terms]
        return None if same and one.terms else "The wording differs."
    if len(one.content ^ other.content) > _MOST_DIFFERING_WORDS:
        return "The questions differ in many words."
    if (_is_about_words(one) or _is_about_words(other)) and _mention(one) != _mention(other):
        return "The questions are about different wordings."
    return _Alignment(one, other).unexplained()


def _is_about_words(reading: Reading) -> bool:
    return not _ABOUT_WORDS.isdisjoint(reading.keys) or reading.content <= _COMPARING


def _mention(reading: Reading) -> list[str]:
    """Where words themselves are the subject, neither a synonym nor a small word is harmless."""
    return sorted(
        term.text.lower()
        for term in reading.terms
        if (term.role not in (ASK, BREAK, PERSON, MODAL) or term.text == "吗")
        and term.key not in _ABOUT_WORDS
        and term.key not in _AROUND_A_MENTION
    )


class _Alignment:
    def __init__(self, cached: Reading, asked: Reading) -> None:
        self._cached, self._asked = cached, asked
        ours, theirs = _comparable(cached, asked), _comparable(asked, cached)
        self._ours = _joined(ours, theirs)
        self._theirs = _joined(theirs, ours)
        self._partner: dict[int, int] = {}  # place among ours to place among theirs

    def unexplained(self) -> str | None:
        self._pair_equals()
        self._pair(self._respelled, len(self._ours))
        if not _defines(self._cached):
            self._pair(self._synonymous, _MOST_REPLACEMENTS)
        ours, theirs = self._unpaired()
        spare = [(self._ours[place], self._cached, self._asked) for place in ours]
        spare += [(self._theirs[place], self._asked, self._cached) for place in theirs]
        replaced = ours and theirs  # then neither is merely left unsaid
        for word, own, other in spare:
            if replaced or not self._partner or not _is_implied(word, own, other):
                side = "cached" if own is self._cached else "new"
                return f"Only the {side} question has “{word.text}”."
        pairs = self._pairs()
        if any(
            _are_two_words(a.text, b.text, self._cached) for a, b, _ in pairs if a.text != b.text
        ):
            return "The questions have different words of one root."
        if (
            _counters(self._cached) - self._asked.keys
            and _counters(self._asked) - self._cached.keys
        ):
            return "The questions count in different measures."
        negations = self._cached.tokens.count("not"), self._asked.tokens.count("not")
        if negations[0] != negations[1] or any(a.negated != b.negated for a, b, _ in pairs):
            return "The questions differ in what is negated."
        picked = {focus(self._cached), focus(self._asked)}
        said = {word.key for word, _, _ in spare}
        implied = (
            {key for key, words in lexicon().implied.items() if said & words} if said else said
        )
        return rearranged(pairs, self._cached.language, picked) or reframed(
            self._cached, self._asked, implied
        )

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

    def _pairs(self) -> list[Pair]:
        rank = {place: rank for rank, place in enumerate(sorted(self._partner.values()))}
        return [
            (self._ours[ours], self._theirs[theirs], rank[theirs])
            for ours, theirs in sorted(self._partner.items())
        ]


def _defines(reading: Reading) -> bool:
    """Near synonyms are what "what is a method" and "how do they differ" set apart."""
    definition = len(reading.content) == 1 and "what" in reading.keys
    return definition or not _COMPARING.isdisjoint(reading.keys)


def _are_two_words(one: str, other: str, reading: Reading) -> bool:
    """Folding case and inflection also merges silicon with silicone, and bear with bearing."""
    if one.swapcase() == other and one.lower() in ("m", "b", "t"):  # 5 m and 5 M
        return bool(reading.having(NUMBER))
    if one + "e" == other or one == other + "e":
        return is_known(one) and is_known(other)
    return one.endswith("ing") != other.endswith("ing") and _defines(reading)


def _counters(reading: Reading) -> set[str]:
    """A pair (双) is not a piece (件), though either may be left unsaid or be the general 个."""
    return (lexicon().sometimes_glue["counter"] & reading.keys) - reading.content - {"个"}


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


def _is_implied(word: Word, own: Reading, other: Reading) -> bool:
    if word.negated:
        return False
    if word.role is SYMBOL:  # a picture at the end is decoration, unless both have one
        return bool(is_emoji(word.text)) and word is own.placed[-1] and not other.having(SYMBOL)
    if word.key in ("mean", "意思"):  # "what does X mean" is "what is X" only for a single term
        return _defines(other)
    if word.key == "1":  # the other has 一个, which was read as "a"
        return "1" in other.keys and "1" not in other.content
    return not lexicon().implied.get(word.key, frozenset()).isdisjoint(other.keys)
