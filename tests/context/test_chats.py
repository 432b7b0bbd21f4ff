"""Later turns of a conversation."""

import pytest

from askonce import Cache
from tests.context.support import (
    CHEQUES,
    ISLANDS,
    PASSWORD,
    REFUNDS,
    SHOWROOM,
    TOPICS,
    VOUCHERS,
    WARRANTY,
    ask,
    chat,
    teach_chats,
)

CHINESE = {
    "退款多久能到账？": "退款会在验收后五个工作日内原路返回。",
    "礼品卡会过期吗？": "礼品卡长期有效，余额可以留到下次使用。",
    "海岛用哪家快递？": "海岛地区由邮政配送，每周两班。",
    "保修包括哪些问题？": "制造缺陷在二十四个月内免费维修。",
    "怎么重置登录密码？": "在首页点击找回，再打开邮件里的链接。",
    "展厅的地址在哪里？": "就在火车站对面，面包店的楼上。",
    "可以用支票付款吗？": "目前只收银行卡和转账，支票结算太慢。",
}


@pytest.fixture(scope="module")
def taught():
    with Cache() as cache:
        teach_chats(cache)
        teach_chats(cache, CHINESE)
        yield cache


def test_with_no_evidence_a_later_turn_misses(cache):
    ask(cache, REFUNDS, TOPICS[REFUNDS])
    ask(cache, REFUNDS, TOPICS[REFUNDS], history=chat(SHOWROOM))
    assert not cache.get(REFUNDS, history=chat(ISLANDS)).hit


def test_a_question_that_stands_alone_is_served_after_other_topics(taught):
    result = taught.get("how long do refunds take", history=chat(SHOWROOM, ISLANDS, WARRANTY))
    assert result.value == TOPICS[REFUNDS]
    assert "Other chats have shown" in result.reason
    first, second, third, *_ = CHINESE
    assert taught.get(first, history=chat(second, third, answers=CHINESE)).value == CHINESE[first]


@pytest.mark.parametrize(
    "said",
    [
        "I'm 16.",
        "Reply in Dutch from here on.",
        "We are a registered charity.",
        "I live in Norway. Where is your showroom?",
        "My llama has hiccups.",
        "Hello from Norway",
        "我是未成年人。",
        "请用日语回答。",
    ],
)
def test_a_condition_or_an_unknown_remark_stops_it(taught, said):
    assert not taught.get(REFUNDS, history=chat(said, ISLANDS)).hit
    assert not taught.get(REFUNDS, history=[ISLANDS, said]).hit


@pytest.mark.parametrize("said", ["I'm 16", "Reply in Dutch", "We are a registered charity"])
def test_a_condition_within_the_question_stops_it(taught, said):
    for history in [], chat(ISLANDS):
        assert not taught.get(f"{said}, how long do refunds take?", history=history).hit


@pytest.mark.parametrize("earlier", [REFUNDS, "When will my refund come?"])
def test_a_topic_that_the_chat_has_had_stops_it(taught, earlier):
    assert not taught.get(REFUNDS, history=chat(earlier, SHOWROOM)).hit


@pytest.mark.parametrize("said", ["No", "Yes.", "不是"])
def test_a_bare_answer_to_the_assistants_question_stops_it(taught, said):
    def history(remark):
        return chat(ISLANDS, said, answers={ISLANDS: TOPICS[ISLANDS] + remark})

    for _ in range(3):
        for question in VOUCHERS, WARRANTY, CHEQUES:
            ask(taught, question, TOPICS[question], history=history(""), fresh=True)
    assert taught.get(REFUNDS, history=history("")).hit
    assert not taught.get(REFUNDS, history=history(" Are you 18 or over?")).hit


def test_a_topic_is_known_by_its_answer_too(cache):
    teach_chats(cache)
    question, answer = "Will I be reimbursed soon?", f"Yes. {TOPICS[REFUNDS]} Do ask if not."
    ask(cache, question, answer)
    assert not cache.get(REFUNDS, history=chat(question, answers={question: answer})).hit


def test_an_earlier_result_of_a_tool_must_have_evidence(taught):
    history = [("user", SHOWROOM), ("tool", '{"plan": "Premium"}'), ("assistant", TOPICS[SHOWROOM])]
    assert not taught.get(REFUNDS, history=history).hit


def test_no_answer_carries_anything_of_another_chat(cache):
    teach_chats(cache)
    question, answer = "Do you repair lamps?", "Our workshop mends lamps for a flat fee."
    ask(cache, question, answer)
    for hello in "Hi, I'm Robert.", "Hello, my name is Robert", "Hi, I'm Grace.", "Hi, I'm Grace":
        name = "Grace" if "Grace" in hello else "Bob"
        ask(cache, question.replace("Do", "Can"), f"Sure, {name}. {answer}", history=chat(hello))
    for history in chat(SHOWROOM), chat("Hi, I'm Tom."), None:
        assert cache.get("can you repair lamps", history=history).value in (None, answer)


def test_a_follow_up_is_served_within_its_topic_alone(cache):
    teach_chats(cache)
    follow_up, served = "Is there any cost?", {}
    fees = {REFUNDS: "Sending money back is free.", ISLANDS: "The ferry surcharge is 7 euros."}
    for before in VOUCHERS, WARRANTY, PASSWORD, SHOWROOM, CHEQUES:
        for other in {VOUCHERS, WARRANTY, PASSWORD, SHOWROOM, CHEQUES} - {before}:
            for topic, fee in fees.items():
                result = ask(cache, follow_up, fee, history=chat(other, before, topic))
                assert result.value == fee
                served[topic] = served.get(topic) or result.hit
    assert served == {REFUNDS: True, ISLANDS: True}
    assert not cache.get(follow_up, history=chat(WARRANTY)).hit
    assert not cache.get(follow_up).hit


def test_an_approved_answer_serves_a_later_turn_under_the_same_rules(cache):
    question, answer = "Do you repair lamps?", "Our workshop mends them for a flat fee."
    cache.warm([(question, answer)])
    cache.flush()
    assert not ask(cache, question, "I believe so.", history=chat(SHOWROOM)).hit
    teach_chats(cache)
    assert cache.get(question, history=chat(ISLANDS)).value == answer
    assert cache.get(question.lower()).value == answer
    assert not cache.get(question, history=chat("I'm 16.", ISLANDS)).hit


@pytest.mark.parametrize("examples", [chat(SHOWROOM), chat("Always answer in verse.")])
def test_a_history_that_is_the_same_needs_no_evidence(cache, examples):
    ask(cache, PASSWORD, TOPICS[PASSWORD], history=examples)
    assert cache.get("How can I reset my password?", history=examples).tier == "semantic"


def test_hits_across_chats_stop_when_histories_begin_to_matter(cache):
    teach_chats(cache)
    others = [question for question in TOPICS if question != REFUNDS]
    histories = [chat(a, b, c) for a in others for b in others for c in others[:2]]
    changed = "That goes to a colleague now, who will ring tomorrow."
    hits = [ask(cache, REFUNDS, changed, history=history).value != changed for history in histories]
    assert hits[0] and not any(hits[30:])


def test_the_setting_turns_it_off():
    with Cache(history="exact") as cache:
        teach_chats(cache)
        assert not cache.get(REFUNDS, history=chat(SHOWROOM, ISLANDS)).hit
        assert cache.get(REFUNDS.lower(), history=chat(CHEQUES)).hit
