"""Decides whether the same words, in two arrangements, ask the same thing.

The words are grouped into blocks that run unbroken in both questions. Meaning changes when two
blocks trade roles (from A to B, A owes B). It does not when a block moves along with what marks
its role (in Python, ...), or when the two sides of "and" swap. So each pair of blocks that changes
order needs one of those reasons, and every other word must keep its preposition.
"""

import re
from collections.abc import Sequence, Set
from itertools import combinations
from typing import NamedTuple

from askonce.lang.reading import Word
from askonce.lang.terms import NUMBER, PERSON, TIME, WORD, keys
from askonce.match.rules.alignment import Pair

_COORDINATORS = frozenset(("and", "or", "vs"))
_COMPOUNDING = frozenset(("of", "for", "in"))
_INTERCHANGEABLE_LINKS = (
    {"of", "for", "in"},
    {"", "of", "for"},
    {"about", "of"},
    {"", "to", "of"},
    {"in", "with"},
    {"with", "by"},
    {"", "and"},
    {"", "as"},
    {"and", "vs"},
    {"or", "vs"},
    {"and", "with"},
    {"", "的", "是", "把", "在"},
    {"", "的", "是", "把", "从"},
)
_FITTING = frozenset((a, b) for links in _INTERCHANGEABLE_LINKS for a in links for b in links)
_SUBORDINATORS = frozenset(("befor", "after", "during", "while", "until"))
_RELATING = frozenset("被比给到让")
_RANKS = frozenset(("best", "good", "better", "worst"))

_ORDERED = keys("ratio respectively 比例 比值 分别")
_CONTAINERS = keys("cup glass bottl box bag jar bowl plate pot tank pack mug basket tube")
_VEHICLES = keys("car bicycl bus train boat airplan taxi")
# A thing stays the object of these on either side of them: 忘记密码, 密码忘了.
_TRANSITIVE = keys(
    "忘记 丢失 收到 找到 看到 打开 连接 登录 修改 删除 取消 查 绑定 解绑 注销 重置 设置 安装 卸载 "
    "下载 开通 关闭 办理 激活 更换"
)
# Before the verb these would be the ones who act: 商家怎么投诉 is not 怎么投诉商家.
_is_agent = re.compile(
    r"(?!会员|账户).*[员者师人家方商东户友主客长]|[医学男女]生|公司|银行|平台|老板|领导|同事|警察|邻居"
    r"|孩子|宝宝|婴儿|孕妇|父母|妈妈|爸爸|妻子|丈夫|[他她]们?|小?[狗猫鱼鸡鸟蛇]|狗狗|猫咪"
).fullmatch


class _Block(NamedTuple):
    cached: Word  # its first word in each question
    asked: Word
    start: int  # in the asked question
    size: int
    last: str  # the key of its last word


def rearranged(pairs: Sequence[Pair], language: str, focus: Set[str]) -> str | None:
    """`pairs` come in the cached question's order. None if the arrangement changes nothing.

    `focus` holds the words that a "which" picks among.
    """
    blocks: list[_Block] = []
    for cached, asked, place in pairs:
        if blocks and blocks[-1].start + blocks[-1].size == place:
            blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + 1, last=cached.key)
            if not _linked_alike(cached, asked):
                return _linked_otherwise(asked)
        else:
            blocks.append(_Block(cached, asked, place, 1, cached.key))
    if len(blocks) > 1 and any(pair.cached.key in _ORDERED for pair in pairs):
        return "The order of the words matters here."
    moved: set[_Block] = set()
    for (place, first), (later, second) in combinations(enumerate(blocks), 2):
        if first.start < second.start:
            continue
        touching = later == place + 1 and second.start + second.size == first.start
        crossed = any(second.start < b.start < first.start for b in blocks[place + 1 : later])
        if crossed or not _may_pass(first, second, touching, language, focus):
            return f"“{first.asked.text}” and “{second.asked.text}” have changed places."
        moved |= {first, second}
    for block in blocks:
        if block not in moved and not _keeps_link(block):
            return _linked_otherwise(block.asked)
    return None


def _linked_otherwise(word: Word) -> str:
    return f"“{word.text}” has another part in the question."


