"""Reads a column of times, in whichever way its log or spreadsheet writes them."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

from askonce.errors import SettingError
from askonce.files.columns import quoted

_NUMBER = re.compile(r"\d{1,19}(\.\d+)?", re.ASCII)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([/.-])(\d\d?)\2(?:\d\d){1,2}\b")
_HAS_DATE = re.compile(r"\b\d{4}|" + _DAY_AND_MONTH.pattern)
_CHINESE_HALF_DAY = re.compile(r"([上下])午\s*([\d:]+)")
_CHINESE_UNITS = str.maketrans("年月日时分秒", "// :: ")
_APACHE_CLOCK = re.compile(r"(?<=/\d{4}):")
_SPREADSHEET_DAYS = range(30_000, 80_000)  # 1982 to 2119
_SPREADSHEET_DAY_OF_1970 = 25_569


def has_date(text: str) -> bool:
    return bool(_HAS_DATE.search(text))


def read_times(texts: Sequence[tuple[str, str]]) -> list[float]:
    """Unix times for texts, each after its place. A time with no zone is taken as UTC."""
    day_first, times = _is_day_first(dict(texts)), []
    for where, text in texts:
        try:
            times.append(_seconds(text, day_first))
        except (ValueError, OverflowError):
            raise SettingError(
                f"{where} has the time {quoted(text)}; --ttl needs a time column with values "
                "such as 2025-03-31 14:05, or Unix time"
            ) from None
    return times


def _is_day_first(texts: dict[str, str]) -> bool:
    """Whether 01/02/2024 is in February. Some other row must show it, with a day above 12."""
    dates = {at: found for at, text in texts.items() if (found := _DAY_AND_MONTH.match(text))}
    day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates.values())
    month_first = any(int(date[3]) > 12 for date in dates.values())
    doubtful = [where for where, date in dates.items() if int(date[1]) != int(date[3])]
    if doubtful and day_first == month_first:
        raise SettingError(
            f"{doubtful[0]} has the time {quoted(texts[doubtful[0]])}, and the rows don't show "
            "whether the day or the month comes first; write the year first, as in 2025-03-31"
        )
    return day_first


def _seconds(text: str, day_first: bool) -> float:
    if _NUMBER.fullmatch(text) and not re.fullmatch(r"20\d{6}(\d{6})?", text):
        return _from_number(float(text))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = _written(text, day_first)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _from_number(number: float) -> float:
    """A spreadsheet's count of days, or Unix time in seconds or any thousandth part of one."""
    if int(number) in _SPREADSHEET_DAYS:
        return round((number - _SPREADSHEET_DAY_OF_1970) * 86_400, 3)
    for unit in (1, 1e3, 1e6, 1e9):
        if 1e9 <= number / unit < 1e10:
            return number / unit
    raise ValueError("no time of this era")


def _written(text: str, day_first: bool) -> datetime:
    from dateutil import parser

    text = unicodedata.normalize("NFKC", text[:100]).translate(_CHINESE_UNITS).rstrip(": ")
    text = _CHINESE_HALF_DAY.sub(lambda m: f" {m[2]} {'AM' if m[1] == '上' else 'PM'}", text)
    if not has_date(text):
        raise ValueError("the parser would take today's date")
    # A zone's name, such as CST, means several offsets. Only the gaps between rows matter.
    return parser.parse(
        _APACHE_CLOCK.sub(" ", text),
        default=datetime(2000, 1, 1),
        dayfirst=day_first and bool(_DAY_AND_MONTH.match(text)),
        tzinfos=lambda _, offset: offset or 0,
    )
