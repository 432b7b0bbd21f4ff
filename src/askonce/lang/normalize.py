"""Reduces a question to a form that its trivial variants share.

Stored entries, corrections and invalidations are filed under this form, so it should not change.
The few texts that it merges wrongly, such as REST and rest, are told apart by `match.rules`.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping
from functools import cache

from askonce.lang.characters import (
    EMOJI,
    EMOJI_JOINERS,
    HAN,
    MOOD_EMOJI,
    NARROW,
    VERBATIM,
    has_han,
    is_code,
    may_hold_verbatim,
)
from askonce.lang.language import languages
from askonce.lang.lexicon import pattern

# Raise this with any change to the normal form: stored keys are made from it.
_VERSION = 1

_PLAIN = NARROW | str.maketrans(
    {"。": ".", "、": ",", "’": "'", "…": "...", "\xa0": " ", "\u200b": None, "\ufeff": None}
)

# A word that stands alone, as opposed to a piece of a path, flag, variable or formula.
_CAPITALIZED = re.compile(
    r"[A-ZÀ-ÞА-Я](?<![^\s(,;!?\u3400-\u9fff].)[A-Za-zÀ-ÿА-я]*(?:['-][A-Za-z]+)*"
    r"(?=[,.:;!?)]*(?:$|[\s\u3400-\u9fff])|,)"
)
_CASED_UNIT = re.compile(r"[KMGTP](?:[Bb](?:ps|it)?|Wh?|V|A|Hz|Pa|J|N)|Cal")

_SPACE_BY_HAN = re.compile(rf" (?:(?<=[{HAN}] )(?=[^{HAN}])|(?<=[^{HAN}] )(?=[{HAN}]))")
_COMMA = re.compile(r"(?<=[^\W\d]) ?, ?(?=[^\W\d])")
_DECORATION = re.compile(
    rf"(?:(?<=[?!.])[ {EMOJI}{EMOJI_JOINERS}]+|(?<![ {MOOD_EMOJI}])[ {MOOD_EMOJI}\ufe0f]+)$"
)
# 5! and n! are factorials, $? is a variable, and the dot of "git add ." is a folder.
_CLOSING = re.compile(
    rf"(?:(?<=[^\W\d_]{{2}})[?!.]+|(?<=[{HAN}])[?!.~]+|(?<=[\w)%+#])(?:\?[?!]*|\.+)|(?<=\w) \?)$"
)
_ends_in_emoji = re.compile(f"[{EMOJI}{EMOJI_JOINERS}]").match
_SMILEYS = (" :)", " :(", " :-)", " :-(", " ;)", " :D")
_PUNCTUATION = re.compile(r"[?!.~ ]+")
_LONGEST_CLOSER, _LONGEST_BARE_CLOSER = 50, 4
_SHORTEST_QUESTION = 4


@cache
def _compiled(template: str) -> re.Pattern[str]:
    """A regular expression in which `<name>` stands for the languages' pattern of that name."""
    return re.compile(re.sub(r"<(\w+)>", lambda name: pattern(name[1]), template))


def _lower(match: re.Match[str]) -> str:
    word = match[0]
    if _CASED_UNIT.fullmatch(word):
        return word
    if match.string.count(" ") > 1 and (match.string.isupper() or _is_title(word, match.string)):
        return word.lower()
    keep = _compiled("<acronym>").fullmatch(word) or (
        match.start()
        and (_compiled("<proper>").fullmatch(word) or (len(word) == 1 and word != "I"))
    )
    camel_case = not word.isupper() and not word.replace("'", "").istitle() and word[:2] != "I'"
    return word if keep or (camel_case and "-" not in word) else word.lower()


def _is_title(word: str, text: str) -> bool:
    return word == "A" and " A " in text and all(part[0].isupper() for part in text.split())


