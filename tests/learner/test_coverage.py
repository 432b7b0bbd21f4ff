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


def test_a_group_serves_a_new_frame_once_it_has_met_it(bank):
    for question in "I changed my PIN", "I changed my PIN online", "I changed my PIN in the app":
        bank.put(question, "Use the cash machine.", pool="desk")
    bank.flush()
    assert by_evidence(bank.get("I changed my PIN online in the app", pool="desk"))
