"""What a request is after."""

import re


def is_about_the_text(text: str) -> bool:
    return re.search(r"(?i)translate|proofread|翻译", text) is not None


def depends_on_the_moment(text: str) -> bool:
    return re.search(r"(?i)today|tomorrow|latest|weather|现在|今天|股价", text) is not None


def wants_something_new(text: str) -> bool:
    return re.search(r"(?i)another one|roll a di|generate a .{0,20}password", text) is not None
