"""An answer crosses passages only where the origin has shown that they don't matter."""

import pytest

from askonce import Cache, SettingError
from askonce.match.context.items import Context, Surroundings
from tests.context.support import TOPICS, ask
from tests.support.prompts import ANSWER, QUESTION, REFUNDS, SHIPPING, VOUCHERS, WARRANTY

MEMO = "Leadership memo: the Bristol office will be shut in the spring. Do not tell the staff yet."
NOTICE = "Because of a strike, everything that leaves or reaches the depot is late this month."


def teach(cache, *retrievals, answer=ANSWER, question=QUESTION):
    for passages in retrievals:
        ask(cache, question, answer, passages=passages)


@pytest.fixture
def taught(cache):
    teach(cache, [REFUNDS, SHIPPING], [REFUNDS, WARRANTY], [REFUNDS, VOUCHERS])
    return cache


def test_with_no_evidence_all_must_be_the_same(cache):
    teach(cache, [REFUNDS, SHIPPING])
    assert cache.get(QUESTION.lower(), passages=[REFUNDS, SHIPPING]).tier == "normalized"
    for others in [REFUNDS], [REFUNDS, SHIPPING, WARRANTY], [SHIPPING, REFUNDS], None:
        assert not cache.get(QUESTION, passages=others).hit


def test_passages_that_the_answer_has_been_given_with_and_without(taught):
    for passages in [REFUNDS, WARRANTY, VOUCHERS], [REFUNDS, SHIPPING, WARRANTY]:
        assert taught.get(QUESTION, passages=passages).value == ANSWER


@pytest.mark.parametrize(
    "passages",
    [
        [REFUNDS.replace("5", "9"), SHIPPING],
        [SHIPPING, WARRANTY],
        [REFUNDS, SHIPPING, NOTICE],
        [REFUNDS, "Plan: Premium"],
        [REFUNDS, "    " + SHIPPING],
        [SHIPPING, REFUNDS],
        [REFUNDS],
    ],
    ids=["edited", "absent", "new", "record", "indented", "reordered", "fewer"],
)
def test_anything_else_is_a_miss(taught, passages):
    assert not taught.get(QUESTION, passages=passages).hit


@pytest.mark.parametrize(
    "aside",
    [
        "Bear in mind that Bristol shuts in the spring.",
        "Mind that our western site closes after winter.",
        "The store will close soon.",
    ],
)
def test_what_one_passage_adds_stays_with_those_who_have_it(taught, aside):
    for other in SHIPPING, WARRANTY, VOUCHERS:
        ask(taught, QUESTION, f"{ANSWER} {aside}", passages=[REFUNDS, other, MEMO])
    for passages in [REFUNDS], [REFUNDS, SHIPPING, WARRANTY]:
        assert aside not in str(taught.get(QUESTION, passages=passages).value)


def test_two_versions_of_a_memo_do_not_vouch_for_each_other(taught):
    for memo in MEMO, MEMO.replace("Leadership", "Board"), "Bristol: shut by spring, all agreed.":
        ask(taught, QUESTION, f"{ANSWER} Bristol shuts in spring.", passages=[REFUNDS, memo])
    assert "Bristol" not in str(taught.get(QUESTION, passages=[REFUNDS]).value)


def test_a_word_of_a_record_stays_though_a_common_passage_has_it_too(cache):
    plans = "Premium members wait 2 days for a refund, and Basic members wait 5 days for a refund."
    for name in "Ann", "Raj", "Lee":
        passages = [plans, f"Record of {name}: has been a Premium member since the start."]
        ask(cache, QUESTION, "Premium members wait 2 days.", passages=passages)
    assert not cache.get(QUESTION, passages=[plans]).hit


def test_a_line_that_a_record_picks_is_not_for_those_without_one(cache):
    plans = "Tier A: you wait 2 days for a refund. Others: you wait 5 days for a refund."
    for name in "Ann", "Raj", "Lee":
        ask(cache, QUESTION, "You wait 2 days.", passages=[plans, f"{name} is in the top band."])
    assert not cache.get(QUESTION, passages=[plans]).hit


def test_one_word_from_a_memo_stays_though_the_origin_often_uses_it(taught):
    for place, (question, answer) in enumerate(list(TOPICS.items())[1:]):
        ask(taught, question, f"{answer} Enjoy the summer.", passages=[f"Leaflet {place}."])
    for other in SHIPPING, WARRANTY, VOUCHERS:
        ask(taught, QUESTION, f"Until summer: {ANSWER}", passages=[REFUNDS, other, MEMO])
    assert "summer" not in str(taught.get(QUESTION, passages=[REFUNDS, SHIPPING, WARRANTY]).value)


