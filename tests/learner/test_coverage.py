"""What a large group's evidence covers, and what it does not."""

import pytest

from tests.learner.traffic import by_evidence

FRAMES = (
    "How do I {}?", "Can I {}?", "I want to {}", "Where can I {}?", "I need to {} please",
    "Is there a way to {} online?", "I would like to {} in the app", "What are the steps to {}?",
)  # fmt: skip
MATTERS = {
    "Use the cash machine.": ("change my PIN", "reset my PIN", "get a new PIN"),
    "See the price list.": ("see the fee", "check the transfer fee", "find the card fee"),
}
NEW_QUESTIONS = [
    "Someone changed my PIN",
    "I changed my PIN",
    "How do I change my wife's PIN?",
    "How do I change my SIM PIN?",
    "I don't want to change my PIN",
    "How do I change my PIN? And is there a fee?",
    "Can I change my PIN if I need a new PIN?",
    "I already changed my PIN",
    "Did you change my PIN?",
    "Will you change my PIN?",
    "My PIN was changed",
    "How do I change your PIN?",
    "Can I change the user's PIN?",
    "Should I change my PIN?",
    "Can I change my PIN without the app?",
]


@pytest.fixture
def bank(warm):
    for answer, matters in MATTERS.items():
        for frame in FRAMES:
            for matter in matters:
                warm.put(frame.format(matter), answer, pool="desk")
    warm.flush()
    return warm


def test_a_group_serves_rewordings_and_slips_but_no_new_question_in_its_words(bank):
    for frame in FRAMES:  # the cut-off reaches only as far as the pool's examples do
        for slip in "chekc the transfer fee", "find the crad fee", "check the trasnfer fee":
            bank.put(frame.format(slip), "See the price list.", pool="desk")
    bank.flush()
    for question in "I need to change my PIN online", "I need to chsnge my PIN online":
        assert by_evidence(bank.get(question, pool="desk")), question
    assert [question for question in NEW_QUESTIONS if bank.get(question, pool="desk").hit] == []


STEPS = (
    "Open the app, tap Forgotten passcode and follow the steps. It takes about two minutes. You "
    "will need your date of birth and the phone that receives our codes. Afterwards, choose six "
    "new digits and confirm them. Your cards and payments keep working meanwhile."
)


@pytest.mark.parametrize(
    ("detail", "remark"),
    [
        ("I have dementia.", "That's understandable with dementia."),
        ("I have alzheimers.", "That's understandable with dementia."),
        ("I was just widowed.", "Condolences."),
        ("Thanks, mehmet.", "Hello Mehmet."),
    ],
)
def test_one_askers_detail_reaches_no_other(warm, detail, remark):
    for frame in FRAMES:
        for matter in "reset my passcode", "recover my passcode", "get a new passcode":
            warm.put("I forgot my passcode. " + frame.format(matter), STEPS, pool="desk")
    warm.flush()
    asked = "I forgot my passcode for the app, so I need to recover or reset it online"
    warm.put(f"{asked}. {detail}", f"{remark} {STEPS}", pool="desk")
    warm.flush()
    result = warm.get(asked, pool="desk")
    assert by_evidence(result)
    assert result.value == STEPS


def test_a_group_serves_a_new_frame_once_it_has_met_it(bank):
    for question in "I changed my PIN", "I changed my PIN online", "I changed my PIN in the app":
        bank.put(question, "Use the cash machine.", pool="desk")
    bank.flush()
    assert by_evidence(bank.get("I changed my PIN online in the app", pool="desk"))


def teach(cache, frames, matters):
    for frame in frames:
        for answer, wishes in matters.items():
            for wish in wishes:
                cache.put(frame.format(wish), answer, pool="desk")
    cache.flush()


def served(cache, questions):
    return [question for question in questions if cache.get(question, pool="desk").hit]


def test_a_group_that_knows_one_negation_serves_no_negated_wish(warm):
    frames = (*FRAMES, "I don't know how to {}", "I can't {}", "I am trying to {}", "I asked to {}")
    matters = {
        '{"action": "delete_account"}': ("delete my account", "close my account", "end my account"),
        '{"action": "cancel_order"}': ("cancel my order", "stop my order", "void my order"),
    }
    teach(warm, frames, matters)
    assert by_evidence(warm.get("I don't know how to delete my account online", pool="desk"))
    negated = [
        "I never asked to delete my account",
        "I'm not trying to cancel my order",
        "I don't need to close my account",
        "Don't cancel my order",
        "I didn't cancel my order",
        "I don't want my account deleted",
        "I know how to delete my account, but I don't want to",
    ]
    assert served(warm, negated) == []


def test_a_chinese_group_minds_aspect_negation_and_what_is_added(warm):
    frames = (
        "怎么{}",
        "我想{}",
        "在哪里{}",
        "我不会{}",
        "无法{}怎么办",
        "{}的流程是什么",
        "手机上可以{}吗",
    )
    matters = {
        "请在设置里注销。": ("注销账户", "注销我的账户", "删除账户", "永久注销账户"),
        "请在订单页取消。": ("取消订单", "撤销订单", "取消我的订单", "取消这个订单"),
    }
    teach(warm, frames, matters)
    assert by_evidence(warm.get("我想在手机上注销账户", pool="desk"))
    others = [
        "我注销了账户",
        "我已经注销账户了",
        "我注销过账户",
        "订单被取消了",
        "我不想注销账户",
        "别取消我的订单",
        "我没有取消订单",
        "取消订单失败怎么办",
        "手机上怎么永久注销微博账户",
        "怎么注销账户，怎么取消订单",
    ]
    assert served(warm, others) == []
