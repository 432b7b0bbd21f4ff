"""The two rules by which an entry serves a request with other context items.

*Nothing leaks out.* If the entry's request had something that the new one lacks, each content word
of the answer must be in the new request, or in an agreeing answer that was written without it.
Agreement alone would not do, as the judge lets an extra sentence pass.

*Nothing is overlooked.* If the new request has an item that the entry's lacked, the origin must
have given this group's answer with that item present.

The evidence for both is the group's sightings. With none, all must be the same.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence, Set
from itertools import combinations

from askonce.admission.turns import asides_of, states_a_condition
from askonce.lang.characters import has_han
from askonce.lang.lexicon import lexicon
from askonce.lang.terms import FUNCTION_ROLES, SYMBOL
from askonce.lang.words import content_words, language_of_text, plain, split
from askonce.match.context.items import NO_ITEMS, Grounds, Items
from askonce.match.context.sightings import Sighting
from askonce.match.context.words import (
    everyday_words,
    held,
    plain_words,
    repeated,
    unpack,
    words_of,
)
from askonce.match.learner.groups import Group
from askonce.match.learner.profiles import word_hash
from askonce.match.question import Question
from askonce.match.tuning import TUNING

# One answer may give its asker's detail in another word, as "epilepsy" for "epileptic".
_WITNESSES_OF_A_DETAIL = 2
_NO_DETAIL = FUNCTION_ROLES | {SYMBOL}
_runs = re.compile(r"[^\s?!？！。]+").findall


def leak_from_question(
    answer: str, own: Question, asked: Question, seen: Sequence[Sighting], curated: bool
) -> str | None:
    """The first rule for the words that the answer repeats from its own question."""
    new = f"{asked.text}\n{asked.normal}"
    if set(_runs(own.text.lower())).issubset(_runs(new.lower())):
        return None  # as for most hits on the normalized tier, which must be quick
    present, body, words = {term.key for term in split(new)}, plain(new), lexicon()
    # An operator's answer holds no customer's detail, and only has to suit another wording.
    least = 1 if curated else _WITNESSES_OF_A_DETAIL
    for key, word in repeated(answer, own.text, present).items():
        # Without spaces, the same words are cut differently from one text to the next.
        is_present = word in body and bool(has_han(word))
        is_present |= key in words.alike and any(words.are_alike(key, k, present) for k in present)
        if not is_present and _unshared({word_hash(key)}, seen, least, curated):
            return f"The answer repeats “{word}”, which the new question lacks."
    return None


def leak_from_detail(
    answer: str, own: Question, asked: Question, seen: Sequence[Sighting], group: Group
) -> str | None:
    """The first rule for a detail of the answer's own question, such as "alzheimers".

    The answer may give it in other words, which no list links to it.
    """
    known = asked.reading.content | lexicon().sets["plain"]

    def is_usual(key: str) -> bool:
        return key in known or group.counts.get(word_hash(key), 0) >= TUNING.usual_members

    details = {
        word_hash(key): text
        for key, role, text in own.reading.terms
        if not (role in _NO_DETAIL or is_usual(key) or (len(key) == 1 and key.isascii()))
    }
    if not details:
        return None
    others = [each for each in seen if details.keys().isdisjoint(unpack(each.asked))]
    words = words_of(answer) - plain_words() - set(map(word_hash, asked.reading.content))
    # Other askers' details may have drawn the same word, so one of the question's must be frequent.
    often = max(len(others) // TUNING.usual_members, _WITNESSES_OF_A_DETAIL)
    echoes = words & words_of(own.text)
    if not (_unshared(words, others, _WITNESSES_OF_A_DETAIL) or _unshared(echoes, others, often)):
        return None
    language = own.reading.language
    for word, text in details.items():
        meant = (content_words(each, language) for each in language.corrections(text))
        if _unshared({word}, others, often) and not any(all(map(is_usual, k)) for k in meant):
            return f"The answer may be tailored to “{text}”, which the new question lacks."
    return None


def new_condition(own: Question, asked: Question, group: Group) -> str | None:
    """The second rule for a condition before the question, as in "I'm 16, how do I pay?"."""
    known = words_of(own.text)
    for part in asides_of(asked.text):
        added = words_of(part) - known
        is_usual = all(group.counts.get(word, 0) >= TUNING.usual_members for word in added)
        if not is_usual and states_a_condition(part, asked.encoder):
            return "The new question states a condition or gives an order."
    return None


def leaks_out(
    words: Set[int], theirs: Grounds, ours: Items | None, seen: Sequence[Sighting], habits: Set[int]
) -> bool:
    """The first rule for context items. `words` are the answer's, less the two questions'.

    `habits` are those of them that the origin uses on many topics, with no source in the request.
    """
    items, present = theirs.items or {}, ours.ids if ours else NO_ITEMS
    if not (lacking := items.keys() - present):
        return False
    # An item may pick a line of a passage that both have, as a customer's record picks a price. So
    # the answer must have been given without it, and without another in its place.
    fewest = min((len(each.grounds.passages) for each in seen), default=0)
    if lacking.intersection(*(each.grounds.items or {} for each in seen)):
        return True
    if fewest > len(ours.passages if ours else ()):
        return True
    # A word of a lacking item needs a witness, unless it is an everyday one. "Premium" may be in a
    # passage that both requests have, and yet be this customer's plan.
    everyday = words & everyday_words() | habits
    taken = held(items, lacking) & words
    kept = held(items, items.keys() & present).union(unpack(theirs.instructed))
    unexplained = words - kept - (ours.words if ours else set()) | taken - everyday
    sources = dict.fromkeys(unexplained, lacking)  # the items that each word may have come from
    for witness in seen:
        had = witness.grounds.items or {}
        if said := sources.keys() & unpack(witness.said):
            prompted = held(had, had.keys() - present).union(unpack(witness.asked)) - everyday
            for word in said - prompted:
                if left := sources.pop(word) & had.keys():
                    sources[word] = left
    return bool(sources)


def quotes_a_lacking_passage(words: Set[int], theirs: Grounds, present: Set[int]) -> bool:
    """The first rule for an answer that an operator has read, and that owes the asker nothing."""
    items = theirs.items or {}
    kept = held(items, items.keys() & present).union(unpack(theirs.instructed))
    return not held(items, set(theirs.passages) - present).isdisjoint(words - kept)


def overlooked(words: Set[int], added: Iterable[int], seen: Sequence[Sighting]) -> list[int]:
    """The second rule: the added items that lack evidence. `words` are the answer's.

    An answer that took words of its own from an item is no evidence, though the judge let it pass.
    """

    def extras(had: dict[int, bytes], item: int) -> set[int]:
        own = held(had, [item]) - words
        return own and own - (held(had, had.keys() - {item}) & everyday_words())

    def is_harmless(item: int) -> bool:
        contexts = [(each.grounds.items or {}, each.said) for each in seen]
        takings = [extras(had, item) for had, _ in contexts if item in had]
        if not (takings and all(takings)):
            return bool(takings)
        without = b"".join(said for had, said in contexts if item not in had)
        return any(map(set(unpack(without)).issuperset, takings))

    return [item for item in added if not is_harmless(item)]


def is_reordered(theirs: Sequence[int], ours: Sequence[int], seen: Sequence[Sighting]) -> bool:
    """The second rule for order: whether two passages have been seen only the other way round.

    It can't matter between two that the answer has each been given without.
    """
    places = {item: place for place, item in reversed(list(enumerate(ours)))}
    always = set(theirs).intersection(*(each.grounds.items or {} for each in seen))
    essential = {places[item] for item in always if item in places}
    pairs: set[tuple[int, int]] = set()
    for order in {tuple(theirs), *(each.grounds.passages for each in seen)} if ours[1:] else ():
        pairs.update(combinations([places[item] for item in order if item in places], 2))
    swapped = (pair for pair in pairs if pair[0] > pair[1] and pair[::-1] not in pairs)
    return not all(map(essential.isdisjoint, swapped))


def is_like(fresh: str, curated: str, question: str) -> bool:
    """Whether the origin's answer shows that its prompt wants answers such as the curated one.

    A filter's verdict, a rewritten question or an answer in another language has few of its words.
    """
    words = (words_of(curated) - words_of(question)) or words_of(curated)
    shared = len(words & words_of(fresh))
    is_enough = shared >= max(min(2, len(words)), TUNING.words_like_an_faq * len(words))
    return is_enough and language_of_text(fresh) is language_of_text(curated)


def _unshared(
    words: Collection[int], seen: Sequence[Sighting], least: int, curated: bool = False
) -> bool:
    """Whether any word is neither in `least` answers whose questions lack it, nor in most of many.

    It takes many, since a customer who tries several wordings brings the same detail each time.
    """
    left, using, unprompted = set(words), Counter[int](), Counter[int]()
    for witness in seen:
        if not left:
            return False
        said = left.intersection(unpack(witness.said))
        own = said.difference(unpack(witness.asked))
        using.update(said)
        unprompted.update(own)
        left -= {word for word in own if unprompted[word] >= least}
    many = _WITNESSES_OF_A_DETAIL + 1 if curated else TUNING.usual_members
    return any(using[word] < many or 2 * using[word] <= len(seen) for word in left)
