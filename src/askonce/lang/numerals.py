"""Numbers written in words or digits, reduced to one spelling."""

import re
from collections.abc import Iterable
from decimal import Decimal

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SCALES = {"hundred": 100, "thousand": 1000, "lakh": 10**5, "million": 10**6, "billion": 10**9}
_HAN_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_HAN_DIGITS = str.maketrans("零〇一二两三四五六七八九", "001223456789")

HAN_NUMERALS = "零〇一二两三四五六七八九十百千万亿"
SCALES = _SCALES | _HAN_SCALES
NUMBER_WORDS = (
    {word: value for value, word in enumerate(_SMALL.split())}
    | {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
    | _SCALES
)

_GROUPED = re.compile(r"-?\d{1,3}(?:,\d{3})+(?:\.\d+)?")


def from_digits(digits: str) -> str:
    """Drops thousands separators only: Python 3.10 is not 3.1, and agent 007 is not 7."""
    return digits.replace(",", "") if _GROUPED.fullmatch(digits) else digits


def from_words(words: Iterable[str]) -> str:
    """The value of "two", "hundred", "five", or of "1.5", "million"."""
    return _total(
        (Decimal(SCALES.get(word) or NUMBER_WORDS.get(word, word)), word in SCALES)
        for word in words
    )


def from_han(numeral: str) -> str:
    """The value of 三十九, 两万五 or 二〇二四."""
    parts: list[str] = re.findall(r"\d+|\D", numeral.translate(_HAN_DIGITS))
    if len(parts) == 1 and parts[0].isdigit():
        is_range = len(numeral) == 2 and parts[0] in "123456789"  # 两三天 is two or three days
        return "-".join(parts[0]) if is_range else parts[0]
    if len(parts) > 2 and len(parts[-1]) == 1 and parts[-1].isdigit():
        # A bare last digit counts in the next scale down: 两万五 is 25,000.
        parts[-1] = str(int(parts[-1]) * SCALES[parts[-2]] // 10)
    return from_words(parts)


def _total(parts: Iterable[tuple[Decimal, bool]]) -> str:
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
