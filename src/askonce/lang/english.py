"""Reads English words into terms: set phrases first, then what a word's place makes of it."""

from functools import lru_cache

from askonce.lang.lexicon import lexicon
from askonce.lang.terms import (
    ASK,
    BREAK,
    EDGE,
    FUNCTION_ROLES,
    GLUE,
    LINK,
    MODAL,
    NEGATION,
    NUMBER,
    PERSON,
    TIME,
    WORD,
    Term,
)

_YES_OR_NO = Term("yes_or_no", ASK, "whether")
_IF = Term("if", LINK, "when")
_AUXILIARIES = frozenset(("is", "do", "was", "will", "can", "should", "have"))
_ARTICLES = frozenset(("a", "an", "the"))
_PARTICLES = frozenset(("on", "off", "up", "out", "in", "down", "back"))
_NAMES_A_KEYWORD = frozenset(("loop", "statement", "operator", "keyword", "claus"))
_TAKES_A_LETTER = frozenset(("vitamin", "hepatitis", "plan", "grade", "series", "class", "option"))
_ALSO_NOUNS = frozenset(("will", "thanks", "thank you", "hi"))
_PRONOUNS = frozenset(("it", "them", "this", "that", "these", "those", "here", "there", "my"))
_TOTALS = frozenset(("all", "every", "everything", "anything", "nothing", "everyon", "anywher"))
_CONJUNCTIONS = frozenset(("and", "or", "if", "than", "vs"))
_AFTER_A_STRANDED_LINK = frozenset(("", ",", "in"))
_PARTICLE_REACH = 5


@lru_cache(1 << 14)
def word(text: str) -> tuple[Term, ...]:
    """A word before phrases are looked for, keyed by its base form."""
    known = lexicon()
    lower = text.lower()
    if lower != text and text != "I":
        if text in known.phrases:  # Mb, US
            return (Term(text, WORD, text),)
        if text.isupper() and _is_function_word(lower):  # IT, type A
            return (Term(text, WORD, text),)
    if lower.endswith("'s") and lower not in known.rewrites:
        return (*word(text[:-2]), Term("'s", WORD, "'s"))
    parts = known.rewrites.get(lower, [lower])
    return tuple(Term(known.base(part), WORD, part) for part in parts)


def _is_function_word(key: str) -> bool:
    terms = lexicon().phrases.get(key)
    return terms is not None and terms[0].role in FUNCTION_ROLES


def among_chinese(term: Term) -> Term:
    """In a Chinese question an English function word is the subject, as in for循环."""
    terms = lexicon().phrases.get(term.key)
    if term.role is WORD and terms and len(terms) == 1 and not _is_function_word(term.key):
        return terms[0]
    return term._replace(key=term.key.lower()) if term.role is WORD else term


def terms(words: list[Term]) -> list[Term]:
    if not _PARTICLES.isdisjoint([term.key for term in words]):
        _rejoin_particles(words)
    return _in_context(_phrases(words))


def _rejoin_particles(words: list[Term]) -> None:
    """Makes "turn notifications off" read as "turn off notifications"."""
    phrases = lexicon().phrases
    for place, term in enumerate(words):
        if term.key not in _PARTICLES:
            continue
        following = words[place + 1 : place + 2]
        if (
            term.key in ("on", "in")
            and following
            and following[0].key not in (",", "on", "in", "for")
        ):
            continue
        for verb in range(place - 1, max(place - _PARTICLE_REACH, 0) - 1, -1):
            if f"{words[verb].key} {term.key}" in phrases:
                words.insert(verb + 1, words.pop(place))
                break


def _phrases(words: list[Term]) -> list[Term]:
    """The longest phrase of the lexicon wins at each place."""
    known = lexicon()
    phrases, beginnings = known.phrases, known.beginnings
    found: list[Term] = []
    start, count = 0, len(words)
    while start < count:
        term = words[start]
        phrase, end = term.key, start + 1
        best, after = phrases.get(phrase), end
        while end < count and phrase in beginnings:
            phrase = f"{phrase} {words[end].key}"
            end += 1
            if phrase in phrases:
                best, after = phrases[phrase], end
        if best is None or (after == start + 1 and best[0][:2] == term[:2]):
            found.append(term)
        else:
            found += best
        start = after
    return found


