"""Recognises a reply that only declines to answer, or only reports an outage."""

from askonce.admission.classifier import Classifier
from askonce.admission.patterns import utf8

_REPLIES = Classifier("replies")
_SHORTEST = 12  # bytes; a word or two, such as "No" or "error", can be the whole answer
_LONGEST = 300  # a longer reply goes on to answer after its disclaimer


def is_refusal(text: str) -> bool:
    """Whether the text is a refusal, an "I don't know" or an outage notice. It never blocks.

    "We can't refund after 30 days" is an answer.
    """
    if not _SHORTEST <= len(utf8(text[: _LONGEST + 1])) <= _LONGEST:
        return False
    return bool(_REPLIES.labels(text.strip().replace("’", "'")))
