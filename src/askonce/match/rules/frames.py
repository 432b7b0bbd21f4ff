"""Compares what two questions ask about their words: how or why, can or must, mine or yours."""

import re
from collections.abc import Set
from itertools import pairwise

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading
from askonce.lang.terms import ASK, BREAK, FUNCTION_ROLES, MODAL, PERSON, WORD, keys

COMPARING = keys("differenc vs 区别")
_MANNER = frozenset(("how", "where"))
_AMOUNTS = keys("how_much how_many how_long how_often")
_TENSES = frozenset(("is", "do", "was", "will", "can", "should", "have"))
_ASKS_TO_DEFINE = re.compile("[么啥][是叫]|何[为谓]|介绍|解释|说明|explain|describe|defin|about")
_POINTERS = frozenset(("这", "这个", "这些", "这种", "这款", "此"))
_UNDERGOERS = keys("i who")
_PASSIVE = keys("is was be get")
# Asked with "you", these are about the business that answers.
_TRADE = keys(
    "store collect protect handl process calculat charg bill ship deliver pay earn verify refund "
    "decid track share secur sourc pack packag contact notify cost data"
)
_PRICES = frozenset(("cost", "fee", "价格", "费用"))
_PARTY = {"i": 1, "my": 1, "you": 2, "your": 2, "someone": 3, "their": 3}


def asks(reading: Reading) -> set[str]:
    """The kinds of question put. "Can you explain why" puts one."""
    terms = [term for term in reading.terms if term.key != "yes_or_no"]
    found = {
        term.key
        for term, after in zip(terms, [*terms[1:], None], strict=False)
        if term.role is ASK and not (term.key == "what" and after and after.role is ASK)
    }
    if "what" in found and _asks_a_price(reading):
        found = found - {"what"} | {"how_much"}
    return found or {"yes_or_no"} & set(reading.keys)


def _asks_a_price(reading: Reading) -> bool:
    """As "what is the fee", but neither "what is a fee" nor "which fee"."""
    named = _PRICES & reading.keys
    indefinite = any(one in ("a", "an") for one in reading.tokens[:3])
    defined = indefinite and "is" in reading.keys
    return bool(named) and not defined and focus(reading) not in named


def defines(reading: Reading) -> bool:
    """Near synonyms are what "what is a method" and "how do they differ" set apart."""
    named = "do something" in reading.keys and not reading.having(PERSON)  # what does DROP do
    definition = (len(reading.content) == 1 or named) and "what" in reading.keys
    return definition or not COMPARING.isdisjoint(reading.keys)


def focus(reading: Reading) -> str:
    """The word that "which" picks among: 什么狗吃肉 is not 狗吃什么肉."""
    for term, after in pairwise(term for term in reading.terms if term.key != "的"):
        if term.key == "what" and after.role is WORD and not _ASKS_TO_DEFINE.search(term.text):
            return after.key
    return ""


def _same_focus(cached: Reading, asked: Reading) -> bool:
    counts = {cached.tokens.count("what"), asked.tokens.count("what")}
    if cached.language == "zh" and len(counts) > 1 and max(counts) > 1:
        return False
    one, other = focus(cached), focus(asked)
    if one and other:
        return one == other or one not in asked.keys or other not in cached.keys
    return one == other or min(len(cached.content), len(asked.content)) > 1


def reframed(cached: Reading, asked: Reading, implied: Set[str]) -> str | None:
    """`implied` holds the function words that content words stand in for, as 原因 for why."""
    kinds = asks(cached) | asks(asked)
    if not _same_kind(cached, asked, implied):
        return "The questions ask for different kinds of thing."
    if not _same_focus(cached, asked):
        return "The questions ask about different words."
    if not _same_modality(cached, asked, kinds, implied):
        return "The questions differ in what can, should or must be."
    if not _same_tense(cached, asked, kinds):
        return "The questions are about different times."
    if _points(cached, kinds) != _points(asked, kinds):
        return "Only one of the questions points at something in particular."
    if not _same_people(cached, asked, kinds) or _undergoes(cached) != _undergoes(asked):
        return "The questions are about different people."
    return None


