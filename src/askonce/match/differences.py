"""The rule for when there is no evidence: every difference must be explained as harmless.

The content words are paired off, and a word left over must be implied by the rest. The pairs must
then be negated and arranged alike, and the questions framed alike. No similarity score has a say,
since the most dangerous differences score highest.
"""

from askonce.match.alignment import Alignment, Pair
from askonce.match.frames import focus, reframed
from askonce.match.question import Question
from askonce.match.word_order import rearranged
from askonce.text.characters import is_emoji
from askonce.text.lexicon import lexicon
from askonce.text.reading import Reading, Word
from askonce.text.spelling import is_known
from askonce.text.terms import ASK, BREAK, NUMBER, SYMBOL, keys

_LANGUAGES = ("en", "zh")
_MOST_DIFFERING_WORDS = 6
_ABOUT_WORDS = keys(
    "say mean spell pronounc synonym antonym rhyme "
    "意思 字 词 组词 成语 近义词 反义词 拼音 造句 读音"
)
_AROUND_A_MENTION = keys("a an the is do will it of by 的 是 啊 呀 呢 了 到底 究竟 这 这个")
_ASKER = keys("i you me can could")
_COMPARING = keys("differenc vs 区别")


def unexplained(cached: Question, asked: Question) -> str | None:
    """A sentence on the first difference that may matter, or None if there is none."""
    one, other = cached.reading, asked.reading
    if one.language != other.language:
        return "The questions are in different languages."
    if one.language not in _LANGUAGES or not (one.content and other.content):
        same = [term.text for term in one.terms] == [term.text for term in other.terms]
        return None if same and one.terms else "The wording differs."
    differing = one.content ^ other.content
    if len(differing) > _MOST_DIFFERING_WORDS:
        example = next(term.text for term in other.terms + one.terms if term.key in differing)
        return f"The questions differ in “{example}” and many other words."
    if (_is_about_words(one) or _is_about_words(other)) and _mention(one) != _mention(other):
        return "The questions are about different wordings."
    return _word_for_word(one, other)


def _word_for_word(cached: Reading, asked: Reading) -> str | None:
    alignment = Alignment(cached, asked, synonyms=not _defines(cached))
    pairs, (ours, theirs) = alignment.pairs(), alignment.spare()
    if ours and theirs:
        return f"The cached question has “{ours[0].text}”, and the new one “{theirs[0].text}”."
    own, other, side = (cached, asked, "cached") if ours else (asked, cached, "new")
    for word in ours or theirs:
        if not pairs or not _is_implied(word, own, other):
            return f"Only the {side} question has “{word.text}”."
    return (
        _mispaired(pairs, cached, asked)
        or rearranged(pairs, cached.language, {focus(cached), focus(asked)})
        or reframed(cached, asked, _implied_by(ours or theirs))
    )


def _mispaired(pairs: list[Pair], cached: Reading, asked: Reading) -> str | None:
    if cached.tokens.count("not") != asked.tokens.count("not"):
        return "The questions differ in what is negated."
    for one, other, _ in pairs:
        if one.negated != other.negated:
            return f"Only one of the questions negates “{other.text}”."
        if one.text != other.text and _are_two_words(one.text, other.text, cached):
            return f"“{one.text}” and “{other.text}” are different words."
    if _counters(cached) - asked.keys and _counters(asked) - cached.keys:
        return "The questions count in different measures."
    return None


def _implied_by(words: list[Word]) -> set[str]:
    implied = lexicon().implied
    return {key for word in words for key in implied if word.key in implied[key]}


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


def _is_about_words(reading: Reading) -> bool:
    return not _ABOUT_WORDS.isdisjoint(reading.keys) or reading.content <= _COMPARING


def _mention(reading: Reading) -> list[str]:
    """Where words themselves are the subject, neither a synonym nor a small word is harmless."""
    return sorted(
        term.text.lower()
        for term in reading.terms
        if (term.role not in (ASK, BREAK) or term.text == "吗")
        and term.text not in _ASKER
        and term.key not in _ABOUT_WORDS
        and term.key not in _AROUND_A_MENTION
    )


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
