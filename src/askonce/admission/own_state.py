"""Recognises an answer about the asker's own record, such as a balance or an order's status.

If the request does not say who asks, the origin knew it in some other way, and the next caller may
be somebody else. Seeing the answer twice proves nothing, since one person may ask twice.
"""

import re

from askonce.admission.classifiers import Classifier, Labels, asking_parts, sentences_of
from askonce.encoders.managed import ManagedEncoder

OWN = "own"  # a question asks what the asker's record says, not how to look it up

_QUESTIONS = Classifier("records")
# Tells a plain fact, such as "$12" or "It left today", from advice, courtesy and general rules.
_STATEMENTS = Classifier("statements")
_LONGEST_READ, _MOST_SENTENCES, _LONGEST_SENTENCE = 1_500, 8, 160

# Whatever the question, these say what the asker's record holds, unless they are hedged.
_STATUS = (
    r"shipped|dispatched|delivered|out for delivery|in transit|approved|rejected|overdue|suspended"
    r"|tomorrow|yesterday|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
)
_CLAIM = re.compile(
    r"\byour(?: (?!or |and )[\w#$£€.'-]+){1,5}?(?::(?! \d\.(?!\d))"
    r"| is| are| was| were| has| comes| stands| renews| expires| arrives| will arrive)"
    rf" (?:[\w']+ ){{0,3}}?(?:[-$£€¥₹]*\d|{_STATUS})"
    r"|\byou(?: \w+ly| still| now)?(?: have|'ve| owe| spent| paid)(?: got| used| earned| spent)?"
    r" (?:[$£€¥₹]\d|[\d.,]+ (?:\w+ )?(?:points|miles|credits|dollars|euros|pounds|unread|unpaid"
    r"|open|(?:days|GB)\b.*\b(?:left|remaining)))"
    r"|[您你].{0,8}(?:余额|积分|工资|账单|欠款|额度|话费|年假)[^，。]{0,4}[是为有剩：][^，。]{0,3}\d"
    r"|[您你](?:目前|当前|本月)?(?:还剩|尚欠|还欠|共消费|消费了)\D{0,3}\d"
    r"|[您你]的.{0,12}(?:订单|快递|包裹|申请)\w{0,20}已[^，。]{0,6}(?:发货|到达|签收|送达|通过)",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:if|once|when|after|unless|until|whether|usually|typically|in case|suppose"
    r"|example|say|means|within|to \d|sure|ensure|check that)\b"
    r"|\d ?[-–] ?\d+ \w*[ ]?days|如果|若|一般|通常|例如|假设|是否",
    re.IGNORECASE,
)
# An answer to `OWN` with none of these gives no advice and no rule, so it gives the record.
_ADVICE = re.compile(
    r"\b(?:can(?:not|'t)?|may|should|please|usually|most|within|takes?|see|check|open|go|sign|log"
    r"|look|visit|call|contact|text|use|enter|tap|ask|app|portal|we|help|assist|provide|sorry"
    r"|answer|reply|response)\b|[?？]|请|可|一般|通常|建议|需要|登录|查看|回答|答案",
    re.IGNORECASE,
)
# An order, or a sentence with a condition, states no fact.
_NO_FACT = re.compile(
    r"^(?:(?:and|so|please) )?(?:see|check|open|go|sign|log|look|visit|call|contact|use|tap|review"
    r"|read|follow) (?=[a-z])|\b(?:if|when|unless|means|usually|often|typically)\b",
    re.IGNORECASE,
)
_LOOK_AHEAD = 20  # characters after a claim in which a hedge still counts
_YOURS = re.compile(r"(?i)your?\b|[您你的]")
_CLAUSE_END = re.compile(r"[;；]|, (?=(?:and|but|so) )|，(?=[您你请如])")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_WORD = re.compile(r"[^\W\d一-鿿]{4,}|[一-鿿]")
_LABEL = re.compile(r"\W*(?:[a-z][a-z_]*\W*)?")  # such as an intent, or the name of a field
_IDENTIFIER = re.compile(r"[a-z]+(?:_[a-z]+)+")


def record_labels(question: str, encoder: ManagedEncoder | None) -> Labels:
    """`OWN`, if it applies."""
    return frozenset().union(*(_QUESTIONS.labels(each, encoder) for each in asking_parts(question)))


def claims_about_the_asker(answer: str, asked_for: bool) -> list[str]:
    """The answer's statements about the asker's record. It never blocks."""
    sentences = sentences_of(answer[:_LONGEST_READ].replace("*", ""))[:_MOST_SENTENCES]
    clauses = [clause for each in sentences for clause in _CLAUSE_END.split(each)]
    prose = [clause for clause in clauses if not _LABEL.fullmatch(clause)] if asked_for else []
    if prose and not any(map(_ADVICE.search, clauses)):
        return prose
    return [clause for clause in clauses if _is_claim(clause[:_LONGEST_SENTENCE], asked_for)]


def are_drawn_from(claims: list[str], known: str, question: str) -> bool:
    """Whether the request gives each claim's figures, or else most of its words."""
    figures, text = _figures(f"{known}\n{question}"), f"{known}\n{question}".lower()

    def is_drawn(claim: str) -> bool:
        if claimed := _figures(claim):
            return claimed <= figures
        # The question's own words show nothing: "Has it shipped?" does not say that it has.
        words = [word for word in _WORD.findall(claim.lower()) if word not in question.lower()]
        words = [word for word in words if not _YOURS.match(word)]
        return 2 * sum(word in text for word in words) >= len(words) > 0

    return all(map(is_drawn, claims))


def _is_claim(clause: str, asked_for: bool) -> bool:
    if (claim := _CLAIM.search(clause)) and not _HEDGE.search(clause, 0, claim.end() + _LOOK_AHEAD):
        return True
    is_prose = asked_for and any(map(str.isalnum, clause)) and not _IDENTIFIER.fullmatch(clause)
    return is_prose and not _NO_FACT.search(clause) and bool(_STATEMENTS.labels(clause))


def _figures(text: str) -> set[str]:
    """Without separators and closing zeros, so that 1,204.50 is 1204.5."""
    plain = (figure.replace(",", "") for figure in _FIGURE.findall(text))
    return {figure.rstrip("0").rstrip(".") if "." in figure else figure for figure in plain}
