"""Decides which requests and replies may be cached, on which tiers, and for how long."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from askonce.admission.intent import depends_on_the_moment, is_about_the_text, wants_something_new
from askonce.admission.privacy import holds_a_persons_data, holds_personal_data, holds_secret
from askonce.admission.refusals import is_refusal
from askonce.encoders.managed import ManagedEncoder
from askonce.kinds import Cause, Kind
from askonce.values import as_text

MOMENT = 60.0
LONGEST_INEXACT_QUESTION = 1_000
LONGEST_QUESTION = 32 * 2**20


class Request(Protocol):
    """The parts of a request that admission reads."""

    @property
    def question(self) -> str: ...
    @property
    def kind(self) -> Kind: ...
    @property
    def exact_only(self) -> bool: ...
    @property
    def instructions(self) -> object: ...
    @property
    def history(self) -> Sequence[str]: ...
    @property
    def material(self) -> Sequence[str]: ...
    @property
    def gist(self) -> Callable[[Any], object]: ...


class Refusal(NamedTuple):
    cause: Cause
    why: str


class Admission(NamedTuple):
    brief: bool  # the answer depends on the moment
    exact_only: str | None  # why, if so


def excluded(request: Request, rules: Sequence[Callable[[str], object]]) -> Refusal | None:
    """Checked before the store is read, since other processes may have laxer rules."""
    if len(request.question) > LONGEST_QUESTION:
        return Refusal(Cause.BYPASSED, f"The question is over {LONGEST_QUESTION} characters long.")
    if rules and any(rule(text) for rule in rules for text in _user_text(request)):
        return Refusal(Cause.BYPASSED, "A bypass rule excludes this request.")
    return None


def admit(request: Request, encoder: ManagedEncoder | None) -> Admission | Refusal:
    """The terms on which a request that missed the exact tier is cached. It may block."""
    typed = request.question, *request.history
    if any(map(holds_personal_data, typed)) or any(map(holds_a_persons_data, request.material)):
        return Refusal(Cause.PRIVATE, "The request holds personal data or a secret.")
    if request.kind is Kind.ANSWER and wants_something_new(request.question):
        return Refusal(Cause.RANDOM, "The request asks for something random, secret or new.")
    # A vector never goes out of date, and a tool's lifetime is the user's own choice.
    brief = request.kind in (Kind.ANSWER, Kind.RETRIEVAL) and any(map(depends_on_the_moment, typed))
    return Admission(brief, _why_exact_only(request))


def screen_reply(
    request: Request, reply: object, *, curated: bool = False
) -> Literal["secret", "refusal"] | None:
    """Why the reply must not be stored, if so. A "secret" must not reach another caller either.

    A `curated` reply was given by the cache's owner, not computed.
    """
    if request.kind is Kind.EMBEDDING:
        return None
    if _is_confidential(request, reply):
        return "secret"
    if request.kind is Kind.ANSWER and not curated and isinstance(reply, str) and is_refusal(reply):
        return "refusal"
    return None


def _is_confidential(request: Request, reply: object) -> bool:
    """Instructions are kept only as a hash, but a reply may repeat a person's data from them."""
    text = _as_written(reply)
    return holds_secret(text) or (
        request.instructions is not None
        and holds_a_persons_data(text)
        and holds_a_persons_data(_as_written(request.instructions))
    )


def _user_text(request: Request) -> tuple[str, ...]:
    return request.question, *request.history, *request.material


def _why_exact_only(request: Request) -> str | None:
    if request.exact_only or request.kind is Kind.TOOL:
        return "This request matches only exactly."
    if len(request.question) > LONGEST_INEXACT_QUESTION:
        return f"Text over {LONGEST_INEXACT_QUESTION} characters matches only exactly."
    instructions = () if request.instructions is None else (as_text(request.instructions),)
    if request.kind is Kind.ANSWER and any(
        map(is_about_the_text, (request.question, *request.history, *instructions))
    ):
        return "The text itself is the subject, so it matches only exactly."
    return None


def _as_written(value: object) -> str:
    """Structured values are read as JSON, whose escapes would hide where a word starts.

    A tool call's arguments are JSON inside JSON, and so are escaped twice.
    """
    text = as_text(value)
    if not isinstance(value, str):
        for escape, character in (("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ('\\"', '"')):
            text = text.replace("\\" + escape, escape).replace(escape, character)
    return text
