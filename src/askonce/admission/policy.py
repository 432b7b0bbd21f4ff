"""Decides which requests and replies may be cached, on which tiers, and for how long."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from askonce import values
from askonce.admission import classifiers, own_state, persons, privacy
from askonce.admission.classifiers import (
    BRIEF,
    DOUBTFUL,
    PRIVATE,
    RANDOM,
    VERBATIM,
    Labels,
    question_labels,
)
from askonce.encoders.managed import ManagedEncoder
from askonce.kinds import Cause, Kind

MOMENT = 60.0
LONGEST_INEXACT_QUESTION = 1_000
LONGEST_QUESTION = 32 * 2**20

_SECONDS_FOR_THE_MODEL = 10.0
_FOLLOW_UP = 30  # bytes; a question this short, such as "And in Paris?", continues the one before
_RECENT_TURNS = 3
_DESCRIPTION = re.compile(r"""description['"]: ?(['"])(.{1,400}?)\1""")  # in JSON or a repr
_EXACT_BY_REQUEST = "This request matches only exactly."


class ScreenedRequest(Protocol):
    """The parts of a request that admission reads."""

    question: str
    kind: Kind
    exact_only: bool
    anonymous: bool
    faq_row: bytes
    instructions: object
    schema: object
    history: tuple[str, ...]
    material: tuple[str, ...]

    @property
    def comparable(self) -> Callable[[Any], object]: ...

    @property
    def context(self) -> Any: ...  # a `Context`, which is of a higher layer


class Refusal(NamedTuple):
    """Why a request is kept out of the cache."""

    cause: Cause
    why: str


class Admission(NamedTuple):
    """The terms on which a request is cached."""

    brief: bool  # the answer depends on the moment
    exact_only: str | None  # why, if so
    about_asker: bool = False  # it asks for somebody's own record, and does not say whose
    doubtful: bool = False  # the model, which is still loading, might decide otherwise
    encoder: ManagedEncoder | None = None  # for a `review`


def excluded(request: ScreenedRequest, rules: Sequence[Callable[[str], object]]) -> Refusal | None:
    """Why the request may not even be looked up, if so.

    This comes before the store is read, since other processes may have laxer rules.
    """
    if len(request.question) > LONGEST_QUESTION:
        return Refusal(Cause.BYPASSED, f"The question is over {LONGEST_QUESTION} characters long.")
    texts = (request.question, *request.history, *request.material) if rules else ()
    if texts and any(rule(text) for rule in rules for text in texts):
        return Refusal(Cause.BYPASSED, "A bypass rule excludes this request.")
    return None


def admit(request: ScreenedRequest, encoder: ManagedEncoder | None) -> Admission | Refusal:
    """The terms on which a request that missed the exact tier is cached. It may block."""
    private = Refusal(Cause.PRIVATE, "The request holds personal data or a secret.")
    typed = request.question, *request.history
    if any(map(privacy.is_private_message, typed)) or any(
        privacy.is_private_document(text, text) for text in request.material
    ):
        return private
    if request.kind is Kind.TOOL or (request.kind is Kind.EMBEDDING and request.exact_only):
        return Admission(False, _EXACT_BY_REQUEST)  # arguments and documents ask nothing
    labels = _labels(request, encoder)
    if request.faq_row:  # an operator wrote it, and knows better than the classifier
        labels &= {VERBATIM}
    if PRIVATE in labels:
        return private
    if request.kind is Kind.ANSWER and RANDOM in labels:
        return Refusal(Cause.RANDOM, "The request asks for something random, secret or new.")
    # A vector never goes out of date.
    brief = request.kind is not Kind.EMBEDDING and BRIEF in labels
    why = _why_exact_only(request, labels)
    return Admission(brief, why, own_state.OWN in labels, DOUBTFUL in labels, encoder)


def needs_review(request: ScreenedRequest, terms: Admission, reply: object) -> bool:
    """Whether the model must look at the request before this reply is stored."""
    if terms.doubtful or not (terms.encoder and terms.encoder.is_built_in):
        return terms.doubtful
    if not (request.anonymous and request.kind is Kind.ANSWER):
        return False
    return bool(own_state.claims_about_the_asker(str(request.comparable(reply)), asked_for=True))


