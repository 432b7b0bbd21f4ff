"""Finds the nouns that name a kind of thing, and so ask the same in the singular and the plural.

"What does a copywriter do?" is "What do copywriters do?". Elsewhere a plural counts things, as in
"my child swallowed magnets" and "how to read lines".
"""

from typing import TYPE_CHECKING

from askonce.lang.terms import ASK, PERSON, Word

if TYPE_CHECKING:
    from askonce.lang.reading import Reading


def is_any_number(word: Word, reading: "Reading") -> bool:
    """Whether the question would be the same with `word` in its other number."""
    sets, words = reading.lexicon.sets, reading.placed
    if word.key in sets["any_number"]:
        return True
    if word.key in sets["plural_otherwise"] or word not in words:
        return False
    end = start = words.index(word)
    before_a_phrase = sets["comparing"] | sets["any_object"]
    while start and not (words[start].apart or words[start - 1].key in before_a_phrase):
        start -= 1
    if any(before.key in sets["ranking"] for before in words[start:end]):
        return not reading.keys.isdisjoint(("what", "who"))
    is_aspect = word.key in sets["aspect"] and not start and "what" in reading.keys
    if is_aspect and any(after.link in ("of", "for") for after in words[end + 1 : end + 2]):
        return True
    if words[start].determiner not in ("a", ""):
        return False
    return _is_topic(start, reading) or (
        word.key not in sets["counted_otherwise"] and _is_any_case(start, reading)
    )


def _is_any_case(start: int, reading: "Reading") -> bool:
    """As in "how to deal with a bully" and "the best degree for an entrepreneur"."""
    sets, words = reading.lexicon.sets, reading.placed
    if "how" in reading.keys:
        return bool(start) and words[start - 1].key in sets["any_object"]
    is_ranked = "what" in reading.keys and not sets["ranking"].isdisjoint(reading.keys)
    return is_ranked and words[start].link in ("for", "in")


def _is_topic(start: int, reading: "Reading") -> bool:
    """Whether the phrase at `start` is the topic of a question about nobody."""
    sets, first = reading.lexicon.sets, reading.placed[start]
    if reading.having(PERSON) or "my" in reading.keys:
        return False
    if start:  # "examples of a mammal", "the difference between a frog and a toad"
        before = reading.placed[start - 1].key
        is_compared = first.link == "vs" or before in sets["comparing"]
        return is_compared or (first.link == "of" and before in sets["aspect"])
    opening = reading.terms[:2]
    # A noun alone may have a second sense, with nothing beside it to tell which is meant.
    return len(reading.content) > 1 and opening[0].role is ASK and opening[1].key in ("is", "do")
