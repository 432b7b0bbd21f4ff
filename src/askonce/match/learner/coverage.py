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

Only the last excuses a word that can turn a question round, such as "not", "why" or "disable", and
nothing excuses a word of a language in which the rules can't tell those from the rest.
Until a group has been worded in many ways, no word that all its members have may be left out.
Once it has, one mistyped word is read as the word of the group's that is one slip away.

Familiar words can still make a new question. So the group must also have shown who does what in it
(`rules.frames`), and neither a short question nor an added clause may bring in another's topic.
"""

import re

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading, read
from askonce.lang.terms import ASK, FUNCTION_ROLES, NEGATION
from askonce.lang.words import split
from askonce.match.learner.events import Example
from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.profiles import Profile, hashed
from askonce.match.rules.frames import added_words, departure, frame

_MANY_WORDINGS = 12
_SEVERAL_GROUPS = 2
_SMALL_PART = 5  # one content word in so many
_SHORT, _TWO_SHORT_CLAUSES = 6, 8  # content words
_TOPICAL = 4  # members that have a word, in the mean group that has it at all
_CENTRAL, _MARGINAL, _STRAY = 0.25, 0.05, 0.02  # shares of a group's members that have a word
_FEWEST_USES = 2  # members that have the word which a mistyped one is taken for
_MOST_NEW_WORDS = 2  # that are checked for a slip, as each takes hundreds of look-ups
_PROOFS, _PROOFS_PER_FAILURE = 4, 10
_MOST_RECORDS = 10_000
_RECORD_BYTES = 170


class Coverage:
    """Finds what a group's evidence does not cover, and remembers a pool's harmless words."""

    __slots__ = ("_proofs",)

    def __init__(self) -> None:
        self._proofs: dict[int, int] = {}  # for each word, the oldest first

    @property
    def size(self) -> int:
        return len(self._proofs) * _RECORD_BYTES

    def learn(self, example: Example) -> None:
        if not example.clear:
            return
        for word in example.unmet:
            step = 1 if example.right else -_PROOFS_PER_FAILURE
            self._proofs[word] = self._proofs.pop(word, 0) + step
        while len(self._proofs) > _MOST_RECORDS:
            del self._proofs[next(iter(self._proofs))]

    def gap(self, groups: Groups, group: Group, profile: Profile, unmet: list[int]) -> str | None:
        """A sentence on something that the evidence does not cover, or None."""
        words = profile.words
        if not words:
            return "It has no words to go by."
        if group.curated and len(words) == 1:
            return "One word is too little to go by, where no audit would find a mistake."
        if len(group) < _MANY_WORDINGS:
            if any(n == len(group) and key not in words for key, n in group.counts.items()):
                return "It lacks a word that every question with this answer has."
        elif reading := _corrected(groups, group, profile, unmet):
            profile = Profile(profile.row, hashed(reading.words), hashed(frame(reading)), reading)
            unmet = [key for key in profile.words if key not in group.counts]
        if stranger := self._stranger(groups, group, profile, unmet):
            return f"No question with this answer has had “{stranger}”."
        return _reframed(groups, group, profile)

    def _stranger(
        self, groups: Groups, group: Group, profile: Profile, unmet: list[int]
    ) -> str | None:
        """A word that the group has not met, and that has no excuse."""
        words, allowed = profile.words, 0
        if not (unmet and profile.reading.language.understood):
            excused = set()
        elif len(group) >= _MANY_WORDINGS:
            excused = {key for key in unmet if groups.spread.get(key, 0) >= _SEVERAL_GROUPS}
            is_edit = any(map((words.keys() - unmet).issubset, group.words))
            allowed = 0 if is_edit else len(words) // _SMALL_PART
        else:
            extends = any(member and words.keys() >= set(member) for member in group.words)
            excused = {key for key in unmet if extends and self._proofs.get(key, 0) >= _PROOFS}
        pivots, opposites = {"not", *profile.reading.having(ASK)}, lexicon().stances
        strangers = [
            word
            for key in unmet
            if (word := words[key]) in pivots or word in opposites or key not in excused
        ]
        return strangers[0] if len(strangers) > allowed else None


def _corrected(groups: Groups, group: Group, profile: Profile, unmet: list[int]) -> Reading | None:
    """The question with one mistyped word put right, if the group's words show what was meant."""
    reading, opposites = profile.reading, lexicon().stances
    new = {profile.words[key] for key in unmet if groups.spread.get(key, 0) < _SEVERAL_GROUPS}
    # With capitals, an unknown word is a name: USPS is no slip for "uses".
    unknown = [text for key, _, text in reading.terms if key in new and text in reading.text]
    for typed in unknown[:_MOST_NEW_WORDS]:
        fitting = []
        for meant in reading.language.corrections(typed):
            terms = split(meant, reading.language)
            keys = hashed(
                key for key, role, _ in terms if role not in FUNCTION_ROLES or role is NEGATION
            )
            counts = {key: group.counts.get(number, 0) for number, key in keys.items()}
            if any(key == "not" or (key in opposites and not n) for key, n in counts.items()):
                return None  # "ulock" may be "lock", but also "unlock"
            fitting.append((min(counts.values(), default=_FEWEST_USES), meant))
        if fitting and max(fitting)[0] >= _FEWEST_USES:
            return read(reading.text, re.sub(rf"\b{typed}\b", max(fitting)[1], reading.normal))
    return None


def _is_topic(groups: Groups, key: int) -> bool:
    """Whether the groups that have this word use it again and again."""
    return groups.counts.get(key, 0) >= _TOPICAL * groups.spread.get(key, 1)


def _reframed(groups: Groups, group: Group, profile: Profile) -> str | None:
    """A sentence on how the question puts familiar words to a new use, or None."""
    words, reading = profile.words, profile.reading
    shares = {word: group.counts.get(key, 0) / len(group) for key, word in words.items()}
    added = added_words(reading) if len(words) <= _TWO_SHORT_CLAUSES else []
    is_short = len(words) <= _SHORT
    if len(group) >= _MANY_WORDINGS:
        for key, word in words.items():
            limit = _MARGINAL if word in added else _STRAY if is_short else -1
            if shares[word] <= limit and _is_topic(groups, key):
                return f"It brings in “{word}”, which is a matter for other answers."
    central = {
        word
        for word, share in shares.items()
        if share >= _CENTRAL or (share and word in added and is_short)
    }
    shown = {name for key, name in profile.frame.items() if key in group.frames}
    feature = departure(reading, shown, central)
    return feature and f"No question with this answer has had {feature}."
