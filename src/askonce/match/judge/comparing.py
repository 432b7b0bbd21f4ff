"""Whether texts say the same, from their sketches.

Likeness of meaning and vocabulary recognises one answer in other words. It is highest, though, for
the pairs that matter most: one template with another filling. So likeness only proposes. Facts that
conflict overrule it, and where two texts are largely verbatim, only their differences count.
"""

import math
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import cache, lru_cache
from itertools import groupby
from statistics import fmean

from rapidfuzz.distance import Indel

from askonce.lang.lexicon import Stance, lexicon
from askonce.match.judge.reading import FUNCTION_WORDS, MOST_LITERALS, WHOLE, Lead, word_hash
from askonce.match.judge.sketch import Sketch, Verdict, Wording, cosine, unpacked_hashes

_SAME = 0.68  # likeness to one answer
_SAME_AS_MOST = 0.62  # mean likeness to many
_DIFFERENT = 0.52
_UNRELATED = 0.3
_ASIDE = 0.04
_BREVITY = 0.08  # two wordings of one sentence share less than two of a paragraph
# Shares of the terms that two texts have in the same order.
_TEMPLATE = 0.74
_ONE_FRAME = 0.6
_REWORDED = 0.15  # least overlap of the sentences that differ between otherwise equal texts
_NOT = word_hash("not")
# Sizes, in content words.
_SENTENCE = 10
_SHORT = 12
_LONG = 50


class _Text:
    """A wording unpacked for comparing."""

    def __init__(self, wording: Wording, cut: int) -> None:
        hashes = [term for term in unpacked_hashes(wording.terms) if term < cut]
        self.sentences = [tuple(run) for kept, run in groupby(hashes, bool) if kept]
        self.terms = [term for term in hashes if term]
        self.words = _content(self.terms)
        self.whole = cut >= FUNCTION_WORDS
        self.size = len(self.words) * FUNCTION_WORDS / max(min(cut, FUNCTION_WORDS), 1)
        self.lead = wording.lead
        self.negated = set(unpacked_hashes(wording.negated))
        denied = {term for sentence in self.sentences if _NOT in sentence for term in sentence}
        self.affirmed = self.words - denied - self.negated
        often = max(2, self.size / _SHORT / 2)
        counts = Counter(self.terms)
        self.subjects = {word for word in self.words if counts[word] >= often} - {_NOT}
        self.figures = set(unpacked_hashes(wording.figures))
        self.references = set(unpacked_hashes(wording.references))
        self.names = set(unpacked_hashes(wording.names))
        self.code = set(unpacked_hashes(wording.code))
        self.sides: dict[int, set[int]] = {}
        for word in self.words & _stances().keys():
            for stance in _stances()[word]:
                self.sides.setdefault(stance.contrast, set()).add(stance.side)

    def apart_from(self, common: Set[tuple[int, ...]]) -> list[int]:
        return [term for sentence in self.sentences if sentence not in common for term in sentence]


_text = lru_cache(1024)(_Text)


def compare_texts(new: Sketch, known: Sequence[Sketch]) -> Verdict:
    """One close answer is enough, and so is being fairly close to several. A doubt blocks both."""
    findings = [_examine(new, other) for other in known]
    scores = [score for score, objection in findings if objection is None]
    if 2 * len(scores) <= len(findings):
        conflicts = sum(objection is Verdict.DISAGREE for _, objection in findings)
        far = all(score < _DIFFERENT for score, _ in findings)
        return Verdict.DISAGREE if far or 2 * conflicts > len(findings) else Verdict.UNSURE
    mean = fmean(scores)
    if mean >= _SAME_AS_MOST + (_SAME - _SAME_AS_MOST) / len(scores):
        return Verdict.AGREE
    return Verdict.DISAGREE if mean < _DIFFERENT else Verdict.UNSURE


def likeness(one: Sketch, other: Sketch) -> float:
    if one.wording is None or other.wording is None:
        return 0.0
    a, b = _texts(one.wording, other.wording)
    overlap, meaning = _overlap(a.words, b.words), cosine(one, other)
    # With no vectors, the overlap is put on the same scale, on the cautious side.
    return min(1.0, 0.2 + 0.85 * overlap) if meaning is None else 0.55 * meaning + 0.45 * overlap


def _texts(one: Wording, other: Wording) -> tuple[_Text, _Text]:
    cut = min(one.cut, other.cut)
    cut = cut if cut == WHOLE else min(cut, FUNCTION_WORDS)
    return _text(one, cut), _text(other, cut)


def _examine(one: Sketch, other: Sketch) -> tuple[float, Verdict | None]:
    """The likeness, and the verdict that overrules it, if any."""
    if one.wording is None or other.wording is None:
        return 0.0, Verdict.UNSURE
    if one.wording.core == other.wording.core:
        return 1.0, None
    a, b = _texts(one.wording, other.wording)
    score = likeness(one, other)
    if score < _UNRELATED:
        return score, Verdict.DISAGREE
    common = set(a.sentences) & set(b.sentences)
    ours, theirs = a.apart_from(common), b.apart_from(common)
    template = Indel.normalized_similarity(ours, theirs) >= _TEMPLATE
    objection = _conflict(a, b, template)
    if objection is not Verdict.DISAGREE:
        objection = _difference(a, b, ours, theirs, template) or objection
    score += _BREVITY * min(1.0, max(0.0, 2 - max(a.size, b.size) / _SENTENCE))
    return score - _ASIDE * (_has_aside(a, b) + _has_aside(b, a)), objection