def _same_kind(cached: Reading, asked: Reading, implied: Set[str]) -> bool:
    one, other = asks(cached), asks(asked)
    if implied & (one ^ other):
        one, other = one - implied - {"what"}, other - implied - {"what"}
    if one == other:
        return True
    if one and other:  # a list of them also says whether there are any
        return (one, other) == ({"what"}, {"yes_or_no"}) and "have" in cached.keys & asked.keys
    asking, bare = (cached, asked) if one else (asked, cached)
    if one | other == {"yes_or_no"}:
        return _is_request(asking) or "can" in bare.keys or bare.text.rstrip().endswith(("?", "？"))
    # A bare topic asks what it is, unless it is so short that it could be after anything.
    return one | other == {"what"} and len(bare.content) > 2


def _same_modality(cached: Reading, asked: Reading, kinds: set[str], implied: Set[str]) -> bool:
    one, other = cached.having(MODAL) - implied, asked.having(MODAL) - implied
    differing = one ^ other
    if cached.language == "zh" and _premise(cached) - implied != _premise(asked) - implied:
        return False
    if kinds or "i" not in cached.keys & asked.keys:  # "I (want to) cancel it"
        differing -= {"want"}
    if not differing:
        return True
    if "not" in cached.keys and differing & {"can", "need"}:
        return False
    if kinds & _MANNER:
        return "how" in kinds or differing != {"can", "need"}
    if kinds & _AMOUNTS and cached.language == "en" and not (one and other):
        # What is, against what could or ought to be. "How long do I boil it" does ask for advice.
        advice = cached.having(PERSON) and "weigh" not in cached.keys
        return "can" not in differing and ("should" not in differing or bool(advice))
    if kinds == {"who"} and "can" in differing:
        return False
    if "have" in differing and one - other and other - one:
        return False
    if kinds <= {"yes_or_no"} or (len(cached.content) <= 1 and kinds <= {"what", "who"}):
        return False
    if "why" in kinds:
        return differing == {"have"}
    return not ("can" in differing and differing & {"should", "need"})


def _premise(reading: Reading) -> set[str]:
    """The modal verbs that say what the case is: 想怀孕 is not 怀孕, nor 要下雨了 下雨了."""
    found, terms = set(), [term.key for term in reading.terms]
    if "want" in terms and (asks(reading) or "i" not in terms):
        found.add("want")
    if "need" in terms and not {"how", "why", "了"}.isdisjoint(terms[terms.index("need") + 2 :]):
        found.add("need")
    return found


def _same_tense(cached: Reading, asked: Reading, kinds: set[str]) -> bool:
    tenses = {_tense(cached), _tense(asked)}
    if kinds == {"yes_or_no"} and _is_under_way(cached) != _is_under_way(asked):
        return False
    if not kinds and tenses == {"了", ""} and len(cached.content) == 2:
        return cached.words == asked.words  # 取消订单 is an order, and 订单取消了 a report
    if len(tenses) == 1 or kinds <= {"why"}:
        return True
    if "past" in tenses:
        return False
    if "了" in tenses:
        return kinds != {"yes_or_no"}
    if "was" in tenses:
        return bool(tenses & {"have", ""}) and not _is_request(cached, asked)
    if "will" in tenses and "who" in kinds:
        return False
    if "have" in tenses:  # "is there" is "do you have"
        offered = "have" in cached.keys & asked.keys and "you" in cached.keys ^ asked.keys
        return offered or bool(tenses & {"is", ""})
    return (tenses, kinds) != ({"will", "is"}, {"yes_or_no"})


def _tense(reading: Reading) -> str:
    """That of the verb which the question word leads to."""
    if reading.language == "zh":
        if _asks_what_happened(reading):
            return "past"
        return "了" if "了" in reading.keys and "can" not in reading.keys else ""
    asking = False
    for key, role, text in reading.terms:
        if role is ASK:
            asking = True
        elif asking and key in _TENSES:
            return key
        elif asking and role is WORD and text.endswith("ed"):
            return "was"
    return ""


