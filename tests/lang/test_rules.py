"""The vetoes and the no-evidence rule, pair by pair."""

from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askonce.lang.characters import has_han
from askonce.lang.frames import departure, frame
from askonce.lang.language import OTHER, languages
from askonce.lang.lexicon import lexicon
from askonce.lang.normalize import Normalizer
from askonce.lang.reading import read
from askonce.match.rules import unexplained, veto, written_apart

DATA = Path(__file__).parents[1] / "data"


def question(text):
    return read(text, Normalizer()(text))


def vetoed(cached, asked, same_language=True):
    return veto(question(cached), question(asked), same_language=same_language)


def serves(cached, asked):
    cached, asked = question(cached), question(asked)
    if cached.normal == asked.normal:
        return not written_apart(cached, asked)
    return not (veto(cached, asked, same_language=True) or unexplained(cached, asked))


def pairs(path, label):
    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
    return [(row[0], row[1]) for row in rows if row[2] == label]


@pytest.mark.parametrize(
    ("cached", "asked", "named"),
    [
        ("A table for four", "Can we book for six people?", "number"),
        ("Runs once an hour", "Runs twice an hour", "number"),
        ("Where is order A48213?", "Track A48231 for me", "identifier"),
        ("iPhone 15 battery", "iPhone 15 Pro battery", "pro"),
        ('What is "desert"?', 'Define "dessert"', "quoted"),
        ("Is 5 kg too heavy?", "Can I bring 5 lb?", "units"),
        ("Refund within 3 days?", "Will I be refunded in 3 weeks?", "units"),
        ("Open on Tuesday?", "What are Thursday's hours?", "times"),
        ("How do I enable 2FA?", "I want to turn off 2FA", "senses"),
        ("怎么开通花呗", "花呗如何关闭", "senses"),
        ("How do I mute a channel?", "Unmute a channel", "senses"),
        ("What can I eat?", "What can't I eat?", "negates"),
        ("Flights from Oslo to Rome", "I need to fly to Oslo from Rome", "directions"),
        ("北京到上海的机票", "上海到北京的机票多少钱", "directions"),
        ("My landlord owes me", "I owe my landlord", "roles"),
        ("Delete my account", "I never asked you to delete my account", "wish"),
        ("怎么在网页上注销账户", "我不想注销账户", "wish"),
        ("Sort orders by status and city", "Sort orders by city and status", "order"),
        ("How many orders by status and city?", "Count the orders by city, status", "order"),
        ("Stop it and then clear the cache", "Clear the cache and then stop it", "order"),
        ("按状态和城市给订单排序", "按城市和状态给订单排序", "order"),
        ("The package arrived today 😍", "The package arrived today 😡", "😍"),
        ("Explain the policy", "What is the policy? Reply in German.", "german"),
        ("介绍会员权益", "用表格介绍会员权益", "table"),
        ("What is inflation?", "什么是通货膨胀", "languages"),
    ],
)
def test_a_conflict_is_vetoed_both_ways(cached, asked, named):
    assert named in vetoed(cached, asked)
    assert named in vetoed(asked, cached)


@pytest.mark.parametrize(
    ("cached", "asked"),
    [
        ("My card hasn't arrived", "Still waiting for my card"),
        ("My card was declined", "My card was not accepted"),
        ("My PIN is blocked", "How do I unblock my PIN?"),
        ("I waited 10 days for my card", "Where is the card I ordered?"),
        ("Install Python 3.12", "python3.12 setup"),
        ("The printer on the 3rd floor", "Floor 3 printer"),
        ("Send money from savings to checking", "Move funds to checking out of savings"),
        ("How many cities do you operate in?", "How many cities do you cover?"),
        ("一万毫安的充电宝能带吗", "10000mAh移动电源可以上飞机不"),
    ],
)
def test_a_loose_paraphrase_is_left_to_the_evidence(cached, asked):
    assert vetoed(cached, asked) is None


def test_across_languages_figures_and_times_still_conflict():
    assert vetoed("Open on Friday at 9?", "周五9点开门吗", same_language=False) is None
    assert "times" in vetoed("Open on Friday at 9?", "周六9点开门吗", same_language=False)


@pytest.mark.parametrize("language", [*languages(), OTHER], ids=lambda language: language.code)
def test_each_language_tells_its_look_alikes_from_its_rewordings(language):
    path = DATA / "languages" / f"{language.code}.tsv"
    assert [pair for pair in pairs(path, "0") if serves(*pair) or serves(*pair[::-1])] == []
    rewordings = pairs(path, "1")
    assert [pair for pair in rewordings if not (serves(*pair) and serves(*pair[::-1]))] == []
    assert {question(asked).language for _, asked in rewordings} == {language}


