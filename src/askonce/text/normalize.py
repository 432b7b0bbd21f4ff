"""Reduces a question to a form that its trivial variants share."""

import unicodedata
from collections.abc import Iterable, Mapping


class Normalizer:
    def __init__(self, synonyms: Mapping[str, str] = {}, stop_words: Iterable[str] = ()) -> None:
        self.identity = repr((0, sorted(synonyms.items()), sorted(stop_words)))

    def __call__(self, text: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", text).lower().split()).rstrip("?.。 ") or text
