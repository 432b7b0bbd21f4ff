"""Tells a value that a business publishes from a person's, by how its own texts give it.

The texts are a request's instructions and documents. Every caller who could be served the answer
has sent them too.
"""

import re
from collections.abc import Iterator
from itertools import islice

from askonce.admission.patterns import TextMatch

_MOST_MENTIONS = 8
_EXAMPLE = re.compile(
    r"\b(?:example|e\.g|sample|test|demo|dummy|sandbox|such as|format|looks? like)\b"
    r"|示例|例如|比如|测试|格式",
    re.IGNORECASE,
)
_DEFAULT = re.compile(r"\b(?:default|factory|initial|preset)\b|默认|初始|出厂", re.IGNORECASE)
_MOST_DIGITS_OF_A_DEFAULT = 8  # a "default card" is somebody's
_PERSON = re.compile(
    r"\b(?:(?:customer|user|client|patient|caller|member|guest|employee|tenant|student|visitor)"
    r"(?!s\b| (?:servic|support|care|relation|line|help|enquir|advice))|my|his|her|their|on file"
    r"|name|personal|private|home\b|mobile\b|cell\b|(?:talk|speak|chatt)ing|(?:logg|sign)ed in)"
    r"(?:['’]?s)?\b|用户|客户(?!服务|热线)|患者|会员(?!服务|热线)|姓名|收件人|联系人|先生|女士|本人|[他她]的",
    re.IGNORECASE,
)
_ADDRESSED = re.compile(
    r"(?i)\byour (?:\w+ )?(?:number|phone|e-?mail|account|iban)|[您你]的[手电邮账]"
)
# These say what a contact is, and not whose.
_KIND_OF_CONTACT = re.compile(
    r"(?i)\b(?:tel\w*|phone|e-?mail|number|contact|id|to)\b|电话|手机|邮箱"
)


def is_published_contact(found: TextMatch, given: bytes) -> bool:
    """Whether the texts give a contact or an account under a label, and as no person's."""
    mentions = list(_mentions(found.value, given))
    if _ADDRESSED.search(found.before) or any(map(_is_near_a_person, mentions)):
        return False
    return any(re.search(r"[^\W\d]{2}", _KIND_OF_CONTACT.sub("", m.before)) for m in mentions)


def is_published_sample(found: TextMatch, given: bytes) -> bool:
    """Whether the texts give a code or a number as a default or an example."""
    is_short = sum(map(str.isdigit, found.value)) <= _MOST_DIGITS_OF_A_DEFAULT
    cues = (_EXAMPLE, _DEFAULT) if is_short else (_EXAMPLE,)
    mentions = (each for each in _mentions(found.value, given) if not _PERSON.search(each.before))
    return any(cue.search(f"{each.before} {each.after}") for each in mentions for cue in cues)


def _is_near_a_person(mention: TextMatch) -> bool:
    """A field of a record has its owner on the lines above. A sentence has its own subject."""
    is_field = mention.before.rstrip('* "').endswith((":", "：", "="))
    is_bare = not re.search(r"[^\W\d]{2}", _KIND_OF_CONTACT.sub("", mention.before))
    words = "".join(mention.sentences_before) if is_field and is_bare else mention.before
    return _PERSON.search(words) is not None


def _mentions(value: str, given: bytes) -> Iterator[TextMatch]:
    """Where the texts have the value, however they space it."""
    pieces = re.findall(rb"[^ ().-]", value.rstrip(".,;:!?)*").encode())
    spaced = re.compile(rb"[ ().-]{0,2}".join(map(re.escape, pieces)) + rb"(?![0-9A-Za-z])")
    for match in islice(spaced.finditer(given), _MOST_MENTIONS):
        if not given[match.start() - 1 : match.start()].isalnum():
            yield TextMatch(0, given, *match.span())
