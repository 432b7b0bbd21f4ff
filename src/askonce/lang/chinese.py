"""Reads Chinese into terms.

jieba finds the word boundaries, which keeps 不锈钢 from holding a negation and 酒吧 a particle.
Its words are then joined where the lexicon knows a longer phrase, and split where they hide one.
"""

import re
from functools import lru_cache

from askonce.lang.lexicon import lexicon
from askonce.lang.numerals import HAN_NUMERALS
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
    UNIT,
    WORD,
    Term,
)

_YES_OR_NO = Term("yes_or_no", ASK, "吗")
_CAN = Term("can", MODAL, "能")
_NOT = Term("not", NEGATION, "不")
_LONGEST_PHRASE = 4  # in jieba's words
_A_NOT_A = re.compile(r"(.{1,2})[不没](?=\1)")  # 能不能, 安不安全
_COUNTED = re.compile(f"(第?)([{HAN_NUMERALS}]+)(.*)")
_POINTERS = frozenset(("这", "那", "where", "how_much", "每", "what", "第"))


def terms(run: str) -> list[Term]:
    """`run` holds Han characters only."""
    import rjieba

    phrases = lexicon().phrases
    words: list[str] = rjieba.cut(_A_NOT_A.sub("是否", run.replace("〇", "零")), False)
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
    return found


@lru_cache(1 << 14)
def _word(text: str) -> tuple[Term, ...]:
    known = lexicon()
    if text in known.phrases:
        return known.phrases[text]
    if number := _number(text):
        return number
    for size in range(len(text) - 1, 1, -1):
        if text[:size] in known.phrases:
            return known.phrases[text[:size]] + _word(text[size:])
        if text[-size:] in known.phrases:
            return _word(text[:-size]) + known.phrases[text[-size:]]
    if len(text) > 1 and text[0] in "不没未无非":
        return (_NOT, *_word(text[1:]))
    if (len(text) == 2 and _is_two_words(*text)) or _is_verb_and_object(text):
        return _word(text[0]) + _word(text[1:])
    return (Term(text, WORD, text),)


def _is_two_words(first: str, second: str) -> bool:
    """jieba's dictionary has pairs such as 我用, 能买 and 哪款."""
    return (
        first in "我你您"
        or (first in "这那哪几每" and _counts(second))
        or (first in "能要想" and second in "用买吃喝看做去换退改玩学找带开查办")
        or (first == "太" and second in "慢快大小高低多少贵长短热冷吵")
        or (first in "写填输选" and second == "错")
        or second in "吗呢啊呀"
    )


def _is_verb_and_object(text: str) -> bool:
    """jieba keeps 开发票 and 喝咖啡 whole, but they come apart when the object moves."""
    import rjieba

    return len(text) == 3 and text[0] in "开喝吃买交办" and len(rjieba.cut(text[1:], False)) == 1


def _counts(text: str) -> bool:
    known = lexicon()
    terms = known.phrases.get(text)
    return (
        text == "个人"
        or text in known.sometimes_glue["counter"]
        or (terms is not None and terms[0].role is UNIT)
    )


def _number(text: str) -> tuple[Term, ...]:
    """三年 and 第二 are numbers; 三亚 and 一直 are not."""
    match = _COUNTED.fullmatch(text)
    if match is None or (match[3] and not match[1] and not _counts(match[3])):
        return ()
    ordinal = _word("第") if match[1] else ()
    return (*ordinal, Term(match[2], NUMBER, match[2]), *(_word(match[3]) if match[3] else ()))


def in_context(found: list[Term]) -> list[Term]:
    counters = lexicon().sometimes_glue["counter"]
    result = [EDGE]
    for term, after in zip(found, [*found[1:], EDGE], strict=False):
        before = result[-1]
        if term.text in counters and (before.role is NUMBER or before.key in _POINTERS):
            if before.text == "一" and result[-2].key != "第":
                result[-1] = Term("1", GLUE, "一")  # 一个 is mostly "a"
            result.append(term._replace(role=GLUE))
        elif term.text == "个人" and (before.role is NUMBER or before.key in _POINTERS):
            result += _word("人")
        elif term.text == "月" and before.text == "个":  # 三个月 is not 三月
            result[-1:] = _word("个月")
        elif term.key == "unable":  # 用不了 is 不能用
            result[-1:] = [_CAN, _NOT, before] if before.role is WORD else [before, _NOT]
        else:
            result.append(_between(before, term, after))
    return _how_as_why(result[1:])


def _between(before: Term, term: Term, after: Term) -> Term:
    last = after.role is BREAK
    if term.role is WORD:
        sometimes = lexicon().sometimes_glue
        is_glue = (
            term.text == "个"
            or (term.text == "求" and before.role is BREAK)
            or (term.text in sometimes["final"] and last)
            or (
                term.text in sometimes["suffix"]
                and (before.role not in FUNCTION_ROLES or before.key == "了")
            )
        )
        return term._replace(role=GLUE) if is_glue else term
    if (before.role is NEGATION and term.text in ("都", "很")) or (
        before.key == "can" and term.text == "一直"
    ):
        return term._replace(role=WORD)  # 不都 is not 都不
    if term.text == "还" and after.role not in (MODAL, NEGATION, LINK):
        return term._replace(role=WORD)  # "to repay" rather than "still"
    if term.text == "会" and (last or after.key in ("的", "是")):
        return Term("会", WORD, "会")
    if term.role is NEGATION and last and (term.text in ("不", "没") or before.key == "了"):
        return _YES_OR_NO
    if term.text == "不" and before.text in ("能", "可以"):  # 能不用 is not 不能用
        return Term("不", WORD, "不")
    return _question_word(before, term, after) if term.role is ASK else term


def _question_word(before: Term, term: Term, after: Term) -> Term:
    last = after.role is BREAK
    if after.key == "的" and term.text.endswith(("什么", "谁")):
        return Term(f"{term.key}_of", ASK, term.text)
    if term.text in ("什么", "啥") and last and before.role is WORD and before.key != "叫":
        return Term("what_object", ASK, term.text)  # 兑换什么 does not ask what 兑换 is
    if term.text in ("怎么样", "咋样", "如何", "怎样") and (last or after.key == "的"):
        return Term("what_like", ASK, term.text)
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
        elif term.role not in FUNCTION_ROLES or term.text in ("才能", "才", ","):
            asking = None
    return found
