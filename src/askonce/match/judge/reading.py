"""Reduces a text to a sketch: its words in order, the facts that it states, and its result."""

import re
from collections.abc import Iterator, Sequence, Set
from functools import cache
from hashlib import blake2b
from itertools import accumulate, chain, takewhile

from askonce.admission.classifiers import is_refusal
from askonce.lang.lexicon import lexicon, pattern
from askonce.lang.literals import literals
from askonce.lang.terms import FUNCTION_ROLES, GLUE, LINK, NEGATION, NUMBER, TIME, UNIT, Term
from askonce.lang.words import language_of_text, split
from askonce.match.judge.parts import Parts
from askonce.match.judge.sketch import Opening, Sketch, content_of, term

# Slots that are not named after a unit or a field. The last two hold many things in any answer.
_LINK, _IDENTIFIER, _CLOCK = term(" link"), term(" identifier"), term(" clock")
NAME, CODE = term(" name", False), term(" code", False)

# These bound a sketch's size. A long answer says what it is about at its start and its end.
_HEAD, _TAIL = 1800, 500  # bytes
_MOST_FACTS = 40
_LONGEST_NON_ANSWER = 400  # bytes; a longer text goes on to answer after its disclaimer
_EQUATIONS = 2  # make a calculation

# Signs that splitting into words would drop.
_SIGN = re.compile(
    r"(?P<currency>[$€£¥₹]) ?(?P<amount>\d+(?:[.,]\d+)*)|(?<![\w)] )(?<![\w)-])-(?=\d)|%"
)
_CURRENCIES = {"$": "usd", "€": "eur", "£": "gbp", "¥": "cny", "₹": "inr"}
_OPERATOR = re.compile(r" [-+*/<>=] ")
_FIGURE = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?)(?:/(\d+))?")


def is_no_answer(parts: Parts) -> bool:
    """Whether a text only greets, declines, admits ignorance or asks back."""
    sentences = parts.sentences
    is_brief = len(sentences) <= 3 and len("".join(sentences).encode()) <= _LONGEST_NON_ANSWER
    if not (sentences and is_brief):
        return not sentences
    return is_refusal(" ".join(sentences)) or bool(_pattern("lacking").search(sentences[0].lower()))


def excerpt(sentences: Sequence[str]) -> Sequence[str]:
    """The sentences that are read: all, or the first and the last of a long answer."""
    sizes = [len(sentence.encode()) for sentence in sentences]
    head = 1 + len(list(takewhile(_HEAD.__gt__, accumulate(sizes))))
    tail = 1 + len(list(takewhile(_TAIL.__gt__, accumulate(reversed(sizes)))))
    return [*sentences[:head], *sentences[head:][-tail:]]


def sketch_of(parts: Parts, question: str, digest: bytes, vector: bytes, text: str) -> Sketch:
    """Read an answer. What it repeats from its question is its subject, and no fact of its own."""
    sentences = excerpt(parts.sentences)
    prose = "\n".join(sentences)
    language = language_of_text(prose)
    read = [split(_SIGN.sub(_sign_as_word, sentence), language) for sentence in sentences]
    terms = "".join([term(key, role not in FUNCTION_ROLES) for key, role, _ in chain(*read)])
    asked = {key for key, role, _ in split(question) if role not in FUNCTION_ROLES}
    echoes = sorted(each for each in map(term, asked) if each in terms)
    found = literals(prose)
    facts = [
        *((term(name), value) for name, value in parts.fields),
        *((_LINK, link) for link in sorted(found.links)),
        *chain.from_iterable(map(_quantities, read)),
        *((_IDENTIFIER, identifier) for identifier in sorted(found.identifiers)),
        *((NAME, name) for name in sorted(found.names)),
        *((CODE, word) for word in sorted(parts.code)),
    ]
    stated = dict.fromkeys(slot + term(value) for slot, value in facts if value not in asked)
    unread = parts.sentences if len(sentences) < len(parts.sentences) else ()
    core = terms, _OPERATOR.findall(prose), parts.fields, sorted(found.links | parts.code), unread
    is_calculation = prose.count("=") >= _EQUATIONS > len(parts.code)
    return Sketch(
        digest,
        vector,
        core=blake2b(repr(core).encode(errors="replace"), digest_size=8).digest(),
        terms=terms,
        facts="".join(list(stated)[:_MOST_FACTS]),
        echoes="".join(echoes),
        subjects=_subjects(terms, len(read[0]), set(echoes)),
        result=_result(sentences, asked) if is_calculation else None,
        opening=_opening(sentences[0], read[0]),
        text=text,
    )


