"""Finds the language or layout that a question wants its answer in."""

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading
from askonce.lang.terms import GLUE, NUMBER

_INTRODUCE = frozenset(("in", "as", "to", "with", "用", "以", "成", "写成", "转成", "换成", "按"))
_CONCLUDE = frozenset(("回答", "回复", "作答", "格式", "形式", "输出", "format", "only"))


def requested_formats(reading: Reading) -> set[str]:
    """As in "as JSON", "in one sentence" and 用英文."""
    formats = lexicon().formats
    terms = [term for term in reading.terms if term.role not in (GLUE, NUMBER)]
    keys = ["", *(term.key for term in terms), ""]
    return {
        formats[key]
        for before, key, after in zip(keys, keys[1:], keys[2:], strict=False)
        if key in formats
        and (key != "word" or reading.having(NUMBER))
        and (before in _INTRODUCE or after in _CONCLUDE)
    }
