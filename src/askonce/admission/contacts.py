"""Finds e-mail addresses and telephone numbers, and tells a person's from a business's."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from askonce.admission.classifier import Classifier
from askonce.admission.patterns import LABEL_END, NUMBER_START, Patterns, TextMatch, narrow_utf8

_CONTEXTS = Classifier("contacts")
# A text with more contacts than this is taken to hold a person's, which bounds the work.
_MOST_CONTACTS = 200
_LONGEST_LABEL = 14

_CONTACTS = Patterns(
    r"([\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,})\b",
    # Telephones: international, national with a trunk zero or an area code, mainland mobile,
    # North American, and labelled.
    r"(?:^|[^\w) ]|(?:^|[^\d)]) )(\+[1-9](?:[ ()-]{0,2}\d){8,14})\b",
    rf"{NUMBER_START}(0[1-9]\d{{0,3}}[ ./-]\d(?:[ .-]?\d){{5,7}}|07\d{{9}})\b",
    r"(\(\d{2,4}\) ?\d{3,5}[ .-]\d{4})\b",
    rf"{NUMBER_START}((?:86)?1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}})\b",
    rf"{NUMBER_START}((?:1[ .-])?\d{{3}}[ .-]\d{{3}}[ .-]\d{{4}})\b",
    r"(?:\b(?:(?:tele|cell)?phone|mobile|cell|tel|whatsapp|(?:call|text|reach) me|my number)"
    rf"|电话|電話|手机|手機|座机|qq){LABEL_END}(\(?\d(?:[ ()-]{{0,2}}\d){{6,14}})\b",
)
_TOLL_FREE = re.compile(r"(?:\+?1\D{0,2}|\+86\D?|\(|0)?(?:400|8(?:00|33|44|55|66|77|88))|0120|0808")
# A date, a span of years, a round amount, a file name such as logo@2x.png, too few digits.
_LOOK_ALIKE = re.compile(
    r"\d\d[./-]\d\d[./-](?:19|20)?\d\d(?: .*)?|20\d\d-20\d\d|\d{1,3}0{4,5}"
    r"|.*@\dx\.\w+|0(?:\D?\d){,7}"
)
# No North American exchange starts with 0 or 1.
_SAMPLE_NUMBER = re.compile(r"\(?\d{3}\)?[ .-][01]\d\d[ .-]\d{4}")
_LOGIN = re.compile(r"\b(?:ssh|scp|sftp|rsync|mosh) ")
_WEBMAIL = re.compile(
    r"@(?:g(?:oogle)?mail|yahoo|hotmail|outlook|live|icloud|aol|proton(?:mail)?|gmx|qq|163|126"
    r"|foxmail|naver|yandex|mail)\."
)


def gives_a_contact(question: str) -> bool:
    """Whether something a user typed has an address or a number that could be a person's."""
    return any(
        found is None or not _SAMPLE_NUMBER.fullmatch(found.value) for found in _suspects(question)
    )


def holds_a_persons_contact(text: str) -> bool:
    """For a reply or a document, where the words around a contact can show it is a business's."""
    return any(found is None or not _is_given_as_a_business(found) for found in _suspects(text))


def _suspects(text: str) -> Iterator[TextMatch | None]:
    """The contacts that are not plainly a business's, and then None if there are too many."""
    contacts = _CONTACTS.find(narrow_utf8(text))
    for found in islice(contacts, _MOST_CONTACTS):
        if not (_LOOK_ALIKE.fullmatch(found.value) or _is_impersonal(found)):
            yield found
    if next(contacts, None):
        yield None


def _is_impersonal(found: TextMatch) -> bool:
    mailbox, at, domain = found.value.lower().partition("@")
    if not at:
        return _TOLL_FREE.match(found.value) is not None
    words = set(re.findall(r"[a-z]+", mailbox))
    is_role = bool(words) and words - _roles() <= set(domain.split(".")[:1])
    return is_role or _LOGIN.search(found.before) is not None


def _is_given_as_a_business(found: TextMatch) -> bool:
    mailbox, at, _ = found.value.partition("@")
    if at and (not mailbox.isalpha() or _WEBMAIL.search(found.value.lower())):
        return False
    # A bare label, such as "Phone:", says nothing without the lines above it.
    before = found.before if len(found.before) > _LONGEST_LABEL else found.lines_before
    sentence = before + found.value + found.after
    for contact in _CONTACTS.find(narrow_utf8(sentence)):
        mark = "us" if _is_impersonal(contact) else "@" if "@" in contact.value else "#"
        sentence = sentence.replace(contact.value, mark)
    return bool(_CONTEXTS.labels(sentence))


@cache
def _roles() -> frozenset[str]:
    lines = Path(__file__).with_name("mailboxes.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
