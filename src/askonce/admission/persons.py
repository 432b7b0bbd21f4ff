"""Recognises a person's full name together with a detail of their health, legal affairs or money.

A name counts where it introduces the writer or somebody of theirs, or is the subject of a
statement. A first name is not enough, and neither is a question about a public figure.
"""

import re
from collections.abc import Sequence
from itertools import islice

from askonce.admission.classifiers import PRIVATE, Classifier, Labels, sentences_of
from askonce.admission.patterns import Patterns, utf8
from askonce.encoders.managed import ManagedEncoder

_DETAILS = Classifier("details")
_SENSITIVE = "sensitive"
_MOST_NAMES, _MOST_CLAUSES, _LONGEST_READ, _LONGEST_CLAUSE = 20, 24, 2_000, 160

_WORD = r"\p{Lu}(?:\p{Ll}+|'\p{Lu}\p{Ll}+)(?:-?\p{Lu}\p{Ll}+)?"
_NAME = rf"(?-i:{_WORD}(?: (?:\p{{Lu}}\.|de|del|da|van|von|der|al|bin))? {_WORD})"
_INTRODUCTION = (
    r"i am|i['’]?m|this is|it['’]s|name(?: is|['’]s|:)|named|called|me llamo|soy|je m['’]appelle"
    r"|je suis|ich bin|ich heiße|name ist|nome é|mi chiamo|меня зовут"
    r"|wife|husband|partner|son|daughter|mother|father|mum|mom|dad|brother|sister|friend|neighbou?r"
    r"|colleague|boss|employee|patient|client|customer|tenant|student|applicant|mrs?\.?|ms\.?"
    r"|regards|thanks|thank you|sincerely"
)
_SURNAME = (
    "(?:[王李张張刘劉陈陳杨楊黄黃赵趙吴吳周徐孙孫马馬朱胡郭何林罗羅高郑鄭梁谢謝宋唐许許韩韓邓鄧冯馮曹彭曾肖田董"
    "潘袁蔡蒋蔣余于杜叶葉程魏苏蘇吕呂丁任卢盧姚沈钟姜崔谭陆范汪廖石金韦贾夏付方邹熊白孟秦邱侯江尹薛闫段雷龙黎史"
    "陶贺毛郝顾龚邵万覃武钱戴严莫孔向常汤]|欧阳|司马|诸葛|上官)"
)
_CHINESE_NAME = rf"{_SURNAME}\p{{Han}}{{1,2}}?"
_NAMES = Patterns(
    rf"\b(?:{_INTRODUCTION})[,:]?\s+({_NAME})",
    rf"(?:^|[.!?,–—-]\s|\n)({_NAME})(?: here\b| speaking\b|, (?:aged? )?\d\d\b|\s*$"
    r"| (?:is|was|has|had|owes|earns|suffers|takes|tested|filed|got)\b)",
    r"\bmy (?:full )?name is ([a-z]+ [a-z]+)",
    r"\b(?:i am|i['’]?m) ((?-i:[a-z]+ [a-z]+))(?:,| and) i\b",
    rf"(?:我叫|名叫|名字[是叫]|姓名[是:：]?)({_SURNAME}\p{{Han}}{{1,2}})",
    r"(?:我是|本人|患者|病人|客户|员工|同事|朋友|老公|老婆|丈夫|妻子|儿子|女儿|父亲|母亲|爸爸?|妈妈?|^|[，。])"
    rf"({_CHINESE_NAME})(?:得了|患有|确诊|查出|感染|怀孕|欠了?|被[判起拘捕]|的?月薪)",
    rf"(?:我是|本人|患者)({_CHINESE_NAME})[，,。 我]",
)
# Where names are written in lower case, these show that two words are none.
_NO_NAME = re.compile(
    r"\b(?:an?|and|the|not|so|very|really|still|in|on|at|from|with|i|my|to|here|new|your"
    r"|[a-z]{4,}(?:ing|ed|ly))\b"
)
_ONLY_INTRODUCES = re.compile(rf"(?i)\W*(?:(?:my |our )?(?:{_INTRODUCTION}))?\W*")
_CLAUSE_END = re.compile(r"[,，;；]| and | but ")


def person_labels(texts: Sequence[str], encoder: ManagedEncoder | None) -> Labels:
    """`PRIVATE`, if a user's texts give a full name and such a detail between them."""
    matches = (found for text in texts for found in _NAMES.find(utf8(text)))
    names = [found for found in islice(matches, _MOST_NAMES) if not _NO_NAME.search(found.value)]
    if not names:
        return frozenset()
    near = [found.before + found.after for found in names]
    clauses = []
    for text in (*near, *(text[:_LONGEST_READ] for text in texts)):
        for found in names:
            text = text.replace(found.value, "")
        clauses += [each.strip() for line in sentences_of(text) for each in _CLAUSE_END.split(line)]
    clauses = [clause for clause in clauses if not _ONLY_INTRODUCES.fullmatch(clause)]
    labels: Labels = frozenset()
    for clause in islice(dict.fromkeys(clauses), _MOST_CLAUSES):
        if _SENSITIVE in (labels := labels | _DETAILS.labels(clause[:_LONGEST_CLAUSE], encoder)):
            return frozenset({PRIVATE})
    return labels
