"""The rule for when there is no evidence: every difference must be explained as harmless.

The content words are paired off, and a word left over must be implied by the rest. The pairs must
then be negated and arranged alike, and the questions framed alike. No similarity score has a say,
since the most dangerous differences score highest.
"""

from itertools import product

from askonce.lang.characters import is_emoji
from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading, Word
from askonce.lang.terms import ASK, BREAK, SYMBOL, keys
from askonce.match.question import Question
from askonce.match.rules.alignment import Alignment, Pair
from askonce.match.rules.forms import are_two_words, other_article
from askonce.match.rules.frames import COMPARING, defines, focus, reframed
from askonce.match.rules.word_order import rearranged

_LANGUAGES = ("en", "zh")
_MOST_DIFFERING_WORDS = 6
_ABOUT_WORDS = keys(
    "say mean spell pronounc pronunciation synonym antonym rhym plural singular tens participl "
    "opposit etymology syllabl abbreviation acronym noun verb adjectiv adverb palindrom vowel "
    "意思 字 词 组词 成语 近义词 反义词 拼音 造句 读音 笔画 笔顺 部首 押韵 谐音 缩写 简称 用法"
)
_AROUND_A_MENTION = keys("a an the is do will it of by 的 是 啊 呀 呢 了 到底 究竟 这 这个")
_ASKER = keys("i you me can could")
_SETS = keys("双 套")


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
    alignment = Alignment(
        cached, asked, synonyms=not (defines(cached) or _are_keywords(cached, asked))
    )
    pairs, (ours, theirs) = alignment.pairs(), alignment.spare()
    if ours and theirs:
        return f"The cached question has “{ours[0].text}”, and the new one “{theirs[0].text}”."
    own, other, side = (cached, asked, "cached") if ours else (asked, cached, "new")
    for word in ours or theirs:
        if not pairs or not _is_implied(word, own, other):
            return f"Only the {side} question has “{word.text}”."
    return (
        _mispaired(pairs, cached, asked)
        or _exchanged(cached, asked)
        or rearranged(pairs, cached.language, {focus(cached), focus(asked)})
        or reframed(cached, asked, _implied_by(ours or theirs))
    )


def _are_keywords(*readings: Reading) -> bool:
    """In "python list remove", any word may be a name."""
    return all(r.language == "en" and r.content == r.keys and len(r.keys) > 2 for r in readings)


def _mispaired(pairs: list[Pair], cached: Reading, asked: Reading) -> str | None:
    if cached.tokens.count("not") != asked.tokens.count("not"):
        return "The questions differ in what is negated."
    for one, other, _ in pairs:
        if one.negated != other.negated:
            return f"Only one of the questions negates “{other.text}”."
        if one.text != other.text and are_two_words(one, other, cached, asked):
            return f"“{one.text}” and “{other.text}” are different words."
    if cached.language == "en" and (word := other_article(cached, asked)):
        return f"“{word}” stands for different things."
    if cached.language == "zh" and not _count_alike(cached, asked):
        return "The questions count in different measures."
    return None


def _exchanged(cached: Reading, asked: Reading) -> str | None:
    """Small words that say little until one takes another's place: 已经 and 正在."""
    unlike = lexicon().unlike
    ours, theirs = (
        {unlike[term.text]: term.text for term in reading.terms if term.text in unlike}
        for reading in (cached, asked)
    )
    for one, other in product(sorted(ours.keys() - theirs), sorted(theirs.keys() - ours)):
        if one[0] == other[0]:
            return f"The cached question has “{ours[one]}”, and the new one “{theirs[other]}”."
    return None


def _implied_by(words: list[Word]) -> set[str]:
    implied = lexicon().implied.items()
    return {key for word in words for key, setting in implied if setting.fits({word.key})}


def _is_implied(word: Word, own: Reading, other: Reading) -> bool:
    if word.negated:
        return False
    if word.role is SYMBOL:  # a picture at the end is decoration, unless both have one
        return bool(is_emoji(word.text)) and word is own.placed[-1] and not other.having(SYMBOL)
    if word.key in ("mean", "意思"):  # "what does X mean" is "what is X" only for a single term
        return defines(other)
    if word.key == "1":  # the other has 一个, which was read as "a"
        return "1" in other.keys and "1" not in other.content
    setting = lexicon().implied.get(word.key)
    return setting is not None and setting.fits(other.keys)


def _is_about_words(reading: Reading) -> bool:
    return not _ABOUT_WORDS.isdisjoint(reading.keys) or reading.content <= COMPARING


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


def _count_alike(cached: Reading, asked: Reading) -> bool:
    """A pair (双) is not a piece (件), though either may be left unsaid, and 个 is any piece."""
    counters = lexicon().sometimes_glue["counter"]
    ours = (counters & cached.keys) - cached.content - asked.keys
    theirs = (counters & asked.keys) - asked.content - cached.keys
    return not (ours and theirs) or ({"个"} in (ours, theirs) and _SETS.isdisjoint(ours | theirs))
