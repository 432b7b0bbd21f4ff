"""Whether a group's evidence reaches as far as a question.

A risk model knows only the kind of traffic it was fitted to. A look-alike, one word away from a
cached question and with another answer, may never have been in that traffic, and it scores high.
So each content word that the group has not met needs an excuse of its own:

- The question is one of the group's with words added, and these have proved harmless: they were new
  to other groups, whose answers were right all the same.
- The group has been worded in many ways, and the pool knows the word from several groups, so that
  the model can weigh it.
- The group has been worded in many ways, and the word is a small part of a long question that is
  no mere edit of one of the group's.

Only the last excuses a word that can turn a question round, such as "not", "why" or "disable".
Until a group has been worded in many ways, no word that all its members have may be left out.
"""

from askonce.lang.lexicon import lexicon
from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.lessons import Trial
from askonce.match.learner.profiles import Profile

_MANY_WORDINGS = 12
_SEVERAL_GROUPS = 2
_SMALL_PART = 5  # one content word in so many
_PROOFS, _PROOFS_PER_FAILURE = 4, 10
_MOST_RECORDS = 10_000
_RECORD_BYTES = 170
_PIVOTS = frozenset(("not", "why", "when", "where", "who", "how_much", "how_long"))


class Coverage:
    __slots__ = ("_proofs",)

    def __init__(self) -> None:
        self._proofs: dict[int, int] = {}  # for each word, the oldest first

    @property
    def size(self) -> int:
        return len(self._proofs) * _RECORD_BYTES

    def learn(self, trial: Trial) -> None:
        if not trial.clear:
            return
        for word in trial.unmet:
            step = 1 if trial.right else -_PROOFS_PER_FAILURE
            self._proofs[word] = self._proofs.pop(word, 0) + step
        while len(self._proofs) > _MOST_RECORDS:
            del self._proofs[next(iter(self._proofs))]

    def gap(self, groups: Groups, group: Group, profile: Profile, unmet: list[int]) -> str | None:
        """A sentence on a word that the evidence does not cover, or None."""
        words = profile.words
        if not words:
            return "It has no words to go by."
        if len(group) >= _MANY_WORDINGS:
            excused = {key for key in unmet if groups.spread.get(key, 0) >= _SEVERAL_GROUPS}
            allowed = len(words) // _SMALL_PART
            if unmet and allowed and any(map((words.keys() - unmet).issubset, group.words)):
                allowed = 0  # it is a mere edit
        elif any(n == len(group) and key not in words for key, n in group.counts.items()):
            return "It lacks a word that every question with this answer has."
        else:
            extends = any(member and words.keys() >= set(member) for member in group.words)
            excused = {key for key in unmet if extends and self._proofs.get(key, 0) >= _PROOFS}
            allowed = 0
        strangers = [words[key] for key in unmet if key not in excused or _is_pivot(words[key])]
        if len(strangers) <= allowed:
            return None
        return f"No question with this answer has had “{strangers[0]}”."


def _is_pivot(word: str) -> bool:
    return word in _PIVOTS or word in lexicon().stances
