"""Finds personal data and secrets by their shapes.

One pass over the text says which shapes occur at all. Only those are then searched for singly,
to put each match to its own test, such as a checksum, which lets order numbers and figures pass.
A contact or a bank account passes too where the words around it show that it is a business's.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from askonce.admission.classifiers import is_about_a_business
from askonce.admission.patterns import Patterns, TextMatch, narrow_utf8
from askonce.admission.published import is_published_contact, is_published_sample
from askonce.values import as_text

# Each pattern with the test that its match must pass; `bool` passes every match.
_Shapes: TypeAlias = dict[str, Callable[[str], bool]]

# A text with more of either is taken to hold private data, which bounds the work.
_MOST_SUSPECTS = 10_000
_MOST_CONTACTS = 200
_LONGEST_SAMPLE = 19  # a card's number with its spaces; a longer value is a key, even for tests

# Digits that continue a word, a decimal or a longer code are not a number of their own.
_NUMBER_START = r"(?:^|[^\w.#-]|\D[.-])"
# What stands between a label, such as "phone", and its number.
_LABEL_END = r"(?: ?(?:number|no\.?|#|号码?|號碼?))?(?: is| at| on| to|是|为|為)?[\s,:：]{0,3}"

_PLACEHOLDER = re.compile(
    r"your|xxxx|example|placeholder|change_?me|dummy|redacted|insert|replace|[_-]here\b"
    r"|\*\*\*|\.\.\.|…|^(?:my[_-]?)?(?:password|pass|pwd|secret|token|key)$",
    re.IGNORECASE,
)
_CODE = re.compile(r"^[$%][A-Za-z_{(]|^[<{\[(/]|^[A-Za-z_][\w.]*[(\[]|^[A-Za-z_]+\.[A-Za-z_.]+$")
_NOT_A_PASSWORD = re.compile(
    r"\w+(?:ed|ing|ble|less)|wrong|(?:in)?correct|(?:in)?valid|weak|strong|(?:un)?safe|(?:in)?secure"
    r"|lost|gone|stolen|forgotten|unknown|broken|right|fine|okay|good|short|long|blank|empty"
    r"|reset|different|hidden|case-sensitive|\d+-(?:digits?|characters?)"
    # A range of lengths, the name of a standard, or a link.
    r"|\d\d?-\d{1,3}|(?:sha|aes|wpa|utf|base|md|argon|pbkdf)-?\d{1,3}(?:-[a-z]+)?|https?://\S+",
    re.IGNORECASE,
)


def _is_real(value: str) -> bool:
    return not _PLACEHOLDER.search(value)


def _is_key(value: str) -> bool:
    """Whether it has digits or capitals, as keys do and `sk-learn-pipeline-tutorial` does not."""
    return _is_real(value) and re.search(r"[0-9A-Z]", value) is not None


def _is_stated(value: str) -> bool:
    return _is_real(value) and not _CODE.search(value) and not _NOT_A_PASSWORD.fullmatch(value)


def _is_password(value: str) -> bool:
    value = value.rstrip(".,;:!?)*")
    unlike_prose = re.search(r"[0-9@#$%^&*!+]|[a-z][A-Z].*[a-z][A-Z]", value)
    return len(value) >= 4 and unlike_prose is not None and _is_stated(value)


def _looks_generated(value: str) -> bool:
    return len(value) >= 8 and all(re.search(kind, value) for kind in ("[a-z]", "[A-Z]", "[0-9]"))


def _is_code(value: str) -> bool:
    return sum(map(str.isdigit, value)) >= 2 and _is_stated(value)


def _passes_luhn(number: str) -> bool:
    digits = [int(char) for char in reversed(number) if char.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(value: str) -> bool:
    value = value.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in value[4:] + value[:4])) % 97 == 1


def _is_no_amount(digits: str) -> bool:
    """Whether digits are not a round limit or a span of years, which follow the same labels."""
    return not re.fullmatch(r"\d{1,3}0{4,5}|20\d\d-20\d\d", digits)


def _is_a_word_list(words: str) -> bool:
    """Whether the words may be a wallet's seed phrase, which has no function words."""
    return not re.search(r"\b(?:the|and|for|are|with|your|not|from|which|how)\b", words.lower())


