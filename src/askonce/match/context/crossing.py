"""Applies the rules for context items to one request and one cached answer."""

from collections.abc import Sequence

from askonce.kinds import Kind
from askonce.lang.literals import names
from askonce.match.context import history, rules
from askonce.match.context.items import NO_ITEMS
from askonce.match.context.sightings import Sighting
from askonce.match.context.words import discourse_markers, words_of
from askonce.match.decision import Candidate, Query
from askonce.match.gate import Route
from askonce.match.judge.judge import text_digest
from askonce.match.learner.groups import Group, MemberId
from askonce.match.learner.pools import Pool

_NO_EVIDENCE = "Its request had other passages, earlier turns or ignored text than this one"


def crossing_route(query: Query, candidate: Candidate) -> Route | None:
    """The route that watches a hit between these two contexts. None if they are the same."""
    ours, theirs = query.items, candidate.grounds
    if theirs.history != (ours.history_id if ours else 0):
        return Route.HISTORY
    if theirs.items is None:
        return Route.CONTEXT
    if ours is None:
        return Route.CONTEXT if theirs.items else None
    is_same = theirs.passages == ours.passages and theirs.needed <= ours.ids
    return None if is_same and ours.weighed <= theirs.items.keys() <= ours.ids else Route.CONTEXT


def objection(
    query: Query, pool: Pool | None, candidate: Candidate, *, by_group: bool = False
) -> str | None:
    """A sentence on why the answer must stay with its own request, if it must.

    A hit `by_group` may drop words of the question that no rule has found harmless.
    """
    if query.kind is not Kind.ANSWER:
        return None
    route, answer = crossing_route(query, candidate), candidate.comparable()
    if not isinstance(answer, str):
        return None if route is None else f"{_NO_EVIDENCE}."
    group, seen = _evidence(query, pool, candidate, answer if route else None)
    own, asked = candidate.question, query.question
    if why := rules.leak_from_question(answer, own, asked, seen, candidate.curated):
        return why
    drops_words = by_group and not candidate.curated
    if drops_words and group and (why := rules.leak_from_detail(answer, own, asked, seen, group)):
        return why
    if by_group and group and (why := rules.new_condition(own, asked, group)):
        return why
    if route is None:
        return None
    if pool is None or group is None:
        return f"{_NO_EVIDENCE}, and no answer has yet shown that they don't matter."
    # "No." agrees with the answers to many other questions.
    seen = [s for s in seen if not s.is_verdict or s.wording in (own.wording, asked.wording)]
    if route is Route.HISTORY and (why := history_objection(query, pool, group, candidate, seen)):
        return why
    return _item_objection(query, pool, candidate, answer, seen)


def history_objection(
    query: Query, pool: Pool, group: Group, candidate: Candidate, seen: Sequence[Sighting]
) -> str | None:
    if query.doubt:
        return query.doubt.why
    answer = str(candidate.comparable())
    if history.has_come_up(query, pool, group) or history.bears_on(query, answer):
        return "This chat has already had that topic, or a close one."
    with pool.lock:
        if pool.sightings.is_blamed(group.id):
            return "The answer to such questions has depended on earlier turns."
    has_come_later = any(each.grounds.history for each in seen)
    if not (
        candidate.curated or (has_come_later and history.stands_alone(seen, query.is_follow_up))
    ):
        return "No answer has yet shown that this question stands alone."
    return None


def _item_objection(
    query: Query, pool: Pool, candidate: Candidate, answer: str, seen: Sequence[Sighting]
) -> str | None:
    theirs, items = candidate.grounds, query.items
    ours, passages = (items.ids, items.passages) if items else (NO_ITEMS, ())
    if theirs.items is None:
        return None if candidate.curated else f"{_NO_EVIDENCE}, as far as can be told."
    if not theirs.needed <= ours:
        return "The answer names or cites something that only its own request had."
    if theirs.passages != passages and any(each.is_verdict for each in seen):
        return "The answer is too short to show which passages it rests on."
    words = words_of(answer) - words_of(candidate.question.text) - words_of(query.question.text)
    if candidate.curated:
        leaks = rules.quotes_a_lacking_passage(words, theirs, ours)
    else:
        with pool.lock:
            habits = words & pool.sightings.habits
        habits -= words_of(" ".join(names(answer)))  # "Bob" has its source in "Robert"
        leaks = rules.leaks_out(words - discourse_markers(), theirs, items, seen, habits)
    if leaks:
        return "The answer may owe some words to what only its own request had."
    added = items.weighed - theirs.items.keys() if items else ()
    if unproven := rules.overlooked(words_of(answer) | words_of(query.question.text), added, seen):
        # The origin may not know an operator's answer, so its other answers speak for the item.
        with pool.lock:
            is_excused = candidate.curated and pool.sightings.are_harmless(unproven)
        if not is_excused:
            return "It has a passage or a greeting with which this answer has not been given."
    if not candidate.curated and rules.is_reordered(theirs.passages, passages, seen):
        return "This answer has not been given with the passages in this order."
    return None


def _evidence(
    query: Query, pool: Pool | None, candidate: Candidate, answer: str | None
) -> tuple[Group | None, Sequence[Sighting]]:
    """The candidate's group and its sightings.

    One wording may have entries for several contexts, so across those the `answer` must match.
    """
    if pool is None:
        return None, ()
    with pool.lock:
        if answer is None:
            group = pool.group_of(MemberId(query.scope, candidate.question.wording))
        else:
            group = pool.groups.by_answer.get(text_digest(answer))
        return group, pool.sightings.of(group.id) if group else ()