def review(request: ScreenedRequest, encoder: ManagedEncoder | None) -> Admission | Refusal:
    """The final terms. It waits for the model to load, though not for its download."""
    if encoder and encoder.is_built_in and encoder.installed and not encoder.failed:
        encoder.wait(_SECONDS_FOR_THE_MODEL)
    terms = admit(request, encoder)
    if isinstance(terms, Refusal) or not (request.anonymous and request.kind is Kind.ANSWER):
        return terms
    labels = own_state.record_labels(request.question, encoder)
    return terms._replace(about_asker=own_state.OWN in labels)


def screen_reply(
    request: ScreenedRequest,
    reply: object,
    admission: Admission | None = None,
    *,
    curated: bool = False,
) -> Literal["secret", "personal", "refusal"] | None:
    """Why the reply must not be stored, if so. Only a "refusal" may reach another caller.

    A `curated` reply was given by the cache's owner, not computed.
    """
    if request.kind is Kind.EMBEDDING:
        return None
    text, computed = privacy.readable(reply), request.kind is Kind.ANSWER and not curated
    if privacy.is_private_document(text) and privacy.is_private_document(
        text, given := _own_texts(request)
    ):
        # Instructions are kept only as a hash, but a reply may repeat a person's data from them.
        prompt = privacy.readable(request.instructions)
        if computed or privacy.holds_secret(text, given) or privacy.is_private_document(prompt):
            return "secret"
    if computed and request.anonymous and _tells_own_state(request, reply, admission):
        return "personal"
    return (
        "refusal" if computed and isinstance(reply, str) and classifiers.is_refusal(reply) else None
    )


def _own_texts(request: ScreenedRequest) -> str:
    """What the application sends along with the question."""
    passages = request.context.surroundings.passages if request.context else ()
    texts = privacy.readable(request.instructions), *request.material
    return "\n\n".join([*texts, *(passage.text for passage in passages)])


def _tells_own_state(request: ScreenedRequest, reply: object, admission: Admission | None) -> bool:
    """Whether the reply says something of the asker's record that the request does not."""
    answer, asked_for = request.comparable(reply), bool(admission and admission.about_asker)
    if not (claims := own_state.claims_about_the_asker(str(answer), asked_for)):
        return False
    known = "\n".join([_own_texts(request), *request.history])
    return not own_state.are_drawn_from(claims, known, request.question)


def _labels(request: ScreenedRequest, encoder: ManagedEncoder | None) -> Labels:
    """The question's labels, and those that it inherits from its instructions and its turns."""
    labels, history = question_labels(request.question, encoder), request.history
    for turn in {*history[:1], *history[-_RECENT_TURNS:]}:
        labels |= question_labels(turn, encoder) & {PRIVATE, VERBATIM, DOUBTFUL}
    if history and len(request.question.encode(errors="replace")) <= _FOLLOW_UP:
        labels |= question_labels(history[-1], encoder) & {BRIEF}
    labels |= persons.person_labels([request.question, *history[::-1]], encoder)
    if request.kind is not Kind.ANSWER:
        return labels
    if request.anonymous:
        labels |= own_state.record_labels(request.question, None)  # hits need no better
    if request.instructions is not None:
        labels |= classifiers.instruction_labels(privacy.readable(request.instructions), encoder)
    if request.schema is not None:  # its descriptions may be all that states the task
        task = "\n".join(text for _, text in _DESCRIPTION.findall(values.as_text(request.schema)))
        labels |= classifiers.instruction_labels(task, encoder) & {VERBATIM}
    return labels


def _why_exact_only(request: ScreenedRequest, labels: Labels) -> str | None:
    if request.exact_only:
        return _EXACT_BY_REQUEST
    if len(request.question) > LONGEST_INEXACT_QUESTION:
        return f"Text over {LONGEST_INEXACT_QUESTION} characters matches only exactly."
    if request.kind is Kind.ANSWER and VERBATIM in labels:
        return "The text itself is the subject, so it matches only exactly."
    return None