def facts_of(sketch: Sketch) -> list[str]:
    """Each fact as its slot and its filling."""
    return [sketch.facts[at : at + 2] for at in range(0, len(sketch.facts), 2)]


def quantities_of(sketch: Sketch) -> list[str]:
    """The facts that are figures or fields, and no names of things."""
    return [fact for fact in facts_of(sketch) if fact[0] not in (_LINK, _IDENTIFIER, NAME, CODE)]


@cache
def opposites() -> dict[str, frozenset[tuple[int, int]]]:
    """For each term that has an opposite, the contrasts that it is in, and on which side."""
    return {
        term(key): frozenset((stance.contrast, stance.side) for stance in stances)
        for key, stances in lexicon().stances.items()
    }


def _sign_as_word(sign: re.Match[str]) -> str:
    if sign["currency"]:
        return f" {sign['amount']} {_CURRENCIES[sign['currency']]} "
    return " percent " if sign[0] == "%" else " minus"


def _quantities(sentence: Sequence[Term]) -> Iterator[tuple[str, str]]:
    """Each figure or range, in the slot of its unit, or else of the word next to it."""
    figures: list[str] = []
    before = ""
    for place, (key, role, text) in enumerate([*sentence, Term("", GLUE, "")]):
        following = sentence[place + 1].role if place + 1 < len(sentence) else None
        if role is NUMBER and ":" in key:
            yield _CLOCK, key
        elif role is NUMBER:
            figures += [key] if text[0].isdigit() or following in (UNIT, TIME) or figures else []
        elif not figures:
            before = before if role in FUNCTION_ROLES else key
        # "5 to 7" is one figure, and in 3个工作日 the unit comes after a measure word.
        elif not ((role is LINK and following is NUMBER) or following in (UNIT, TIME)) or (
            role in (UNIT, TIME)
        ):
            yield term(before if role in FUNCTION_ROLES else key), "-".join(figures)
            figures = []


def _subjects(terms: str, opening: int, echoes: Set[str]) -> str:
    """The words that are two of: in the question, in the first sentence, and said again."""
    first = content_of(terms[:opening])
    again = {each for each in first ^ echoes if terms.count(each) > 1}
    return "".join(sorted((first & echoes) | again))


def _result(sentences: Sequence[str], asked: Set[str]) -> str:
    """The new figures of the last sentence, to three significant digits."""
    closing = _FIGURE.findall(sentences[-1])
    values = {float(n.replace(",", "")[:30]) / (float(d[:30] or 1) or 1) for n, d in closing}
    given = {float(key) for key in asked if re.fullmatch(r"\d{1,30}(?:\.\d+)?", key)}
    return "".join(sorted({term(f"{value:.3g}") for value in (values - given or values)}))


def _opening(sentence: str, terms: Sequence[Term]) -> Opening:
    for name, opening in ("yes", Opening.YES), ("no", Opening.NO):
        if _pattern(name, r"(?:[,.!:]| -|$)").match(sentence.lower()):
            return opening
    return Opening.NEGATIVE if any(each.role is NEGATION for each in terms) else Opening.PLAIN


@cache
def _pattern(name: str, ending: str = "") -> re.Pattern[str]:
    return re.compile(pattern(f"answer_{name}") + ending)