_PASSWORD = r"(?:pass(?:word|wd|phrase|code)|\bpwd?|密[码碼]|口令)"
_PASSWORD_ABROAD = (
    r"(?:contraseña|\bclave|mot de passe|(?:pass|kenn)wort|\bsenha|\bpassword|wachtwoord|hasło"
    r"|şifre|kata sandi|mật khẩu|пароль|パスワード|暗証番号|비밀번호|كلمة ال(?:مرور|سر)|पासवर्ड)"
)
_ONE_TIME_CODE = (
    r"(?:(?:verification|security|one-time|recovery|backup|access|log-?in|sign-in|2fa|reset) codes?"
    r"|c[oó]d(?:e|igo|ice) d[ei] (?:v[eé]rifica|r[eé]cup|s[eé][cg]ur|acc?[eè]s)|(?:ungs|heits)code"
    r"|код (?:подтвержден|восстановлен)|[認確][証認]コード|인증번호|(?:验证|驗證|安全|恢复)[码碼])"
)
# After a label in any of these languages: up to three words, and then "is".
_THEN_IS = (
    r"[^\s\d.?]*?(?: [^\s\d.?]+){0,3}?"
    r"(?: (?:is|are|es|est|ist|lautet|é|è|adalah|là|to|هي|है|—):? |[:：は는은是为為])"
)
_KEY = r"(?:(?:api|access|account|secret|private|license)[ _-]?key|secret|token|[密秘][钥鑰]|令牌)"
_IS = (
    r"""["'*]*(?: (?:for|to|of) [\w .'-]{1,30})?\s{0,3}(?:is:?|was|s\b|[:=：]|是|为|為|改成|设为)"""
)
_OPENING = r"""[\s:：*]{0,6}(?:```\w*\s+|["'`“「])?"""
_VALUE = r"[!#-&(-_a-~]"

_SECRETS: _Shapes = {
    r"\b((?:sk|rk|gsk|xai|pplx)[-_][\w-]{16,})": _is_key,
    r"\b((?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|pypi-AgE|whsec_|ya29\.)[\w-]{16,})": _is_key,
    r"\b((?:hf|npm)_[a-z0-9]{30,})": _is_key,
    r"(?-i)\b((?:AKIA|ASIA)[A-Z0-9]{16}\b|(?:LTAI|AKID)\w{12,}|AIza[\w-]{30,})": _is_real,
    r"(?-i)\b(SG\.[\w-]{16,}\.[\w-]{16,})": _is_key,
    r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{30,})": _is_key,
    r"(?-i)\b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})": bool,
    r"(PRIVATE KEY(?: BLOCK)?-----)(?:\s|\\n)*(?:[a-z0-9+/]{16}|Proc-Type|Version)": bool,
    r"(?:\bbearer|authorization: basic) ([\w.~+/-]{16,})": _is_key,
    r"\bcurl [^\n]*(?:-u|--user) [\"']?[\w.@-]+:([^\s\"']{4,})": _is_password,
    r"(?:(?:seed|recovery|secret) (?:phrase|words)|mnemonic|助记词)(?: is| are|是)?[\s:：]+"
    r"((?:[a-z]{3,8} ){11}[a-z]{3,8})\b": _is_a_word_list,
    r"://[\w.%-]*:([^\s/@:]{3,})@\w": _is_stated,
    rf"{_PASSWORD}{_IS}{_OPENING}({_VALUE}{{4,}})": _is_password,
    rf"{_PASSWORD} (?:to )?([a-z]+[0-9@#$%!]{_VALUE}+|\d{{6,}})": _is_password,
    rf"{_PASSWORD_ABROAD}{_THEN_IS}{_OPENING}({_VALUE}{{4,}})": _is_password,
    r"密[码碼] ?([a-z]*\d{5,}\w*)": _is_password,
    rf"""{_PASSWORD} is:? ["'`“]({_VALUE}{{4,}})["'`”]""": _is_stated,
    rf"\bmy (?:\w+ )?{_PASSWORD}(?: is:?|:) ([a-z]{{4,}})(?:[.,;!\n]|$)": _is_stated,
    rf"{_KEY}{_IS}{_OPENING}([\w+/=.-]{{12,}}[(\[]?)": _is_password,
    rf"{_KEY} ([a-z0-9]{{24,}})\b": _is_password,
    r"\b(?:my code|(?:otp|code) i (?:got|received)) (?:is|was) (\d{6})\b": bool,
    rf"(?:\b(?:pin|cvv|cvc|otp)(?: code| number)?|{_ONE_TIME_CODE})(?:{_IS})?{_OPENING}"
    r"(\d{4,8})\b": bool,
    rf"(?:\bpin\b|{_ONE_TIME_CODE}){_THEN_IS}{_OPENING}([a-z0-9]{{4,}}(?:-\w+)*)": _is_code,
    rf"\bcv[vc](?:{_IS})?{_OPENING}(\d{{3}})\b": bool,
}

