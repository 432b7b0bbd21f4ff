"""Differences that rule a hit out, whatever the evidence."""

from askonce.text.reading import Reading


def veto(cached: Reading, asked: Reading, *, same_language: bool) -> str | None:
    if same_language and cached.language != asked.language:
        return "The questions are in different languages."
    return None


def echo_veto(cached: Reading, asked: Reading, answer: str) -> str | None:
    return None
