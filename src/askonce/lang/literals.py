"""The figures, codes, links and names in a text of any length, found in linear time."""

import re
from dataclasses import dataclass

from askonce.lang.characters import NARROW, URL
from askonce.lang.language import languages
from askonce.lang.numbers import from_digits

_LITERAL = re.compile(
    rf"(?P<link>{URL})"
    r"|(?P<marker>^ {0,8}\d{1,2}[.)、](?!\d))"
    r"|(?P<chunk>[A-Za-z0-9]+(?:(?:[-_./@:+]|(?<=\d),(?=\d{3}))[A-Za-z0-9]+)*)",
    re.MULTILINE,
)
_FIGURES = re.compile(r"([\d.,:]+(?:-[\d.,:]+)?)(?:-?[a-z]+|[A-Z]{2})?")
_ADDRESS = re.compile(r".+@.+|[\w.-]+\.(?:com|org|net|io|gov|edu|cn|ai|co|uk)(?:/.*)?")
_CAPITALIZED = re.compile(r"[A-Z](?<![A-Za-z0-9].)[A-Za-zÀ-ÿ]+(?![A-Za-z0-9])")
_SENTENCE_GOES_ON = re.compile(r"(?:[^\W_]|,) ?\Z")


@dataclass(frozen=True, slots=True)
class Literals:
    """The figures, codes, links and names of one text."""

    numbers: frozenset[str]  # in digits, without thousands separators
    identifiers: frozenset[str]  # lower case, as are the rest
    links: frozenset[str]  # with e-mail addresses and bare domains
    names: frozenset[str]


def literals(text: str) -> Literals:
    """Finds a text's literals.

    List numbering is no figure, and neither is "one", which is mostly a pronoun.
    """
    text = text if text.isascii() else text.translate(NARROW)
    numbers = {figure for language in languages() for figure in language.figures(text)}
    identifiers, links = set[str](), set[str]()
    for match in _LITERAL.finditer(text):
        found = match[0]
        if found.isalpha() or match.lastgroup == "marker":
            continue
        if match.lastgroup == "link" or ("." in found and _ADDRESS.fullmatch(found[:300])):
            links.add(found.lower().rstrip("/"))
        elif figures := _FIGURES.fullmatch(found):
            numbers.update(map(from_digits, figures[1].split("-")))
        elif re.search(r"[\d_]|[a-z]{2}\.[a-z]{2}", found):
            identifiers.add(found.lower())
    return Literals(frozenset(numbers), frozenset(identifiers), frozenset(links), names(text))


def names(text: str) -> frozenset[str]:
    """The words that have a capital in mid-sentence, in lower case."""
    if text.isascii() and text.count(" ") > 2 and re.search(" [a-z]", text) is None:
        return frozenset()  # where every word has a capital, a capital says nothing
    return frozenset(
        match[0].lower()
        for match in _CAPITALIZED.finditer(text)
        if _SENTENCE_GOES_ON.search(text, max(match.start() - 2, 0), match.start())
    )
