"""Chinese.

jieba finds the word boundaries, which keeps 不锈钢 from holding a negation and 酒吧 a particle.
Its words are then joined where the vocabulary has a longer phrase, and split where they hide one.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

from askonce.lang.characters import HAN, has_han
from askonce.lang.en import LANGUAGE as ENGLISH
from askonce.lang.features import Feature
from askonce.lang.language import Language
from askonce.lang.lexicon import lexicon
from askonce.lang.terms import (
    ASK,
    BREAK,
    EDGE,
    FUNCTION_ROLES,
    GLUE,
    LINK,
    MODAL,
    NEGATION,
    NUMBER,
    QUALIFIER,
    UNIT,
    WORD,
    YES_OR_NO,
    Term,
)
from askonce.lang.zh import frames
from askonce.lang.zh.numerals import NUMERALS, value

if TYPE_CHECKING:
    from askonce.lang.reading import Reading

_CAN = Term("can", MODAL, "can")
_NOT = Term("not", NEGATION, "不")
_LONGEST_PHRASE = 4  # in jieba's words
_A_NOT_A = re.compile(r"(.{1,2})[不没](?=\1)")  # 能不能, 安不安全
_COUNTED = re.compile(f"(第?)([{NUMERALS}]+)(.*)")
_FIGURE = re.compile(
    rf"(?<![{NUMERALS}])(?!一[个次点种]|[十千万]分|[百千万])[{NUMERALS}]{{1,16}}"
    r"(?=[个天年月日周元块次岁倍折位件张]|小时|分钟|公[里斤])"
)
_KANA_OR_HANGUL = re.compile("[ぁ-ゖァ-ヺ가-힣]")
_LATIN_WORD = re.compile("[a-z]+")


class Chinese(Language):
    code = "zh"
    understood = True
    script = re.compile(f"[{HAN}]+")

    @cached_property
    def _simplify(self) -> Callable[[str], str]:
        import opencc

        convert: Callable[[str], str] = opencc.OpenCC("t2s").convert
        return convert

    def claim(self, prose: str) -> float:
        """Chinese questions borrow English nouns, while English ones only quote Chinese."""
        if len(_KANA_OR_HANGUL.findall(prose)) > 1:
            return 0.0
        words = _LATIN_WORD.findall(prose.lower())
        english = sum(map(lexicon(ENGLISH).sets["english"].__contains__, words))
        han = sum(map(len, self.script.findall(prose)))
        return 2.0 * (han > 3 * english - 3 * (han > len(words)))

    def fold(self, text: str) -> str:
        return self.script.sub(lambda run: self._simplify(run[0]), text)

    def stem(self, word: str) -> str:
        return ENGLISH.stem(word)

    def terms(self, letters: str) -> Sequence[Term]:
        if not has_han(letters):
            return list(map(_borrowed, ENGLISH.terms(letters)))
        import rjieba

        phrases = _phrases()
        words: list[str] = rjieba.cut(_A_NOT_A.sub("是否", letters.replace("〇", "零")), False)
        found: list[Term] = []
        start = 0
        while start < len(words):
            for end in range(min(start + _LONGEST_PHRASE, len(words)), start + 1, -1):
                if known := phrases.get("".join(words[start:end])):
                    found += known
                    break
            else:
                end = start + 1
                found += _word(words[start])
            start = end
        return _with_values(found)

    def in_context(self, terms: list[Term]) -> list[Term]:
        sets = lexicon(LANGUAGE).sets
        result = [EDGE]
        for term, after in zip(terms, [*terms[1:], EDGE], strict=False):
            before = result[-1]
            counted = before.role is NUMBER or before.key in sets["counted"]
            if counted and term.text in sets["counter"]:
                if before.text == "一" and result[-2].key != "第":
                    result[-1] = Term("一", QUALIFIER, "一")  # 一个 is mostly "a"
                result.append(term._replace(role=GLUE if term.text == "个" else QUALIFIER))
            elif counted and term.text == "个人":
                result += _word("人")
            elif term.text == "月" and before.text == "个":  # 三个月 is not 三月
                result[-1:] = _word("个月")
            elif term.key == "unable":  # 用不了 is 不能用
                result[-1:] = [_CAN, _NOT, before] if before.role is WORD else [before, _NOT]
            else:
                result.append(_by_neighbours(before, term, after))
        return _how_as_why(result[1:])

    def features(self, reading: "Reading") -> Iterable[Feature]:
        return frames.features(reading)

    def figures(self, text: str) -> Iterable[str]:
        return map(value, _FIGURE.findall(text))

    def capital_matters(self, word: str) -> bool:
        return False  # a Latin word among Chinese ones is a name in any case

    def mentions(self, word: str) -> Iterable[str]:
        """王小明 is also 小明, and 抑郁症 is also 抑郁."""
        if word.isascii() or len(word) == 1:
            return ()
        return (word[:2], word[1:]) if len(word) == 3 else (word,)


@cache
def _phrases() -> dict[str, tuple[Term, ...]]:
    return lexicon(LANGUAGE).vocabularies["zh"].phrases


def _borrowed(term: Term) -> Term:
    """An English word. Even a function word is content here, as in for循环."""
    terms = _phrases().get(term.key) or lexicon(LANGUAGE).vocabularies["en"].phrases.get(
        term.key, ()
    )
    if len(terms) == 1 and terms[0].role not in FUNCTION_ROLES:
        return terms[0]._replace(text=term.text)
    return term._replace(key=term.key.lower())


@lru_cache(1 << 14)
def _word(text: str) -> tuple[Term, ...]:
    phrases = _phrases()
    if text in phrases:
        return phrases[text]
    number = _COUNTED.fullmatch(text)  # 三年 and 第二 are numbers; 三亚 and 一直 are not
    if number and (number[1] or not number[3] or _counts(number[3])):
        ordinal, unit = (_word(part) if part else () for part in (number[1], number[3]))
        return (*ordinal, Term(number[2], NUMBER, number[2]), *unit)
    for size in range(len(text) - 1, 1, -1):
        if text[:size] in phrases:
            return phrases[text[:size]] + _word(text[size:])
        if text[-size:] in phrases:
            return _word(text[:-size]) + phrases[text[-size:]]
    if len(text) > 1 and text[0] in "不没未无非":
        return (_NOT, *_word(text[1:]))
    if re.fullmatch(lexicon(LANGUAGE).pattern("two_words"), text) or (
        text[0] in "这那哪几每" and _counts(text[1:])
    ):
        return _word(text[0]) + _word(text[1:])
    return (Term(text, WORD, text),)


def _counts(text: str) -> bool:
    """Whether it is a measure word or a unit."""
    terms = _phrases().get(text)
    return (
        text == "个人"
        or text in lexicon(LANGUAGE).sets["counter"]
        or bool(terms and terms[0][1] is UNIT)
    )


def _with_values(terms: list[Term]) -> list[Term]:
    """Joins the pieces that jieba cuts a numeral into, and keys it by its value."""
    result: list[Term] = []
    for term in terms:
        if term.role is NUMBER and term.key[0] in NUMERALS:
            joins = result and result[-1].role is NUMBER and result[-1].text[0] in NUMERALS
            text = result.pop().text + term.text if joins else term.text
            term = Term(value(text), NUMBER, text)
        result.append(term)
    return result


def _by_neighbours(before: Term, term: Term, after: Term) -> Term:
    """Settles the words that have two roles."""
    text, last = term.text, after.role is BREAK
    if text == "个" or (last and text in lexicon(LANGUAGE).sets["final"]):
        return term._replace(role=GLUE)
    if text == "还" and after.role not in (MODAL, NEGATION, LINK):
        return term._replace(role=WORD)  # "to repay" rather than "still"
    if text == "的" and last:
        return Term("did", MODAL, text)  # 在哪买的 is about the past
    if term.role is NEGATION and last and (text in ("不", "没") or before.key == "了"):
        return YES_OR_NO
    if (text == "不" and before.text in ("能", "可以")) or (text == "都" and before.key == "not"):
        return Term(text, WORD, text)  # 能不用 is not 不能用, nor 不都 都不
    if term.role is ASK and after.key == "的" and text.endswith(("什么", "谁")):
        return Term(f"{term.key}_of", ASK, text)
    if text in ("什么", "啥") and last and before.role is WORD and before.key != "叫":
        return Term("what_object", ASK, text)  # 兑换什么 does not ask what 兑换 is
    if text in ("怎么样", "咋样", "如何", "怎样") and (last or after.key == "的"):
        return Term("what_like", ASK, text)
    return term


def _how_as_why(found: list[Term]) -> list[Term]:
    """怎么 asks why when a negation follows: 怎么还没到."""
    asking = None
    for place, term in enumerate(found):
        if term.text in ("怎么", "咋"):
            asking = place
        elif asking is not None and term.role is NEGATION:
            if not any(later.key in ("让", "被", "用") for later in found[place + 1 : place + 2]):
                found[asking] = Term("why", ASK, "怎么")
        elif term.role not in FUNCTION_ROLES or term.role is BREAK or term.text in ("才能", "才"):
            asking = None
    return found


LANGUAGE = Chinese()
