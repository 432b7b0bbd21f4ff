"""Cuts a normal form into terms."""

import re
from functools import lru_cache
from itertools import chain

from askonce.lang import chinese, english
from askonce.lang.characters import EMOJI_JOINERS, HAN, MOOD_EMOJI, QUOTED, URL
from askonce.lang.lexicon import lexicon
from askonce.lang.numerals import NUMBER_WORDS, SCALES, from_digits, from_han, from_words
from askonce.lang.terms import BREAK, IDENTIFIER, NUMBER, QUOTATION, SYMBOL, UNIT, WORD, Term

_LETTER = f"[^\\W{HAN}]"
_NAMED_SIGN = "(?!是什么|是啥|的|运算符|符号|号|表示|代表)"  # the ! of "C语言里!是什么"
_PIECE = re.compile(
    r"(?P<words>(?:[a-z]+(?: (?![-–—,] )|\Z))+)"  # plain chunks, many in one match
    rf"|(?P<chunk>(?!https?://|www\.)(?:(?<![^\s(=,{HAN}])(?:--?|[.#/@\\])|°)?{_LETTER}+"
    rf"(?:(?:[-./:@\\']|(?<=\d),(?=\d{{3}}(?!\d))){_LETTER}+)*(?:\+\+|#)?)"
    rf"|(?P<han>[{HAN}]+)|(?P<quotation>{QUOTED})|(?P<link>{URL})"
    rf"|(?P<stop>(?<=[\w\"'”」》)\]%+#])(?!(?<=\d)!|(?<=\b[a-z])[!?]|(?<=[A-Za-z])~|!=)"
    rf"(?:[,.;:?!~]+{_NAMED_SIGN}| [-–—,] |- )|[—–]+)"
    rf"|(?P<ignored>[【】·{EMOJI_JOINERS}]|(?<=s)'|(?<=[,.?!])[{MOOD_EMOJI}]+)"
    r"|(?P<sign>[-+*/=<>&|^!?.:~]+|\S)"
)
_BREAK = Term(",", BREAK, ",")
_NUMBER = re.compile(r"-?\d+(?:[-.,/:]\d+)*(?:st|nd|rd|th)?")
_MEASURE = re.compile(r"(-?\d[\d.,:]*)-?([^\W\d_]+(?:[-/][^\W\d_]+)*)")
_VERSIONED = re.compile(r"([A-Za-z]{4,})-?(\d[\d.]{0,5})")
_RUN_ON = re.compile(r"([a-z]+)\.(I|Wh[a-z]+|How|Can|Could|Would|Is|It|My|The|Please)")
_WORDS = re.compile(r"[^\W\d_]+(?:['/-][^\W\d_]+)*")
_CASE_MATTERS = re.compile(r"^-|[_/\\]|[a-z].*[A-Z]|^[\d.]+[MBT]$")
_OPERATOR = re.compile(r"[-+*/=<>^×÷&|]")
_UNIT_FIRST = frozenset(("$", "€", "£", "¥", "￥", "₹", "rs", "inr", "usd", "百分之"))
_VARIANTS = frozenset(("pro", "ultra", "mini", "lite", "ti", "xl", "se"))  # as in iPhone 15 Pro
_LONGEST_NUMERAL = 24


def scan(normal: str, language: str) -> list[Term]:
    found: list[Term] = []
    chunk = _chunk_among_chinese if language == "zh" else _chunk
    for piece in _PIECE.finditer(normal):
        kind, text = piece.lastgroup, piece[0]
        if kind == "words":
            found += chain.from_iterable(map(chunk, text.split()))
        elif kind == "chunk":
            found += chunk(text)
        elif kind == "han":
            found += chinese.terms(text)
        elif kind == "stop":
            formula = "-" in text and found[-1:] and found[-1].role is NUMBER
            found.append(Term("-", SYMBOL, "-") if formula else _BREAK)
        elif kind == "quotation":
            quoted = text.strip(text[0] + text[-1])
            found.append(Term(f'"{quoted}"', QUOTATION, quoted))
        elif kind == "link":
            found.append(Term(text, IDENTIFIER, text))
        elif kind == "sign" and not _is_closing(text, piece.end() == len(normal), found):
            found.append(_sign(text, normal))
    if NUMBER in [term.role for term in found]:
        found = _numbers(found)
    return chinese.in_context(found) if language == "zh" else english.terms(found)


def _is_closing(sign: str, last: bool, found: list[Term]) -> bool:
    """The "??" of "is the pool heated ??", but not of "what is ??"."""
    return (
        last
        and not sign.strip("?!")
        and len(found) > 3
        and found[-1].role is WORD
        and len(found[-1].text) > 3
    )