_IBAN = r"(?-i)\b([A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?)\b"
_DIGITS = r"([a-z]{0,2}\d(?:[ -]?\d){5,})"
_ACCOUNT = rf"(?:\b(?:bank account|(?:account|routing) number)|[账帐]号){_LABEL_END}{_DIGITS}"

# Unlike a telephone number, none of these belongs in a stored reply.
_CONFIDENTIAL: _Shapes = {
    # National ids: mainland (told by the date of birth in it), US, UK, Hong Kong.
    rf"{_NUMBER_START}([1-8]\d{{5}} ?(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d ?\d{{3}}"
    r"[\dx])\b": bool,
    rf"{_NUMBER_START}(\d{{3}}-\d\d-\d{{4}})(?:$|[^\w-])": bool,
    r"(?-i)\b([A-Z]{2} \d\d \d\d \d\d [A-D]\b|[A-Z]{1,2}\d{6}\([\dA]\))": bool,
    # Payment cards and bank accounts.
    rf"{_NUMBER_START}((?:[3-6]\d|2[2-7])\d\d(?:[ -]?\d{{4}}){{3}}"
    r"(?:[ -]?\d{3})?)\b": _passes_luhn,
    rf"{_NUMBER_START}(3[04678]\d\d[ -]?\d{{6}}[ -]?\d{{4,5}})\b": _passes_luhn,
    _IBAN: _is_iban,
}

_PERSONAL: _Shapes = {
    # A password with no label has two symbols among its letters and digits.
    r"""(?:^|[\s`*"])([a-z0-9]+[!#$%&@][a-z0-9]*[!#$%&@][a-z0-9!#$%&@]*)""": _looks_generated,
    r"微信号(?:是|为|[ :：])\s?([a-z][\w-]{5,})": _is_real,
    _ACCOUNT: _is_no_amount,
    # Labelled ids and cards.
    r"(?:\b(?:ssn|social security|passport|national (?:id|insurance)|id card|aadhaar|tax id"
    r"|driver'?s licen[cs]e|(?:credit|debit|bank) card|card number|my social|ni number)"
    r"|身份[证證]|身分證字?|护照|護照|社保卡?|银行卡|信用卡|卡号|卡號)"
    rf"{_LABEL_END}{_DIGITS}": _is_no_amount,
    # A date of birth or a home address that is given as the user's, by them or in a reply.
    r"(?:\b(?:(?:my|your) (?:date of birth|dob)(?: on file)?(?: is|:)|(?:i was|you were) born on)"
    r"|[我您你]的出生日期[是为:：])"
    r" ?(\w*.{0,9}\d)": bool,
    r"\b(?:(?:i|you) live at|(?:my|your) (?:\w+ )?address(?: on file)?(?: is:?|:))"
    r" (\d+\w? \w)": bool,
    r"(?:我住在?|[我您你]的.{0,2}地址[是为:：]).{0,20}[路街巷道] ?(\d+) ?号": bool,
}


