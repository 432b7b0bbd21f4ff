"""What passes between the engine and the matcher."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeAlias

from askonce.encoders.base import Vector
from askonce.kinds import Cause, Kind
from askonce.match.context.items import NO_GROUNDS, Grounds, Items
from askonce.match.gate import Route
from askonce.match.question import Question

# The part of a value that a judge compares: text, document ids or a vector.
Comparable: TypeAlias = str | tuple[str, ...] | Vector


class MemberId(NamedTuple):
    """Names a member of one of the learner's groups, and the entry that it came from."""

    scope: bytes
    wording: bytes


class Turn(NamedTuple):
    """An earlier turn of the user, as the matcher reads it."""

    question: Question
    sentences: tuple[frozenset[int], ...]  # the hashed words of each
    reply: bytes  # the digest of its answer


class Doubt(NamedTuple):
    """Why a history may change the answer."""

    why: str
    is_likely: bool  # if not, it only lacks evidence, and the answer teaches as any does


@dataclass(slots=True)
class Query:
    """A question to match, with its scope and pool.

    Evidence is shared within a pool, and answers only within a scope.
    """

    question: Question
    kind: Kind
    scope: bytes
    pool: bytes
    auditable: bool = False  # whether the caller goes to the origin on a miss
    repeats: int = 0  # how often this very text has been served an inexact hit here
    items: Items | None = None  # None if it has none, and once its answer is stored
    turns: tuple[Turn, ...] = ()  # its history, unless that is part of the scope
    is_follow_up: bool = False  # its scope is then one topic's
    # In an FAQ's scope, the request's own query, whose pool says whether the FAQ may serve it.
    host: "Query | None" = None
    for_any_prompt: bool = False  # the scope is that of such an FAQ
    doubt: Doubt | None = None
    hurried: bool = False  # other requests are waiting, so the transformer is not to be run
    structured: bool = False  # its answer is a forced tool call or JSON

    def member_id(self, candidate: "Candidate | None" = None) -> MemberId:
        """The name of this question in its scope, or that of a candidate's."""
        return MemberId(self.scope, (candidate or self).question.wording)


@dataclass(slots=True)
class Candidate:
    """A live entry of the query's scope."""

    key: bytes
    question: Question
    comparable: Callable[[], Comparable]
    similarity: float = 0.0  # cosine in the index, when it came from there
    grounds: Grounds = NO_GROUNDS
    curated: bool = False  # an operator wrote its answer


class Candidates(Protocol):
    """The live entries of one scope. Each call may cost one trip to the store."""

    def nearest(self, count: int, floor: float) -> list[Candidate]:
        """The entries closest to the query by `Matcher.locate`, best first, none below `floor`."""

    def worded(self, wordings: Sequence[bytes]) -> list[Candidate]:
        """The entries that have these `wording_id`s, in that order, less the absent ones."""


class Withheld(NamedTuple):
    """The notes on a miss whose candidate would have been served."""

    route: Route
    served: int | None = None  # for an audit, the hits that it speaks for
    by_evidence: bool = False


@dataclass(slots=True)
class Decision:
    """A hit when `cause` is None. On a miss, `candidate` is the one that came closest, if any."""

    candidate: Candidate | None
    cause: Cause | None
    why: str  # one plain sentence for people; it may quote words of the two questions
    confidence: float = 0.0
    notes: object = None  # the matcher's own, handed back to `learn`
    verified: bool = False  # the verifier picked the candidate


@dataclass(slots=True)
class Outcome:
    """A miss that the origin answered, or a `put`. `decision` is None if nothing was compared."""

    query: Query
    key: bytes  # of the new entry
    comparable: Comparable
    decision: Decision | None
    curated: bool = False  # an operator wrote the answer
    is_put: bool = False
    before_judging: Callable[[], object] | None = None  # may wait, so that requests go first
    grounds: Grounds = NO_GROUNDS
    greetings: frozenset[int] = frozenset()  # the items of its request's opening
    is_apart: bool = False  # its entry is not in the query's scope, or answers only its own text

    @property
    def closest(self) -> Candidate | None:
        return self.decision.candidate if self.decision else None

    @property
    def withheld(self) -> Withheld | None:
        notes = self.decision.notes if self.decision else None
        return notes if isinstance(notes, Withheld) else None