def _sign(text: str, normal: str) -> Term:
    if text in "()" and not _OPERATOR.search(normal):
        return _BREAK
    known = lexicon().phrases.get(text)
    is_unit = known is not None and known[0].role is UNIT
    return known[0] if known and is_unit else Term(text, SYMBOL, text)


@lru_cache(1 << 12)
def _chunk_among_chinese(text: str) -> tuple[Term, ...]:
    return tuple(map(english.among_chinese, _chunk(text)))


@lru_cache(1 << 14)
def _chunk(text: str) -> tuple[Term, ...]:
    """Letters and digits with no space between: a word, a figure, both, or a code."""
    phrases = lexicon().phrases
    if _NUMBER.fullmatch(text):
        return (Term(from_digits(text), NUMBER, text),)
    if text.lower() in phrases and not text.isalpha():  # 2fa, km/h, °c
        return (Term(text.lower(), WORD, text),)
    if measure := _MEASURE.fullmatch(text):
        figure, rest = _chunk(measure[1]), _chunk(measure[2])
        if (
            ("-" in text[1:] and len(measure[2]) > 2)
            or rest[0].key in ("am", "pm")
            or _is_unit(rest[0].key)
        ):
            return figure + rest
    if thousands := re.fullmatch(r"(\d{2,3})k", text):  # 4k and 5k are a screen and a race
        return _chunk(thousands[1] + "000")
    if sentences := _RUN_ON.fullmatch(text):
        return (*_chunk(sentences[1]), _BREAK, *_chunk(sentences[2]))
    if versioned := _VERSIONED.fullmatch(text):
        return _chunk(versioned[1]) + _chunk(versioned[2])
    if _WORDS.fullmatch(text) and not re.match(r"[a-z]{2,}[A-Z][a-z]|.[-/].$", text):
        parts = re.split("-|(/)", text)
        return tuple(term for part in parts if part for term in _word_or_slash(part))
    if re.fullmatch(r"#\w*\d\w*", text):
        return _chunk(text[1:])
    return (Term(text if _CASE_MATTERS.search(text) else text.lower(), IDENTIFIER, text),)


def _word_or_slash(text: str) -> tuple[Term, ...]:
    if text == "/":
        return (Term(text, SYMBOL, text),)
    if text.lower() in NUMBER_WORDS:
        return (Term(text.lower(), NUMBER, text),)
    terms = english.word(text)
    if len(text) == 1 and text not in "aiIst" and terms[0].text.lower() == text.lower():
        return (Term(terms[0].key, IDENTIFIER, text),)  # Model Y, vitamin D
    return terms


def _is_unit(key: str) -> bool:
    known = lexicon().phrases.get(key)
    return known is not None and known[0].role is UNIT


def _numbers(found: list[Term]) -> list[Term]:
    """Gives each run of number words its value, and puts a currency sign after its figure."""
    result: list[Term] = []
    run: list[str] = []
    for term, after in zip(found, [*found[1:], _BREAK], strict=False):
        if term.key == "and" and run and run[-1] in SCALES and after.key in NUMBER_WORDS:
            continue
        if term.role is not NUMBER:
            is_variant = run and term.text in _VARIANTS
            result.append(term._replace(role=IDENTIFIER) if is_variant else term)
            run = []
        elif run and _continues(run, term.key):
            run.append(term.key)
            place = -1 if result[-1].role is NUMBER else -2
            result[place] = Term(_value(run), NUMBER, " ".join(run))
        else:
            run = [term.key]
            signed = bool(result) and result[-1].text in _UNIT_FIRST
            result.insert(len(result) - signed, Term(_value(run), NUMBER, term.text))
    return result


def _continues(run: list[str], word: str) -> bool:
    last = run[-1]
    if len(run) >= _LONGEST_NUMERAL or not word.isalpha():
        return False
    if not last.isalpha():  # 1.5 million, 2万
        return word in SCALES and re.fullmatch(r"\d+(?:\.\d+)?", last) is not None
    if not word.isascii() or not last.isascii():
        return run[0].isalpha() and not word.isascii() and not last.isascii()
    return word in SCALES or last in SCALES or NUMBER_WORDS[last] >= 20 > NUMBER_WORDS[word] + 10


def _value(run: list[str]) -> str:
    if len(run) == 1 and (not run[0].isalpha() or len(run[0]) > _LONGEST_NUMERAL):
        return run[0]
    return from_words(run) if run[0].isascii() else from_han("".join(run))