def _fit(one: str, other: str) -> bool:
    return one == other or (one, other) in _FITTING


def _linked_alike(one: Word, other: Word) -> bool:
    links = {one.link, other.link}
    on = one.role is WORD and "on" in (one.lead, other.lead)  # drink on antibiotics
    if links == {"", "in"}:  # "open (on) Sunday", but not "is Earth (in) a black hole"
        return one.role is not WORD or not (on or (other if one.link else one).apart)
    if links == {"", "for"}:  # "stay (for) 3 days", but not "pay (for) a lawyer"
        return one.role is not WORD
    if links == {"", "and"} and (one.opens_clause or other.opens_clause) and not one.text.isascii():
        return False  # 和 is "with" here
    if links == {"for", "in"} and (on or one.role is NUMBER):  # for 3 days, in 3 days
        return False
    if links == {"with", "by"} and one.key in _VEHICLES:
        return False
    if links == {"to", "for"}:  # "to learn" is "for learning", but "to my boss" is not "for"
        return one.text.endswith("ing") != other.text.endswith("ing")
    return _fit(one.link, other.link)


def _keeps_link(block: _Block) -> bool:
    return _linked_alike(block.cached, block.asked)


def _may_pass(
    first: _Block, second: _Block, touching: bool, language: str, focus: Set[str]
) -> bool:
    """`first` precedes `second` in the cached question, and follows it in the asked one."""
    between = second.cached.link, first.asked.link
    if between[0] and between[0] == between[1]:  # they trade places around one word
        return (
            between[0] in _COORDINATORS
            and touching
            and first.cached.clause == second.cached.clause
            and _fit(first.cached.link, second.asked.link)
            and PERSON not in (first.cached.role, second.cached.role)
        )
    if language == "zh" and second.cached.lead and first.asked.lead and not any(between):
        return False  # 吃药能喝酒 and 喝酒能吃药
    if any(block.size == 1 and block.cached.key in _RELATING for block in (first, second)):
        return False
    if touching and language == "en" and _is_compound(first, second):
        return True
    if not (_keeps_link(first) and _keeps_link(second)):
        return False
    if _floats(first) or _floats(second):
        return True
    if _are_clauses(first.cached, second.cached) or _are_clauses(first.asked, second.asked):
        return True
    if language == "zh":  # a topic moves to the front: 怎么修改密码, 密码怎么修改
        if _is_agent(first.last) or _is_agent(second.last):
            return any(block.cached.link == "在" for block in (first, second))
        # 的 makes a noun the head of what now precedes it, which is harmless in 哪个牌子的.
        rebound = "的" in between and focus.isdisjoint((first.cached.key, second.cached.key))
        clauses = [
            block for block in (first, second) if block.cached.role is PERSON and block.size > 1
        ]
        verb = touching and any(b.size == 1 and b.last in _TRANSITIVE for b in (first, second))
        return bool(second.cached.apart or first.asked.apart or clauses or verb) and not rebound
    return _is_marked(first, second) or _is_marked(second, first)


def _are_clauses(one: Word, other: Word) -> bool:
    return one.clause != other.clause and one.opens_clause and other.opens_clause


def _is_compound(first: _Block, second: _Block) -> bool:
    """As "history of art" and "art history"."""
    between = {second.cached.link, first.asked.link}
    return (
        len(between & _COMPOUNDING) == 1
        and "" in between
        and _CONTAINERS.isdisjoint((first.last, second.last))
        and _fit(first.cached.link, second.asked.link)
    )


def _floats(block: _Block) -> bool:
    word = block.cached
    adverb = word.text.endswith("ly") and block.asked.text.endswith("ly")
    return block.size == 1 and (word.role is TIME or word.key in _RANKS or adverb)


def _is_marked(block: _Block, other: _Block) -> bool:
    """Whether the block carries its own preposition with it."""
    link = block.cached.link
    if block.cached.key in _SUBORDINATORS and block.size > 1:
        return True
    return (
        link == block.asked.link
        and link not in ("", *_COORDINATORS)
        and other.cached.link == other.asked.link != link
    )
