"""Finds personal data and secrets by their shapes.

One pass over the text says which shapes occur at all. Only those are then searched for singly,
to put each match to its own test, such as a checksum, which lets order numbers and figures pass.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

from askonce.admission.contacts import gives_a_contact, holds_a_persons_contact
from askonce.admission.patterns import LABEL_END, NUMBER_START, Patterns, narrow_utf8

_Shapes: TypeAlias = dict[str, Callable[[str], bool]]

# A text with more near misses than this is taken to hold a real one, which bounds the work.
_MOST_SUSPECTS = 10_000

_PLACEHOLDER = re.compile(
    r"your|xxxx|example|placeholder|change_?me|dummy|redacted|insert|replace|[_-]here\b"
    r"|\*\*\*|\.\.\.|…|^(?:my[_-]?)?(?:password|pass|pwd|secret|token|key)$",
    re.IGNORECASE,
)
_CODE = re.compile(r"^[$%][A-Za-z_{(]|^[<{\[(/]|^[A-Za-z_][\w.]*[(\[]|^[A-Za-z_]+\.[A-Za-z_.]+$")
_NOT_A_PASSWORD = re.compile(
    r"\w+(?:ed|ing|ble|less)|wrong|(?:in)?correct|(?:in)?valid|weak|strong|(?:un)?safe|(?:in)?secure"
    r"|lost|gone|stolen|forgotten|unknown|broken|right|fine|okay|good|short|long|blank|empty"
    r"|reset|different|hidden|case-sensitive|\d+-(?:digits?|characters?)|sha-?\d+|base64|utf-?8",
    re.IGNORECASE,
)


def _is_real(value: str) -> bool:
    return not _PLACEHOLDER.search(value)


def _is_key(value: str) -> bool:
    """Whether a value looks like a key.

    Random strings have digits or capitals; `sk-learn-pipeline-tutorial` has neither.
    """
    return _is_real(value) and re.search(r"[0-9A-Z]", value) is not None


def _is_stated(value: str) -> bool:
    return _is_real(value) and not _CODE.search(value) and not _NOT_A_PASSWORD.fullmatch(value)


def _is_password(value: str) -> bool:
    value = value.rstrip(".,;:!?)*")
    unlike_prose = re.search(r"[0-9@#$%^&*!+]|[a-z][A-Z].*[a-z][A-Z]", value)
    return len(value) >= 4 and unlike_prose is not None and _is_stated(value)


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


def _always(_: str) -> bool:
    return True


_PASSWORD = r"(?:pass(?:word|wd|phrase|code)|\bpwd?|密[码碼]|口令)"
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
    r"(?-i)\b(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})": _always,
    r"(PRIVATE KEY(?: BLOCK)?-----)(?:\s|\\n)*(?:[a-z0-9+/]{16}|Proc-Type|Version)": _always,
    r"(?:\bbearer|authorization: basic) ([\w.~+/-]{16,})": _is_key,
    r"\bcurl [^\n]*(?:-u|--user) [\"']?[\w.@-]+:([^\s\"']{4,})": _is_password,
    r"(?:(?:seed|recovery|secret) (?:phrase|words)|mnemonic|助记词)(?: is| are|是)?[\s:：]+"
    r"((?:[a-z]{3,8} ){11}[a-z]{3,8})\b": _is_a_word_list,
    r"://[\w.%-]*:([^\s/@:]{3,})@\w": _is_stated,
    rf"{_PASSWORD}{_IS}{_OPENING}({_VALUE}{{4,}})": _is_password,
    rf"{_PASSWORD} (?:to )?([a-z]+[0-9@#$%!]{_VALUE}+|\d{{6,}})": _is_password,
    r"密[码碼] ?([a-z]*\d{5,}\w*)": _is_password,
    rf"""{_PASSWORD} is:? ["'`“]({_VALUE}{{4,}})["'`”]""": _is_stated,
    rf"\bmy (?:\w+ )?{_PASSWORD}(?: is:?|:) ([a-z]{{4,}})(?:[.,;!\n]|$)": _is_stated,
    rf"{_KEY}{_IS}{_OPENING}([\w+/=.-]{{12,}}[(\[]?)": _is_password,
    rf"{_KEY} ([a-z0-9]{{24,}})\b": _is_password,
    r"\b(?:my code|(?:otp|code) i (?:got|received)) (?:is|was) (\d{6})\b": _always,
    rf"(?:\b(?:pin|cvv|cvc|otp)(?: code| number)?|(?:verification|security|one-time) code"
    rf"|验证码|驗證碼|安全码)(?:{_IS})?{_OPENING}(\d{{4,8}})\b": _always,
    rf"\bcv[vc](?:{_IS})?{_OPENING}(\d{{3}})\b": _always,
}