def _is_under_way(reading: Reading) -> bool:
    return any(term.text in ("being", "正在") for term in reading.terms)


def _asks_what_happened(reading: Reading) -> bool:
    """As 怎么扣费了 and 在哪买的, which are not 怎么扣费 and 在哪买."""
    if reading.keys.isdisjoint(("了", "的")) or not reading.keys.isdisjoint(("can", "not")):
        return False
    asking, acted = "", False
    for place, (key, role, _) in enumerate(reading.terms):
        if role is ASK or role is BREAK:
            asking, acted = key, False
        elif role not in FUNCTION_ROLES:
            acted = key != "解决"
        elif acted and key == "了" and asking in ("how", "who", "when", "where"):
            return True
        elif acted and key == "的" and asking in ("when", "where"):
            return len(reading.terms) - place <= 2 and len(reading.terms[-1].text) == 1
    return False


def _points(reading: Reading, kinds: set[str]) -> bool:
    """Chinese has no articles, so 这 matters only where its absence asks for a definition."""
    if reading.language == "en":
        return "this" in reading.keys
    return _is_definition(reading, kinds) and not _POINTERS.isdisjoint(reading.keys)


def _undergoes(reading: Reading) -> bool:
    """Tells "why was I blocked" from "why did I block"."""
    if _PASSIVE.isdisjoint(reading.keys):
        return False
    words = [term for term in reading.terms if term.text != "did"]
    return any(
        lexicon().is_past(verb.text)
        and not _PASSIVE.isdisjoint((one.key, other.key))
        and not _UNDERGOERS.isdisjoint((one.key, other.key))
        for one, other, verb in zip(words, words[1:], words[2:], strict=False)
    )


def _same_people(cached: Reading, asked: Reading, kinds: set[str]) -> bool:
    one, other = cached.having(PERSON), asked.having(PERSON)
    if one == other:
        return True
    if ("they" in cached.keys) != ("they" in asked.keys):
        return False
    if cached.language == "zh":
        return not ((one and other) or _is_definition(asked if one else cached, kinds))
    if _as_objects(cached) != _as_objects(asked) and not _is_request(cached, asked):
        return False
    if kinds & _MANNER:
        # "How do you reset your password" means anyone; "How do you use my data" does not.
        if "you" in one ^ other and _asks_the_business(cached if "you" in one else asked):
            return False
        mixed = any(len({_PARTY[key] for key in people}) > 1 for people in (one, other))
        return not mixed and ("your" not in one ^ other or "you" in one | other or "where" in kinds)
    differing = one ^ other
    if len({_PARTY[key] for key in differing}) > 1 or differing & {"someone", "their"}:
        return False
    if _is_request(cached, asked) and differing <= {"i"}:
        return True
    if not kinds and "i" in differing:  # a report, or an order?
        return not (cached.keys | asked.keys).isdisjoint(("want", "not"))
    if "you" in differing:
        return kinds == {"yes_or_no"}
    impersonal = asked if one - other else cached
    if "your" in differing:
        return "the" in impersonal.keys
    return not _is_definition(impersonal, kinds)


def _asks_the_business(reading: Reading) -> bool:
    """As "how do you store passwords" and "where are you"."""
    own_matter = _tense(reading) in ("is", "was") or not _TRADE.isdisjoint(reading.keys)
    return own_matter and not _is_request(reading)


def _is_definition(reading: Reading, kinds: set[str]) -> bool:
    """As "What is an IP address", which is not "What is my IP address"."""
    return (
        bool(kinds)
        and kinds <= {"what", "who"}
        and len(reading.content) <= 2
        and "the" not in reading.keys
    )


def _as_objects(reading: Reading) -> set[str]:
    """As in "the best dog for me"."""
    return {
        word.key
        for word in reading.placed
        if word.role is PERSON and word.link not in ("", "if", "and")
    }


def _is_request(*readings: Reading) -> bool:
    return any(
        term.key == "yes_or_no" and " " in term.text
        for reading in readings
        for term in reading.terms
    )
