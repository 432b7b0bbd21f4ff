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