@pytest.mark.parametrize(("name", "share"), [("near_miss.tsv", 0.85), ("hard_pairs.tsv", 0.65)])
def test_no_look_alike_is_served_and_most_rewordings_are(name, share):
    wrong = [pair for pair in pairs(DATA / name, "0") if serves(*pair) or serves(*pair[::-1])]
    assert wrong == []
    rewordings = pairs(DATA / name, "1")
    assert sum(serves(*pair) for pair in rewordings) >= share * len(rewordings)


@pytest.mark.parametrize(
    ("cached", "asked", "named"),
    [
        ("What is the purpose of a passport?", "What is the purpose of a visa?", "passport"),
        ("介绍黄河", "介绍长江", "黄河"),
        ("How long does shipping take?", "How long does express shipping take?", "express"),
    ],
)
def test_the_unexplained_word_is_named(cached, asked, named):
    assert named in unexplained(question(cached), question(asked))


PIECES = [
    "how",
    "what",
    "the",
    "a",
    "not",
    "to",
    "from",
    "and",
    "in",
    "one",
    "two",
    "hundred",
    "may",
    "am",
    "5",
    "1.5",
    "-3",
    "$",
    "%",
    "(",
    ")",
    ",",
    ".",
    "?",
    "!",
    "'",
    '"',
    "`",
    "-",
    "/",
    "turn",
    "off",
    "card",
    "I",
    "you",
    "怎么",
    "不",
    "了",
    "不了",
    "一",
    "个",
    "十",
    "万",
    "第",
    "零",
    "到",
    "的",
    "吗",
    "还",
    "个人",
    "是",
    "🙂",
    "é",
    "²",
    "�",
    "\n",
]
TEXTS = st.one_of(
    st.text(max_size=30),
    st.builds(str.join, st.sampled_from(["", " "]), st.lists(st.sampled_from(PIECES), max_size=9)),
)


@settings(derandomize=True, deadline=None, max_examples=500)
@given(TEXTS, TEXTS)
def test_any_text_is_judged_and_none_conflicts_with_itself(one, other):
    assert vetoed(one, one) is None
    assert bool(vetoed(one, other)) == bool(vetoed(other, one))
    reading = question(one)
    assert departure(reading, frame(reading), reading.keys) is None
    assert unexplained(question(one), question(other)) != ""


def test_an_answer_with_reasons_serves_the_plain_question_but_not_the_reverse():
    plain, with_reasons = "Which editor is best?", "Which editor is best, and why?"
    assert serves(with_reasons, plain)
    assert not serves(plain, with_reasons)


@pytest.mark.parametrize(
    ("wider", "narrower"),
    [
        ("What is osmosis? What are some examples?", "What is osmosis?"),
        ("What is osmosis? What are some examples?", "What are some examples of osmosis?"),
        ("What is a heat pump and how does it work?", "How does a heat pump work?"),
    ],
)
def test_an_answer_that_adds_a_definition_or_examples_serves_one_way(wider, narrower):
    assert serves(wider, narrower)
    assert not serves(narrower, wider)


@pytest.mark.parametrize(
    ("cached", "asked", "same"),
    [
        ("How do I deal with a bully?", "How do I deal with bullies?", True),
        ("What is the best laptop for a student?", "What is the best laptop for students?", True),
        ("How do I learn Machine Learning?", "How do I learn machine learning?", True),
        ("Are tachyons real or not?", "Are tachyons real?", True),
        ("How do I delete a row?", "How do I delete rows?", False),
        ("What is the best cleaner for glass?", "What is the best cleaner for glasses?", False),
    ],
)
def test_where_number_and_capitals_are_harmless(cached, asked, same):
    assert serves(cached, asked) is same


@pytest.mark.parametrize(
    ("cached", "asked", "same"),
    [
        (
            "Show the name and city of each customer",
            "Show the city and name of each customer",
            False,
        ),
        ("显示客户的姓名和城市", "显示客户的城市和姓名", False),
        ("Compare React and Vue", "Compare Vue and React", True),
        ("Do you ship to Spain and Italy?", "Do you ship to Italy and Spain?", True),
        ("Find a hotel with parking and wifi", "Find a hotel with wifi and parking", True),
    ],
)
def test_a_command_is_carried_out_in_the_order_given(cached, asked, same):
    assert serves(cached, asked) is same


def test_no_language_changes_another():
    english, chinese = (lexicon(language) for language in languages())
    assert not any(map(has_han, chain(english.stances, english.implied, *english.sets.values())))
    # Chinese borrows what English words mean, and none of their grammar.
    assert "senses" in vetoed("怎么 enable 通知", "怎么 disable 通知")
    assert not chinese.sets["passive"]
