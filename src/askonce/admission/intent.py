"""Reads what a question asks for, and what instructions do with it.

The classifiers read a sentence or two, so of a long text they get only the parts that can hold
its request. A "today" or a "poem" in the rest says nothing about the answer.
"""

import re
from itertools import islice

from askonce.admission.classifier import Classifier, Labels
from askonce.admission.patterns import Patterns, utf8
from askonce.encoders.managed import ManagedEncoder

BRIEF = "brief"  # the answer changes with the clock or with a live figure
RANDOM = "random"  # something random, secret, made up, or other than last time
VERBATIM = "verbatim"  # the wording is the subject, so no other wording can stand in for it
PRIVATE = "private"  # someone gives a number, an address or a password of their own

_QUESTIONS = Classifier("questions")
_INSTRUCTIONS = Classifier("instructions")

_PART = 160  # characters that a classifier reads at once
_END = 600  # characters at either end of a long text that are split into sentences
_COURTESY = 20  # bytes
_MOST_PLACES = 8  # in the middle of a long text
_SENTENCE_END = re.compile(r"[.!?؟।] |[。！？]")
_JSON_PUNCTUATION = re.compile(r'"[:,\]}]+"?|[{\[]"')

# A text can give private data only if it has a digit, an address or a wallet's twelve words.
_ANY_VALUE = Patterns(r"\p{Nd}|@|\b(?:dot|punto|point|punkt)\b|[(\[]at[)\]]|(?:\b[a-z]{3,8} ){11}")
# Links, hashes, UUIDs and encoded data, which the classifier would take for someone's codes.
_MACHINE_TEXT = re.compile(
    r"\b(?:https?://|data:\w+/)[!-~]+|(?<![0-9a-z])(?=[\d-]*[a-f])[0-9a-f-]{12,}\b|[\w+/=]{40,}",
    re.ASCII,
)
_LONG_VALUE = Patterns(r"(\d(?:[ .-]?\d){5,20}|[a-z]{3}[@#_!]?\d{2,8}[!#$]|@)")
# The classifier can miss, and two people must never get one password, so these always count.
_NEW_SECRET = Patterns(
    r"^\W*(?:(?:please|can you|could you) )?(?:generate|make up|give me|suggest) (?:me )?"
    r"(?:an?|some|\d+) (?:[\w-]+,? ){0,3}(?:pass(?:word|phrase)|uuid)s?(?:\W*$|,| (?:for|with)\b)",
    r"^(?:请|帮我|给我){0,2}(?:随机)?生成.{0,10}(?:密[码碼]|口令|uuid)[吧。!！]?$",
)
# Where to look for an order in the middle of long instructions.
_ORDER_CUES = Patterns(
    r"(\b(?:translat|proof-?read|re-?writ|rephras|paraphras|grammar|sentiment|classify)"
    r"|翻[译譯]|润色|改写|校对|语法)"
)


def question_labels(text: str, encoder: ManagedEncoder | None) -> Labels:
    """Which of `BRIEF`, `RANDOM`, `VERBATIM` and `PRIVATE` apply to something a user typed."""
    if len(text) <= _PART:
        return _labels(text, encoder)
    opening, ending = _sentences(text[:_END]), _sentences(text[-_END:])
    asking = [each for each in ending if each[-1] in "?？؟"]
    sentences = _outermost(opening) + _outermost(ending[::-1]) + asking[-1:]
    labels = frozenset().union(*(_labels(each[:_PART], encoder) for each in sentences))
    around_values = islice(_LONG_VALUE.sentences(utf8(text)), _MOST_PLACES)
    if any(PRIVATE in _labels(each, encoder) for each in around_values):
        return labels | {PRIVATE}
    return labels


def is_about_the_text(instructions: str, encoder: ManagedEncoder | None = None) -> bool:
    """Whether instructions make the user's wording the subject: to translate, correct or rate it.

    A prompt gives its task at the start or the end.
    """
    opening = _sentences(instructions[:_END])
    ending = _sentences(instructions[-_END:]) if len(instructions) > _END else opening
    sentences = opening[:3] + ending[-2:]
    sentences += islice(_ORDER_CUES.sentences(utf8(instructions)), _MOST_PLACES)
    return any(
        _INSTRUCTIONS.labels(each[:_PART], encoder)
        for each in sentences
        if " " in each or not each.isascii()  # a scope is often just an id
    )


def _labels(text: str, encoder: ManagedEncoder | None) -> Labels:
    text = _MACHINE_TEXT.sub("", text)
    data = utf8(text)
    ruled_out = frozenset(() if _ANY_VALUE.occur_in(data) else (PRIVATE,))
    labels = _QUESTIONS.labels(text, encoder, ruled_out) if text.strip() else frozenset()
    return labels | {RANDOM} if _NEW_SECRET.occur_in(data) else labels


def _outermost(sentences: list[str]) -> list[str]:
    """The first sentence, and the next too if the first may be just a greeting or thanks."""
    return sentences[: 2 if sentences and len(utf8(sentences[0])) <= _COURTESY else 1]


def _sentences(text: str) -> list[str]:
    if '"' in text:  # a scope may be a structure that holds a prompt
        text = _JSON_PUNCTUATION.sub("\n", text)
    lines = _SENTENCE_END.sub(lambda end: end[0] + "\n", text).splitlines()
    return [sentence for line in lines if (sentence := line.strip())]
