"""Whether a group's evidence reaches as far as a question.

A risk model knows only the kind of traffic it was fitted to. A look-alike, one word away from a
cached question and with another answer, may never have been in that traffic, and it scores high.
So a question must also pass each of `_CHECKS`. If it fails one it goes to the origin, and if the
answer agrees, the group covers such questions from then on.
"""

from collections.abc import Callable, Mapping

from askonce.lang.frames import clauses, departure
from askonce.lang.terms import ASK
from askonce.lang.typos import corrected
from askonce.match.learner.events import Example
from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.profiles import Profile, hashed, hashed_frame, word_hash
from askonce.match.tuning import TUNING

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
            step = 1 if example.right else -TUNING.proofs_per_failure
            self._proofs[word] = self._proofs.pop(word, 0) + step
        while len(self._proofs) > _MOST_RECORDS:
            del self._proofs[next(iter(self._proofs))]

    def gap(self, groups: Groups, group: Group, profile: Profile, unmet: list[int]) -> str | None:
        """A sentence on something that the evidence does not cover, or None."""
        case = _Case(groups, group, profile, self._proofs)
        return next(filter(None, (check(case) for check in _CHECKS)), None)


class _Case:
    """A question beside the group that claims it."""

    def __init__(
        self, groups: Groups, group: Group, profile: Profile, proofs: Mapping[int, int]
    ) -> None:
        self.groups, self.group, self.proofs = groups, group, proofs
        self.profile = profile = self._without_typo(profile)
        self.reading, self.length = profile.reading, len(profile.words)
        self.plain = self.reading.lexicon.sets["plain"]  # words that any topic has
        self.is_large = len(group) >= TUNING.large_group
        # For each of the question's words, the share of the members that have it.
        self.shares = {
            word: group.counts.get(key, 0) / len(group) for key, word in profile.words.items()
        }
        self.central = {
            word for word, share in self.shares.items() if share >= TUNING.central_share
        }
        self.clauses = clauses(self.reading) if self.length <= TUNING.short_two_clauses else []
        self.added = {word for clause in self.clauses[1:] for word in clause}

    def _without_typo(self, profile: Profile) -> Profile:
        counts = self.group.counts
        new = {w for key, w in profile.words.items() if key not in counts and not self.is_known(w)}
        if not new or len(self.group) < TUNING.least_group_for_typos:
            return profile
        reading = corrected(profile.reading, new, lambda word: counts.get(word_hash(word), 0))
        words, frame = hashed(reading.words), hashed_frame(reading)
        return profile._replace(words=words, frame=frame, reading=reading)

    def is_known(self, word: str) -> bool:
        """Whether the pool has met the word in enough groups for its model to weigh it."""
        return self.groups.spread.get(word_hash(word), 0) >= TUNING.known_from_groups

    def is_harmless(self, word: str) -> bool:
        """Whether the word was often new to a group whose answer was right all the same."""
        return self.proofs.get(word_hash(word), 0) >= TUNING.harmless_proofs

    def is_topic(self, word: str) -> bool:
        """Whether the groups that have the word use it again and again."""
        key = word_hash(word)
        return self.groups.counts.get(key, 0) >= TUNING.topic_uses * self.groups.spread.get(key, 1)


def _too_few_words(case: _Case) -> str | None:
    if not case.length:
        return "It has no words to go by."
    if case.group.curated and case.length == 1:
        return "One word is too little to go by, where no audit would find a mistake."
    return None


def _word_left_out(case: _Case) -> str | None:
    group = case.group
    lacking = (key for key in group.members[0].words if key not in case.profile.words)
    if any(group.counts[key] == len(group) for key in lacking):
        return "It lacks a word that every question with this answer has."
    return None


def _new_word(case: _Case) -> str | None:
    """Finds a word that the group has not met, and that may not pass."""
    new = [word for word, share in case.shares.items() if not share]
    suspect = [word for word in new if not _may_pass(case, word)]
    if not suspect:
        return None
    # A long question has room for a few, unless it is a mere edit of one of the group's.
    met = {key for key in case.profile.words if key in case.group.counts}
    has_room = (
        case.is_large
        and case.reading.language.understood
        and len(suspect) <= case.length // TUNING.words_per_new_word
        and not any(map(met.issubset, case.group.words))
    )
    return None if has_room else f"No question with this answer has had “{suspect[0]}”."


def _may_pass(case: _Case, word: str) -> bool:
    """Whether a word that is new to the group is unlikely to change the question."""
    reading, lexicon = case.reading, case.reading.lexicon
    may_reverse = word in lexicon.sets["turning"] or word in lexicon.stances
    if may_reverse or word in reading.having(ASK) or not reading.language.understood:
        return False
    if not case.is_large:
        asked = case.profile.words.keys()
        only_adds = any(member and asked >= set(member) for member in case.group.words)
        return only_adds and case.is_harmless(word)
    if case.length <= TUNING.terse_question:
        return case.is_harmless(word)
    return case.is_harmless(word) or case.is_known(word) or word in case.plain


def _new_kind(case: _Case) -> str | None:
    """Finds an unknown word that says which kind of thing is meant: "gift card", 港股交易."""
    if case.length > TUNING.short_question:
        return None
    for before, word in zip(case.reading.placed, case.reading.placed[1:], strict=False):
        is_new = case.shares.get(before.key) == 0 and not _may_pass(case, before.key)
        if is_new and word.key in case.central and not word.apart:
            return f"No question with this answer has had “{before.key}” before “{word.key}”."
    return None


def _other_topic(case: _Case) -> str | None:
    """Finds a word that belongs to other answers, in a short question or in an added clause."""
    is_short = case.length <= TUNING.short_question
    # In a longer question, a plain word such as "make" or "time" is seldom what it is about.
    aside = case.plain if case.length >= TUNING.short_question else ()
    for word, share in case.shares.items() if case.is_large else ():
        is_marginal = word in case.added and share <= TUNING.marginal_share
        is_stray = is_short and share <= max(TUNING.stray_share, 1 / len(case.group))
        if (is_marginal or is_stray) and word not in aside and case.is_topic(word):
            return f"It brings in “{word}”, which is a matter for other answers."
    return None


def _second_question(case: _Case) -> str | None:
    """Finds a clause that has next to nothing in common with the group."""
    for clause in case.clauses if len(case.clauses) > 1 else ():
        if max(case.shares[word] for word in clause) > TUNING.other_clause_share:
            continue
        for word in clause:
            is_new = not (case.shares[word] or word in case.plain or case.is_harmless(word))
            if is_new or case.is_topic(word):
                return f"Its clause on “{word}” may be a second question, or a condition."
    return None


def _new_use(case: _Case) -> str | None:
    """Finds familiar words in a new frame: another tense, agent or polarity."""
    is_terse = case.is_large and case.length <= TUNING.terse_question
    central = case.central
    if case.length <= TUNING.short_question:
        central = central | {word for word in case.added if case.shares[word]}
    strays = TUNING.stray_share * len(case.group) * is_terse
    counts = case.group.frames
    shown = {name for key, name in case.profile.frame.items() if counts.get(key, 0) > strays}
    feature = departure(case.reading, shown, central, strict=is_terse)
    return feature and f"No question with this answer has had {feature}."


_CHECKS: tuple[Callable[[_Case], str | None], ...] = (
    _too_few_words,
    _word_left_out,
    _new_word,
    _other_topic,
    _new_use,
    _new_kind,
    _second_question,
)
