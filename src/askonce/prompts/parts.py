"""Reads a conversation into its question, instructions, passages, ignored text and history."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

from askonce.prompts.context import PromptContext, Retrieval
from askonce.prompts.greetings import is_greeting, is_welcome
from askonce.prompts.ignoring import IgnoredSpan, IgnoredText
from askonce.prompts.passages import Passage, split_passages
from askonce.prompts.sharing import SharedPassages
from askonce.prompts.templates import Layout, TextRange, find_layout

# A template has several lines, a tag or a label. Most prompts have none, and are not searched.
_TEMPLATE_SIGNS = ("\n", ":", "：", "】")
_MOST_LAYOUTS = 10_000
_layouts: dict[tuple[int, int, bool], Layout] = {}


class Spot(NamedTuple):
    """Where a text stands in a request."""

    holder: dict[str, Any]
    key: str

    @property
    def text(self) -> str:
        if not isinstance(text := self.holder[self.key], str):
            raise TypeError("not text")
        return text

    def put(self, value: object) -> None:
        self.holder[self.key] = value


class Turn(NamedTuple):
    """One message of a conversation."""

    role: Literal["user", "assistant", "tool"]
    message: object  # as it stands in `Conversation.messages`
    texts: list[Spot]
    only_text: bool = True  # it has no picture, file or tool call


@dataclass(slots=True)
class Conversation:
    """A request's texts, by who wrote them. Each protocol and framework makes one."""

    messages: list[Any] = field(default_factory=list)  # the request's own list
    instructions: list[Spot] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    material: list[str] = field(default_factory=list)  # attached documents and tool results
    exact_only: bool = False


@dataclass
class PromptParts:
    """What a request is made of."""

    question: str = ""
    instructions: list[str] = field(default_factory=list)  # less passages and ignored text
    template: list[str] = field(default_factory=list)  # around the question, less the same
    retrieved: list[str] = field(default_factory=list)  # each stretch of passages
    ignored: list[IgnoredSpan] = field(default_factory=list)
    history: list[str] = field(default_factory=list)  # the user's earlier texts, less greetings
    exact_only: bool = False  # a template has the model restate a chat
    # The fields of the engine's `Request` that the safety rules read.
    screened: dict[str, Any] = field(default_factory=dict)
    # What each text that holds passages is without them.
    frames: list[tuple[Spot, object]] = field(default_factory=list)

    @cached_property
    def passages(self) -> list[Passage]:
        return [passage for text in self.retrieved for passage in split_passages(text)]

    def context(
        self, scope: Callable[[], object], pool: bytes, shared: SharedPassages, user: str = ""
    ) -> PromptContext | None:
        """What may differ between this request and one whose answer it takes, if anything.

        `scope` digests the request as it stands when called, which is after the passages have been
        cut out of it. `pool` is a keyed digest of the instructions, and `user` names the end user.
        """

        def retrieval() -> Retrieval:
            for spot, frame in self.frames:
                spot.put(frame)
            flags = shared.note(pool, user or self.question, self.passages)
            common = list(compress(self.passages, flags))
            return Retrieval(self.passages, common, scope() if self.retrieved else None)

        if not (self.retrieved or self.ignored):
            return None
        return PromptContext(self.question, self.ignored, pool, retrieval)


def read_parts(
    conversation: Conversation, named: str = "", ignored: IgnoredText | None = None
) -> PromptParts:
    """Reads the parts, and cuts the question, ignored text and greetings out of the request.

    What is left is its scope. `named` is the question, if the client has said what it is.
    """
    parts = PromptParts()
    system = [_read_instructions(parts, spot, ignored) for spot in conversation.instructions]
    if len(conversation.turns) > 1:
        _drop_greetings(conversation, "\n".join(parts.instructions))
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
    """`find_layout`, remembered under the text's hash, since texts come back often."""
    # One character is found ten times as fast as two.
    has_signs = any(map(text.__contains__, _TEMPLATE_SIGNS)) or ("<" in text and "</" in text)
    if asks and not has_signs:
        return Layout()
    name = hash(text), len(text), asks
    if (layout := _layouts.get(name)) is None:
        if len(_layouts) >= _MOST_LAYOUTS:
            _layouts.clear()
        layout = _layouts[name] = find_layout(text, asks=asks)
    return layout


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


def _drop_greetings(conversation: Conversation, instructions: str) -> None:
    """Drops the opening turns that only greet, up to a turn of the user."""
    turns, count = conversation.turns, 0
    for place, turn in enumerate(turns):
        if turn.role == "user":
            count = place
        text = "\n".join(spot.text for spot in turn.texts)
        greets = is_greeting(text) if turn.role == "user" else is_welcome(text, instructions)
        if not (greets and turn.only_text and turn.role != "tool"):
            break
    dropped = {id(turn.message) for turn in turns[:count]}
    conversation.messages[:] = [m for m in conversation.messages if id(m) not in dropped]
    del turns[:count]
