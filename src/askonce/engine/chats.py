"""Where a later turn of a chat is looked for, and where its answer belongs.

Such a request has two scopes. Its own holds its history. The other is shared among chats: that of
first turns for a question that stands alone, and one for each topic for a follow-up.
"""

from dataclasses import replace

from askonce.engine.request import token
from askonce.engine.search import LookupMiss, VectorSearch
from askonce.kinds import Cause
from askonce.match.context import history
from askonce.match.matcher import Matcher, is_settled
from askonce.match.question import Reader

_UNKNOWN_TOPIC = "It follows up on a turn that other chats have not had."


class Chats:
    """Chooses between a later turn's two scopes."""

    def __init__(self, reader: Reader, matcher: Matcher, vectors: VectorSearch | None) -> None:
        self._reader = reader
        self._matcher = matcher
        self._vectors = vectors

    def shared(self, own: LookupMiss) -> LookupMiss | None:
        """The same request in the scope that chats share. None if its history must be the same."""
        request, location, encoder = own.request, own.location, self._reader.encoder
        context = request.context
        if not (context and location and own.query and self._vectors):
            return None
        if not (earlier := context.surroundings.history):
            return None
        if why := history.unreadable(earlier, encoder):
            own.history_matters = why
            return None
        scope = context.surroundings.first_turn_scope
        location = location.in_scope(request, scope, request.pool)
        query = replace(own.query, scope=location.scope_keys.scope, pool=location.scope_keys.pool)
        query.turns = history.read_turns(earlier, self._reader)
        pool = self._matcher.pool(query)
        query.doubt = history.doubt_about(query.turns, pool, encoder)
        if history.leans_on_history(query.question, pool, encoder):
            if query.doubt or not (thread := history.thread_of(query.turns, pool, encoder)):
                own.history_matters = query.doubt.why if query.doubt else _UNKNOWN_TOPIC
                return None
            location = location.in_scope(request, token([scope, *thread]), token([query.pool]))
            query.scope, query.pool = location.scope_keys.scope, location.scope_keys.pool
            query.is_follow_up = True
        query.items = context.items_across_chats
        return replace(own, location=location, query=query)

    def home(self, own: LookupMiss, shared: LookupMiss | None) -> LookupMiss:
        """The miss under which the answer is stored, with the one that it teaches."""
        if shared is None or shared.query is None:
            if own.history_matters and not self._recurs(own):
                own.teaches = False  # no other request will have this history
                own.because(own.cause, own.history_matters)
            return own
        query, twin, doubt = shared.query, shared.twin, shared.query.doubt
        if doubt and shared.closest:
            shared.because(Cause.UNCERTAIN, doubt.why)
        own.passed_curated = shared.passed_curated = own.passed_curated or shared.passed_curated
        matters = (doubt and doubt.is_likely) or history.has_come_up(query, None, None)
        if (own.decision and is_settled(own.decision)) or (matters and self._recurs(own)):
            if not own.closest:
                own.because(shared.cause, shared.why)
            return own
        # It must not take the place of an entry that serves more requests than it could.
        is_withheld = shared.decision is not None and is_settled(shared.decision)
        is_beside_faq = is_withheld and shared.closest and shared.closest.faq_row
        if not (is_beside_faq or (twin and not twin.grounds.history)):
            return shared
        own.lesson = shared
        own.because(shared.cause, shared.why)
        return own

    def _recurs(self, own: LookupMiss) -> bool:
        """Whether other questions have had this very history, as with a prompt's examples."""
        if own.query is None or own.location is None or self._vectors is None:
            return False
        if own.closest or self._vectors.obstacle(own.query):
            return own.closest is not None
        return bool(self._vectors.nearest(own.query, 1, -1.0, but=own.location.key))
