"""Reduces the parts of an answer to a `Wording` of bounded size."""

import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from hashlib import blake2b
from zlib import crc32

from askonce.lang.characters import has_han
from askonce.lang.literals import literals
from askonce.lang.normalize import Normalizer
from askonce.lang.reading import Reading, read
from askonce.lang.terms import BREAK, FUNCTION_ROLES, NEGATION
from askonce.match.judge.parts import Parts
from askonce.match.judge.sketch import Wording, packed_hashes

# Content words hash below this and function words above, so a long text loses those first.
FUNCTION_WORDS = 0xF000
WHOLE = 0x10000
MOST_LITERALS = 16  # of each kind: those with the lowest hashes
_MOST_TERMS = 280

_YES = re.compile(
    r"(?:yes|yep|yeah|true|correct|是的?|对的?|(?:当然)?(?:可以|能|支持|会|有)的?)(?:[,.!:]| -|$)"
)
_NO = re.compile(
    r"(?:no|nope|false|incorrect|否|不[是对行能会]?的?|不(?:可以|支持)的?|没有)(?:[,.!:]| -|$)"
)
_UNDOING = re.compile(r"(?:un(?!der|til|less|i)|dis|non-?)([a-z]{4,})")
_NAME_TAGS = frozenset(("nr", "ns", "nt", "nrt", "nrfg"))
_normal = Normalizer()


class Lead(IntEnum):
    """How the first sentence stands to the question."""

    PLAIN = 0
    NEGATIVE = 1  # it holds a negation
    YES = 2
    NO = 3


def word_hash(key: str) -> int:
    return 1 + crc32(key.encode(errors="replace")) % (FUNCTION_WORDS - 1)


def wording_of(parts: Parts) -> Wording:
    readings = [read(sentence, _normal(sentence)) for sentence in parts.sentences]
    sentences = [_hashes(reading) for reading in readings]
    prose = "\n".join(parts.sentences)
    found = literals(prose)
    names = found.names | _chinese_names(prose)
    cut = _cut(sentences)
    kept = [[term for term in sentence if term < cut] for sentence in sentences]
    core = repr((sentences, sorted(parts.fields), sorted(parts.code), sorted(found.links)))
    return Wording(
        core=blake2b(core.encode(errors="replace"), digest_size=8).digest(),
        terms=packed_hashes(term for sentence in kept if sentence for term in (*sentence, 0)),
        cut=cut,
        lead=_lead(readings[0]).value,
        negated=_lowest(_negated(readings)),
        figures=_lowest(found.numbers),
        references=_lowest(found.links | found.identifiers | parts.fields),
        names=_lowest(
            key
            for reading in readings
            for key, role, text in reading.terms
            if role not in FUNCTION_ROLES and text.lower() in names
        ),
        code=_lowest(parts.code),
    )


def _hashes(reading: Reading) -> list[int]:
    return [
        FUNCTION_WORDS + word_hash(key) % (WHOLE - FUNCTION_WORDS)
        if role in FUNCTION_ROLES and role is not NEGATION
        else word_hash(key)
        for key, role, _ in reading.terms
        if role is not BREAK
    ]


def _cut(sentences: list[list[int]]) -> int:
    """Sampling by hash keeps the same words of every text, from its start to its end."""
    costs = Counter(term for sentence in sentences for term in sentence)
    costs.update(min(sentence) for sentence in sentences if sentence)  # the zero that ends it
    room = _MOST_TERMS
    for term in sorted(costs):
        room -= costs[term]
        if room < 0:
            return term
    return WHOLE


def _lowest(keys: Iterable[str]) -> bytes:
    return packed_hashes(sorted(set(map(word_hash, keys)))[:MOST_LITERALS])


def _lead(first: Reading) -> Lead:
    opening = first.text.lower()
    if _YES.match(opening):
        return Lead.YES
    if _NO.match(opening):
        return Lead.NO
    return Lead.NEGATIVE if first.having(NEGATION) else Lead.PLAIN


def _negated(readings: list[Reading]) -> set[str]:
    """The words that are only ever denied or undone."""
    negated, plain = set[str](), set[str]()
    for word in (word for reading in readings for word in reading.placed):
        undone = _UNDOING.fullmatch(word.key)
        denied = word.negated != bool(undone)
        (negated if denied else plain).add(undone[1] if undone else word.key)
    return negated - plain


def _chinese_names(prose: str) -> set[str]:
    if not has_han(prose):
        return set()
    import rjieba

    return {word for word, tag in rjieba.tag(prose) if tag in _NAME_TAGS and len(word) > 1}
