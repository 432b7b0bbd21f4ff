"""Recognises a reply that only declines to answer, or only reports an outage."""

from askonce.admission.patterns import Patterns, utf8

_LONGEST = 400  # bytes; a longer reply goes on to answer after its disclaimer

_NO_ANSWER = Patterns(
    r"\bi(?:'m| am)?(?: \w+)? (?:can ?not|can't|won't|will not|(?:not able|unable) to)"
    r"(?: be able to)? (?:help|assist|answer|comply|fulfil|do that|provide|continue|respond)",
    r"\bi (?:must|have to) decline|^\W*(?:sorry\W+)?i (?:don't|do not) know\W*$",
    r"^\W*(?:sorry\W+)?(?:something went wrong|an? (?:\w+ )?error (?:has )?occurred)",
    r"\b(?:server|service|system|model)s? (?:is |are )?(?:\w+ )?(?:busy|overloaded|unavailable)",
    r"我.{0,4}(?:无法|不能|没法|没办法)(?:[为给向][你您])?.{0,2}(?:回答|提供|帮|协助|解答|满足)",
    r"^.{0,6}(?:服务器?|系统|网络)(?:繁忙|异常|开小差|暂时不可用)|^请稍后[再重]试",
)


def is_refusal(text: str) -> bool:
    """Whether the text is a refusal or an outage notice, and so no answer to anything."""
    if len(text) > _LONGEST:
        return False
    data = utf8(text.replace("’", "'"))
    return len(data) <= _LONGEST and _NO_ANSWER.occur_in(data)