def _fold(prose: str) -> str:
    """Width, script, case and spacing."""
    if not prose.isascii():
        prose = prose.translate(_PLAIN)
        for language in languages():
            prose = language.fold(prose)
    prose = _CAPITALIZED.sub(_lower, prose)
    if "  " in prose or not prose.isprintable():
        prose = re.sub(r"\s+", " ", prose)
    if "," in prose:
        prose = _COMMA.sub(", ", prose)
    return _SPACE_BY_HAN.sub("", prose) if " " in prose and not prose.isascii() else prose


def _without_closing(text: str) -> str:
    if _ends_in_emoji(text[-1:]) and not _compiled("<about_signs>").search(text):
        text = _DECORATION.sub("", text) or text
    if text.endswith(_SMILEYS) and not _compiled("<about_signs>").search(text):
        text = text.rpartition(" ")[0]
    closing = _CLOSING.search(text, len(text.rstrip("?!.~ ")))
    return text[: closing.start()] if closing else text


def _without_courtesy(text: str) -> str:
    """A message that is nothing but courtesy is returned whole: "hi" is not "thanks"."""
    opener = _compiled(r"<opener>(?:[,:!?.~]+| -|(?<=[\u4e00-\u9fff]) )\s*|<bare_opener>[,:!. ]*")
    closer = _compiled(r"[,?!.~ ](?<![^\u4e00-\u9fff] ) ?<closer>$")
    bare_closer = _compiled("<bare_closer>$")
    rest = text
    while opening := opener.match(rest):
        rest = rest[opening.end() :]
    while closing := closer.search(rest, len(rest) - _LONGEST_CLOSER) or bare_closer.search(
        rest, len(rest) - _LONGEST_BARE_CLOSER
    ):
        rest = rest[: closing.start()].rstrip(",?. ")
    if rest is text or len(rest) < _SHORTEST_QUESTION or opener.fullmatch(rest + ","):
        return text
    return rest


def _as_whole_word(phrase: str) -> str:
    """A pattern that matches the phrase only as whole words.

    Chinese has no spaces to go by. Elsewhere `id` must not match in `user_id` or `id.txt`.
    """
    before = "" if has_han(phrase[0]) else rf"(?<![^\s(,;:!?{HAN}])"
    after = "" if has_han(phrase[-1]) else rf"(?=[,.:;!?)]*(?:$|[\s{HAN}]))"
    return before + re.escape(phrase) + after


class Normalizer:
    """Gives a question's normal form.

    `synonyms` maps a word or phrase to the one that replaces it; `stop_words` are dropped.
    """

    def __init__(self, synonyms: Mapping[str, str] = {}, stop_words: Iterable[str] = ()) -> None:
        pairs = [*synonyms.items(), *((word, "") for word in stop_words)]
        replacements = {_fold(old).strip(): _fold(new).strip() for old, new in pairs}
        replacements.pop("", None)
        rules = repr((_VERSION, sorted(replacements.items())))
        self.identity = hashlib.sha256(rules.encode()).hexdigest()[:16]
        # A replacement stands for itself, or 帐 → 帐户 would turn 帐户 into 帐户户.
        self._replacements = {new: new for new in replacements.values() if new} | replacements
        longest_first = sorted(self._replacements, key=len, reverse=True)
        self._replaceable = re.compile("|".join(map(_as_whole_word, longest_first)))

    def __call__(self, text: str) -> str:
        text = text.strip()
        if is_code(text):
            return text
        # Prose is at the even places.
        parts = VERBATIM.split(text) if may_hold_verbatim(text) else [text]
        parts[::2] = map(_fold, parts[::2])
        folded = "".join(parts)
        if self._replacements:
            parts[::2] = map(self._replace, parts[::2])
        if len(parts) > 1 and _PUNCTUATION.fullmatch(parts[-1]):
            parts[-1] = ""
        normal = _without_courtesy(_without_closing("".join(parts).strip()))
        normal = _without_closing(normal)
        return normal if any(map(str.isalnum, normal)) else folded or text

    def _replace(self, prose: str) -> str:
        return _fold(self._replaceable.sub(lambda match: self._replacements[match[0]], prose))
