"""Whether a group's evidence reaches as far as a question.

A risk model knows only the kind of traffic it was fitted to. A look-alike, one word away from a
cached question and with another answer, may never have been in that traffic, and it scores high.
So each content word that the group has not met needs an excuse of its own:

- The word has proved harmless: it was new to other groups, whose answers were right all the same.
  In a small group, it must also be a mere addition to one of its questions.
- The group has been worded in many ways, and the pool knows the word from several groups, so that
  the model can weigh it. A plain word such as "see" needs no weighing.
- The group has been worded in many ways, and the word is a small part of a long question that is
  no mere edit of one of the group's.

Only the last excuses a word that can turn a question round, such as "not", "why" or "disable", and
nothing excuses a word of a language in which the rules can't tell those from the rest.
No word that all of a group's members have may be left out.
In a group of some size, one mistyped word is read as the word of the group's that is one slip away.

Familiar words can still make a new question. So the group must also have shown who does what in it
(`rules.frames`), and neither a short question nor an added clause may bring in another's topic.
In a terse question every word matters: only the first excuse holds, and each word's use is checked.

Nor does evidence cover an answer that was written for one asker's circumstances: see `tailored`.
"""

import re
from functools import cache

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading, read
from askonce.lang.terms import ASK, FUNCTION_ROLES, NEGATION, SYMBOL
from askonce.lang.words import content_words, split
from askonce.match.judge.sketch import Sketch, content_of, term
from askonce.match.learner.events import Example, Member
from askonce.match.learner.groups import Group, Groups
from askonce.match.learner.profiles import Profile, hashed, hashed_frame, word_hash
from askonce.match.rules.frames import added_words, departure

_SOME_WORDINGS, _MANY_WORDINGS = 5, 12
_SEVERAL_GROUPS = 2
_SMALL_PART = 4  # one content word in so many
_TERSE, _BRIEF, _SHORT, _TWO_SHORT_CLAUSES = 3, 5, 6, 8  # content words
_TOPICAL = 4  # members that have a word, in the mean group that has it at all
_CENTRAL, _MARGINAL, _STRAY = 0.25, 0.05, 0.02  # shares of a group's members that have a word
_FEWEST_USES = 2  # members that must have a word, since one may have it by chance
_MOST_NEW_WORDS = 2  # that are checked for a slip, as each takes hundreds of look-ups
_PROOFS, _PROOFS_PER_FAILURE = 4, 10
_USUAL = 8  # members; one customer may bring the same detail in several wordings
_NO_DETAIL = FUNCTION_ROLES | {SYMBOL}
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
        if len(group) >= _SOME_WORDINGS and (reading := _corrected(groups, group, profile, unmet)):
            profile = Profile(profile.row, hashed(reading.words), hashed_frame(reading), reading)
            unmet = [key for key in profile.words if key not in group.counts]
        lacking = (key for key in group.members[0].words if key not in profile.words)
        if any(group.counts[key] == len(group) for key in lacking):
            return "It lacks a word that every question with this answer has."
        if stranger := self._stranger(groups, group, profile, unmet):
            return f"No question with this answer has had “{stranger}”."
        return _reframed(groups, group, profile)

    def _stranger(
        self, groups: Groups, group: Group, profile: Profile, unmet: list[int]
    ) -> str | None:
        """A word that the group has not met, and that has no excuse."""
        words, allowed, plain = profile.words, 0, lexicon().sets["plain"]
        proven = {key for key in unmet if self._proofs.get(key, 0) >= _PROOFS}
        if not (unmet and profile.reading.language.understood):
            excused = set()
        elif len(group) < _MANY_WORDINGS:
            extends = any(member and words.keys() >= set(member) for member in group.words)
            excused = proven if extends else set()
        elif len(words) <= _TERSE:
            excused = proven
        else:
            known = {key for key in unmet if groups.spread.get(key, 0) >= _SEVERAL_GROUPS}
            excused = known | proven | {key for key in unmet if words[key] in plain}
            is_edit = any(map((words.keys() - unmet).issubset, group.words))
            allowed = 0 if is_edit else len(words) // _SMALL_PART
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
    is_short, is_large = len(words) <= _SHORT, len(group) >= _MANY_WORDINGS
    # In a longer question, a plain word such as "make" or "time" is seldom what it is about.
    aside = lexicon().sets["plain"] if len(words) > _BRIEF else ()
    for key, word in words.items() if is_large else ():
        limit = _MARGINAL if word in added else _STRAY if is_short else -1
        if shares[word] <= limit and word not in aside and _is_topic(groups, key):
            return f"It brings in “{word}”, which is a matter for other answers."
    is_terse = is_large and len(words) <= _TERSE
    central = {
        word
        for word, share in shares.items()
        if share >= _CENTRAL or (share and word in added and is_short)
    }
    # A large group has a few members that strayed in.
    strays = _STRAY * len(group) * is_terse
    shown = {name for key, name in profile.frame.items() if group.frames.get(key, 0) > strays}
    feature = departure(reading, shown, central, strict=is_terse)
    return feature and f"No question with this answer has had {feature}."


def tailored(group: Group, member: Member, own: Reading, asked: Reading) -> str | None:
    """A sentence on a detail of a member's question that its answer may give in other words.

    No list links "alzheimers" to "dementia". But an answer that owes nothing to the detail has no
    word beyond those that the origin also uses for questions without it.
    """
    known = asked.content | lexicon().sets["plain"]

    def is_usual(key: str) -> bool:
        return key in known or group.counts.get(word_hash(key), 0) >= _USUAL

    details = {
        key: text
        for key, role, text in own.terms
        if not (role in _NO_DETAIL or is_usual(key) or (len(key) == 1 and key.isascii()))
    }
    if member.curated or not details:
        return None
    hashes = hashed(details).keys()
    others = [each.answer for each in group.members if hashes.isdisjoint(each.words)]
    words = content_of(member.answer.terms) - _plain_terms() - set(map(term, asked.content))
    # Other askers' details may have drawn the same word, so one that is echoed must be frequent.
    often = max(len(others) // _USUAL, _FEWEST_USES)
    echoes = member.answer.echoes
    if all(_is_shared(word, others, often if word in echoes else _FEWEST_USES) for word in words):
        return None
    for key, text in details.items():
        meant = (content_words(each, own.language) for each in own.language.corrections(text))
        if not (_is_shared(term(key), others, often) or any(all(map(is_usual, k)) for k in meant)):
            return f"The answer may be tailored to “{text}”, which the new question lacks."
    return None


def _is_shared(word: str, answers: list[Sketch], least: int) -> bool:
    """Whether `least` answers use the word although their questions lack it, or most use it."""
    using = unprompted = 0
    for answer in answers:
        if word in answer.terms:
            using += 1
            unprompted += word not in answer.echoes
            if unprompted == least:
                return True
    return using >= _USUAL and 2 * using > len(answers)


@cache
def _plain_terms() -> frozenset[str]:
    return frozenset(map(term, lexicon().sets["plain"]))
