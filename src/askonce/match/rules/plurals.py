"""Finds the nouns that name a kind of thing, and so ask the same in the singular and the plural.

"What does a copywriter do?" is "What do copywriters do?". Elsewhere a plural counts things, as in
"my child swallowed magnets" and "how to read lines".
"""

from askonce.lang.lexicon import lexicon
from askonce.lang.reading import Reading
from askonce.lang.terms import ASK, PERSON, Word


def is_any_number(word: Word, reading: Reading) -> bool:
    """Whether the question would be the same with `word` in its other number."""
    sets, words = lexicon().sets, reading.placed
    if word.key in sets["any_number"]:
        return True
    if word.key in sets["plural_otherwise"] or word not in words:
        return False
    end = start = words.index(word)
    while start and not (words[start].apart or words[start - 1].key in sets["comparing"]):
        start -= 1
    if any(before.key in sets["ranking"] for before in words[start:end]):
        return not reading.keys.isdisjoint(("what", "who"))
    if word.key in sets["aspect"] and not start and "what" in reading.keys:
        return any(after.link in ("of", "for") for after in words[end + 1 : end + 2])
    return _is_generic(start, reading)


def _is_generic(start: int, reading: Reading) -> bool:
    """Whether the phrase at `start` is the indefinite topic of a question about nobody."""
    sets, first = lexicon().sets, reading.placed[start]
    if reading.having(PERSON) or "my" in reading.keys or first.determiner not in ("a", ""):
        return False
    if start:  # "examples of a mammal", "the difference between a frog and a toad"
        before = reading.placed[start - 1].key
        is_compared = first.link == "vs" or before in sets["comparing"]
        return is_compared or (first.link == "of" and before in sets["aspect"])
    opening = reading.terms[:2]
    # A noun alone may have a second sense, with nothing beside it to tell which is meant.
    return len(reading.content) > 1 and opening[0].role is ASK and opening[1].key in ("is", "do")
