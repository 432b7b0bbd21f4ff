"""Questions that come wrapped in a template and retrieved passages."""

import itertools
import re

import pytest

from tests.gateway.clients import Chat, Responses
from tests.support.prompts import (
    ANSWER,
    PASSAGES,
    QUESTION,
    REFUNDS,
    REWORDED,
    SHIPPING,
    TEMPLATES,
    VOUCHERS,
    WARRANTY,
    filled,
)

PLAN = "This customer is on the Premium plan, under which the usual waiting periods are all waived."
both_places = pytest.mark.parametrize("template", ["rules", "system, in tags"])


def asker(client, template):
    def ask(question, *passages, **options):
        system, message = filled(template, question, passages)
        return client.ask(message, system=system, **options)

    return ask


def share(ask, passages=PASSAGES, last=()):
    """Has other customers retrieve each of the passages, at each rank."""
    for number in range(2 * len(passages)):
        turn = number % len(passages)
        ask(f"What is article {number} about?", *passages[turn:], *passages[:turn], *last)


@pytest.fixture
def ask(chat, upstream, template):
    ask = asker(chat, template)
    share(ask)
    upstream.script.append(ANSWER)
    assert ask(QUESTION, REFUNDS, SHIPPING, WARRANTY).outcome == "miss"
    return ask


@pytest.mark.parametrize("template", TEMPLATES)
def test_a_rewording_hits_in_each_template(chat, template):
    ask = asker(chat, template)
    questions = ["如何修改收货地址？", "请问如何修改收货地址", "怎么更改收货地址？", "如何退货？"]
    outcomes = [ask(question, REFUNDS, SHIPPING).outcome for question in questions]
    assert outcomes == ["miss", "normalized", "semantic", "miss"]


@both_places
def test_a_hit_crosses_passages_that_many_requests_share(client, upstream, template):
    ask = asker(client, template)
    share(ask)
    upstream.script.append(ANSWER)
    miss = ask(QUESTION, REFUNDS, SHIPPING, WARRANTY)
    again = ask(QUESTION, REFUNDS, SHIPPING, WARRANTY)
    assert int(re.search(r"ttl=(\d+)", again.headers["cache-status"])[1]) > 3600  # despite "latest"
    for question in (QUESTION, REWORDED):
        hit = ask(question, SHIPPING, VOUCHERS, REFUNDS)
        assert (hit.outcome, hit.text) == ("normalized", miss.text)


@both_places
@pytest.mark.parametrize(
    "passages",
    [
        [REFUNDS.replace("5", "9"), SHIPPING, WARRANTY],
        [SHIPPING, WARRANTY, VOUCHERS],
        [VOUCHERS, REFUNDS, SHIPPING],
        [REFUNDS, SHIPPING, WARRANTY, "Plan: Premium"],
        [REFUNDS, "Plan: Premium", SHIPPING, WARRANTY],
        [REFUNDS, SHIPPING, WARRANTY + "\nThe customer is on the Premium plan."],
        [REFUNDS, SHIPPING, PLAN],
    ],
    ids=["edited", "absent", "new first", "line", "line between", "line joined", "record"],
)
def test_other_grounds_are_a_miss(ask, passages):
    assert ask(QUESTION, *passages).outcome == "miss"


@both_places
def test_an_edit_stays_a_miss_once_many_requests_share_it(ask):
    edited = REFUNDS.replace("5", "9")
    share(ask, [edited, *PASSAGES[1:]])
    assert ask(QUESTION, SHIPPING, edited, WARRANTY).outcome == "miss"


@both_places
def test_a_record_that_many_requests_have_in_one_place_stays_in_the_scope(ask, upstream):
    share(ask, last=[PLAN])
    upstream.script.append(ANSWER)
    assert ask(QUESTION, REFUNDS, SHIPPING, PLAN).outcome == "miss"
    assert ask(REWORDED, REFUNDS, VOUCHERS, PLAN).outcome == "normalized"


@both_places
@pytest.mark.parametrize("answer", ["No.", f"{ANSWER} Defects are covered for 24 months."])
def test_an_answer_needs_each_passage_that_it_may_rest_on(ask, upstream, answer):
    upstream.script.append(answer)
    ask("Can I swap a lamp?", REFUNDS, SHIPPING, WARRANTY)
    assert ask("Can I swap a lamp?", REFUNDS, SHIPPING, VOUCHERS).outcome == "miss"


def test_the_order_of_passages_does_not_matter(chat):
    ask = asker(chat, "rules")
    answers = [ask(QUESTION, *order).text for order in itertools.permutations(PASSAGES[:3])]
    assert len(set(answers)) == 1


@pytest.mark.parametrize(("citation", "outcome"), [("", "normalized"), (" [1]", "miss")])
def test_a_cited_passage_must_keep_its_number(chat, upstream, citation, outcome):
    ask = asker(chat, "open webui")
    share(ask)
    upstream.script.append(ANSWER + citation)
    ask(QUESTION, REFUNDS, SHIPPING, WARRANTY)
    assert ask(QUESTION, REFUNDS, VOUCHERS, SHIPPING).outcome == "normalized"
    assert ask(QUESTION, SHIPPING, REFUNDS, WARRANTY).outcome == outcome


@pytest.mark.parametrize("stream", [False, True])
def test_a_hit_repeats_its_own_instructions(gateway, upstream, key, stream):
    ask = asker(Responses(gateway.url, key), "system, in tags")
    ask(QUESTION, REFUNDS, SHIPPING)
    hit = ask(QUESTION, SHIPPING, REFUNDS, stream=stream)
    assert hit.outcome == "normalized"
    assert hit.reply["instructions"] == filled("system, in tags", "", [SHIPPING, REFUNDS])[0]


def test_a_persons_data_in_a_passage_is_not_cached(gateway, key):
    ask = asker(Chat(gateway.url, key), "rules")
    assert ask(QUESTION, REFUNDS, "Customer: ann.lee@gmail.com").outcome == "bypass"


def test_opening_greetings_do_not_count_but_other_history_does(client):
    def ask(*said):
        roles = itertools.cycle(["user", "assistant"])
        return client.ask([{"role": next(roles), "content": text} for text in said]).outcome

    assert ask("How do I cancel it?") == "miss"
    assert ask("Hi!", "Hello! How can I help you today?", "How do I cancel it?") == "exact"
    assert ask("Tell me about Premium.", "It is a plan.", "How do I cancel it?") == "miss"
    assert ask("I ordered a lamp.", "Noted.", "How do I cancel it?") == "miss"
    later = ["hello", "Hi! What can I do for you?", "I ordered a lamp.", "Noted."]
    assert ask(*later, "How do I cancel it?") == "exact"
