"""Reads a conversation into its question, instructions, passages, ignored text and history."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from threading import Lock
from typing import Any

from cachetools import FIFOCache, cached

from askonce.match.context.items import Context, Exchange, Passage, Surroundings
from askonce.prompts.conversation import Conversation, Spot, Turn, contents_of
from askonce.prompts.ignoring import IgnoredText
from askonce.prompts.passages import split_passages
from askonce.prompts.templates import Layout, TextRange, find_layout

# A template has several lines, a tag or a label. Most prompts have none, and are not searched.
_TEMPLATE_SIGNS = ("\n", ":", "：", "】")
# Keeps an answer that follows searches from a request whose model has yet to choose them.
_AFTER_SEARCHES = {"role": "tool"}
_MOST_LAYOUTS = 10_000


@dataclass
class PromptParts:
    """What a request is made of."""

    conversation: Conversation
    question: str = ""
    instructions: list[str] = field(default_factory=list)  # less passages and ignored text
    template: list[str] = field(default_factory=list)  # around the question, less the same
    retrieved: list[str] = field(default_factory=list)  # each stretch of passages
    ignored: list[str] = field(default_factory=list)
    history: list[str] = field(default_factory=list)  # the user's earlier texts
    exact_only: bool = False  # a template has the model restate a chat
    # The fields of the engine's `Request` that the safety rules read.
    screened: dict[str, Any] = field(default_factory=dict)
    # What each text that holds passages is without them.
    frames: list[tuple[Spot, object]] = field(default_factory=list)

    @cached_property
    def passages(self) -> list[Passage]:
        return [passage for text in self.retrieved for passage in split_passages(text)]

    def context(
        self, scope: Callable[[], bytes | str | None], key: bytes, *, across_chats: bool
    ) -> Context | None:
        """What may differ between this request and one whose answer it takes, if anything.

        `scope` digests the request as it stands when called, with more or less cut out of it.
        """
        if not (
            self.retrieved or self.ignored or len(self.conversation.turns) > 1 or self.passages
        ):
            return None
        return Context(key, self.question, self.ignored, partial(self._around, scope, across_chats))

    def _around(self, scope: Callable[[], bytes | str | None], across_chats: bool) -> Surroundings:
        conversation, messages = self.conversation, list(self.conversation.messages)
        opening, earlier, searches = conversation.divide()
        if not across_chats:
            opening, earlier = [], []
        elif not all(turn.only_text for turn in earlier if turn.role == "user"):
            earlier = []
        for spot, frame in self.frames:
            spot.put(frame)
        conversation.drop(opening + searches)
        conversation.messages += [_AFTER_SEARCHES] * bool(searches)
        own = scope()
        conversation.drop(earlier)
        first_turn = scope() if earlier else own
        conversation.messages[:] = messages
        return Surroundings(
            own,
            first_turn,
            "\n".join([*self.instructions, *self.template]),
            [*self.passages, *_results(searches)],
            [text for turn in opening for text in contents_of(turn.message)],
            [
                text
                for turn in searches
                if turn.role != "tool"
                for text in contents_of(turn.message)
            ],
            _exchanges(earlier),
        )


def read_parts(
    conversation: Conversation, named: str = "", ignored: IgnoredText | None = None
) -> PromptParts:
    """Reads the parts, and cuts the question and ignored text out of the request.

    What is left is its scope. `named` is the question, if the client has said what it is.
    """
    parts = PromptParts(conversation)
    system = [_read_instructions(parts, spot, ignored) for spot in conversation.instructions]
    *earlier, last = (turn.texts for turn in conversation.turns if turn.role == "user")
    holding = [spot for spot in last if named and named in spot.text]
    spot = (holding or last)[-1]
    beside = [other.text for other in last if other is not spot]
    # Nothing says which of several texts is the question.
    is_unclear = bool(beside and not holding)
    parts.history = [other.text for turn in earlier for other in turn] + beside * is_unclear
    around = _read_question(parts, spot, named if holding else "", ignored)
    beside *= not is_unclear
    parts.screened = {
        # What surrounds a question may say "translate this", or may be the user's own data.
        "instructions": "\n".join([*system, *parts.template, *beside]),
        "history": tuple(parts.history),
        "material": (*conversation.material, *around, *beside),
        "exact_only": conversation.exact_only or parts.exact_only or is_unclear,
    }
    return parts


def _layout(text: str, *, asks: bool) -> Layout:
    # One character is found ten times as fast as two.
    has_signs = any(map(text.__contains__, _TEMPLATE_SIGNS)) or ("<" in text and "</" in text)
    return _remembered_layout(text, asks) if has_signs or not asks else Layout()


@cached(FIFOCache(_MOST_LAYOUTS), lambda text, asks: (hash(text), len(text), asks), Lock())
def _remembered_layout(text: str, asks: bool) -> Layout:
    """Texts come back often, and may be long, so only their hashes are kept."""
    return find_layout(text, asks=asks)


def _read_instructions(parts: PromptParts, spot: Spot, ignored: IgnoredText | None) -> str:
    """Returns as much of the text as may give the model orders."""
    text = ignored.cut(spot.text, parts.ignored) if ignored else spot.text
    spot.put(text)
    _, span, is_loose, exact_only = _layout(text, asks=False)
    parts.exact_only |= exact_only
    if span is None:
        parts.instructions.append(text)
        return text
    frame = [text[: span.start], text[span.end :]]
    parts.retrieved.append(text[span.start : span.end])
    parts.instructions += frame
    parts.frames.append((spot, frame))
    return text if is_loose else "\n".join(frame)


def _read_question(
    parts: PromptParts, spot: Spot, named: str, ignored: IgnoredText | None
) -> list[str]:
    """Returns the texts on either side of the question, as they were sent."""
    text = spot.text
    question, passages, _, exact_only = _layout(text, asks=True)
    parts.exact_only |= exact_only and not named
    if named and not (question and text[question.start : question.end] == named):
        question = TextRange(at := text.rindex(named), at + len(named))
        if passages and passages.start < at < passages.end:
            passages = TextRange(passages.start, max(passages.start, text.rfind("\n", 0, at)))
    if question is None:
        parts.question = text
        spot.put(["", ""])
        return []
    parts.question = text[question.start : question.end]
    around = [text[: question.start], text[question.end :]]
    pieces = [text[: question.start], *_without_repeat(text[question.end :], parts.question)]
    exact: list[str] = []
    frame: list[list[str]] = []
    for piece, start in zip(pieces, [0, question.end, len(text)], strict=False):
        has_passages = passages and start <= passages.start and passages.end <= start + len(piece)
        edges = [edge - start for edge in passages or ()] if has_passages else []
        stretches = [piece[a:b] for a, b in zip([0, *edges], [*edges, None], strict=True)]
        stretches = [ignored.cut(s, parts.ignored) for s in stretches] if ignored else stretches
        exact.append("".join(stretches))
        parts.retrieved += [stretches.pop(1)] if edges else []
        frame.append(stretches)
        parts.template += stretches
    spot.put(exact)
    parts.frames.append((spot, frame))
    return around


def _without_repeat(after: str, question: str) -> list[str]:
    """Cuts a second copy of the question off the end, as some Open WebUI versions send."""
    repeat = "\n" + question
    return [after.removesuffix(repeat), ""] if after.endswith(repeat) else [after]


def _results(turns: list[Turn]) -> list[Passage]:
    texts = (text for turn in turns if turn.role == "tool" for text in contents_of(turn.message))
    return [passage for text in texts if text.strip() for passage in split_passages(text)]


def _exchanges(turns: list[Turn]) -> list[Exchange]:
    """The turns from one of the user's to the next. An earlier question may be in its template."""
    starts = [at for at, turn in enumerate(turns) if turn.role == "user"]
    exchanges = []
    for start, end in pairwise([*starts, len(turns)]):
        asked, rest = turns[start].text, turns[start + 1 : end]
        question, span, _, _ = _layout(asked, asks=True)
        found = _results(rest)
        if question and span:
            found += split_passages(asked[span.start : span.end])
            found.append(Passage("".join(_outside(asked, question, span))))
            asked = asked[question.start : question.end]
        replies = [turn.text for turn in rest if turn.role == "assistant" and turn.texts]
        exchanges.append(Exchange(asked, "\n".join(replies), tuple(p.text for p in found)))
    return exchanges


def _outside(text: str, *spans: TextRange) -> list[str]:
    edges = [0, *sorted(edge for span in spans for edge in span), len(text)]
    return [text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
