"""The figures, codes, links and names in a text of any length, found in linear time."""

import re
from dataclasses import dataclass

from askonce.lang.characters import NARROW, URL
from askonce.lang.numerals import HAN_NUMERALS, NUMBER_WORDS, from_digits, from_han

_WORDS = "|".join(word for word in NUMBER_WORDS if word != "one")
_LITERAL = re.compile(
    rf"(?P<link>{URL})"
    r"|(?P<marker>^ {0,8}\d{1,2}[.)、](?!\d))"
    r"|(?P<chunk>[A-Za-z0-9]+(?:(?:[-_./@:+]|(?<=\d),(?=\d{3}))[A-Za-z0-9]+)*)"
    rf"|(?P<han>(?<![{HAN_NUMERALS}])(?!一[个次点种]|[十千万]分|[百千万])[{HAN_NUMERALS}]{{1,16}}"
    r"(?=[个天年月日周元块次岁倍折位件张]|小时|分钟|公[里斤]))",
    re.MULTILINE,
)
_FIGURES = re.compile(r"([\d.,:]+(?:-[\d.,:]+)?)(?:-?[a-z]+|[A-Z]{2})?")
_ADDRESS = re.compile(r".+@.+|[\w.-]+\.(?:com|org|net|io|gov|edu|cn|ai|co|uk)(?:/.*)?")
_NUMBER_WORD = re.compile(_WORDS, re.IGNORECASE)
SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘蒋蔡余杜叶程苏魏吕丁沈"
)
_SIGNATURE = re.compile(r"[?.!](?:\n{1,2}| [-–—] ?)(?!Th|Pl|Ch|Help)([A-Z][a-z]{1,19})\Z")
_INTRODUCTIONS = (
    re.compile(r"my name(?: is|'s) ([a-z]{2,20})"),
    re.compile(
        r"(?:i(?<![a-z]i)(?: am|'?m)|call me) "
        r"(?!sorry|sure|here|new|not|stuck|back|\w+(?:ed|ing)\b)"
        r"([a-z]{2,20})(?=[,.!]| (?:how|what|where|can) )"
    ),
    re.compile(r"^(?:hi,? )?(?!new|over|right|problem|question|help)([a-z]{2,20}) here[,.!]"),
    re.compile(rf"(?:我叫|本人)([{SURNAMES}][\u4e00-\u9fff]{{1,2}}?)(?=[,，.。!！ 怎请想如]|$)"),
    re.compile(r"我(?:叫|是|姓|的名字[是叫])([\u4e00-\u9fff]{1,4})(?=[,，.。!！ ]|$)"),
)
_CAPITALIZED = re.compile(r"[A-Z](?<![A-Za-z0-9].)[A-Za-zÀ-ÿ]+(?![A-Za-z0-9])")
_SENTENCE_GOES_ON = re.compile(r"(?:[^\W_]|,) ?\Z")


@dataclass(frozen=True, slots=True)
class Literals:
    numbers: frozenset[str]  # in digits, without thousands separators
    identifiers: frozenset[str]  # lower case, as are the rest
    links: frozenset[str]  # with e-mail addresses and bare domains
    names: frozenset[str]


def literals(text: str) -> Literals:
    """List numbering is no figure, and neither is "one", which is mostly a pronoun."""
    text = text if text.isascii() else text.translate(NARROW)
    numbers, identifiers, links = set[str](), set[str](), set[str]()
    for match in _LITERAL.finditer(text):
        found = match[0]
        if match.lastgroup == "han":
            numbers.add(from_han(found))
        elif found.isalpha():
            if _NUMBER_WORD.fullmatch(found):
                numbers.add(str(NUMBER_WORDS[found.lower()]))
        elif match.lastgroup == "marker":
            continue
        elif match.lastgroup == "link" or ("." in found and _ADDRESS.fullmatch(found[:300])):
            links.add(found.lower().rstrip("/"))
        elif figures := _FIGURES.fullmatch(found):
            numbers.update(map(from_digits, figures[1].split("-")))
        elif re.search(r"[\d_]|[a-z]{2}\.[a-z]{2}", found):
            identifiers.add(found.lower())
    return Literals(frozenset(numbers), frozenset(identifiers), frozenset(links), names(text))


def _is_headline(text: str) -> bool:
    """Where every word has a capital, a capital says nothing."""
    return text.isascii() and text.count(" ") > 2 and re.search(" [a-z]", text) is None


def names(text: str) -> frozenset[str]:
    """Words with a capital in mid-sentence, and what people call themselves, in lower case."""
    found = {
        match[0].lower()
        for match in (() if _is_headline(text) else _CAPITALIZED.finditer(text))
        if _SENTENCE_GOES_ON.search(text, max(match.start() - 2, 0), match.start())
    }
    lower = text.lower()
    found.update(match[1] for pattern in _INTRODUCTIONS for match in pattern.finditer(lower))
    found.update(match[1].lower() for match in _SIGNATURE.finditer(text[-30:]))
    return frozenset(found)