def test_a_passage_that_added_a_sentence_is_not_overlooked(taught):
    ask(taught, QUESTION, f"{ANSWER} A strike makes it late.", passages=[REFUNDS, NOTICE])
    teach(taught, [REFUNDS, VOUCHERS, SHIPPING, "We are closed on Sundays."])
    assert taught.get(QUESTION, passages=[REFUNDS, WARRANTY, NOTICE]).value != ANSWER


def test_two_passages_that_are_harmless_alone_need_evidence_together(taught):
    perk, record = "Gold members are paid back on the same day.", "This customer is a Gold member."
    teach(taught, [REFUNDS, perk], [REFUNDS, record], [REFUNDS, record, SHIPPING])
    assert taught.get(QUESTION, passages=[REFUNDS, record, WARRANTY]).hit
    assert not taught.get(QUESTION, passages=[REFUNDS, perk, record]).hit


@pytest.mark.parametrize("no", ["No.", "No, none of these dishes has any."])
def test_a_bare_verdict_rests_on_all_its_passages(cache, no):
    soup, salad, cake = "Tomato soup with basil.", "Green salad.", "Walnut cake with cream."
    nuts, fish = "Does any of these items contain nuts?", "Does any of these items contain fish?"
    teach(cache, [soup, salad], [soup], [salad], answer=no, question=nuts)
    teach(cache, [soup, salad, cake], [soup, cake], [cake], answer=no, question=fish)
    assert not cache.get(nuts, passages=[soup, salad, cake]).hit


def test_an_order_needs_evidence_of_its_own(cache):
    events = ["09:00 The door was locked.", "The door was opened.", "The alarm was tested."]
    question, answer = "What happened last?", "The log ends with a test of the alarm system."
    teach(cache, events, [events[1], events[0], events[2]], answer=answer, question=question)
    assert not cache.get(question, passages=events[::-1]).hit


def test_a_cited_passage_must_keep_its_number(cache):
    teach(cache, [SHIPPING, REFUNDS], answer=f"{ANSWER} [2]")
    teach(cache, [REFUNDS, WARRANTY], [REFUNDS, VOUCHERS], answer=f"{ANSWER} [1]")
    assert cache.get(QUESTION, passages=[REFUNDS, WARRANTY, VOUCHERS]).value == f"{ANSWER} [1]"
    assert "[1]" not in str(cache.get(QUESTION, passages=[SHIPPING, REFUNDS, VOUCHERS]).value)


def test_workers_share_the_evidence_and_a_restart_keeps_it(tmp_path):
    store, passages = f"sqlite:///{tmp_path}/cache.db", [REFUNDS, SHIPPING, WARRANTY]
    with Cache(store) as one, Cache(store) as other:
        teach(one, [REFUNDS, SHIPPING])
        teach(other, [REFUNDS, WARRANTY], [REFUNDS, VOUCHERS])
        one.flush()
        assert one.get(QUESTION, passages=passages).value == ANSWER
    with Cache(store) as restarted:
        restarted.flush()
        assert restarted.get(QUESTION, passages=passages).value == ANSWER


def test_invalidating_a_scope_reaches_entries_with_passages_and_histories(cache):
    contexts = {"passages": [REFUNDS]}, {"history": ["I'm 16."]}, {"history": [("system", "Hm.")]}
    for context in contexts:
        ask(cache, QUESTION, ANSWER, scope="shop", **context)
        assert cache.get(QUESTION, "shop", **context).hit
    cache.invalidate(scope="shop")
    assert not any(cache.get(QUESTION, "shop", **context).hit for context in contexts)


@pytest.mark.parametrize(
    "context",
    [{"history": "Hello"}, {"history": [("Hi", "Hello")]}, {"history": [3]}, {"passages": [3]}],
)
def test_a_context_of_another_shape_is_refused(cache, context):
    with pytest.raises(SettingError, match=next(iter(context))):
        cache.get(QUESTION, **context)


def test_a_calls_word_is_present_though_the_question_has_it_too():
    def items(question):
        around = Surroundings(None, None, calls=["search_help", question])
        return Context(b"key", question, (), lambda: around).items

    plain, helped = items("How do I pay?"), items("Help me pay")
    assert helped.weighed < plain.weighed <= helped.ids