_CONTACTS = Patterns(
    r"([\w.+-]+@[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,})\b",
    # Telephones: international, national with a trunk zero or an area code, mainland mobile,
    # North American, and labelled.
    r"(?:^|[^\w) ]|(?:^|[^\d)]) )(\+[1-9](?:[ ()-]{0,2}\d){8,14})\b",
    rf"{_NUMBER_START}(0[1-9]\d{{0,3}}[ ./-]\d(?:[ .-]?\d){{5,7}}|07\d{{9}})\b",
    r"(\(\d{2,4}\) ?\d{3,5}[ .-]\d{4})\b",
    rf"{_NUMBER_START}((?:86)?1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}})\b",
    rf"{_NUMBER_START}((?:1[ .-])?\d{{3}}[ .-]\d{{3}}[ .-]\d{{4}})\b",
    r"(?:\b(?:(?:tele|cell)?phone|mobile|cell|tel|whatsapp|(?:call|text|reach) me|my number)"
    rf"|电话|電話|手机|手機|座机|qq){_LABEL_END}(\(?\d(?:[ ()-]{{0,2}}\d){{6,14}})\b",
)
# Toll-free, or one of the UK's ranges for organisations.
_TOLL_FREE = re.compile(
    r"(?:\+?1\D{0,2}|\+86\D?|\(|0)?(?:400|8(?:00|33|44|55|66|77|88))|0120|0808"
    r"|(?:0|\+44 ?)(?:3(?:0[03]|3[03]|4[345]|7[01])|84[345]|87[01]) \d{3} \d{4}$"
)
# A date, a span of years, a round amount, a file name such as logo@2x.png, too few digits.
_LOOK_ALIKE = re.compile(
    r"\d\d[./-]\d\d[./-](?:19|20)?\d\d(?: .*)?|20\d\d-20\d\d|\d{1,3}0{4,5}"
    r"|.*@\dx\.\w+|0(?:\D?\d){,7}"
)
# No North American exchange starts with 0 or 1.
_SAMPLE_NUMBER = re.compile(r"\(?\d{3}\)?[ .-][01]\d\d[ .-]\d{4}")
_ACCOUNTS = Patterns(_IBAN, _ACCOUNT)
_BARE_LABEL = re.compile(r"(?i)\W*(?:t[eé]l\w*|phone|fax|iban|тел\w*|电话|電話|전화)?\W*")
_LONGEST_LABEL = 14
_LOGIN = re.compile(r"\b(?:ssh|scp|sftp|rsync|mosh) ")
_WEBMAIL = re.compile(
    r"@(?:g(?:oogle)?mail|yahoo|hotmail|outlook|live|icloud|aol|proton(?:mail)?|gmx|qq|163|126"
    r"|foxmail|naver|yandex|mail)\."
)

_ESCAPES = (("\\n", "\n"), ("\\r", "\r"), ("\\t", "\t"), ('\\"', '"'))
# A field whose whole value is a number, or one long run of base64, hex or the like.
_MACHINE_FIELD = re.compile(r'"(\w{1,64})": ?(?:(-?\d[\d.e-]*)|"([\w+/=-]{32,}+)")', re.ASCII)
_TELLING_NAME = re.compile(
    r"card|pin|pass|pwd|code|otp|cv[vc]|ssn|account|national|phone|mobile|tel|num", re.IGNORECASE
)
_LONGEST_PREFIX = 12  # of a key, as in sk-proj- or github_pat_
_JOINED = str.maketrans("+/-", "___")


class _Finder:
    """Looks for some shapes in one pass."""

    def __init__(self, shapes: _Shapes) -> None:
        self._shapes = list(shapes.items())
        self._patterns = Patterns(*shapes)

    def finds(self, data: bytes, given: bytes | None) -> bool:
        """A business's account passes, and so does an example in `given`. None passes neither."""
        for count, found in enumerate(self._patterns.find(data), 1):
            shape, is_real = self._shapes[found.pattern]
            if count > _MOST_SUSPECTS:
                return True
            if not is_real(found.value):
                continue
            if given is None or count > _MOST_CONTACTS:
                return True
            is_account = shape in (_IBAN, _ACCOUNT) and _belongs_to_a_business(found, given)
            is_key = is_real is _is_key or len(found.value) > _LONGEST_SAMPLE
            if not (is_account or (not is_key and is_published_sample(found, given))):
                return True
        return False