def _in_context(found: list[Term]) -> list[Term]:
    result: list[Term] = []
    opening, has_verb = True, False
    for place, (term, after) in enumerate(zip(found, [*found[1:], EDGE], strict=False)):
        role = term.role
        before = result[-1] if result else EDGE
        if role is BREAK:
            opening, has_verb = True, False
        elif term.key == "but" and any(last.key in _TOTALS for last in result[-3:]):
            term = Term("except", WORD, "but")
        elif role in FUNCTION_ROLES:
            term = _function_word(term, before, after, has_verb)
            if term.key in _AUXILIARIES:
                if opening and after.role is not NEGATION:
                    result.append(_YES_OR_NO)
                opening, has_verb = False, True
            elif term.role is ASK:
                if term.key == "when" and _opens_a_condition(found, place):
                    term = _IF
                opening = False
            elif term.role is not GLUE and term.key != "and":
                opening = False
        else:
            if term.text in ("one", "may"):
                term = _ambiguous_word(term, before, after)
            opening = False
        result.append(term)
    return result


def _ambiguous_word(term: Term, before: Term, after: Term) -> Term:
    if term.text == "may":
        dated = before.role in (LINK, NUMBER) or after.role is NUMBER
        return term if dated else Term("can", MODAL, "may")
    pronoun = before.key in _AUXILIARIES - {"is", "have"} or before.key in ("the", "that", "this")
    return term._replace(role=GLUE) if pronoun or after.key in ("of", "can") else term


def _opens_a_condition(found: list[Term], place: int) -> bool:
    """As in "When I pay, it fails"."""
    rest = found[place + 1 :]
    subject = bool(rest) and (rest[0].role is PERSON or rest[0].text.endswith("ing"))
    return subject and any(term.role is BREAK for term in rest)


def _is_mentioned(term: Term, before: Term, after: Term) -> bool:
    """As in "a for loop", "use any in TypeScript" and "how does then work"."""
    if after.key in _NAMES_A_KEYWORD:
        return term.key not in _ARTICLES
    if before.key == "use":
        return after.key in ("", ",", "in") and term.key not in _PRONOUNS
    asked_about = before.text == "does" and after.key in ("work", "do")
    return asked_about and term.role in (GLUE, LINK) and term.key not in _PRONOUNS


def _function_word(term: Term, before: Term, after: Term, has_verb: bool) -> Term:
    """Most function words can also be the subject: a for loop, vitamin a, what it can do."""
    key, role = term.key, term.role
    if term.text == "am" and before.role is NUMBER:
        return Term("a.m", TIME, "am")
    if key == "then" and after.role is WORD and before.role in (WORD, LINK, BREAK) and before.key:
        return Term(key, LINK, key)  # it orders two steps
    if key == "just" and has_verb and (after.role is NUMBER or after.key in ("the", "my")):
        return Term("only", WORD, "just")
    if key == "a" and (before.key in _TAKES_A_LETTER or after.role in (BREAK, LINK)):
        return Term("A", WORD, "a")
    if key == "do" and has_verb and after.role is not NEGATION and before.role is not ASK:
        return Term("do something", WORD, "do")
    if (key == "someone" and before.role is LINK) or (
        key in ("will", "can") and before.key in ("'s", "my", "your")
    ):
        return Term(key.upper(), WORD, term.text)
    if role is LINK and key not in _CONJUNCTIONS and after.key in _AFTER_A_STRANDED_LINK:
        return Term(term.text.upper(), WORD, term.text)  # "what is it for", "move in on Monday"
    if role is ASK and before.role is WORD:
        if term.text in ("which", "who"):
            return Term("that", GLUE, term.text)
        if term.text == "when" and after.key not in _AUXILIARIES:
            return _IF
    if _is_mentioned(term, before, after) or (
        before.key in _ARTICLES and (role in (LINK, MODAL) or key in _ALSO_NOUNS)
    ):
        return Term(term.text.upper(), WORD, term.text)
    return term
