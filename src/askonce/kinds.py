"""The vocabulary that every layer shares."""

from enum import StrEnum


class Kind(StrEnum):
    """What is cached. It picks the safety rules and the judge."""

    ANSWER = "answer"
    RETRIEVAL = "retrieval"
    EMBEDDING = "embedding"
    TOOL = "tool"


class Tier(StrEnum):
    """How a hit was found."""

    EXACT = "exact"
    NORMALIZED = "normalized"
    SEMANTIC = "semantic"


class Cause(StrEnum):
    """Why a request missed. The set is closed, so it is safe as a metric label."""

    NEW = "new"  # nothing like it is cached in this scope
    VETOED = "vetoed"
    UNEXPLAINED = "unexplained"  # a neighbour differs in a way not known to be harmless
    UNCERTAIN = "uncertain"  # the evidence falls short of the error budget
    MARKED_WRONG = "marked_wrong"
    AUDIT = "audit"
    EXACT_ONLY = "exact_only"
    FRESH = "fresh"  # the caller asked for a fresh answer
    PRIVATE = "private"
    RANDOM = "random"
    BYPASSED = "bypassed"
    ENCODER_UNAVAILABLE = "encoder_unavailable"
    STORE_UNAVAILABLE = "store_unavailable"
    SHADOW = "shadow"  # it would have hit, but shadow mode serves nothing
    ERROR = "error"


class Call(StrEnum):
    """How a call to an upstream went."""

    OK = "ok"  # it answered, if only to refuse a bad request
    RATE_LIMITED = "rate_limited"
    ERROR = "error"  # a 5xx, or a reply that broke off
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    ABANDONED = "abandoned"  # the client left after a long wait with no reply
    SLOW = "slow"  # no reply after half a minute; the call goes on, and is counted again
