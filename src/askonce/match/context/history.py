"""Whether a chat's earlier turns leave the answer to its latest question as it is.

The text of a turn is seldom seen twice, so the second rule weighs it by coarser signs:

- It states no condition. One that does keeps the whole history in the scope.
- Most words of each sentence have stood before questions that got their usual answers, or are
  words of usual questions, and none has gone with changed answers.
- It is not on the question's own topic, since who asks again needs another answer.
- The answer has been given later in a chat, and also with no history or after several.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from askonce.admission.policy import LONGEST_INEXACT_QUESTION
from askonce.admission.turns import is_follow_up, sentences_of, states_a_condition
from askonce.encoders.managed import ManagedEncoder
from askonce.match.context.items import Exchange
from askonce.match.context.sightings import Sighting
from askonce.match.context.words import words_of
from askonce.match.decision import Query, Turn
from askonce.match.judge.judge import text_digest
from askonce.match.learner.groups import Group
from askonce.match.learner.pools import Pool
from askonce.match.learner.profiles import Rows, products, profile_of
from askonce.match.question import Question, Reader
from askonce.match.tuning import TUNING

_MOST_TURNS = 1_000
_HISTORIES_FOR_A_FIRST_TURN = 3  # after which the same answer shows that a question stands alone


class Thread(NamedTuple):
    """What a follow-up leans on."""

    topic: int  # the group of the answer to the last question that stood alone
    since: list[str]  # the normal forms of the user's turns after that


def binding_turn(history: Sequence[Exchange], encoder: ManagedEncoder) -> str | None:
    """A sentence on why the history must be the same, if it must."""
    if not encoder.ready:
        return "Earlier turns must be the same until the encoder has loaded."
    if len(history) > _MOST_TURNS:
        return "There are too many earlier turns to weigh each."
    for asked, _, _ in history:
        if len(asked) > LONGEST_INEXACT_QUESTION:
            return "An earlier turn is too long to tell what it asks for."
        if states_a_condition(asked, encoder):
            return "An earlier turn states a condition or gives an order."
    return None


def read_turns(history: Sequence[Exchange], reader: Reader) -> tuple[Turn, ...]:
    return tuple(
        Turn(reader.question(asked), _sentence_words(asked), text_digest(reply))
        for asked, reply, _ in history
    )


def thread_of(turns: Sequence[Turn], pool: Pool | None, encoder: ManagedEncoder) -> Thread | None:
    """None unless the last question that stood alone got an answer that the pool knows."""
    since: list[str] = []
    for turn in reversed(turns):
        if not is_follow_up(turn.question.text, encoder):
            group = pool.groups.by_answer.get(turn.reply) if pool else None
            return Thread(group.id, since) if group else None
        since.append(turn.question.normal)
    return None


def unproven_turn(turns: Sequence[Turn], pool: Pool | None) -> str | None:
    """A sentence on an earlier turn whose words lack evidence, or have some against them."""
    if pool is None:
        return "No answer has yet shown that earlier turns don't matter here."
    record, asked = pool.sightings, pool.groups.counts
    with pool.lock:
        for words in {words for turn in turns for words in turn.sentences}:
            if any(map(record.is_blamed, words)):
                return "Answers have changed after earlier turns like one of these."
            known = sum(asked.get(word, 0) > 1 or record.is_proven(word) for word in words)
            if 2 * known < len(words):
                return "An earlier turn is of a kind that has not yet proved harmless."
    return None


def has_come_up(query: Query, pool: Pool, group: Group) -> bool:
    """Whether the chat may already have had the group's topic."""
    if query.is_follow_up or not query.turns:
        return False
    if any(pool.groups.by_answer.get(turn.reply) is group for turn in query.turns):
        return True
    rows = np.array([_row(each) for each in (query.question, *(t.question for t in query.turns))])
    own, *earlier = products(rows, group.rows).mean(1).tolist()
    return bool(max(earlier) >= TUNING.same_topic * own)


def stands_alone(seen: Sequence[Sighting], is_later: bool) -> bool:
    """Whether a group's answer has shown that it depends on no history."""
    histories = {each.grounds.history for each in seen}
    has_first_turn = 0 in histories
    later = len(histories) - has_first_turn
    return later >= is_later and (has_first_turn or later >= _HISTORIES_FOR_A_FIRST_TURN)


@lru_cache(4096)
def _row(question: Question) -> Rows:
    return profile_of(question).row


@lru_cache(4096)
def _sentence_words(turn: str) -> tuple[frozenset[int], ...]:
    return tuple(map(words_of, sentences_of(turn)))