# Unlike a telephone number, none of these belongs in a stored reply.
_CONFIDENTIAL: _Shapes = {
    # National ids: mainland (told by the date of birth in it), US, UK, Hong Kong.
    rf"{NUMBER_START}([1-8]\d{{5}} ?(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d ?\d{{3}}"
    r"[\dx])\b": _always,
    rf"{NUMBER_START}(\d{{3}}-\d\d-\d{{4}})(?:$|[^\w-])": _always,
    r"(?-i)\b([A-Z]{2} \d\d \d\d \d\d [A-D]\b|[A-Z]{1,2}\d{6}\([\dA]\))": _always,
    # Payment cards and bank accounts.
    rf"{NUMBER_START}((?:[3-6]\d|2[2-7])\d\d(?:[ -]?\d{{4}}){{3}}"
    r"(?:[ -]?\d{3})?)\b": _passes_luhn,
    rf"{NUMBER_START}(3[04678]\d\d[ -]?\d{{6}}[ -]?\d{{4,5}})\b": _passes_luhn,
    r"(?-i)\b([A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?[A-Z0-9]{1,3})?)\b": _is_iban,
}

_PERSONAL: _Shapes = {
    r"微信号(?:是|为|[ :：])\s?([a-z][\w-]{5,})": _is_real,
    # Labelled ids and accounts.
    r"(?:\b(?:ssn|social security|passport|national (?:id|insurance)|id card|aadhaar|tax id"
    r"|driver'?s licen[cs]e|(?:credit|debit|bank) card|card number|bank account"
    r"|my social|ni number|(?:account|routing) number)"
    rf"|身份[证證]|身分證字?|护照|護照|社保卡?|银行卡|信用卡|卡号|卡號|[账帐]号){LABEL_END}"
    r"([a-z]{0,2}\d(?:[ -]?\d){5,})": _is_no_amount,
    # A date of birth or a home address that is given as the user's, by them or in a reply.
    r"(?:\b(?:(?:my|your) (?:date of birth|dob)(?: on file)?(?: is|:)|(?:i was|you were) born on)"
    r"|[我您你]的出生日期[是为:：])"
    r" ?(\w*.{0,9}\d)": _always,
    r"\b(?:(?:i|you) live at|(?:my|your) (?:\w+ )?address(?: on file)?(?: is:?|:))"
    r" (\d+\w? \w)": _always,
    r"(?:我住在?|[我您你]的.{0,2}地址[是为:：]).{0,20}[路街巷道] ?(\d+) ?号": _always,
}


class _Finder:
    def __init__(self, shapes: _Shapes) -> None:
        self._tests = list(shapes.values())
        self._patterns = Patterns(*shapes)

    def finds(self, text: str) -> bool:
        return any(
            count > _MOST_SUSPECTS or self._tests[found.pattern](found.value)
            for count, found in enumerate(self._patterns.find(narrow_utf8(text)), 1)
        )


_SECRET_FINDER = _Finder(_SECRETS | _CONFIDENTIAL)
_PERSONAL_FINDER = _Finder(_SECRETS | _CONFIDENTIAL | _PERSONAL)


def is_private_message(typed: str) -> bool:
    """Whether a user's text has a secret, an id, a card or account number, or a contact."""
    return _PERSONAL_FINDER.finds(typed) or gives_a_contact(typed)


def is_private_document(text: str) -> bool:
    """The same for a document or a reply, in which a business may give its own contacts."""
    return _PERSONAL_FINDER.finds(text) or holds_a_persons_contact(text)


def holds_secret(text: str) -> bool:
    """Whether there is a real key, token, password, one-time code, card or national id."""
    return _SECRET_FINDER.finds(text)
