"""Chinese numerals."""

import re
from decimal import Decimal

from askonce.lang.numbers import total

NUMERALS = "零〇一二两三四五六七八九十百千万亿"
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_DIGITS = str.maketrans("零〇一二两三四五六七八九", "001223456789")
_LONGEST = 24


def value(numeral: str) -> str:
    """三十九, 两万五 or 二〇二四 in digits. A rough amount, such as 两三万, stays as it is."""
    parts: list[str] = re.findall(r"\d+|\D", numeral.translate(_DIGITS))
    if len(parts) == 1 and parts[0].isdigit():
        is_range = len(numeral) == 2 and parts[0] in "123456789"  # 两三天 is two or three days
        return "-".join(parts[0]) if is_range else parts[0]
    if len(numeral) > _LONGEST or any(len(part.lstrip("0")) > 1 for part in parts):
        return numeral
    if len(parts) > 2 and len(parts[-1]) == 1 and parts[-1].isdigit():
        # A bare last digit counts in the next scale down: 两万五 is 25,000.
        parts[-1] = str(int(parts[-1]) * _SCALES[parts[-2]] // 10)
    return total((Decimal(_SCALES.get(part, part)), part in _SCALES) for part in parts)
