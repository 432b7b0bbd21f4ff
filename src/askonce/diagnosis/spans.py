"""Finds the spans in which two prompts differ, as patterns for the setting `ignore_text`.

A pattern is the few words that introduce a span, followed by the span's form: for example
`Current time: \\d+:\\d+` or `Customer: .*`. It never holds the span's own text.
"""

import re
from bisect import bisect_left
from datetime import UTC, datetime
from typing import NamedTuple

_MAX_SPANS = 3
_MAX_SPAN_LENGTH = 200
_MAX_LABEL_LENGTH = 40
_DAY = 86_400
_SAYS_NOW = re.compile(r"\b(?:current|now|today|the (?:time|date))\b|当前|现在|今天|今日", re.I)
_STOPS = ".,;!?。，；！？)]\"'<"

_NAME = r"(?:mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_TIME_WORD = rf"(?:\d+(?:st|nd|rd|th)?|\b{_NAME}\b|[ap]m\b|(?:星期|周)\w|[上中下]午)"
_TIME = re.compile(rf"{_TIME_WORD}(?:(?:[-/:.,+ T年月日时点分秒]| at ){{0,3}}{_TIME_WORD})*", re.I)
# What tells a time from any other figure: a clock, a date, a year or a Unix timestamp.
_SURELY_TIME = re.compile(r"\d:\d\d|\d[-/]\d+[-/]\d|\d[年月点]|[a-z,] 20\d\d\b|^1[6-9]\d{8}")
_TIME_PIECE = re.compile(r"(\d+)|([A-Za-z]{2,})|((?<=[期周]).|.(?=午))|.")
# Plain words only, so that no figure, address or key becomes part of a label.
_LABEL = re.compile(r"(?<![A-Za-z\d])[^\W\d][^\d.,;!?。，；！？@\x00-\x1f\x7f-\x9f]*\Z")
_UP_TO_VALUE = re.compile(r".*[:：=>] *[\"']?|.*?\S+(?: [a-z]\S*)* (?=(?:[A-Z]\S* )*\S*\Z)")


class Span(NamedTuple):
    """A pattern for a stretch of text in which two prompts differ."""

    pattern: str
    is_time: bool


def differing_spans(one: str, other: str, now: float | None = None) -> list[Span]:
    """Patterns whose removal makes the two texts equal. Empty if a few can't do that.

    Given `now`, when the `other` was sent, a date far from it is not taken for the time.
    """
    spans: list[Span] = []
    while one != other:
        at = _first_difference(one, other)
        span = _time_span(one, other, at, now) or _labelled_span(one, other, at)
        if span is None or span in spans or len(spans) == _MAX_SPANS:
            return []
        spans.append(span)
        one, other = (re.sub(span.pattern, "", text) for text in (one, other))
    return spans


def _first_difference(one: str, other: str) -> int:
    ends = range(1, min(len(one), len(other)) + 1)
    return bisect_left(ends, True, key=lambda end: one[:end] != other[:end])


def _time_span(one: str, other: str, at: int, now: float | None) -> Span | None:
    ours, theirs = _time_around(one, at), _time_around(other, at)
    if not (ours and theirs) or _form(ours[0]) != _form(theirs[0]):
        return None
    label = _label(one, ours.start())
    if not label and ours[0].isdigit():  # the form alone would match every number
        return None
    is_time = now is None or bool(_SAYS_NOW.search(label)) or _may_be(theirs[0], now)
    return Span(_escape(label) + _form(ours[0]), is_time)


def _may_be(time: str, now: float) -> bool:
    """Whether a written time may be the present one, in any time zone."""
    numbers = {int(digits[:10]) for digits in re.findall(r"\d+", time)}
    if stamps := [number for number in numbers if number > 10**9]:
        return abs(stamps[0] - now) < _DAY
    if re.fullmatch(r"[\d:]+ ?(?:[ap]m)?", time, re.I):
        return True
    days = (datetime.fromtimestamp(now + shift, UTC) for shift in (-_DAY, 0, _DAY))
    has_year, names_month = max(numbers, default=0) > 1900, re.search(_NAME, time, re.I)
    return any(
        {day.day, *[day.year] * has_year, *[day.month] * (not names_month)} <= numbers
        for day in days
    )


def _time_around(text: str, at: int) -> re.Match[str] | None:
    nearby = _TIME.finditer(text, max(at - _MAX_SPAN_LENGTH, 0), at + _MAX_SPAN_LENGTH)
    found = next((match for match in nearby if match.start() <= at <= match.end()), None)
    return found if found and _SURELY_TIME.search(found[0]) else None


def _form(time: str) -> str:
    forms = {1: r"\d+", 2: r"\w+", 3: "."}
    pieces = _TIME_PIECE.finditer(time)
    return "".join(forms.get(piece.lastindex or 0) or _escape(piece[0]) for piece in pieces)


def _labelled_span(one: str, other: str, at: int) -> Span | None:
    """A value after a label, up to the first stop from which both texts go on alike."""
    start = _value_start(one, at)
    label = _label(one, start)
    ours, theirs = (text[start:].partition("\n")[0] for text in (one, other))
    if len(label.strip()) < 2:
        return None
    for stop in dict.fromkeys(char for char in ours[:_MAX_SPAN_LENGTH] if char in _STOPS):
        (value, _, after), (_, found, their_after) = ours.partition(stop), theirs.partition(stop)
        if found and start + len(value) >= at and after[:8] == their_after[:8]:
            return Span(rf"{_escape(label)}[^{_escape(stop)}\n]*", is_time=False)
    if max(len(ours), len(theirs)) > _MAX_SPAN_LENGTH:
        return None
    return Span(_escape(label) + ".*", is_time=False)


def _value_start(text: str, at: int) -> int:
    """Back from the first difference to a colon, or else to the start of a word or a name."""
    clause = re.split(r"\n|[.;!?,] |[。；！？，]", text[max(at - 80, 0) : at])[-1]
    before = _UP_TO_VALUE.match(clause)
    return at - len(clause) + before.end() if before else at


def _label(text: str, end: int) -> str:
    found = _LABEL.search(text, max(end - _MAX_LABEL_LENGTH, 0), end)
    return found[0] if found else ""


def _escape(text: str) -> str:
    """Like `re.escape`, but it leaves spaces and hyphens readable."""
    return re.sub(r"[\\.^$*+?()\[\]{}|]", r"\\\g<0>", text)
