"""Classes of characters, and the stretches of a text that must stay as typed."""

import re

HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f〇"
# Accents and vowel signs, which `\w` does not match.
MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0971-\u0dff\u0e31-\u0e4e"
EMOJI = "\u2600-\u27bf\u2b50\u2b55\U0001f000-\U0001faff"
# Faces, hearts and folded hands set a tone. Other pictures can stand for a noun or a verdict.
MOOD_EMOJI = (
    "\u2639\u263a\u2728\u2764\U0001f339\U0001f44b\U0001f493-\U0001f49f\U0001f600-\U0001f644"
    "\U0001f64f\U0001f910-\U0001f917\U0001f920-\U0001f92f\U0001f970-\U0001f97a\U0001f9d0"
)
EMOJI_JOINERS = "\u200d\ufe0f\U0001f3fb-\U0001f3ff"

# Not NFKC, which would also turn x² into x2.
NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}

URL = r"(?:https?://|www\.)[!#-&(-;=?-~]*[A-Za-z0-9/=_#-]"

# An apostrophe opens a quotation only after a non-letter, and closes one only before a non-letter.
QUOTED = (
    r"(?s:```.*?(?:```|\Z))|`[^`]+`"
    r'|""[^"]+""|"[^"]+"|＂[^＂]+＂|“[^“”]+”|「[^「」]+」|『[^『』]+』|«[^«»]+»|《[^《》]+》'
    r"|(?<![A-Za-z0-9])['‘](?:[^'‘’]|(?<=[A-Za-z])['’](?=[A-Za-z]))+['’](?![A-Za-z0-9])"
)

VERBATIM = re.compile(f"({QUOTED}|{URL})")
may_hold_verbatim = re.compile(r"""["`“「『«《＂‘/]|'(?<![a-z]')|www""").search  # a quick test
# Indentation, braces and statements: in code, case and spacing are part of the meaning.
is_code = re.compile(r"\n(?:  |\t)|[{}]|\);|\):\n").search
has_han = re.compile(f"[{HAN}]").search
is_emoji = re.compile(f"[{EMOJI}]").fullmatch
