"""What the matching rules need to know about a question."""

import re
from dataclasses import dataclass


@dataclass(slots=True)
class Reading:
    language: str
    words: tuple[str, ...]
    tokens: tuple[str, ...]


def read(text: str, normal: str) -> Reading:
    tokens = tuple(re.findall(r"[a-z0-9']+|\S", normal))
    words = tuple(t for t in tokens if t.isalnum() and t not in {"a", "the", "do", "can", "的"})
    return Reading("zh" if re.search("[一-鿿]", normal) else "en", words, tokens)