_SECRET_FINDER = _Finder(_SECRETS | _CONFIDENTIAL)
_PERSONAL_FINDER = _Finder(_SECRETS | _CONFIDENTIAL | _PERSONAL)


def is_private_message(typed: str) -> bool:
    """Whether a user's text has a secret, an id, a card or account number, or a contact."""
    data = narrow_utf8(typed)
    return _PERSONAL_FINDER.finds(data, None) or any(
        found is None or not _SAMPLE_NUMBER.fullmatch(found.value) for found in _contacts(data)
    )


def is_private_document(text: str, given: str = "") -> bool:
    """The same for a document or a reply, where a business may give its contacts and account.

    `given` is the business's own text, which may publish a contact, a default or an example.
    """
    data, own = narrow_utf8(text), narrow_utf8(given)
    return _PERSONAL_FINDER.finds(data, own) or any(
        found is None or not _belongs_to_a_business(found, own) for found in _contacts(data)
    )


def holds_secret(text: str, given: str = "") -> bool:
    """Whether there is a real key, token, password, one-time code, card, IBAN or national id."""
    return _SECRET_FINDER.finds(narrow_utf8(text), narrow_utf8(given))


def readable(value: object) -> str:
    """A structured value is read as JSON, without its escapes and with its random fields muted."""
    if isinstance(value, str):
        return value
    text = as_text(value)
    # Escapes would hide where a word starts. A tool call's arguments are escaped twice.
    for escape, character in _ESCAPES:
        text = text.replace("\\" + escape, escape).replace(escape, character)
    return _MACHINE_FIELD.sub(_muted, text)


def _muted(field: re.Match[str]) -> str:
    """Masks a random field: a seed can pass for a card's number, and ciphertext can have "-sk-"."""
    name, number, run = field.groups()
    if number:
        return field[0] if _TELLING_NAME.search(name) else ""
    return f'"{name}":"{run[:_LONGEST_PREFIX]}{run[_LONGEST_PREFIX:].translate(_JOINED)}"'


def _contacts(data: bytes) -> Iterator[TextMatch | None]:
    """The contacts that are not plainly a business's, and then None if there are too many."""
    contacts = _CONTACTS.find(data)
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


def _belongs_to_a_business(found: TextMatch, given: bytes) -> bool:
    if _is_given_as_a_business(found):
        return True
    # A document can't vouch for its own contacts, as it may be a person's record.
    may_be_published = given != found.data and not _WEBMAIL.search(found.value.lower())
    return may_be_published and is_published_contact(found, given)


def _is_given_as_a_business(found: TextMatch) -> bool:
    mailbox, at, _ = found.value.partition("@")
    if at and (not mailbox.isalpha() or _WEBMAIL.search(found.value.lower())):
        return False
    # A label says nothing without the lines above it, or "Phone:" without the sentence before it.
    earlier, before = found.sentences_before
    line = before.rpartition("\n")[2]
    if before.strip() and _BARE_LABEL.fullmatch(before):
        line = earlier + before
    elif len(line) <= _LONGEST_LABEL:
        line = before
    return is_about_a_business(_with_marks(line + found.value + found.after))


def _with_marks(sentence: str) -> str:
    """The sentence as the classifier knows it, with a mark in place of each account and contact."""
    for account in _ACCOUNTS.find(narrow_utf8(sentence)):
        sentence = sentence.replace(account.value, "§")
    for contact in _CONTACTS.find(narrow_utf8(sentence)):
        mark = "us" if _is_impersonal(contact) else "@" if "@" in contact.value else "#"
        sentence = sentence.replace(contact.value, mark)
    return sentence


@cache
def _roles() -> frozenset[str]:
    lines = Path(__file__).with_name("mailboxes.txt").read_text("utf-8").splitlines()
    return frozenset(word for line in lines if not line.startswith("#") for word in line.split())
