"""Finds what one answer says against others, however alike they are otherwise.

Likeness is highest for the pairs that matter most: one template with another filling. A conflict
is one slot with two fillings: another figure for the same unit, yes against no, another final
result. An extra name or an intermediate figure is none, and nor is anything that the known answers
already vary in.
"""

from collections import Counter
from collections.abc import Sequence

from rapidfuzz import process
from rapidfuzz.distance import Hamming, Indel

from askonce.match.judge.reading import CODE, NAME, facts_of, opposites
from askonce.match.judge.sketch import Finding, Opening, Sketch, Verdict, content_of, term
from askonce.match.tuning import TUNING

_TINY, _SHORT = 5, 25  # words: a bare answer, and a sentence or two
_NOT = term("not", False)


def conflict(new: Sketch, known: Sequence[Sketch], typical: bool = True) -> Finding | None:
    """The strongest objection to counting `new` among the `known` answers.

    An answer that is not `typical` of several is about other things, and may have other figures.
    """
    found = [_in_template(new, known), _in_opening(new, known)]
    if new.result is not None or known[-1].result is not None:
        found.append(_in_result(new, known))
    elif typical or len(known) == 1:
        found.insert(0, _in_facts(new, known))
    objections = [each for each in found if each]
    firm = (each for each in objections if each.verdict is Verdict.DISAGREE)
    return next(firm, objections[0] if objections else None)


def are_apart(one: Sketch, other: Sketch) -> bool:
    """Whether two answers conflict, or each repeats a word of its question that the other lacks."""
    own_words = set(one.echoes) - set(other.terms) and set(other.echoes) - set(one.terms)
    return bool(own_words or conflict(one, [other]))


def are_at_odds(some: Sequence[Sketch], others: Sequence[Sketch]) -> bool:
    """Whether a third of two groups' latest answers conflict."""
    found = [conflict(new, b) for a, b in ((some, others), (others, some)) for new in a[-3:]]
    return 3 * sum(each is not None for each in found) >= len(found)


def other_subject(new: Sketch, known: Sequence[Sketch], self_likeness: float) -> bool:
    """Whether each side is mostly about a word that the other hardly uses.

    The more an origin differs from itself, the more answers it takes to show what they are about.
    """
    if len(known) * self_likeness < TUNING.subject_evidence:
        return False
    usual = Counter("".join([other.subjects for other in known]))
    lacks = any(2 * count > len(known) and word not in new.terms for word, count in usual.items())
    uses = (sum(word in other.terms for other in known) for word in new.subjects)
    return lacks and any(10 * count < len(known) for count in uses)


def _in_opening(new: Sketch, known: Sequence[Sketch]) -> Finding | None:
    def most(*openings: Opening) -> bool:
        return 2 * sum(other.opening in openings for other in known) > len(known)

    against = {Opening.YES: Opening.NO, Opening.NO: Opening.YES}.get(new.opening)
    if against and most(against):
        return Finding(Verdict.DISAGREE)
    negative, positive = (Opening.NO, Opening.NEGATIVE), (Opening.YES, Opening.PLAIN)
    opposed = positive if new.opening in negative else negative
    if len(known) < TUNING.witnesses_of_a_fact and most(*opposed):
        outright = {new.opening, *(other.opening for other in known)} & {Opening.YES, Opening.NO}
        if outright or len(new.terms) <= _SHORT:
            return Finding(Verdict.UNSURE)
    return None


def _in_result(new: Sketch, known: Sequence[Sketch]) -> Finding | None:
    """Two calculations may take any way, but must end alike."""
    results = [set(other.result or "") for other in known]
    ours = set(new.result or "")
    if ours in results and ours:
        return None
    differs = all(ours and theirs and ours.isdisjoint(theirs) for theirs in results)
    return Finding(Verdict.DISAGREE if differs else Verdict.UNSURE)


