"""What a new entry keeps of its request's context, and what the learner gets of it."""

from dataclasses import replace

from askonce.engine.learning import PendingOutcome
from askonce.engine.search import LookupMiss, comparable_of
from askonce.match.context.items import decode_grounds, encode_grounds, without_unused_text
from askonce.match.matcher import is_settled
from askonce.stores.base import Entry


def grounds_of(miss: LookupMiss, value: object) -> bytes:
    """The grounds of the answer to a miss, in the miss's scope."""
    request, earlier = miss.request, miss.same_key
    if request.context is None:
        return b""
    items = (miss.query and miss.query.items) or request.context.items
    answer = request.comparable(value)
    grounds = items.grounds(str(answer), brief=bool(miss.admission and miss.admission.brief))
    if earlier and comparable_of(request.comparable, earlier) == answer:
        grounds = without_unused_text(grounds, decode_grounds(earlier.grounds))
    return encode_grounds(grounds)


def outcome_of(
    miss: LookupMiss, entry: Entry, value: object, is_put: bool, exact_only: bool
) -> PendingOutcome | None:
    """The entry as the learner takes it, if it teaches anything."""
    lesson, request = miss.lesson or miss, miss.request
    # A call that the model chose matches nothing, but it does answer an audit.
    is_audit = lesson.decision is not None and is_settled(lesson.decision)
    if not (lesson.query and lesson.teaches and request.teach) or (exact_only and not is_audit):
        return None
    items = lesson.query.items
    return PendingOutcome(
        replace(lesson.query, items=None) if items else lesson.query,
        entry,
        request.comparable,
        lesson.decision,
        lesson.closest,
        is_put,
        request.inline,
        grounds_of(lesson, value) if miss.lesson or exact_only else None,
        items.greetings if items else frozenset(),
    )