def _has_aside(a: _Text, b: _Text) -> bool:
    """Whether a short text states a fact that the other is silent on."""
    return a.size < _LONG and bool(
        a.figures - b.figures or a.references - b.references or a.names - b.words
    )


def _conflict(a: _Text, b: _Text, template: bool) -> Verdict | None:
    """Facts of one text that the other contradicts. Long texts each bring asides of their own."""
    if {a.lead, b.lead} == {Lead.YES, Lead.NO}:
        return Verdict.DISAGREE
    loose = not template and min(a.size, b.size) >= _LONG
    for ours, theirs in ((a.figures, b.figures), (a.references, b.references)):
        if (shared := _shared_if_rivals(ours, theirs)) is not None:
            return Verdict.UNSURE if loose and shared >= 0.5 else Verdict.DISAGREE
    shared = _shared_if_rivals(a.names | (b.names & a.words), b.names | (a.names & b.words))
    if shared is not None and not (loose and shared >= 0.6):
        return Verdict.DISAGREE if template or shared < 0.5 else Verdict.UNSURE
    shared = _shared_if_rivals(a.code, b.code)
    other_code = shared is not None and not (loose and shared >= 0.8)
    other_subject = _unmatched(a.subjects - b.words, b.words) and _unmatched(
        b.subjects - a.words, a.words
    )
    if other_code or _opposed(a, b, loose) or _opposed(b, a, loose):
        return Verdict.DISAGREE if template else Verdict.UNSURE
    return Verdict.UNSURE if other_subject else None


def _shared_if_rivals(ours: Set[int], theirs: Set[int]) -> float | None:
    """How much two sets share, if each has something that the other lacks."""
    if ours <= theirs or theirs <= ours:
        return None
    end = min((max(kept) for kept in (ours, theirs) if len(kept) >= MOST_LITERALS), default=WHOLE)
    ours, theirs = ({item for item in kept if item <= end} for kept in (ours, theirs))
    return _overlap(ours, theirs) if ours - theirs and theirs - ours else None


def _opposed(a: _Text, b: _Text, loose: bool) -> bool:
    if a.lead in (Lead.NO, Lead.NEGATIVE) and b.lead in (Lead.YES, Lead.PLAIN):
        outright = a.lead == Lead.NO or b.lead == Lead.YES
        if outright or min(a.size, b.size) < _SHORT:
            return True
    clashes = len(a.negated & b.affirmed) + sum(
        sides.isdisjoint(b.sides.get(contrast, sides)) for contrast, sides in a.sides.items()
    )
    return clashes > loose


def _difference(
    a: _Text, b: _Text, ours: list[int], theirs: list[int], template: bool
) -> Verdict | None:
    """`ours` and `theirs` are what is left when the sentences that both have are set aside."""
    if not a.whole and (template or 2 * len(ours) < len(a.terms)):
        return Verdict.UNSURE  # the difference may lie in the words that were not kept
    if not ours or not theirs:
        added = _content(ours + theirs) - (a.words & b.words)
        telling = _NOT in ours + theirs or a.figures != b.figures or a.references != b.references
        return Verdict.UNSURE if telling or 3 * len(added) > len(a.words & b.words) else None
    if len(ours) < len(a.terms) and _overlap(_content(ours), _content(theirs)) < _REWORDED:
        return Verdict.UNSURE
    short = min(a.size, b.size) < _SHORT // 2
    if short or Indel.normalized_similarity(ours, theirs) >= _ONE_FRAME:
        return _refilled(ours, theirs, template or short)
    return None


def _refilled(ours: list[int], theirs: list[int], strict: bool) -> Verdict | None:
    """One frame around other words is a template, unless they are known to mean the same."""
    only_ours, only_theirs = _content(ours) - set(theirs), _content(theirs) - set(ours)
    if not only_ours and not only_theirs:
        return Verdict.UNSURE if _changed_in_place(ours, theirs) else None
    left, right = _unmatched(only_ours, only_theirs), _unmatched(only_theirs, only_ours)
    if not (left and right):
        return Verdict.UNSURE if strict and (left or right) else None
    frames = [[term for term in terms if term >= FUNCTION_WORDS] for terms in (ours, theirs)]
    return Verdict.DISAGREE if strict and frames[0] == frames[1] else Verdict.UNSURE


def _changed_in_place(ours: list[int], theirs: list[int]) -> bool:
    """As in "from A to B" and "from B to A", or "you must" and "you may"."""
    changes = sum(one != other for one, other in zip(ours, theirs, strict=False))
    return len(ours) == len(theirs) and 0 < changes <= 2


def _unmatched(words: Set[int], others: Set[int]) -> bool:
    alike = _alike()
    offered = {group for word in others for group in alike.get(word, ())}
    return any(offered.isdisjoint(alike.get(word, ())) for word in words)


def _content(terms: Iterable[int]) -> set[int]:
    return {term for term in terms if term < FUNCTION_WORDS}


def _overlap(ours: Set[int], theirs: Set[int]) -> float:
    return len(ours & theirs) / math.sqrt(len(ours) * len(theirs) or 1)


@cache
def _stances() -> dict[int, list[Stance]]:
    return {word_hash(key): stances for key, stances in lexicon().stances.items()}


@cache
def _alike() -> dict[int, set[int]]:
    return {word_hash(key): set(groups) for key, groups in lexicon().alike.items()}
