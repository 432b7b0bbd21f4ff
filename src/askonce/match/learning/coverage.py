"""Whether a group's evidence reaches as far as a question.

A risk model knows only the kind of traffic it was fitted to. A look-alike, one word away from a
cached question and with another answer, may never have been in that traffic, and it scores high.
So each content word that the group has not met needs an excuse of its own:

- It is a synonym of a word that the group has met.
- It has proved harmless: it was new to other groups, and their answers were right all the same.
- The group has been worded in many ways, and the pool knows the word from several groups, so that
  the model can weigh it.
- The group has been worded in many ways, and the word is a small part of a long question.

The last three never excuse a word that turns a question round, such as "not", "why" or "disable",
unless it is a small part of a long question.
"""

from askonce.match.learning.groups import Group, Groups
from askonce.match.learning.lessons import Trial
from askonce.match.learning.profiles import Profile
from askonce.text.lexicon import lexicon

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

    def gap(self, groups: Groups, group: Group, profile: Profile) -> str | None:
        """A sentence on a word that the evidence does not cover, or None."""
        versatile = len(group) >= _MANY_WORDINGS
        strangers = [
            word
            for key, word in profile.words.items()
            if key not in group.counts
            and (_is_pivot(word) or not self._is_excused(key, groups, versatile))
        ]
        if len(strangers) <= (len(profile.words) // _SMALL_PART if versatile else 0):
            return None
        return f"No question with this answer has had “{strangers[0]}”."

    def _is_excused(self, word: int, groups: Groups, versatile: bool) -> bool:
        familiar = groups.spread.get(word, 0) >= _SEVERAL_GROUPS
        return (versatile and familiar) or self._proofs.get(word, 0) >= _PROOFS


def _is_pivot(word: str) -> bool:
    return word in _PIVOTS or word in lexicon().stances
