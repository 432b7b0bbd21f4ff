"""Compares what two questions ask about their words: how or why, can or must, mine or yours."""

from collections.abc import Set

from askonce.text.reading import Reading
from askonce.text.terms import Role

_MANNER = frozenset(("how", "where"))
_TENSES = frozenset(("is", "do", "past", "will", "can", "should", "have"))
_SPEAKER, _LISTENER = frozenset(("i", "my")), frozenset(("you", "your"))


def asks(reading: Reading) -> set[str]:
    """The kinds of question put. "Can you explain why" puts one."""
    terms = reading.terms
    found = {
        term.key
        for term, after in zip(terms, [*terms[1:], None], strict=False)
        if term.role is Role.ASK and not (term.key == "what" and after and after.role is Role.ASK)
    }
    return found - {"whether"} or found


def reframed(cached: Reading, asked: Reading, implied: Set[str]) -> str | None:
    """`implied` holds the kinds of question that content words already put, as 原因 does why."""
    one, other = asks(cached), asks(asked)
    kinds = one | other
    if implied & (one ^ other):
        one, other = one - implied - {"what"}, other - implied - {"what"}
    # A bare topic asks what it is, and a bare statement whether it is so.
    if one != other and (one and other or one | other not in ({"what"}, {"whether"})):
        return "The questions ask for different kinds of thing."
    if not _same_modality(cached, asked, kinds):
        return "The questions differ in what can, should or must be."
    if kinds and kinds != {"why"} and _differ_in_tense(_tense(cached), _tense(asked), kinds):
        return "The questions are about different times."
    if not _same_people(cached, asked, kinds):
        return "The questions are about different people."
    return None


def _same_modality(cached: Reading, asked: Reading, kinds: set[str]) -> bool:
    one, other = cached.having(Role.MODAL), asked.having(Role.MODAL)
    differing = (one ^ other) - {"want"}
    if not differing:
        return True
    if "not" in cached.keys and differing & {"can", "need"}:
        return False
    if kinds & _MANNER:
        return True
    if kinds <= {"whether"} or len(cached.content) <= 1:
        return False
    if "why" in kinds:
        return differing == {"have"}
    return not ("can" in differing and differing & {"should", "need"})


def _tense(reading: Reading) -> str:
    """That of the verb which the question word leads to."""
    asking = False
    for key, role, text in reading.terms:
        if role is Role.ASK:
            asking = True
        elif asking and key in _TENSES:
            return key
        elif asking and role is Role.WORD and text.endswith("ed"):
            return "past"
    return ""


def _differ_in_tense(one: str, other: str, kinds: set[str]) -> bool:
    tenses = {one, other}
    if len(tenses) == 1 or ("" in tenses and "who" not in kinds):
        return False
    if "past" in tenses:
        return not tenses & {"have", ""}
    return "will" in tenses and "who" in kinds


def _same_people(cached: Reading, asked: Reading, kinds: set[str]) -> bool:
    one, other = cached.having(Role.PERSON), asked.having(Role.PERSON)
    if one == other:
        return True
    if one and other:
        if bool(one & _LISTENER) == bool(other & _LISTENER) or one & other & _LISTENER:
            return bool(one & _SPEAKER) == bool(other & _SPEAKER) or "how" not in kinds
        # "How do you reset your password" means anyone; "How do you use my data" does not.
        mixed = any(people & _SPEAKER and people & _LISTENER for people in (one, other))
        return bool(kinds & _MANNER) and not mixed and cached.language == "en"
    # "What is my IP address" is not "What is an IP address".
    impersonal = asked if one else cached
    defines = kinds <= {"what", "who"} and len(impersonal.content) <= 2
    return bool(impersonal.content) and not (defines and "the" not in impersonal.keys)
