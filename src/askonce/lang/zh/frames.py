"""Chinese grammar, as features: aspect, voice, and who acts.

A verb has one form. Words around it say that its action is over (注销了, 已经注销) or under way
(正在注销), and a 了 at the end says so of the whole clause: 我注销账户了.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from askonce.lang.features import FUTURE, PAST, PRESENT, SHORT, TERSE, Feature, in_tense, to_do
from askonce.lang.lexicon import Sets
from askonce.lang.terms import ASK, BREAK, FUNCTION_ROLES, GLUE, Denial, Term

if TYPE_CHECKING:
    from askonce.lang.reading import Reading


def features(reading: "Reading") -> Iterator[Feature]:
    sets, tenses = reading.lexicon.sets, dict[str, str]()
    for is_break, terms in groupby(reading.terms, lambda term: term.role is BREAK):
        if not is_break and (clause := [term for term in terms if term.role is not GLUE]):
            tenses |= _tenses(clause, sets)
    if tenses and not reading.having(ASK) and sets["not_yet_done"].isdisjoint(reading.keys):
        yield Feature("", "a mere report of what was done", SHORT)
    for before, word in zip((None, *reading.placed), reading.placed, strict=False):
        if word.role in FUNCTION_ROLES or word.negated or word.denial is Denial.REFUSED:
            continue
        tense = tenses.get(word.key, FUTURE if "will" in word.lead else PRESENT)
        yield in_tense(word.key, tense)._replace(longest=SHORT)  # a long one often tells a story
        if before and before.key == "被":
            yield Feature(word.key, "in the passive", TERSE)
        elif sets["asker"] & word.lead and not (word.determiner or word.link):
            yield (
                to_do(word.key)
                if tense == PRESENT
                else Feature(word.key, "done by the asker", SHORT)
            )


def _tenses(clause: list[Term], sets: Sets) -> Iterator[tuple[str, str]]:
    """The words of a clause that are marked for aspect, each with its tense."""
    keys = [term.key for term in clause]
    content = [at for at, term in enumerate(clause) if term.role not in FUNCTION_ROLES]
    for place, key in enumerate(keys):
        earlier = [keys[at] for at in content if at < place]
        later = [keys[at] for at in content if at > place]
        if key in sets["after_a_done_verb"]:
            # 我要注销账户了 and 不能登录了 tell of a new state, and of nothing that was done.
            if sets["not_yet_done"].isdisjoint(keys[:place]):
                yield from ((word, PAST) for word in (earlier[-1:] if later else earlier[-2:]))
        elif later and key in sets["before_a_done_verb"]:
            yield later[0], PAST
        elif later and key in sets["before_an_ongoing_verb"]:
            yield later[0], "as under way"
