"""Numbers written in words or digits, reduced to one spelling."""

import re
from collections.abc import Iterable
from decimal import Decimal

from askonce.lang.lexicon import Sets
from askonce.lang.terms import EDGE, IDENTIFIER, NUMBER, Term

_GROUPED = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")
_is_amount = re.compile(r"\d{1,24}(?:\.\d{1,24})?").fullmatch
_MOST_WORDS = 24


def from_digits(digits: str) -> str:
    """Drops thousands separators only: Python 3.10 is not 3.1, and agent 007 is not 7."""
    return digits.replace(",", "") if _GROUPED.fullmatch(digits) else digits


def total(parts: Iterable[tuple[Decimal, bool]]) -> str:
    """The value of a numeral, from its parts and whether each is a scale, such as "hundred"."""
    # A scale multiplies the figure before it, together with every smaller group before that.
    groups: list[Decimal] = []
    figure = Decimal(0)
    for value, is_scale in parts:
        if not is_scale:
            figure += value
            continue
        while groups and groups[-1] < value:
            figure += groups.pop()
        groups.append(value * (figure or 1))
        figure = Decimal(0)
    return f"{sum(groups, figure).normalize():f}"


def joined(terms: list[Term], sets: Sets) -> list[Term]:
    """Gives each run of number words its value, and puts a currency sign after its figure."""
    result: list[Term] = []
    run: list[Term] = []
    for term, after in zip(terms, [*terms[1:], EDGE], strict=False):
        if (
            term.key == "and"
            and run
            and _is_scale(run[-1], sets)
            and after.text in sets["cardinal"]
        ):
            continue
        if term.role is not NUMBER:
            is_variant = run and term.text in sets["variant"]  # iPhone 15 Pro
            result.append(term._replace(role=IDENTIFIER) if is_variant else term)
            run = []
        elif 0 < len(run) < _MOST_WORDS and _continues(run[-1], term, sets):
            run.append(term)
            value = total((Decimal(part.key), _is_scale(part, sets)) for part in run)
            place = -1 if result[-1].role is NUMBER else -2
            result[place] = Term(value, NUMBER, " ".join(part.text for part in run))
        else:
            run = [term]
            signed = bool(result) and result[-1].text in sets["unit_first"]
            result.insert(len(result) - signed, term)
    return result


def _is_scale(term: Term, sets: Sets) -> bool:
    return term.text.isalpha() and term.text in sets["scale"]


def _continues(last: Term, term: Term, sets: Sets) -> bool:
    if not (_is_amount(last.key) and term.key.isdecimal() and term.text.isalpha()):
        return False
    is_tens = last.text.isalpha() and len(last.key) == 2 and last.key[1] == "0" != term.key
    return _is_scale(last, sets) or _is_scale(term, sets) or (is_tens and len(term.key) == 1)
