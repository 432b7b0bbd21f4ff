"""Differences in writing that the normal form folds away, and that matter all the same."""

import re
from itertools import product

from askonce.lang.characters import EMOJI, is_code
from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading
from askonce.lang.terms import ASK
from askonce.lang.words import plain, split

_INDENTED = re.compile(r"\n([ \t]+\S.*)")
_STRUCTURE = re.compile(r"[:={(]|- ")
# A word, unless it has only the capital that begins a sentence.
_CASED = re.compile(r"(?:(?<=\w )|\b(?![A-ZÀ-Þ][a-zß-ÿ]))[A-Za-zÀ-ÿ]{2,}\b")
_TITLED = re.compile(r"(?=\b([A-Z][a-z]+ [A-Z][a-z]+))")
_NAME_IN_CODE = re.compile(r"(?<=[=(.{\[])\w+|(?<==\s)\w+|\b\w+(?=\(| ?=)")
_MOOD = re.compile(rf"[{EMOJI}]|[:;]['-]?[()DP](?![\w(])")
_ENDS_AS_A_QUESTION = re.compile(r"[?？]\W{0,9}\Z")


def written_apart(cached: Reading, asked: Reading, *, structured: bool = False) -> str | None:
    """A sentence on such a difference. `structured` says that the answer is data, and no prose."""
    why = _different_layout(cached, asked) or _different_tone(cached, asked, structured)
    if why or cached.content != asked.content:
        return why
    return (
        _different_capitals(cached, asked)
        or _different_greetings(cached, asked)
        or _different_scripts(cached, asked)
    )


def _different_tone(cached: Reading, asked: Reading, structured: bool) -> str | None:
    """Finds other emoji and, in a statement, another closing mark or other courtesy.

    To a model that fills in a schema, the text is data: it may be rating just these signs.
    """
    is_statement = not (cached.having(ASK) or asked.having(ASK))
    ours, theirs = set(_MOOD.findall(cached.text)), set(_MOOD.findall(asked.text))
    if ours != theirs and (structured or (is_statement and ours and theirs)):
        return f"Only one of the questions has “{min(ours ^ theirs)}”."
    if not (structured and is_statement):
        return None
    if len({bool(_ENDS_AS_A_QUESTION.search(each.text)) for each in (cached, asked)}) > 1:
        return "Only one of the texts ends as a question."
    if cached.normal == asked.normal and _manner(cached.text) != _manner(asked.text):
        return "The texts differ in courtesy or emphasis, which the model may be rating."
    return None


def _manner(text: str) -> tuple[list[str], bool, bool]:
    """The words with any thanks or greeting, and whether they are shouted or exclaimed."""
    return [term.key for term in split(text)], text.isupper(), "!" in plain(text)


def _different_greetings(cached: Reading, asked: Reading) -> str | None:
    words = asked.lexicon
    about_words = asked.content - words.sets["about_words"] <= words.formats.keys()
    if asked.content and about_words and split(cached.text) != split(asked.text):
        return "What looks like a greeting may be the subject."  # "Hello, in Japanese?"
    addresses = lexicon(cached.language, asked.language).addresses
    ours, theirs = (
        {stance: phrase for phrase, stance in addresses.items() if phrase in text}
        for text in (cached.text.lower(), asked.text.lower())
    )
    for one, other in product(ours.keys() - theirs, theirs.keys() - ours):
        if one.contrast == other.contrast:
            return f"The questions differ in their greeting: “{ours[one]}” and “{theirs[other]}”."
    return None


def _different_scripts(cached: Reading, asked: Reading) -> str | None:
    fold = cached.language.fold
    if (fold(cached.text) == cached.text) != (fold(asked.text) == asked.text) and (
        matter := re.search(cached.lexicon.pattern("regional"), fold(asked.text))
    ):
        return f"The questions are in different scripts, and “{matter[0]}” differs by region."
    return None


def _different_layout(cached: Reading, asked: Reading) -> str | None:
    """Finds other indentation, which is part of the meaning of code and of YAML."""
    if "\n" not in cached.text + asked.text:
        return None
    ours, theirs = (
        [line.rstrip() for line in _INDENTED.findall(text)] if _STRUCTURE.search(text) else []
        for text in (cached.text, asked.text)
    )
    return None if ours == theirs else "The questions differ in their indented lines."


def _different_capitals(cached: Reading, asked: Reading) -> str | None:
    """Finds capitals that change a word, as in REST and rest.

    Someone who types no capitals at all may mean a name: "a zoom call".
    """
    texts = cached.text, asked.text
    if all(map(is_code, texts)):
        ours, theirs = (set(_NAME_IN_CODE.findall(text)) for text in texts)
        twins = {word.lower() for word in ours - theirs} & {word.lower() for word in theirs - ours}
        if twins:
            return f"The code differs in the capitals of “{min(twins)}”."
    if any(text.isupper() or (text.count(" ") > 1 and _is_headline(text)) for text in texts):
        return None
    ours, theirs = (set(_CASED.findall(text)) for text in texts)
    is_casual = any(map(str.islower, texts)) and len(asked.content) > 1
    # Two words in a row are no chance twin of a name: "Machine Learning" is "machine learning".
    for own, other_text in texts, texts[::-1]:
        for phrase in _TITLED.findall(own):
            if phrase.lower() in other_text.replace("-", " "):
                ours -= {*phrase.split(), *phrase.lower().split()}
    lowered = {word.lower(): word for word in theirs - ours}
    for word in sorted(ours - theirs):
        other = lowered.get(word.lower())
        if other is None or (is_casual and not (word.isupper() or other.isupper())):
            continue
        if cached.language.capital_matters(min(word, other)):
            return f"“{word}” and “{other}” may be different words."
    return None


def _is_headline(text: str) -> bool:
    return all(word[0].isupper() or not word[0].isalpha() for word in text.split())
