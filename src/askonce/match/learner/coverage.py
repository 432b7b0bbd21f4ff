"""Whether a group's evidence reaches as far as a question.

A risk model knows only the kind of traffic it was fitted to. A look-alike, one word away from a
cached question and with another answer, may never have been in that traffic, and it scores high.
So a question must also pass each of `_CHECKS`. If it fails one it goes to the origin, and if the
answer agrees, the group covers such questions from then on.
"""

from collections.abc import Callable

from askonce.lang.frames import clauses, departure
from askonce.lang.terms import ASK
from askonce.lang.typos import corrected
from askonce.match.learner.groups import ESTABLISHED, Group, Groups
from askonce.match.learner.profiles import Profile, hashed, hashed_frame, word_hash
from askonce.match.tuning import TUNING


def gap(groups: Groups, group: Group, profile: Profile) -> str | None:
    """A sentence on something that the group's evidence does not cover, or None."""
    case = _Case(groups, group, profile)
    return next(filter(None, (check(case) for check in _CHECKS)), None)


class _Case:
    """A question beside the group that claims it."""

    def __init__(self, groups: Groups, group: Group, profile: Profile) -> None:
        self.groups, self.group = groups, group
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

    def is_topic(self, word: str) -> bool:
        """Whether the groups that have the word use it again and again."""
        key = word_hash(word)
        return self.groups.counts.get(key, 0) >= TUNING.topic_uses * self.groups.spread.get(key, 1)

    def is_an_edit(self) -> bool:
        """Whether one member has all of the question's words that the group has met."""
        met = self.profile.words.keys() & self.group.counts.keys()
        return any(met.issubset(member.words) for member in self.group.members)

    def replaces_a_main_word(self) -> bool:
        """Whether it is an edit that does more than add, and lacks what half of the group has."""
        asked, group = set(self.profile.words), self.group
        lacks = any(
            2 * uses >= len(group) for key, uses in group.counts.items() if key not in asked
        )
        only_adds = any(asked.issuperset(member.words) for member in group.members)
        return lacks and not only_adds and self.is_an_edit()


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
    has_room = (
        case.is_large
        and case.reading.language.understood
        and len(suspect) <= case.length // TUNING.words_per_new_word
        and not case.is_an_edit()
    )
    return None if has_room else f"No question with this answer has had “{suspect[0]}”."


def _may_pass(case: _Case, word: str) -> bool:
    """Whether a word that is new to the group is unlikely to change the question."""
    reading, lexicon = case.reading, case.reading.lexicon
    may_reverse = word in lexicon.sets["turning"] or word in lexicon.stances
    if may_reverse or word in reading.having(ASK) or not reading.language.understood:
        return False
    is_filler = case.groups.spread.get(word_hash(word), 0) >= TUNING.filler_from_groups
    if case.length <= TUNING.terse_question:
        return case.is_large and is_filler and not case.is_topic(word)
    # A vast group has met nearly every word that its short questions can have.
    if case.length <= TUNING.short_question and len(case.group) >= TUNING.vast_group:
        return is_filler
    if not (case.is_known(word) or word in case.plain):
        return False
    # A small group has shown less of what may vary.
    is_bold = len(case.group) < ESTABLISHED or case.is_topic(word)
    return case.is_large or not (is_bold or case.replaces_a_main_word())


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
            is_new = not (case.shares[word] or word in case.plain)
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
