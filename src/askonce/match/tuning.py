"""Every value in `match/` that was chosen by measurement, each with two others to try.

`python -m benchmarks.tuning sweep` shows what moving each one costs. So read a value from `TUNING`
where it is used, and never copy it at import. Bounds on memory and storage formats are not tuned,
and stay beside their code.
"""

from dataclasses import dataclass, field
from typing import TypeVar

Number = TypeVar("Number", int, float)


def tuned(value: Number, lower: Number, higher: Number) -> Number:
    """A field of `Tuning`, with the values that the sweep tries in its place."""
    return field(default=value, metadata={"tried": (lower, higher)})


@dataclass(frozen=True, slots=True)
class Tuning:
    """The tuned values, by the part that reads them."""

    # Gates and context items
    usual_members: int = tuned(8, 5, 12)  # that have a word, before it is no one asker's detail
    proofs_of_a_turn: int = tuned(2, 1, 4)  # usual answers after a word, before it is harmless
    changed_share: float = tuned(0.2, 0.1, 0.35)  # of answers after a word, from which it is blamed
    same_topic: float = tuned(0.45, 0.4, 0.5)  # an earlier question's cosine to a group's member
    words_like_an_faq: float = tuned(0.3, 0.2, 0.5)  # of an FAQ's, that a prompt's answer must have

    # Rules and coverage. A question's length is counted in content words.
    most_differing_words: int = tuned(4, 3, 6)  # between two close rewordings
    large_group: int = tuned(12, 8, 18)  # members, from which a group has been worded in many ways
    least_group_for_typos: int = tuned(5, 2, 12)  # members
    terse_question: int = tuned(3, 2, 4)  # every word of it matters
    short_question: int = tuned(6, 5, 7)  # no word of it may belong to another answer
    short_two_clauses: int = tuned(8, 6, 10)  # no added clause of it may
    known_from_groups: int = tuned(2, 1, 3)  # that have a word, before the model can weigh it
    words_per_new_word: int = tuned(4, 3, 6)
    topic_uses: float = tuned(4.0, 3.0, 6.0)  # of a topic's word, in the mean group that has it
    central_share: float = tuned(0.25, 0.15, 0.4)  # of a group's members, that have a main word
    marginal_share: float = tuned(0.05, 0.03, 0.1)  # the same, for a word of another topic
    other_clause_share: float = tuned(
        0.1, 0.05, 0.15
    )  # the same, for each word of a second question
    stray_share: float = tuned(0.02, 0.01, 0.04)  # of a group's members, that are there by mistake
    harmless_proofs: int = tuned(4, 2, 8)  # right answers that prove a new word harmless
    proofs_per_failure: int = tuned(10, 5, 20)

    # The vote
    rivals: int = tuned(9, 6, 14)  # groups that take part
    voters: int = tuned(36, 24, 72)  # the solve grows with their cube
    vector_voters: int = tuned(72, 36, 108)  # in the second vote
    kernel_sharpness: float = tuned(1.5, 0.75, 2.25)  # per unit of cosine
    ridge: float = tuned(0.25, 0.1, 0.5)
    least_vote: float = tuned(0.2, 0.1, 0.3)  # less is no claim
    clear_lead: float = tuned(0.45, 0.3, 0.6)  # from which about 98% of votes are right
    prior_members: float = tuned(2.0, 1.0, 4.0)  # how far a group's word counts lean on the pool's
    # A member's distance from the question, by which the one to serve is chosen
    row_share: float = tuned(0.25, 0.1, 0.5)  # the rest is its key words
    refilled_distance: float = tuned(0.3, 0.0, 0.6)  # for another word in the same slot
    least_distance: float = tuned(0.02, 0.01, 0.05)  # closer than this is no safer

    # The transformer
    clear_risk: float = tuned(0.25, 0.1, 0.5)  # a hit under this share of the cut-off needs none
    hopeless_risk: float = tuned(0.5, 0.25, 0.9)  # nor does a miss over this risk
    fewest_vectors: int = tuned(40, 20, 120)  # before a pool is whitened
    refit_growth: float = tuned(1.4, 1.2, 2.0)  # of a pool, until it is whitened anew
    whitening_floor: float = tuned(1.5, 0.5, 4.0)  # mean variances added in every direction

    # The risk model
    fewest_examples: int = tuned(10, 5, 40)  # before any fit
    fewest_right: int = tuned(5, 3, 15)  # under the cut-off: no prior serves alone
    refit_share: float = tuned(0.06, 0.03, 0.12)  # of the examples, which must be new
    prior_precision: float = tuned(15.0, 5.0, 60.0)  # on each standardized weight
    intercept_precision: float = tuned(3.0, 1.0, 10.0)
    distrust: float = tuned(4.0, 0.0, 12.0)  # at an ambiguity of 1/4, two verdicts weigh as one
    unseen_risk: float = tuned(0.33, 0.2, 0.6)  # wrong hits that the judge can't see
    unsure_odds: float = tuned(1.5, 1.0, 4.0)  # how much likelier "unsure" is for a wrong match
    report_weight: float = tuned(0.2, 0.1, 0.5)  # users report only failures, and from all hits

    # The cut-off
    deviations: float = tuned(0.75, 0.4, 1.28)  # of the upper bound; the gate stands behind it
    model_error: float = tuned(0.1, 0.0, 0.2)  # in log odds: the logistic form is never exact
    prior_failures: float = tuned(3.0, 1.0, 10.0)  # so that one early failure does not multiply it
    riskiest_hit: float = tuned(
        5.0, 3.0, 8.0
    )  # times the budget: safe hits pay for no reckless one


TUNING = Tuning()