def _in_facts(new: Sketch, known: Sequence[Sketch]) -> Finding | None:
    """A slot that the new answer fills with something unheard of, in place of what is usual."""
    if not new.facts:
        return None
    said = "".join([other.terms + other.facts for other in known])
    slots = {fact[0] for fact in facts_of(new) if fact[1] not in said}
    if not slots:
        return None
    stated = [[fact for fact in facts_of(other) if fact[0] in slots] for other in known]
    fillers = Counter(slot for facts in stated for slot in {fact[0] for fact in facts})
    short = max(len(new.terms), len(known[-1].terms)) <= _SHORT
    doubt = None
    for fact, count in Counter(fact for facts in stated for fact in facts).most_common():
        slot, filling = fact[0], fact[1]
        usual = 2 * count > fillers[slot] and (short or slot not in (NAME, CODE))
        if not usual or filling in new.terms + new.facts:
            continue
        if count >= TUNING.witnesses_of_a_fact or (short and count == len(known)):
            return Finding(Verdict.DISAGREE, fact)
        if count == len(known):
            doubt = Finding(Verdict.UNSURE)
    return doubt


def _in_template(new: Sketch, known: Sequence[Sketch]) -> Finding | None:
    """Where two texts are largely verbatim, only their differences count."""
    texts = [other.terms for other in known]
    best = process.extractOne(new.terms, texts, scorer=Indel.normalized_similarity)
    assert best  # a group is never empty
    twin = known[best[2]]
    length = max(len(new.terms), len(twin.terms))
    if length > _TINY and best[1] < (TUNING.template if length > _SHORT else TUNING.short_template):
        return None
    edits = Indel.editops(new.terms, twin.terms)
    ours = "".join([new.terms[edit.src_pos] for edit in edits if edit.tag == "delete"])
    theirs = "".join([twin.terms[edit.dest_pos] for edit in edits if edit.tag == "insert"])
    added, lost = content_of(ours) - set(theirs), content_of(theirs) - set(ours)
    if len(known) > 1 and added and all(any(word in text for text in texts) for word in added):
        return None  # the origin varies there
    same_frame = sorted(set(ours) - content_of(ours)) == sorted(set(theirs) - content_of(theirs))
    verdict = _of_edit(new, twin, added, lost, (_NOT in ours) != (_NOT in theirs), same_frame)
    return Finding(verdict) if verdict else None


def _of_edit(
    new: Sketch, twin: Sketch, added: set[str], lost: set[str], negates: bool, same_frame: bool
) -> Verdict | None:
    """What to make of the words that one of two near copies has, and the other lacks."""
    ours, theirs = set(facts_of(new)), set(facts_of(twin))
    refilled = {fact[0] for fact in ours - theirs} & {fact[0] for fact in theirs - ours}
    length = min(len(new.terms), len(twin.terms))
    if max(len(added), len(lost)) > TUNING.longest_filling:
        # The same boilerplate around other sentences, or with one more.
        return Verdict.UNSURE if negates or refilled or not (added and lost) else None
    only_negates = negates and not (added or lost)
    if only_negates or (refilled and added and lost) or _are_opposed(added, lost):
        return Verdict.DISAGREE
    if added and lost:
        return Verdict.DISAGREE if length <= _SHORT and same_frame else Verdict.UNSURE
    # As in "from A to B" and "from B to A", "you must" and "you may", or an added condition.
    in_place = len(new.terms) == len(twin.terms) and Hamming.distance(new.terms, twin.terms) <= 2
    qualifies = (added or lost) and (length <= _SHORT or ours != theirs)
    return Verdict.UNSURE if negates or in_place or qualifies else None


def _are_opposed(some: set[str], others: set[str]) -> bool:
    sides = opposites()
    ours, theirs = (
        {side for word in words for side in sides.get(word, ())} for words in (some, others)
    )
    return any(one[0] == other[0] for one in ours - theirs for other in theirs - ours)
