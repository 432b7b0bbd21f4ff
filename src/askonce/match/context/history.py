"""Whether a chat's earlier turns leave the answer to its latest question as it is.

The text of a turn is seldom seen twice, so the second rule weighs it by coarser signs:

- It states no condition and gives no order.
- Most words of each sentence have stood before questions that got their usual answers, or are
  words of usual questions, and none has gone with changed answers. In a terse one, all have.
- It is not on the question's own topic, since who asks again needs another answer.
- The answer has been given later in a chat, and also with no history at all.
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
from askonce.match.context.words import plain_words, words_of
from askonce.match.decision import Doubt, Query, Turn
from askonce.match.judge.judge import text_digest
from askonce.match.learner.groups import ESTABLISHED, Group
from askonce.match.learner.pools import Pool
from askonce.match.learner.profiles import TO_COSINE, Rows, products, profile_of, quantize
from askonce.match.question import Question, Reader
from askonce.match.tuning import TUNING

_MOST_TURNS = 1_000  # of the user
_CHATS_FOR_A_FOLLOW_UP = 3  # with one answer, before it is the topic's and no one chat's

_CONDITION = Doubt("An earlier turn states a condition or gives an order.", is_likely=True)
_BLAMED = Doubt("Answers have changed after earlier turns like one of these.", is_likely=True)
_UNPROVEN = Doubt("An earlier turn is of a kind that has not yet proved harmless.", is_likely=False)


class Thread(NamedTuple):
    """What a follow-up leans on."""

    topic: int  # the group of the answer to the last question that stood alone
    since: list[str]  # the normal forms of the user's turns after that


def unreadable(history: Sequence[Exchange], encoder: ManagedEncoder) -> str | None:
    """A sentence on why the turns can't be weighed, if they can't."""
    if not encoder.ready:
        return "Earlier turns must be the same until the encoder has loaded."
    if len(history) > _MOST_TURNS or any(
        len(each.asked) > LONGEST_INEXACT_QUESTION for each in history
    ):
        return "The earlier turns are too long to tell what they ask for."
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
        if not leans_on_history(turn.question, pool, encoder):
            group = pool.groups.by_answer.get(turn.reply) if pool else None
            return Thread(group.id, since) if group else None
        since.append(turn.question.normal)
    return None


def doubt_about(turns: Sequence[Turn], pool: Pool | None, encoder: ManagedEncoder) -> Doubt | None:
    """Why an earlier turn may change any answer, if one may."""
    flagged = [turn for turn in turns if states_a_condition(turn.question.text, encoder)]
    if pool is None:
        return _CONDITION if flagged else _UNPROVEN
    record, asked = pool.sightings, pool.groups.counts
    sentences = {words for turn in turns for words in turn.sentences}
    with pool.lock:
        if not all(_is_usual(turn, pool, encoder) for turn in flagged):
            return _CONDITION
        if any(map(record.is_blamed, topics_of(turns, pool).union(*sentences))):
            return _BLAMED
        for words in sentences:
            new = {word for word in words if asked.get(word, 0) < 2 and not record.is_proven(word)}
            is_terse = len(words) <= TUNING.terse_remark
            if 2 * len(new) > len(words) or (is_terse and new - plain_words()):
                return _UNPROVEN
    return None


def topics_of(turns: Sequence[Turn], pool: Pool) -> set[int]:
    """The names, in the pool's record, of the groups that the earlier replies belong to."""
    groups = (pool.groups.by_answer.get(turn.reply) for turn in turns)
    return {~group.id for group in groups if group and len(group) >= ESTABLISHED}


def _is_usual(turn: Turn, pool: Pool, encoder: ManagedEncoder) -> bool:
    """Whether the origin has shown that a turn which reads like a condition is none.

    It may be a common follow-up that has never mattered. Or it is a usual question, such as "I have
    got to speak to support", answered in the usual way, on a topic that changes nothing.
    """
    record, group = pool.sightings, pool.groups.by_answer.get(turn.reply)
    if is_follow_up(turn.question.text, encoder):
        return record.is_proven(~name_of(turn.question), TUNING.proofs_of_a_follow_up)
    if group is None or len(turn.sentences) > 1 or not record.is_proven(~group.id):
        return False
    language, everyday = turn.question.reading.language, plain_words()

    def is_known(text: str) -> bool:
        return all(group.counts.get(word, 0) > 1 for word in words_of(text) - everyday)

    words = (word for _, _, word in turn.question.reading.terms)
    return all(is_known(w) or any(map(is_known, language.corrections(w))) for w in words)


def has_come_up(query: Query, pool: Pool | None, group: Group | None) -> bool:
    """Whether the chat may already have had the question's topic, which is the group's if given.

    An earlier turn counts by how alike the questions are, plus how alike their answers are.
    """
    if query.is_follow_up or not query.turns:
        return False
    topic = [_row(query.question)]
    answers = np.full(len(query.turns), TUNING.unknown_kinship)
    if pool and group:
        topic.append(quantize(group.rows.sum(0, np.float32)))
        for at, turn in enumerate(query.turns):
            if (other := pool.groups.by_answer.get(turn.reply)) is not None:
                answers[at] = pool.kinship(group, other)
            elif _has_a_word_of(turn, pool, group):
                return True
    earlier = np.array([_row(turn.question) for turn in query.turns])
    questions = products(earlier, np.array(topic)).max(1) * TO_COSINE
    return bool((questions + answers).max() >= TUNING.same_topic)


def _has_a_word_of(turn: Turn, pool: Pool, group: Group) -> bool:
    """Whether the turn has a word that mostly this group's questions have."""
    everywhere, words = pool.groups.counts, (word for each in turn.sentences for word in each)
    return any(2 * group.counts.get(word, 0) > everywhere.get(word, 0) for word in words)


def bears_on(query: Query, answer: str) -> bool:
    """Whether an earlier turn names something that the answer speaks of, and the question doesn't.

    After "Tell me about mortgages", the usual answer on interest rates won't do.
    """
    telling = words_of(answer) - words_of(query.question.text) - plain_words()
    earlier = (words for turn in query.turns for words in turn.sentences)
    return not (query.is_follow_up or all(map(telling.isdisjoint, earlier)))


def stands_alone(seen: Sequence[Sighting], within_topic: bool) -> bool:
    """Whether a group's answer has shown that it needs no history, beyond a follow-up's topic."""
    histories = {each.grounds.history for each in seen}
    return len(histories) >= _CHATS_FOR_A_FOLLOW_UP if within_topic else 0 in histories


def leans_on_history(question: Question, pool: Pool | None, encoder: ManagedEncoder) -> bool:
    """Whether it reads like a follow-up, or has had other answers in other chats."""
    if pool:
        with pool.lock:
            if pool.sightings.is_blamed(name_of(question)):
                return True
    return is_follow_up(question.text, encoder)


def name_of(question: Question) -> int:
    return int.from_bytes(question.wording[:7])


@lru_cache(4096)
def _row(question: Question) -> Rows:
    return profile_of(question).row


@lru_cache(4096)
def _sentence_words(turn: str) -> tuple[frozenset[int], ...]:
    return tuple(map(words_of, sentences_of(turn)))
