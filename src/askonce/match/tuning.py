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
    proofs_of_a_follow_up: int = tuned(8, 4, 16)  # the same, for one that reads like a condition
    terse_remark: int = tuned(2, 1, 3)  # content words, as in "Hello from Norway"
    topics_of_a_habit: int = tuned(5, 3, 8)  # whose answers have a word that nothing prompted
    changed_share: float = tuned(0.2, 0.1, 0.35)  # of answers after a word, from which it is blamed
    same_topic: float = tuned(0.6, 0.5, 0.7)  # two questions' cosine plus their answers' kinship
    unknown_kinship: float = tuned(0.15, 0.05, 0.25)  # for an earlier reply that is in no group
    words_like_an_faq: float = tuned(0.3, 0.2, 0.5)  # of an FAQ's, that a prompt's answer must have

    # Rules and coverage. A question's length is counted in content words.
    most_differing_words: int = tuned(4, 3, 6)  # between two close rewordings
    large_group: int = tuned(12, 8, 18)  # members, from which a group has been worded in many ways
    vast_group: int = tuned(48, 32, 96)  # and in nearly all
    least_group_for_typos: int = tuned(5, 2, 12)  # members
    terse_question: int = tuned(3, 2, 4)  # every word of it matters
    short_question: int = tuned(6, 5, 7)  # no word of it may belong to another answer
    short_two_clauses: int = tuned(8, 6, 10)  # no added clause of it may
    known_from_groups: int = tuned(2, 1, 3)  # that have a word, before the model can weigh it
    filler_from_groups: int = tuned(8, 5, 12)  # the same, for a word of a terse question
    words_per_new_word: int = tuned(4, 3, 6)
    topic_uses: float = tuned(4.0, 3.0, 6.0)  # of a topic's word, in the mean group that has it
    central_share: float = tuned(0.25, 0.15, 0.4)  # of a group's members, that have a main word
    marginal_share: float = tuned(0.05, 0.03, 0.1)  # the same, for a word of another topic
    other_clause_share: float = tuned(0.1, 0.05, 0.15)  # and for each word of a second question
    stray_share: float = tuned(0.02, 0.01, 0.04)  # of a group's members, that are there by mistake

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
    farthest_stand_in: float = tuned(0.1, 0.05, 0.2)  # behind the best member, times the ambiguity
    least_distance: float = tuned(0.02, 0.01, 0.05)  # closer than this is no safer

    # The transformer
    clear_risk: float = tuned(0.25, 0.1, 0.5)  # a hit under this share of the cut-off needs none
    hopeless_risk: float = tuned(0.5, 0.25, 0.9)  # nor does a miss over this risk
    fewest_vectors: int = tuned(40, 20, 120)  # before a pool is whitened
    refit_growth: float = tuned(1.3, 1.15, 2.0)  # of a pool, until it is weighed anew
    whitening_floor: float = tuned(1.5, 0.5, 4.0)  # mean variances added in every direction

    # The risk model
    fewest_examples: int = tuned(10, 5, 40)  # before any fit
    fewest_right: int = tuned(5, 3, 15)  # under the cut-off: no prior serves alone
    refit_share: float = tuned(0.06, 0.03, 0.12)  # of the examples, which must be new
    prior_precision: float = tuned(8.0, 4.0, 30.0)  # on each standardized weight
    intercept_precision: float = tuned(3.0, 1.0, 10.0)
    distrust: float = tuned(6.0, 0.0, 12.0)  # at an ambiguity of 1/3, three verdicts weigh as one
    unseen_risk: float = tuned(3.5, 2.0, 6.0)  # wrong hits that the judge can't see
    impure_group: int = tuned(64, 32, 128)  # members, from which that risk grows no more
    unsure_odds: float = tuned(1.5, 1.0, 4.0)  # how much likelier "unsure" is for a wrong match

    # The cut-off
    spare_failures: float = tuned(1.5, 0.5, 3.0)  # added to those seen, as a margin
    prior_failures: float = tuned(3.0, 1.0, 10.0)  # so that one early failure does not multiply it
    riskiest_hit: float = tuned(4.0, 3.0, 5.0)  # budgets; safe hits must not pay for reckless ones
    curated_share: float = tuned(0.29, 0.2, 0.6)  # of the cut-off, for an FAQ's answers
    ambiguous_share: float = tuned(0.6, 0.5, 0.8)  # the same, where answers are hard to tell apart

    # Audits. Credit is counted in wrong answers; `benchmarks.tuning gate` simulates what it allows.
    credit_limit: float = tuned(3.0, 2.0, 4.0)  # of a gate, which closes at as much debt
    reopens_at: float = tuned(1.5, 0.5, 2.0)
    verdicts_to_widen: int = tuned(3, 2, 5)  # the gap between audits by one hit
    follow_ups: int = tuned(5, 3, 8)  # enough to close a route that has gone wholly wrong

    # Forming groups
    enough_vote: float = tuned(0.6, 0.4, 1.0)  # more speaks no more for an answer's joining
    belongs: float = tuned(0.8, 0.0, 1.0)  # typicality plus vote, for an answer to join a group
    nearly_the_same: float = tuned(0.8, 0.7, 0.9)  # cosine of questions; 97% then share an intent
    most_members: int = tuned(160, 80, 320)  # of a group
    streak_to_retire: int = tuned(3, 2, 5)  # one or two failures are often mislabelled questions
    new_word_weight: float = tuned(0.1, 0.05, 0.2)  # as a key word; that of an average one
    word_prior_pairs: float = tuned(1.5, 0.5, 4.0)  # how far a rare word's weight leans on that
    least_predicted: float = tuned(0.02, 0.01, 0.05)  # of answers, or else only a sample is judged

    # The judge: likeness
    meaning_share: float = tuned(0.25, 0.1, 0.4)  # the fingerprint's part of a cosine
    prior_answers: int = tuned(20, 5, 60)  # a small pool's word statistics are mostly chance
    least_self_likeness: float = tuned(0.15, 0.1, 0.25)  # unrelated answers reach half of it
    prior_ambiguity: float = tuned(0.35, 0.2, 0.5)  # that of varied support replies
    cohesion: float = tuned(0.7, 0.6, 0.85)  # usual in a group, as a share of the self likeness
    prior_pairs: int = tuned(3, 1, 8)  # how far a group's own cohesion leans on that
    least_cohesion: float = tuned(0.8, 0.6, 1.0)  # of that, or a group could loosen into a topic

    # The judge: verdicts
    typical: float = tuned(0.3, 0.2, 0.4)  # enough to agree, for an origin that repeats no word
    strictness: float = tuned(0.6, 0.4, 0.8)  # and how much more, for one that repeats itself
    least_fit: float = tuned(0.5, 0.3, 0.7)  # that speaks for a group at all
    near_the_best: float = tuned(0.75, 0.5, 0.85)  # this much of the best rival's fit still agrees
    unrelated: float = tuned(0.3, 0.2, 0.45)  # less of the expected fit disagrees, unless by chance
    chance_shortfall: float = tuned(0.4, 0.3, 0.5)  # of a cosine, at three deviations
    kin_groups: float = tuned(0.4, 0.3, 0.5)  # correlation at which two may have one answer
    same_groups: float = tuned(0.85, 0.75, 0.95)  # and at which they have; close topics reach 0.8
    template: float = tuned(0.75, 0.65, 0.85)  # share of words in the same order, in near copies
    short_template: float = tuned(0.6, 0.5, 0.75)  # the same, for a sentence or two
    longest_filling: int = tuned(3, 2, 5)  # distinct words; more that differ are a rewording
    same_documents: float = tuned(0.9, 0.8, 1.0)  # the share that two retrievals have, to agree
    doubtful_documents: float = tuned(0.75, 0.6, 0.8)  # and under which they disagree
    witnesses_of_a_fact: int = tuned(3, 2, 5)  # answers, before it is the origin's position
    subject_evidence: float = tuned(0.6, 0.3, 1.2)  # answers times self likeness, to show a subject

    # Blends, and the order of a verifier's choices
    blend_neighbours: int = tuned(32, 16, 48)
    blend_ridge: float = tuned(0.05, 0.02, 0.1)
    blend_vector_share: float = tuned(0.6, 0.4, 0.8)  # of the kernel; the rest is the fingerprint
    blend_residual: float = tuned(0.205, 0.17, 0.24)  # the most of a query that is left unexplained
    blend_unaudited: float = tuned(0.1, 0.05, 0.15)  # the same, where there are too few to audit by
    blend_tolerance: float = tuned(0.35, 0.25, 0.5)  # of neighbours lost; real models lose 0.2
    close_choice: float = tuned(0.2, 0.1, 0.3)  # the cosine of rows that one must reach, for a call
    distant_choice: float = tuned(0.3, 0.2, 0.4)  # and that the rivals in a second look stay under
    choice_size_weight: float = tuned(0.1, 0.0, 0.2)  # a common answer is the likelier one
    choice_curated_bonus: float = tuned(0.2, 0.0, 0.4)  # answers around an FAQ often reword it


TUNING = Tuning()
